package history

import (
	"fmt"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

// silenceOver records one that is over, with so many workloads.
func (s *scene) silenceOver(node string, workloads int) {
	s.now = s.now.Add(time.Minute)
	at := stamp(s.now)
	spec := v1alpha1.HistoryEntrySpec{Type: v1alpha1.EntrySilence, Objects: []v1alpha1.EntryObject{{Node: node}}, Began: at, Last: at, Ended: &at}
	for range workloads {
		spec.Workloads = append(spec.Workloads, v1alpha1.EntryWorkload{Ended: &at})
	}
	s.recorder.SeeSilence(spec, s.now)
	s.run(time.Second)
}

func TestSilencesAreBounded(t *testing.T) {
	for name, tc := range map[string]struct {
		nodes, workloads, kept int
		keepsTheFirst          bool
	}{
		"a Node that flaps": {1, 1, silencesOfANode + 1, true},
		"an upgrade":        {2 * keepMost, 0, keepMost, true},
		"many faults":       {2 * keepMost, 1, keepMost, false},
		"full Nodes":        {2 * keepMost, podsKept, workloadsKept / podsKept, false},
	} {
		s := newScene(t)
		s.silenceOver("first", 1)
		for i := range keepMost + 10 {
			s.silenceOver(fmt.Sprint("node-", i%tc.nodes), tc.workloads)
		}
		if got := s.entries(); len(got) != tc.kept || (got[0].Spec.Objects[0].Node == "first") != tc.keepsTheFirst {
			t.Errorf("%s: %d are kept, from %+v", name, len(got), got[0].Spec.Objects)
		}
	}
}

func TestAnObservedRepairOutlastsTheRealOne(t *testing.T) {
	s := newScene(t)
	put := func(outcome v1alpha1.RepairOutcome) {
		s.Repairs.Put(&fleet.Repair{Meta: fleet.Meta{Name: "r"}, Created: s.now, Status: v1alpha1.RepairStatus{Outcome: outcome}, Spec: v1alpha1.RepairSpec{
			Action: v1alpha1.ActionSkipDrain, Reason: "NodeDown", Machine: v1alpha1.Reference{Name: "web-00"}, Evidence: []string{"as " + string(outcome)},
		}})
		s.run(time.Minute)
	}
	put(v1alpha1.OutcomeObserved)
	s.restart(0)
	s.run(time.Minute)
	if s.writes > 0 {
		t.Errorf("%d writes while the Repair is there", s.writes)
	}
	put(v1alpha1.OutcomeExecuted)
	s.tells(`
12:00:00Z action SkipDrain (NodeDown) on Machine web-00: Observed
as Observed
12:02:00Z action SkipDrain (NodeDown) on Machine web-00: Executed
as Executed`)
}

func TestAPauseIsToldAcrossLeaders(t *testing.T) {
	s := newScene(t)
	put := func(annotations string) {
		s.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: "web"}, Check: policies.Parse([]byte(`{"metadata": {"annotations": {` + annotations + `}}}`))})
		s.run(time.Minute)
	}
	const paused = `"cluster.x-k8s.io/paused": ""`
	put("")
	put(paused)
	s.restart(0)
	put(paused)
	put("")
	put(paused)
	s.Checks.Delete("web", "")
	s.run(time.Minute)
	s.tells(`
12:01:00Z pause MachineHealthCheck web is paused; ended at 12:03:00, after 2m
12:04:00Z pause MachineHealthCheck web is paused; ended at 12:05:00, after 1m
the health check was deleted`)
}
