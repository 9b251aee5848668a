package history

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/pace"
)

func TestAZoneOutageAcrossARestart(t *testing.T) {
	s := newScene(t)
	zone := append(s.pool("web", 20), s.pool("db", 10)...)
	s.ready(corev1.ConditionUnknown, zone...)
	s.updateStorms()
	s.run(15 * time.Second)
	s.hold(decide.Storm, zone...)
	s.run(45 * time.Second)

	before := s.writes
	s.restart(time.Minute)
	s.run(time.Minute)
	s.hold(decide.Storm, zone...)
	s.run(7 * time.Minute)
	if s.writes != before {
		t.Errorf("the restart cost %d writes", s.writes-before)
	}

	s.ready(corev1.ConditionTrue, zone...)
	s.updateStorms()
	s.hold("")
	s.run(2 * time.Second)
	s.tells(`
12:00:00Z fault 30 Machines (db-00 and 29 more) of pools db, web: Node unreachable
12:00:00Z storm the cluster lost 30 Machines (db-00 and 29 more) of pools db, web; it had 30 workers; ended at 12:10:00, after 10m
12:00:00Z storm zone a lost 30 Machines (db-00 and 29 more) of pools db, web; it had 30 workers; ended at 12:10:00, after 10m
12:00:15Z hold Storm on 30 Machines (db-00 and 29 more) of pools db, web; ended at 12:10:00, after 9m45s
db-00: why
12:10:00Z whole pools db, web, at most 10m after the fault`)
}

func TestWhatEndedWhileNobodyLed(t *testing.T) {
	s := newScene(t)
	m := s.pool("web", 1)
	s.ready(corev1.ConditionUnknown, m...)
	s.hold(decide.NotKnownLost, m...)
	s.run(time.Minute)
	s.ready(corev1.ConditionTrue, m...)
	s.restart(time.Hour)
	s.run(time.Second)
	s.tells(`
12:00:00Z fault Machine web-00 of pool web: Node unreachable
12:00:00Z hold NotKnownLost on Machine web-00 of pool web; ended by 13:01:00, after 1h1m
why
12:01:00Z whole pool web, 1m after the fault`)
}

func TestAHealthyFleetCostsNoWrites(t *testing.T) {
	s := newScene(t)
	m := s.pool("web", 3)
	step := func(change func()) { change(); s.run(2 * time.Second) }

	step(func() { s.scale("web", 4) })
	step(func() { s.join("web-new", s.now); s.Nodes.Delete("node.web-new", "") }) // The Nodes' watch is behind.
	step(func() { s.hold(decide.NodeNameReused, "web-new") })
	step(func() { s.join("web-new", s.now); s.ready(corev1.ConditionFalse, "web-new"); s.hold("") })
	s.run(time.Minute)
	step(func() { s.ready(corev1.ConditionTrue, "web-new") })

	// The pool is not whole meanwhile, as someone deletes a sound Machine.
	step(func() { s.beginDeleting(m[0]) })
	step(func() { s.edit(m[0], func(m *fleet.Machine) { m.DrainedSince = s.now }) })
	s.ready(corev1.ConditionUnknown, m[0])
	s.run(time.Minute)
	s.Nodes.Delete("node."+m[0], "")
	s.run(time.Minute)
	step(func() { s.remove(m[0]) })
	step(func() { s.scale("web", 2); s.remove(m[1]) })
	s.restart(time.Minute)
	s.run(time.Hour)
	if s.writes != 0 {
		t.Errorf("%d writes:\n%s", s.writes, s.timeline("").Text())
	}
}

func TestADeletionIsToldOnceWithItsError(t *testing.T) {
	for name, deletion := range map[string]func(*scene){
		"between two looks":    func(s *scene) { s.remove("web-00") },
		"while nobody led":     func(s *scene) { s.remove("web-00"); s.restart(0) },
		"that outlasts us":     func(s *scene) { s.beginDeleting("web-00"); s.run(5 * time.Second); s.restart(0) },
		"that ends, and we do": func(s *scene) { s.remove("web-00"); s.run(5 * time.Second); s.restart(0) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.pool("web", 2)
			s.fail("web-00", "No valid host\u202e")
			s.run(time.Minute)
			deletion(s)
			s.run(noon.Add(3 * time.Minute).Sub(s.now))
			s.join("web-new", s.now)
			s.run(time.Minute)
			s.scale("web", 3) // This is no new fault.
			s.run(time.Minute)
			s.tells(`
12:00:00Z fault Machine web-00 of pool web: Failed
provider's error: "No valid host\u202e"
12:01:00Z deletion Machine web-00 of pool web deleted in trouble, with no Repair: by a person, a scale-down or a health check that was not seen
provider's error: "No valid host\u202e"
12:03:00Z joined Machine web-new of pool web
12:03:00Z whole pool web, 3m after the fault`)
		})
	}
}

