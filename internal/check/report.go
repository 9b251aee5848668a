package check

import (
	"cmp"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

// Verdict is what a cluster would do with an object.
type Verdict string

// The verdicts.
const (
	Admit Verdict = "admit"
	// Deny is a refusal by machineguard, and Invalid one before it is asked.
	Deny    Verdict = "deny"
	Invalid Verdict = "invalid"
	// Skipped is for an object that is not judged.
	Skipped Verdict = "skipped"
)

// Severity is what one finding does to the verdict.
type Severity string

// The severities.
const (
	SeverityWarning Severity = "warning"
	SeverityDeny    Severity = "deny"
	SeverityInvalid Severity = "invalid"
)

// The exit codes.
const (
	ExitClean      = 0
	ExitRefused    = 1
	ExitUnreadable = 2
)

// Report is the outcome of a check. Its JSON form is the command's output.
type Report struct {
	// Results has every health check and GuardPolicy, and any other object with a finding.
	Results []Result `json:"results"`
	Errors  []Error  `json:"errors"`
	Skipped []*Skip  `json:"skipped"`
	Basis   Basis    `json:"basis"`
	// Bases has the Basis of each cluster, if the input has several.
	Bases    []Basis `json:"bases,omitempty"`
	ExitCode int     `json:"exitCode"`

	strict bool
	// removals counts the objects that a wrapper deletes, and machineSets those of all clusters.
	removals, machineSets int
	errors                map[Error]bool
	results               map[resultID]int
	skips                 map[string]*Skip
}

// Result is the verdict on one object.
type Result struct {
	File string `json:"file"`
	Line int    `json:"line"`
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Kustomization is the folder of the top kustomization that built it, if one did.
	Kustomization string    `json:"kustomization,omitempty"`
	Verdict       Verdict   `json:"verdict"`
	Findings      []Finding `json:"findings"`
}

// Finding is one remark on an object. Only a rule's has a Rule and an Outcome.
type Finding struct {
	// File is set if the field was typed in another file than the object, such as a patch.
	File     string           `json:"file,omitempty"`
	Line     int              `json:"line"`
	Severity Severity         `json:"severity"`
	Rule     string           `json:"rule,omitempty"`
	Outcome  policies.Outcome `json:"outcome,omitempty"`
	Field    string           `json:"field,omitempty"`
	Message  string           `json:"message"`

	// sentence is a rule's finding in the webhook's words.
	sentence string
}

// Error is input that could not be used.
type Error struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// rendersOne ends the name of a sort that was not looked into. Those are listed first.
const rendersOne = " renders one"

// Skip counts the things of one sort that were passed over.
type Skip struct {
	What  string `json:"what"`
	Count int    `json:"count"`
	// Files names the first few places.
	Files []string `json:"files"`

	more bool
}

// Basis is what the checks were judged against.
type Basis struct {
	Kustomization  string `json:"kustomization,omitempty"`
	Cluster        bool   `json:"cluster"`
	MachineSets    int    `json:"machineSets"`
	Machines       int    `json:"machines"`
	AssumedMasters bool   `json:"assumedMasters"`
	Policy         string `json:"policy"`

	savedMasters int
}

func (b Basis) known() bool { return b.Cluster || b.MachineSets+b.Machines > 0 }

func newReport(strict bool) *Report {
	return &Report{Results: []Result{}, Errors: []Error{}, Skipped: []*Skip{}, strict: strict,
		skips: map[string]*Skip{}, errors: map[Error]bool{}, results: map[resultID]int{}}
}

// resultID is the same each time that one object is judged: for each branch of its template, or each audience.
type resultID struct {
	file, kind, name, kustomization string
	line                            int
	skipped                         bool
}

func (r *Report) add(result Result) {
	id := resultID{result.File, result.Kind, result.Name, result.Kustomization, result.Line, result.Verdict == Skipped}
	i, again := r.results[id]
	if !again {
		r.results[id], r.Results = len(r.Results), append(r.Results, result)
		return
	}
	for _, f := range result.Findings {
		if !slices.Contains(r.Results[i].Findings, f) {
			r.Results[i].add(f)
		}
	}
}

// passOver warns of a file, or a part of one, that may hold a health check and is not judged.
func (r *Report) passOver(result Result, why string) {
	result.Verdict, result.Findings = Skipped, []Finding{{Line: result.Line, Severity: SeverityWarning, Message: why}}
	r.add(result)
}

// fails reports whether a finding makes the exit code 1.
func (r *Report) fails(f Finding) bool { return r.strict || f.Severity != SeverityWarning }

func (r *Result) add(f Finding) {
	if f.File == r.File {
		f.File = ""
	}
	r.Findings = append(r.Findings, f)
	if f.Severity == SeverityInvalid {
		r.Verdict = Invalid
	} else if f.Severity == SeverityDeny && r.Verdict != Invalid {
		r.Verdict = Deny
	}
}

func (r *Report) unreadable(file string, line int, message string) {
	if e := (Error{file, line, message}); !r.errors[e] {
		r.errors[e], r.Errors = true, append(r.Errors, e)
	}
}

func (r *Report) skip(what, file string) {
	const filesNamed = 3
	s := r.skips[what]
	if s == nil {
		s = &Skip{What: what}
		r.skips[what], r.Skipped = s, append(r.Skipped, s)
	}
	s.Count++
	if !slices.Contains(s.Files, file) {
		if s.more = len(s.Files) == filesNamed; !s.more {
			s.Files = append(s.Files, file)
		}
	}
}

// conclude never lets input in which nothing was judged pass: that is a wrong path or an empty pipe.
func (r *Report) conclude() {
	slices.SortStableFunc(r.Skipped, func(a, b *Skip) int {
		return cmp.Or(cmp.Compare(strings.Count(b.What, rendersOne), strings.Count(a.What, rendersOne)), cmp.Compare(b.Count, a.Count))
	})
	judged := r.removals > 0
	for _, result := range r.Results {
		slices.SortStableFunc(result.Findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
		if slices.ContainsFunc(result.Findings, r.fails) {
			r.ExitCode = ExitRefused
		}
		judged = judged || result.Verdict != Skipped
	}
	if !judged && len(r.Errors) == 0 {
		why := "the input has no MachineHealthCheck in the Machines' namespace, and no GuardPolicy"
		if len(r.Results) > 0 {
			why = "the warnings say what was passed over"
		} else if r.machineSets > 0 {
			why += "; machineguard suggest writes checks for its " + text.Count(r.machineSets, kindMachineSet)
		}
		r.unreadable("", 0, "nothing was judged: "+why)
	}
	if len(r.Errors) > 0 {
		r.ExitCode = ExitUnreadable
	}
}
