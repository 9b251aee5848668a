package check

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/machineguard/machineguard/internal/text"
)

// skipsShown keeps a must-gather's many kinds to a few lines. The JSON has them all.
const skipsShown = 5

// WriteJSON writes the whole report as one object.
func (r *Report) WriteJSON(w io.Writer) error { return text.WriteJSON(w, r) }

// WriteText writes one line per finding, in the file:line: form that editors and CI systems link.
func (r *Report) WriteText(w io.Writer) error {
	out := bufio.NewWriter(w)
	// The writer keeps its first error for Flush.
	say := func(format string, args ...any) {
		_, _ = out.WriteString(text.Plain(fmt.Sprintf(format, args...)) + "\n")
	}
	for _, result := range r.Results {
		for _, f := range result.Findings {
			say("%s", result.line(f))
		}
		if result.Verdict == Admit && (result.Kind != kindMachineSet || len(result.Findings) == 0) {
			say("%sadmit: %s", place(result.File, result.Line), result.subject())
		}
	}
	for i, s := range r.Skipped {
		if i == skipsShown {
			say("skipped: %s more; -o json lists them", text.Count(len(r.Skipped)-i, "sort"))
			break
		}
		files := strings.Join(s.Files, ", ")
		if s.more {
			files += ", ..."
		}
		say("skipped: %d x %s (%s)", s.Count, s.What, files)
	}
	for _, e := range r.Errors {
		say("%serror: %s", place(e.File, e.Line), e.Message)
	}
	if len(r.Results) > 0 {
		say("%s", r.summary())
	}
	return out.Flush()
}

func (r Result) subject() string {
	subject := strings.TrimSpace(r.Kind + " " + r.Name)
	if r.Kustomization != "" {
		subject += " (in " + r.Kustomization + ")"
	}
	return subject
}

func (r Result) fileOf(f Finding) string { return cmp.Or(f.File, r.File) }

func (r Result) line(f Finding) string {
	return fmt.Sprintf("%s%s: %s: %s", place(r.fileOf(f), f.Line), f.Severity, r.subject(), f.describe())
}

func (f Finding) describe() string {
	if f.Field == "" {
		return f.Message
	}
	return cmp.Or(f.sentence, f.Field+": "+f.Message)
}

func place(file string, line int) string {
	switch {
	case file == "":
		return ""
	case line == 0:
		return file + ": "
	}
	return fmt.Sprintf("%s:%d: ", file, line)
}

func (r *Report) summary() string {
	verdicts := map[Verdict]int{}
	var checks, warnings int
	for _, result := range r.Results {
		verdicts[result.Verdict]++
		if result.Kind == kindHealthCheck && result.Verdict != Skipped {
			checks++
		}
		for _, f := range result.Findings {
			if f.Severity == SeverityWarning {
				warnings++
			}
		}
	}
	line := fmt.Sprintf("%d admitted, %d denied, %d invalid, %s. ", verdicts[Admit], verdicts[Deny], verdicts[Invalid], text.Count(warnings, "warning"))
	if checks == 0 {
		return line + "No MachineHealthCheck was judged."
	}
	if len(r.Bases) > 0 {
		return fmt.Sprintf("%s%s judged in %d separate clusters; -o json says against what.", line, text.Count(checks, kindHealthCheck), len(r.Bases))
	}
	return fmt.Sprintf("%s%s judged under %s, %s.", line, text.Count(checks, kindHealthCheck), r.Basis.Policy, r.Basis.describe())
}

func (b Basis) describe() string {
	counts := text.Count(b.MachineSets, kindMachineSet) + " and " + text.Count(b.Machines, kindMachine)
	switch {
	case b.Cluster:
		return "against the cluster's " + counts
	case !b.known():
		return "against three assumed masters. Pool sizes are unknown: add the MachineSets, or --cluster"
	case b.AssumedMasters && b.savedMasters > 0:
		return "against " + counts + ", plus assumed masters to make three"
	case b.AssumedMasters:
		return "against " + counts + ", plus three assumed masters"
	}
	return "against " + counts
}
