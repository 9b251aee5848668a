package decide

import (
	"cmp"
	"maps"
	"reflect"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

// PolicyWait is how long a missing GuardPolicy is waited for before one is created: someone may be about to apply it.
const PolicyWait = 3 * time.Minute

// Learnt is evidence to be stored.
type Learnt struct {
	Instance string
	fleet.Evidence
}

// WithEvidence returns a State that also holds what was learnt. Nothing that it held is lost.
func WithEvidence(s *fleet.State, l Learnt) *fleet.State {
	known := s.Instances[l.Instance]
	merged := merge(known, l.Evidence)
	if merged == known {
		return s
	}
	next := *s
	next.Instances = map[string]fleet.Evidence{l.Instance: merged}
	for instance, e := range s.Instances {
		if instance != l.Instance {
			next.Instances[instance] = e
		}
	}
	return &next
}

// merge keeps the first of each thing that was learnt.
func merge(known, more fleet.Evidence) fleet.Evidence {
	merged := known
	if known.Contradiction == "" {
		merged = more
	}
	merged.Proof, merged.Failed = cmp.Or(known.Proof, more.Proof), when.Earliest(known.Failed, more.Failed)
	return merged
}

// NextState brings the storms and the evidence up to date, and says when to do so again although nothing changes.
// It returns the fleet's own State if that is current.
func NextState(f *fleet.Fleet, now time.Time) (*fleet.State, time.Time) {
	next := *f.State()
	var stormsAgain, evidenceAgain time.Time
	next.Storms, stormsAgain = nextStorms(f, now)
	next.Instances, evidenceAgain = nextEvidence(f, now)
	again := when.Earliest(stormsAgain, evidenceAgain)
	if maps.Equal(next.Instances, f.State().Instances) && reflect.DeepEqual(next.Storms, f.State().Storms) {
		return f.State(), again
	}
	return &next, again
}

// nextEvidence forgets what bears on nothing any more. It also finds the misreports that the objects alone show, so that
// a new leader knows them all before it decides about any Machine.
func nextEvidence(f *fleet.Fleet, now time.Time) (instances map[string]fleet.Evidence, next time.Time) {
	instances = map[string]fleet.Evidence{}
	// oldestClaim is the earliest time at which an instance that may yet be acted on was called missing.
	oldestClaim := now
	for m := range f.Machines.All() {
		oldestClaim = when.Earliest(oldestClaim, m.MissingSince)
		if m.FailedSince.IsZero() {
			continue
		}
		var lastAlive time.Time
		if n := assess.OwnNode(f, m); n != nil && n.Unreachable() {
			lastAlive = n.Ready().Since
		} else if n != nil {
			lastAlive = now
		}
		e := lifeAfterFailure(m, accusationOf(m, f.State().Instances[m.Instance()]), lastAlive)
		if m.MissingSince.IsZero() && !lastAlive.IsZero() {
			e.Failed = m.FailedSince
		}
		if e != (fleet.Evidence{}) {
			instances[m.Instance()] = e
		}
	}
	for instance, e := range f.State().Instances {
		e = merge(e, instances[instance])
		m, n := assess.ObjectsOf(f, instance)
		if end := e.CalledMissing.Add(discreditSpan); m != nil || n != nil || !oldestClaim.After(end) || discreditsAnOrphan(f, e) {
			if instances[instance] = e; m == nil && n == nil && !now.After(end) {
				next = when.Earliest(next, end.Add(time.Second))
			}
		}
	}
	return instances, next
}

func discreditsAnOrphan(f *fleet.Fleet, e fleet.Evidence) bool {
	if e.CalledMissing.IsZero() {
		return false
	}
	misreport := FleetWide{Misreports: []time.Time{e.CalledMissing}}
	for r := range f.Repairs.All() {
		if n := f.Nodes.Get(r.Spec.Node.Name); n != nil {
			if a := recordedAccusation(r, n); a.missing() && misreport.misreportNear(a.missingFrom, a.missingTo) {
				return true
			}
		}
	}
	return false
}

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
		if s.Policy != nil && s.Policy.UID != p.UID {
			change = PolicyReplaced
		} else if s.Policy != nil && s.PolicyMissingSince.IsZero() && reflect.DeepEqual(s.Policy, p.Remembered()) {
			return f.State(), ""
		}
		s.Policy, s.PolicyMissingSince = p.Remembered(), time.Time{}
		return &s, change
	}
	if !s.PolicyMissingSince.IsZero() && !takingOver {
		return f.State(), ""
	}
	switch deleted := f.DeletedPolicy(); {
	case deleted != nil:
		s.Policy = deleted.Remembered()
	case s.Policy != nil || f.Repairs.Len() > 0:
		// We did not see it go, so we cannot know what it said last.
		last := *cmp.Or(s.Policy, &fleet.RememberedPolicy{})
		last.Spec.Repair.Mode = v1alpha1.RepairObserve
		s.Policy = &last
	}
	if s.PolicyMissingSince.IsZero() {
		if s.PolicyMissingSince = now; s.Policy != nil && f.Policies.Unreadable(v1alpha1.PolicyName) == "" {
			change = PolicyDeleted
		}
	}
	return &s, change
}
