package policies

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

// Policy is the admission section of a GuardPolicy, with every default applied.
type Policy struct {
	Mode                  v1alpha1.AdmissionMode
	MaxUnhealthyPercent   int
	MinConditionTimeout   time.Duration
	MinNodeStartupTimeout time.Duration
	Rules                 map[string]v1alpha1.RuleAction
	AllowWaivers          bool
	ExemptUsers           []string
}

// Request asks for a check to be stored.
type Request struct {
	Check *HealthCheck
	// Old is the stored version on an update, and nil otherwise.
	Old  *HealthCheck
	User string
	// Typed has the fields that the author is known to have given, which no finding then calls a default.
	Typed typedFields
}

// typedFields are the fields that the API server would fill in if they were left out.
type typedFields struct{ MaxUnhealthy, NodeStartupTimeout bool }

// Outcome is what came of a finding.
type Outcome string

// The outcomes. Only Denied refuses a request.
const (
	Denied Outcome = "denied"
	Warned Outcome = "warned"
	// Fixed means that Fix mode replaces the value.
	Fixed Outcome = "fixed"
	// Waived means that the check's own annotations waive the rule.
	Waived Outcome = "waived"
	// WouldDeny is a denial but for Warn mode.
	WouldDeny Outcome = "would-deny"
	// Exempt is a denial but for an exempt user.
	Exempt Outcome = "exempt"
	// Preexisting is a denial but for the stored version being as bad or worse.
	Preexisting Outcome = "preexisting"
)

// Finding is one way in which a check breaks a rule, and what came of it.
type Finding struct {
	v1alpha1.Finding
	Outcome Outcome `json:"outcome"`
	// Fix is the field's new value when the outcome is Fixed.
	Fix *intstr.IntOrString `json:"fix,omitempty"`
}

// String gives the finding as one line, which says so if it was let through or mended.
func (f Finding) String() string {
	line := f.Field + ": " + f.Message + " (" + f.Rule + ")"
	switch f.Outcome {
	case Fixed:
		value, _ := f.Fix.MarshalJSON() // A number or a string always encodes.
		return "changed to " + string(value) + " by Fix mode: " + line
	case Waived:
		return "waived: " + line
	case WouldDeny:
		return "would be denied in Enforce mode: " + line
	case Exempt:
		return "would be denied for a user who is not exempt: " + line
	case Preexisting:
		return "would be denied if it were new: " + line
	case Denied, Warned:
	}
	return line
}

// Verdict is the answer to a Request.
type Verdict struct {
	// Findings leaves out the rules that the policy ignores.
	Findings []Finding
	// Notes name the parts of a waiver that have no effect.
	Notes []string
	// WaiveReason is set when a finding was waived.
	WaiveReason string
}

// Denied reports whether the request must be refused.
func (v Verdict) Denied() bool {
	return slices.ContainsFunc(v.Findings, func(f Finding) bool { return f.Outcome == Denied })
}

// Review judges a request. In Fix mode the verdict is on the check as it will be once the Fixed findings are applied,
// so a caller that cannot apply them must ask in Enforce mode.
func Review(r Request, f *Fleet, p Policy) Verdict {
	groups := f.selectedBy(r.Check)
	found := judge(newSubject(r.Check, groups, f, p), r)
	// Without a spec there is nothing for a patch to hold on to.
	if p.Mode == v1alpha1.AdmissionFix && r.Check.hasSpec {
		check, fixed := r.Check, []judged(nil)
		// Twice, because a mended limit may give an update more reach, and so end the excuse for a timeout.
		for range 2 {
			if mended, fixes := mend(check, found); len(fixes) > 0 {
				check, fixed, found = mended, append(fixed, fixes...), judge(newSubject(mended, groups, f, p), r)
			}
		}
		found = append(fixed, found...)
	}
	v := Verdict{Notes: r.Check.waiver.problems(p)}
	for _, j := range found {
		out := Finding{Finding: j.finding(), Outcome: j.outcome}
		if j.outcome == Fixed {
			out.Fix = j.use
		}
		if j.outcome == Waived {
			v.WaiveReason = r.Check.waiver.reason
		}
		v.Findings = append(v.Findings, out)
	}
	return v
}

// judged is a flaw with the policy applied.
type judged struct {
	flaw
	rule    *rule
	outcome Outcome
}

func (j judged) finding() v1alpha1.Finding {
	return v1alpha1.Finding{Rule: j.rule.id, Action: j.action, Field: j.field, Message: j.message}
}

// apply runs rules under the policy's actions and the check's waiver, whoever is asking.
func (s *subject) apply(rules ...*rule) []judged {
	var found []judged
	for _, r := range rules {
		override := s.policy.Rules[r.id]
		if r.absolute {
			override = deny
		}
		if override == v1alpha1.RuleIgnore {
			continue
		}
		for _, f := range r.find(s) {
			f.action = cmp.Or(override, f.action)
			j := judged{f, r, Warned}
			if s.waiver.covers(r, s.policy) {
				j.outcome = Waived
			} else if f.action == deny {
				j.outcome = Denied
			}
			found = append(found, j)
		}
	}
	return found
}

// judge lets through the denials that an update, the user or the mode excuses.
func judge(s *subject, r Request) []judged {
	s.typed = r.Typed
	found := s.apply(checkRules...)
	if !slices.ContainsFunc(found, func(j judged) bool { return j.outcome == Denied }) {
		return found
	}
	var before map[flawID]float64
	further := false
	if r.Old != nil {
		old := newSubject(r.Old, s.fleet.selectedBy(r.Old), s.fleet, s.policy)
		before, further = old.worstDenials(), s.reachesFurtherThan(old)
	}
	for i, j := range found {
		worst, had := before[flawID{j.rule, j.key}]
		excused := had && j.excess <= worst
		if excused && j.exposes && further {
			excused, found[i].message = false, "this update puts more Machines at risk, and "+j.message
		}
		switch {
		case j.outcome != Denied:
		case excused:
			found[i].outcome = Preexisting
		case j.rule.absolute:
		case slices.Contains(s.policy.ExemptUsers, r.User):
			found[i].outcome = Exempt
		case s.policy.Mode == v1alpha1.AdmissionWarn:
			found[i].outcome = WouldDeny
		}
	}
	return found
}

// reachesFurtherThan reports whether the check selects a Machine that the old one does not, or may remediate more at once.
func (s *subject) reachesFurtherThan(old *subject) bool {
	for g := range s.groups.all() {
		if !old.groups.has(g) {
			return true
		}
	}
	return min(s.Budget(s.size), s.size) > min(old.Budget(old.size), old.size)
}

type flawID struct {
	rule *rule
	key  string
}

// worstDenials judges the stored version on today's fleet. What it waived does not count, or a waiver could be
// dropped, and its reason with it, as soon as it had got the check in.
func (s *subject) worstDenials() map[flawID]float64 {
	worst := map[flawID]float64{}
	for _, j := range s.apply(checkRules...) {
		id := flawID{j.rule, j.key}
		if excess, had := worst[id]; j.outcome == Denied && (!had || j.excess > excess) {
			worst[id] = j.excess
		}
	}
	return worst
}

// mend returns a copy of the check with its denied limits and timeouts replaced, and the findings which that ends.
func mend(h *HealthCheck, found []judged) (*HealthCheck, []judged) {
	mended := *h
	mended.conditions = slices.Clone(h.conditions)
	var fixes []judged
	for _, j := range found {
		if j.outcome == Denied && j.fix != nil && !j.rule.absolute {
			j.fix(&mended)
			j.outcome = Fixed
			fixes = append(fixes, j)
		}
	}
	return &mended, fixes
}
