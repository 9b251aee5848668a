package status

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/install"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	lineWidth = 116
	// screenRows is one screen, less a row for the prompt. Tables that would overflow it are left out.
	screenRows = 39
	// incidentsInFull is how many get more than a headline.
	incidentsInFull = 12
)

// Text renders the report for a terminal: the incidents first, and then what else fits on the screen, or all of it.
func (r Report) Text(all bool) string {
	p := r.top(all, math.MaxInt)
	// Cutting words is worth it only if the incidents then fit.
	for rows := 6; rows >= 3 && !all && !r.named() && len(p.lines) >= screenRows; rows-- {
		if shorter := r.top(all, rows); len(shorter.lines) < screenRows {
			p = shorter
		}
	}
	p.tables(r)
	return strings.Join(p.lines, "\n") + "\n"
}

func (r Report) named() bool { return r.Machine+r.Pool+r.Node != "" }

func (r Report) top(all bool, sectionRows int) *page {
	p := &page{all: all, sectionRows: sectionRows}
	p.heading(r)
	for i, in := range r.Incidents {
		p.incident(in, all || i < incidentsInFull || r.named())
	}
	if r.MachineGone || !slices.ContainsFunc(r.Incidents, func(in Incident) bool { return !in.Cause.ofSettings() }) {
		if len(r.Incidents) > 0 {
			p.line("")
		}
		p.wrap("", r.allClear())
	}
	p.caveats(r)
	return p
}

type page struct {
	lines []string
	all   bool
	// sectionRows caps each part of an incident.
	sectionRows int
}

func (p *page) line(format string, args ...any) {
	p.lines = append(p.lines, text.Plain(fmt.Sprintf(format, args...)))
}

