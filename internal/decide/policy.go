package decide

import (
	"cmp"
	"reflect"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
)

// PolicyWait is how long a missing GuardPolicy is waited for before one is created: someone may be about to apply it.
const PolicyWait = 3 * time.Minute

// PolicyChange is something that happened to the GuardPolicy as a whole.
type PolicyChange string

// The changes. They are verdicts in the audit trail.
const (
	PolicyDeleted  PolicyChange = "policy-deleted"
	PolicyReplaced PolicyChange = "policy-replaced"
)

// RememberPolicy returns a State that has the GuardPolicy's spec, or that knows since when there is none.
// takingOver says that nobody may have been watching.
func RememberPolicy(f *fleet.Fleet, takingOver bool, now time.Time) (*fleet.State, PolicyChange) {
	s, change := *f.State(), PolicyChange("")
	if p := f.Policy(); p != nil {
		current := remembered(p, s.Policy)
		if s.Policy != nil && s.Policy.UID != p.UID {
			change = PolicyReplaced
		} else if s.PolicyMissingSince.IsZero() && reflect.DeepEqual(s.Policy, current) {
			return f.State(), ""
		}
		s.Policy, s.PolicyMissingSince = current, time.Time{}
		return &s, change
	}
	if !s.PolicyMissingSince.IsZero() && !takingOver {
		return f.State(), ""
	}
	switch deleted := f.DeletedPolicy(); {
	case deleted != nil:
		s.Policy = remembered(deleted, s.Policy)
	case s.Policy != nil || f.Repairs.Len() > 0 || f.StateProblem().Unreadable != "":
		// We did not see it go, so we cannot know what it said last.
		last := *cmp.Or(s.Policy, &fleet.RememberedPolicy{})
		last.ObserveImposed = last.ObserveImposed || last.Spec.Repair.Mode != v1alpha1.RepairObserve
		last.Spec.Repair.Mode = v1alpha1.RepairObserve
		s.Policy = &last
	}
	if s.PolicyMissingSince.IsZero() {
		s.PolicyMissingSince = now
		if s.Policy != nil && f.Policies.Unreadable(v1alpha1.PolicyName) == "" {
			change = PolicyDeleted
		}
	}
	return &s, change
}

// remembered keeps the mark of an imposed Observe until a person ends that mode, or applies a policy of their own.
func remembered(p *fleet.Policy, last *fleet.RememberedPolicy) *fleet.RememberedPolicy {
	current := p.Remembered()
	current.ObserveImposed = last != nil && last.ObserveImposed && p.Spec.Repair.Mode == v1alpha1.RepairObserve &&
		(p.UID == last.UID || reflect.DeepEqual(p.Spec, last.Spec))
	return current
}

// OnlyWatches reports whether the cluster's settings are both Warn and Observe. Observe alone is the emergency stop.
func OnlyWatches(c config.Config) bool {
	return c.Admission.Mode == v1alpha1.AdmissionWarn && c.Repair.Mode == v1alpha1.RepairObserve
}

// firstRollout reports whether a person has set that.
func firstRollout(f *fleet.Fleet) bool {
	last := f.State().Policy
	return OnlyWatches(f.Config()) && (last == nil || !last.ObserveImposed)
}
