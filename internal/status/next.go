package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// withNext adds what happens to a symptom's object, the stock health check first, since no hold of ours stops that.
func (b *builder) withNext(s symptom) symptom {
	t := b.troubleOf(fleet.KindNode, s.node)
	if m := s.machine; m != nil {
		if t.Name != "" {
			s = b.withVerdict(s, t, "machineguard, of Node "+t.Name)
		}
		t = b.troubleOf(fleet.KindMachine, m.Name)
		s = b.withForecast(s, m)
	} else if s.pool != "" {
		t = b.troubleOf(fleet.KindMachineSet, s.pool)
	}
	switch {
	case t.Name != "":
		s = b.withVerdict(s, t, "machineguard")
	case s.cause == NodeNotReady || s.cause == NodeImpaired:
		s.next = append(s.next, fact("machineguard does not act on a Node whose kubelet is alive"))
	}
	for _, note := range t.Notes {
		s.next = append(s.next, fact(note))
	}
	if t.recheck && s.cause != Outage {
		recheck := b.oc("annotate", "--overwrite", "machine.machine.openshift.io/"+t.Name, v1alpha1.AnnotationRecheck+"="+text.Time(b.time))
		s = s.curedBy(Remedy{
			Kind: Recheck, Object: t.Name, Purpose: "To make the provider look at the instance now", Commands: []string{recheck},
		})
	}
	// Only what machineguard's own guards allow is offered, and only if nothing else is going to do it.
	checkActs := t.Stock != nil && !t.Stock.At.IsZero()
	if b.idle != "" && t.State == decide.Due && t.Action == v1alpha1.ActionDeleteMachine && !checkActs && b.knowsAll(fleet.KindHealthCheck) {
		s = s.offering(Remedy{
			Kind: DeleteMachine, Object: t.Name, Purpose: "To replace it, as machineguard would",
			Commands: []string{b.deleteMachine(t.Name)},
		})
	}
	return s
}

// withVerdict offers no approval that nobody would read, or that the running controller's own hold would make lapse.
func (b *builder) withVerdict(s symptom, t Trouble, who string) symptom {
	s.next = append(s.next, b.sayVerdict(t, who)...)
	if b.idle == "" && t.Reported == nil {
		s = s.withHoldApproval(*cmp.Or(t.IfDown, &t))
	}
	return s
}

func (b *builder) withForecast(s symptom, m *fleet.Machine) symptom {
	f := b.forecast(m)
	if f == nil || f.At.IsZero() && descriptions[s.cause].severity == Notice {
		return s
	}
	if c := assess.NodeCheckOf(b.fleet, assess.LinkedNode(b.fleet, m)); c != nil && f.Outcome == assess.NotCovered {
		s.next = slices.Insert(s.next, 0, fact("NodeHealthCheck "+c.Name+" covers it; a MachineHealthCheck would switch that off"))
		return s
	}
	refusal, approval := b.sayRefusal(m, f)
	s = s.withApproval(Remedy{
		Kind: ApproveAction, Object: m.Name, Purpose: "To let its health check delete it, which destroys its instance",
		LastResort: approval.Rule != decide.RuleNeedsApproval,
	}, approval.Approve)
	if failure := b.event(fleet.KindMachine, m.Meta, "MachineDeletionFailed"); failure != nil && f.Outcome == assess.Deletes && refusal == nil {
		s.next = append(s.next, b.sayEvent(failure))
	}
	s.next = slices.Concat([]remark{b.sayForecast(f)}, refusal, s.next)
	// The instances may well be sound, and a delete cannot be taken back.
	if f.Outcome == assess.Deletes && slices.Contains([]Cause{Outage, FailedButAlive}, s.cause) {
		s = s.offering(b.pauseCheck(f.Check))
	}
	return s
}

// sayVerdict gives one account of a verdict, or for one Machine all of them, each with its source.
func (b *builder) sayVerdict(t Trouble, who string) (said []remark) {
	var last decide.Reason
	add := func(source string, v Trouble) {
		if len(said) == 0 || b.scope.machine != "" && v.Reason != last {
			r := remark{key: source + string(v.State) + string(v.Reason), at: v.Until}
			r.text = source + ": " + b.headline(v, len(said) > 0) + ": " + v.Message
			if v.State == decide.Held {
				r.hold = v.Reason
			}
			said, last = append(said, r), v.Reason
		}
	}
	switch h := t.Reported; {
	case b.idle != "":
		who += " " + b.idle + ", so it does nothing. If it ran"
	case h != nil && (h.Until == nil || h.Until.After(b.time)):
		add(who+" reports", Trouble{}.heldBy(&h.Hold))
		who = "going by the objects alone"
	}
	if t.IfDown != nil {
		add(who+", if the Lease stays still", *t.IfDown)
		who = "until that is seen"
	}
	add(who, t)
	return said
}

func (b *builder) headline(t Trouble, overruled bool) string {
	if t.State == decide.Due && overruled {
		return fmt.Sprintf("%s would be allowed (%s)", t.Action, t.Reason)
	}
	if t.State == decide.Due {
		return fmt.Sprintf("%s is due (%s)", t.Action, t.Reason)
	}
	line := fmt.Sprintf("%s (%s)", strings.ToLower(string(t.State)), t.Reason)
	if t.Until.After(b.time) {
		line += fmt.Sprintf(" until %s, in %s", text.Time(t.Until), span(t.Until.Sub(b.time)))
	}
	return line
}
