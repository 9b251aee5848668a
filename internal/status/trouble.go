package status

import (
	"cmp"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

// controllerOnly are the holds that rest on what only the running controller knows: the cloud's answer, or its own errors.
var controllerOnly = []decide.Reason{
	decide.InstanceExists, decide.InstanceUnknown, decide.ActionFailed, decide.ReadFailed, decide.WatchStalled, decide.ReleaseNotPermitted,
	decide.LocalData, decide.DisruptionBudget,
}

func (b *builder) troubles(pools []Pool) []Trouble {
	found := []Trouble{}
	for _, p := range pools {
		// A loop is seen by watching, so only the controller knows of it.
		if h := reported(b.fleet, fleet.KindMachineSet, p.Name); h != nil {
			found = append(found, Trouble{Kind: h.Kind, Name: h.Name, Pool: h.Name}.heldBy(h))
		}
	}
	for _, h := range b.impairments() {
		found = append(found, Trouble{Kind: h.Kind, Name: h.Name}.heldBy(h))
	}
	for _, u := range b.fleet.Unreadables() {
		asked := map[string]string{fleet.KindMachine: b.scope.machine, fleet.KindMachineSet: b.scope.pool, fleet.KindNode: b.scope.node}
		if v := decide.ReportUnreadable(u); b.scope.whole() || asked[u.Kind] == u.Name {
			found = append(found, troubleFrom(u.Ref, v))
		}
	}
	for _, s := range b.subjects {
		if t := b.trouble(s); t.State != "" {
			found = append(found, t)
		}
	}
	order := []decide.VerdictState{decide.Held, decide.Due, decide.Waiting}
	slices.SortFunc(found, func(x, y Trouble) int {
		return cmp.Or(slices.Index(order, x.State)-slices.Index(order, y.State), cmp.Compare(x.Name, y.Name), cmp.Compare(x.Kind, y.Kind))
	})
	return found
}

func (b *builder) trouble(s *subject) Trouble {
	observed := s.observed
	t := verdictOn(s.facts, observed, b.now())
	if t.State == "" {
		return t
	}
	t.Message = b.withoutUnread(t.Message, s)
	m, n := s.facts.Objects()
	if decide.Weigh(s.facts, observed, b.now()).Life() == evidence.Unconfirmed && t.Reason == decide.Confirming {
		observed.Heard.Lease.Suppose(n, false, b.now())
		if ifDown := verdictOn(s.facts, observed, b.now()); ifDown.State != "" {
			ifDown.Message = b.withoutUnread(ifDown.Message, s)
			t.IfDown = &ifDown
		}
	}
	if facts, ok := s.facts.(*decide.MachineFacts); ok {
		t.Pool, t.Phase, t.Stock = m.Set, m.Phase, b.forecast(m)
		b.noteMissingRecheck(&t, *facts, observed)
	}
	switch h := reported(b.fleet, t.Kind, t.Name); {
	case h == nil || decide.Reason(h.Reason) == t.Reason:
	case t.State != decide.Held && b.idle == "" && slices.Contains(controllerOnly, decide.Reason(h.Reason)):
		t = t.heldBy(h)
		t.IfDown = nil
	default:
		t.Reported = &ReportedHold{Hold: *h, Family: decide.Reason(h.Reason).Family()}
	}
	return t
}

func verdictOn(facts decide.Facts, observed decide.Observation, now time.Time) Trouble {
	return troubleFrom(facts.Subject(), facts.Decide(observed, now))
}

func troubleFrom(object fleet.Ref, v decide.Verdict) Trouble {
	t := Trouble{Kind: object.Kind, Name: object.Name, State: v.State, Reason: v.Reason, Message: v.Message}
	if v.State == decide.Held {
		t.Family = v.Reason.Family()
	}
	t.Until, t.Approve = v.Until.UTC().Truncate(time.Second), v.Approve
	if v.Repair != nil {
		t.Action = v.Repair.Action
	}
	return t
}

// noteMissingRecheck decides again as if in Act mode, to see whether the provider would have been asked to look.
func (b *builder) noteMissingRecheck(t *Trouble, facts decide.MachineFacts, observed decide.Observation) {
	observing := facts.Config.Repair.Mode == v1alpha1.RepairObserve
	facts.Config.Repair.Mode, facts.NoPolicy = v1alpha1.RepairAct, false
	if !observing && b.idle == "" || facts.Decide(observed, b.now()).Annotations[v1alpha1.AnnotationRecheck] == "" {
		return
	}
	why := "in Observe mode machineguard sends no recheck"
	if !observing {
		why = "no recheck is being sent"
	}
	t.recheck = true
	t.Notes = append(t.Notes, why+", and only that keeps the provider from saying whether the instance is gone; "+
		"unasked, it may not look for an hour")
}

func (t Trouble) heldBy(h *v1alpha1.Hold) Trouble {
	t.State, t.Reason, t.Message, t.Action, t.Until = decide.Held, decide.Reason(h.Reason), h.Message, "", time.Time{}
	t.Family, t.Approve = t.Reason.Family(), ""
	if h.Until != nil {
		t.Until = h.Until.UTC()
	}
	return t
}

func reported(f *fleet.Fleet, kind, name string) *v1alpha1.Hold {
	if policy := f.Policy(); policy != nil {
		for _, h := range policy.Status.Holds {
			if h.Kind == kind && h.Name == name {
				return &h
			}
		}
	}
	return nil
}