func TestAHealthChecksDeletionIsToldByItsRepair(t *testing.T) {
	for _, seen := range []bool{true, false} {
		s, symptom := newScene(t), "unhealthy"
		s.pool("web", 1)
		if seen {
			symptom = "Failed"
			s.fail("web-00", "")
		}
		s.run(10 * time.Second)
		s.Repairs.Put(&fleet.Repair{Meta: fleet.Meta{Name: "r"}, Created: s.now, Status: v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeExecuted}, Spec: v1alpha1.RepairSpec{
			Action: v1alpha1.ActionHealthCheckDelete, Reason: "HealthCheck", Machine: v1alpha1.Reference{Name: "web-00"}, Pool: v1alpha1.Reference{Name: "web"},
			TroubleSince: &metav1.Time{Time: noon},
		}})
		s.remove("web-00")
		s.run(50 * time.Second)
		s.join("web-new", s.now)
		s.run(time.Minute)
		s.tells(`
12:00:00Z fault Machine web-00 of pool web: ` + symptom + `
12:00:10Z action HealthCheckDelete (HealthCheck) on Machine web-00 of pool web: Executed
12:01:00Z joined Machine web-new of pool web
12:01:00Z whole pool web, 1m after the fault`)
		if len(s.stored) != 2 {
			t.Errorf("stored %+v", s.entries())
		}
	}
}

func TestEachFaultHasItsOwnTimeToWhole(t *testing.T) {
	s := newScene(t)
	for _, m := range s.pool("web", 2) {
		s.ready(corev1.ConditionUnknown, m)
		s.run(30 * time.Second)
		s.ready(corev1.ConditionTrue, m)
		s.run(30 * time.Second)
	}
	s.tells(`
12:00:00Z fault Machine web-00 of pool web: Node unreachable
12:00:30Z whole pool web, 30s after the fault
12:01:00Z fault Machine web-01 of pool web: Node unreachable
12:01:30Z whole pool web, 30s after the fault`)
}

func TestAHoldThatFlapsForADay(t *testing.T) {
	const flaps = 24 * 60 * 3
	s := newScene(t)
	m := s.pool("web", 1)
	for range flaps {
		s.hold(decide.ReadFailed, m...)
		s.run(10 * time.Second)
		s.hold("")
		s.run(10 * time.Second)
	}
	s.run(pace.LongestWait)
	if got := s.entries(); len(got) != 1 || got[0].Spec.Times != flaps || got[0].Spec.Ended == nil || s.writes > 300 {
		t.Errorf("%d writes of %+v", s.writes, got)
	}
}

func TestFiveThousandHeldAtOnce(t *testing.T) {
	for pools, entries := range map[int]int{1: 2, 50: 100, 1000: 2 * keepMost} {
		s := newScene(t)
		var all []string
		for i := range pools {
			all = append(all, s.pool(fmt.Sprint("p", i), 5000/pools)...)
		}
		s.ready(corev1.ConditionUnknown, all...)
		s.hold(decide.Storm, all...)
		s.writesPerLook = 250
		s.run(2 * settleTime)
		s.restart(0)
		s.hold(decide.Storm, all...)
		s.run(2 * time.Second)
		if len(s.stored) != entries || s.writes != entries {
			t.Errorf("%d pools: %d writes of %d entries, want %d", pools, s.writes, len(s.stored), entries)
		}
		for _, e := range s.stored {
			if encoded, err := json.Marshal(e); err != nil || len(encoded) > 8<<10 || int(e.Spec.ObjectCount) != 5000/pools {
				t.Fatalf("%d pools: %d bytes about %d objects (%v)", pools, len(encoded), e.Spec.ObjectCount, err)
			}
		}
	}
}

func TestMoreDeletionsThanNamesAreNotCountedAgain(t *testing.T) {
	s := newScene(t)
	all := s.pool("web", 2*namesKept)
	s.ready(corev1.ConditionUnknown, all...)
	s.run(time.Minute)
	for _, m := range all {
		s.beginDeleting(m)
	}
	s.run(time.Minute)
	before := s.writes
	s.restart(time.Hour)
	s.run(time.Minute)
	if got := s.timeline("web-99").Events; s.writes != before || len(got) != 2 || got[1].Type != v1alpha1.EntryDeletion || got[1].ObjectCount != len(all) {
		t.Errorf("%d more writes, and %+v", s.writes-before, got)
	}
}

func TestWhatWasRefusedIsWrittenLater(t *testing.T) {
	s := newScene(t)
	m := s.pool("web", 1)
	s.refusal = errors.New("forbidden")
	s.hold(decide.HandsOff, m...)
	s.run(time.Minute)
	s.hold("")
	s.run(time.Minute)
	s.refusal = nil
	s.run(pace.LongestWait)
	s.tells(`
12:00:00Z hold HandsOff on Machine web-00 of pool web; ended at 12:01:00, after 1m
why`)
}

func TestPruning(t *testing.T) {
	s := newScene(t)
	m := s.pool("web", 1)
	s.recorder.SeePolicy(&v1alpha1.GuardPolicy{}, true, s.now)
	for range keepMost + 5 {
		s.hold(decide.Backoff, m...)
		s.run(2 * settleTime)
		s.hold("")
		s.run(2 * time.Second)
		s.now = s.now.Add(rejoinWithin)
	}
	if got := s.entries(); len(got) != keepMost+1 || got[0].Spec.Began.Sub(noon) < 5*rejoinWithin {
		t.Errorf("by count: %d are left, the first being %s", len(got), got[0].Name)
	}
	s.hold(decide.HandsOff, m...)
	s.run(time.Minute)
	s.now = noon.Add(keepFor)
	s.run(time.Minute)
	if len(s.stored) != keepMost+1 {
		t.Errorf("%d are left within their time", len(s.stored))
	}
	s.now = s.now.Add(keepFor)
	s.run(2 * time.Minute)
	if got := s.entries(); len(got) != 2 || got[0].Spec.Reason != string(decide.HandsOff) || got[1].Spec.Type != v1alpha1.EntryPolicy {
		t.Errorf("by age: want the standing hold and the last policy, got %d entries", len(got))
	}
}
