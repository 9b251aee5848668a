package decide

import (
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/text"
)

// entry gives the scene's pool settings of its own, under a mode of the cluster's.
func entry(cluster v1alpha1.RepairMode, repair v1alpha1.PoolRepairPolicy) change {
	return func(s *scene) {
		s.config = config.Resolve(v1alpha1.GuardPolicySpec{Repair: v1alpha1.RepairPolicy{Mode: cluster}, Pools: []v1alpha1.PoolPolicy{
			{Name: "gpu", Selector: v1alpha1.PoolSelector{MatchLabels: map[string]v1alpha1.LabelValue{"pool": "pool"}}, Repair: repair},
		}})
	}
}

var protected = v1alpha1.PoolRepairPolicy{Mode: v1alpha1.RepairObserve, HealthCheckDeletes: v1alpha1.DeletesRefuse}

func TestAPoolsEntryGoverns(t *testing.T) {
	slow := entry("", v1alpha1.PoolRepairPolicy{RebootGrace: "1h", JoinTimeout: "2h", MaxInFlight: new(int32(1))})
	born := func(d time.Duration) change { return func(s *scene) { s.machine.Created = ago(d) } }
	replaceRows(t, []row{
		{"its Observe", all(lost, entry("", protected)), Held, ObserveMode, 0, "repair.mode for pools[gpu] is Observe"},
		{"the cluster's Observe over its Act", all(lost, entry(v1alpha1.RepairObserve, v1alpha1.PoolRepairPolicy{Mode: v1alpha1.RepairAct})), Held, ObserveMode, 0, "repair.mode is Observe"},
		{"its reboot grace", all(lost, slow), Waiting, RebootGrace, 50 * time.Minute, ""},
		{"its time to join", all(neverJoins, born(time.Hour), slow), Waiting, Provisioning, 0, ""},
		{"which ends", all(neverJoins, born(2*time.Hour), slow), Held, NotJoining, 0, ""},
		{"its flights", all(missingFor(time.Hour), downFor(time.Hour), slow, deleted(time.Hour)), Held, InFlight, time.Hour, "the limit is 1"},
	})
	if changes, next := NoteReplacements(LimitFactsOf(newScene(slow, deleted(time.Hour)).fleet, "pool"), now); len(changes) > 0 || !next.Equal(now.Add(time.Hour)) {
		t.Errorf("a flight of an hour gave %+v, and a next look at %s", changes, next)
	}
	orphan := all(dead, downFor(time.Hour), entry("", protected))
	runRows(t, v1alpha1.ActionDeleteNode, (*scene).orphanVerdict, []row{
		{"an orphan whose Machine we saw go", all(orphan, drained, seenToGo), Held, ObserveMode, 0, "pools[gpu]"},
		{"an orphan whose Machine was named after the set", all(orphan, machineGone, func(s *scene) { s.node.Machine = "ns/pool-x7k2p" }), Held, ObserveMode, 0, "pools[gpu]"},
	})
}

func TestNeitherThePoolsNorTheClustersObserveStopsARefusal(t *testing.T) {
	for _, mode := range []v1alpha1.RepairMode{v1alpha1.RepairAct, v1alpha1.RepairObserve} {
		s := newScene(lost, entry(mode, protected))
		if r := FactsOf(s.fleet, s.machine).CheckDelete(now); r.Rule != RuleNeedsApproval || !r.Stands() || r.Approve == "" || !MayWakeChecks(s.fleet) {
			t.Errorf("%s: got %+v", mode, r)
		}
	}
}

func TestHandsOffUntil(t *testing.T) {
	in := func(d time.Duration) config.HandsOff {
		return config.HandsOff{Timed: true, Until: text.Time(now.Add(d))}
	}
	until := func(value string) change { return annotated(v1alpha1.AnnotationHandsOffUntil, value) }
	replaceRows(t, []row{
		{"on the Machine", all(lost, until("2030-01-02T14:00:00+01:00")), Held, HandsOff, time.Hour, "Machine m has the annotation machineguard.io/hands-off-until=2030-01-02T13:00:00Z"},
		{"on its set", all(lost, func(s *scene) { s.set.HandsOff = in(time.Hour) }), Held, HandsOff, time.Hour, "MachineSet pool"},
		{"on its Node", all(lost, func(s *scene) { s.node.HandsOff = in(time.Hour) }), Held, HandsOff, time.Hour, "Node m"},
		{"on the policy", all(lost, func(s *scene) { s.config.HandsOff = in(time.Hour) }), Held, HandsOff, time.Hour, "GuardPolicy cluster"},
		{"the longest of two", all(lost, func(s *scene) { s.set.HandsOff, s.node.HandsOff = in(time.Hour), in(2*time.Hour) }), Held, HandsOff, 2 * time.Hour, "Node m"},
		{"the longest comes first", all(lost, func(s *scene) { s.set.HandsOff, s.node.HandsOff = in(2*time.Hour), in(time.Hour) }), Held, HandsOff, 2 * time.Hour, "MachineSet pool"},
		{"after one without an end", all(lost, handsOff, func(s *scene) { s.node.HandsOff = in(time.Hour) }), Held, HandsOff, 0, "Machine m"},
		{"beside one without an end", all(lost, until(text.Time(now.Add(time.Hour))), nodeOffLimit), Held, HandsOff, 0, "Node m"},
		{"over", all(lost, until(text.Time(now))), Due, MachineFailed, 0, ""},
		{"over, beside one without an end", all(lost, until(text.Time(now)), handsOff), Held, HandsOff, 0, ""},
		{"unreadable", all(lost, until("2020-01-01")), Held, HandsOff, 0, `is "2020-01-01", not a time`},
		{"empty", all(lost, until("")), Held, HandsOff, 0, "holds for ever"},
	})
}
