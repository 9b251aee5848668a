package check

import (
	"cmp"
	"slices"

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
	Results  []Result `json:"results"`
	Errors   []Error  `json:"errors"`
	Skipped  []*Skip  `json:"skipped"`
	Basis    Basis    `json:"basis"`
	ExitCode int      `json:"exitCode"`

	skips map[string]*Skip
}

// Result is the verdict on one object.
type Result struct {
	File     string    `json:"file"`
	Line     int       `json:"line"`
	Kind     string    `json:"kind"`
	Name     string    `json:"name"`
	Verdict  Verdict   `json:"verdict"`
	Findings []Finding `json:"findings"`
}

// Finding is one remark on an object. Only a rule's has a Rule and an Outcome.
type Finding struct {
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
	Cluster        bool   `json:"cluster"`
	MachineSets    int    `json:"machineSets"`
	Machines       int    `json:"machines"`
	AssumedMasters bool   `json:"assumedMasters"`
	Policy         string `json:"policy"`
}

func (b Basis) known() bool { return b.Cluster || b.MachineSets+b.Machines > 0 }

func newReport() *Report {
	return &Report{Results: []Result{}, Errors: []Error{}, Skipped: []*Skip{}, skips: map[string]*Skip{}}
}

func (r *Result) add(f Finding) {
	r.Findings = append(r.Findings, f)
	if f.Severity == SeverityInvalid {
		r.Verdict = Invalid
	} else if f.Severity == SeverityDeny && r.Verdict != Invalid {
		r.Verdict = Deny
	}
}

func (r *Report) unreadable(file string, line int, message string) {
	r.Errors = append(r.Errors, Error{file, line, message})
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
	slices.SortStableFunc(r.Skipped, func(a, b *Skip) int { return cmp.Compare(b.Count, a.Count) })
	judged := false
	for _, result := range r.Results {
		if result.Verdict == Deny || result.Verdict == Invalid {
			judged, r.ExitCode = true, ExitRefused
		}
		judged = judged || result.Verdict == Admit && (result.Kind == kindHealthCheck || result.Kind == kindPolicy)
	}
	if !judged && len(r.Errors) == 0 {
		r.unreadable("", 0, "nothing was judged: the input has no MachineHealthCheck in the Machines' namespace, and no GuardPolicy")
	}
	if len(r.Errors) > 0 {
		r.ExitCode = ExitUnreadable
	}
}