// wrap breaks a long message, and indents the rest under its start.
func (p *page) wrap(label, message string) {
	line, empty := label, true
	for word := range strings.FieldsSeq(text.Plain(message)) {
		if !empty && len(line)+1+len(word) > lineWidth {
			p.line("%s", line)
			line, empty = strings.Repeat(" ", len(label)+2), true
		}
		if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	p.line("%s", line)
}

func (p *page) heading(r Report) {
	in := r.Installation
	if r.FromFiles {
		p.line("As of %s, the latest time in the files. Leases are judged from one read.", text.Time(r.Time))
	}
	if !r.NodesListed.IsZero() && len(r.Incidents) > 0 {
		p.line("The Nodes may have been listed %s earlier, and have changed since.", span(r.Time.Sub(r.NodesListed)))
	}
	heading := "machineguard: " + in.Summary + "."
	switch {
	case in.Summary == install.NotInstalled:
	case in.NoLeader != "":
		heading += " NO REPLICA LEADS, so nothing is repaired: " + in.NoLeader + "."
	case r.NoPolicy:
		heading += " NOTHING IS REPAIRED: it has no GuardPolicy that it can read."
	case (in.Installed || in.Leader != "") && !r.lacks(fleet.KindPolicy):
		heading += fmt.Sprintf(" Admission mode %s, repair mode %s.", r.AdmissionMode, r.RepairMode)
	}
	if r.HandsOff != "" {
		heading += " NOTHING IS REPAIRED: the GuardPolicy has the annotation " + r.HandsOff + "."
	}
	p.wrap("", heading)
}

func (r Report) lacks(kind string) bool {
	return slices.ContainsFunc(r.Unread, func(gap Gap) bool { return gap.Kind == kind && !gap.Partial })
}

func (r Report) lacksSome(kind string) bool {
	return slices.ContainsFunc(r.Unread, func(gap Gap) bool { return gap.Kind == kind })
}

func (p *page) incident(in Incident, inFull bool) {
	p.line("")
	p.wrap(strings.ToUpper(string(in.Severity))+" ", in.Headline)
	if !inFull {
		p.line("  --all shows more")
		return
	}
	p.remedies(in, false)
	section := func(label string, lines ...string) {
		start := len(p.lines)
		for _, line := range lines {
			p.wrap(label, line)
			label = strings.Repeat(" ", len(label))
		}
		if len(p.lines)-start > p.sectionRows {
			p.lines = p.lines[:start+p.sectionRows]
			p.lines[len(p.lines)-1] += " ..."
		}
	}
	section("  Why:  ", in.Facts...)
	if len(in.Workloads) > 0 {
		hit := slices.Clone(in.Workloads)
		for i := range in.StrandedWorkloads {
			hit[i] += " (stranded)"
		}
		section("  Hits: ", text.List(hit, p.limit(3, len(hit))))
	}
	if len(in.Holds) > 0 {
		p.wrap("  Hold: ", sayHolds(in.Holds))
	}
	section("  Next: ", in.Next...)
	if in.Command != "" && !slices.ContainsFunc(in.Remedies, func(r Remedy) bool { return r.Commands[0] == in.Command }) {
		p.line("  $ %s", in.Command)
	}
	p.remedies(in, true)
}

// remedies prints one of each kind, but every pause: a check that is left out goes on deleting.
func (p *page) remedies(in Incident, lastResort bool) {
	for _, kind := range mostUrgentFirst {
		alike := slices.DeleteFunc(slices.Clone(in.Remedies), func(r Remedy) bool { return r.Kind != kind || r.LastResort != lastResort })
		shown := p.limit(1, len(alike))
		if kind == PauseHealthCheck {
			shown = len(alike)
		}
		for _, r := range alike[:shown] {
			p.remedy(r)
		}
		if others := len(alike) - shown; others > 0 {
			p.line("  --all shows the same for %s", text.Count(others, "other"))
		}
	}
}

// remedy gives the undoing no prompt, so that it is not pasted along with the command.
func (p *page) remedy(r Remedy) {
	if r.Undo == "" {
		r.Purpose += " (this cannot be undone)"
	}
	p.wrap("  ", r.Purpose+":")
	for _, command := range r.Commands {
		p.line("  $ %s", command)
	}
	if r.Undo != "" {
		p.line("  %s: %s", r.UndoWhen, r.Undo)
	}
}

func (p *page) limit(usual, total int) int {
	if p.all {
		return total
	}
	return min(usual, total)
}

func (r Report) allClear() string {
	switch {
	case r.MachineGone:
		return "Machine " + r.Machine + " is gone."
	case r.lacks(fleet.KindNode):
		return "No Machine reports a fault."
	case r.Machine != "":
		return "Machine " + r.Machine + " is not lost, and its Node is Ready."
	case r.Node != "":
		return "No fault was found on Node " + r.Node + ", which has no Machine."
	case r.lacksSome(fleet.KindMachine):
		return "No fault was found in the " + text.Count(r.Machines, "Machine") + " that could be read."
	case r.Machines == 0:
		return "There are no Machines."
	}
	return "Nothing is stuck: " + text.Count(r.Machines, "Machine") + ", each with a Ready Node."
}

// caveats are what is wrong with machineguard itself, and what could not be read, one paragraph for each reason.
func (p *page) caveats(r Report) {
	for _, problem := range r.Installation.Problems {
		p.wrap("Problem: ", problem)
	}
	if unchecked := r.Installation.Unchecked; len(unchecked) > 0 {
		p.wrap("Not checked: ", strings.Join(unchecked, "; "))
	}
	var reasons []string
	kinds := map[string][]string{}
	for _, gap := range r.Unread {
		if kinds[gap.Why] == nil {
			reasons = append(reasons, gap.Why)
		}
		if gap.Partial {
			gap.Kind = "any further " + gap.Kind
		}
		if gap.Effect != "" {
			gap.Kind += " (" + gap.Effect + ")"
		}
		kinds[gap.Why] = append(kinds[gap.Why], gap.Kind)
	}
	for _, why := range reasons {
		p.wrap("Not read: ", strings.Join(kinds[why], ", ")+": "+why)
	}
}
