package decide

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

func atStep(n int32) func(*fleet.Repair) { return func(r *fleet.Repair) { r.Spec.BackoffStep = n } }

func outcome(o v1alpha1.RepairOutcome) func(*fleet.Repair) {
	return func(r *fleet.Repair) { r.Status = v1alpha1.RepairStatus{Outcome: o} }
}

func replaced(r *fleet.Repair) {
	r.Status.Replacement = &v1alpha1.Replacement{Result: v1alpha1.ReplacementJoined}
}

func elsewhere(r *fleet.Repair) { r.Spec.Pool = v1alpha1.Reference{Name: "other", UID: "other"} }
func ofThis(r *fleet.Repair) {
	this := v1alpha1.Reference{Name: "m", UID: "m"}
	r.Spec.Machine, r.Spec.Node, r.Spec.ProviderID = this, this, "openstack:///m"
}

// newMachine adds a Machine to the pool. It has joined unless edit takes its Node away.
func newMachine(age time.Duration, edit change) change {
	return func(s *scene) {
		other := &scene{}
		other.machine, other.node = worker("new", "a", ago(age))
		edit(other)
		s.add(other.machine, other.node)
	}
}

func failedReplacement(s *scene) {
	inError(s)
	s.machine.Created = ago(5 * time.Second)
}

func TestInFlight(t *testing.T) {
	three := all(lost, deleted(3*time.Minute), deleted(2*time.Minute), deleted(time.Minute))
	two := all(lost, deleted(2*time.Minute), deleted(time.Minute))
	replaceRows(t, []row{
		{"two", two, Due, MachineFailed, 0, ""},
		{"three", three, Held, InFlight, 27 * time.Minute, "3 repairs"},
		{"a replacement is booting", all(three, newMachine(time.Second, neverJoins)), Held, InFlight, 27 * time.Minute, ""},
		{"a replacement joined", all(three, newMachine(time.Second, all())), Due, MachineFailed, 0, ""},
		{"it ends only one flight", all(three, deleted(30*time.Second), newMachine(time.Second, all())), Held, InFlight, 27 * time.Minute, "3 repairs"},
		{"it has ended one already", all(three, deleted(4*time.Minute, replaced, func(r *fleet.Repair) { r.Status.Replacement.Name = "new" }), newMachine(time.Second, all())),
			Held, InFlight, 27 * time.Minute, ""},
		{"a replacement failed, and is gone", all(two, deleted(0, func(r *fleet.Repair) { r.Spec.TroubleSince = &metav1.Time{Time: ago(time.Second)} })), Due, MachineFailed, 0, ""},
		{"an older Machine joined", all(three, newMachine(4*time.Minute, all())), Held, InFlight, 27 * time.Minute, ""},
		{"one is 30m old", all(two, deleted(30*time.Minute)), Due, MachineFailed, 0, ""},
		{"one is in another pool", all(two, deleted(time.Minute, elsewhere)), Due, MachineFailed, 0, ""},
		{"one is pending", all(two, deleted(0, outcome(v1alpha1.OutcomePending))), Held, InFlight, 28 * time.Minute, ""},
		{"one is its own", all(two, deleted(0, outcome(v1alpha1.OutcomePending), ofThis)), Due, MachineFailed, 0, ""},
		{"one was abandoned", all(two, deleted(0, outcome(v1alpha1.OutcomeAbandoned))), Due, MachineFailed, 0, ""},
	})
}

func TestBackoff(t *testing.T) {
	const recently = 10 * time.Second
	deep := all(failedReplacement, deleted(time.Hour, replaced), deleted(15*time.Minute, atStep(5)))
	replaceRows(t, []row{
		{"first failed replacement", all(failedReplacement, deleted(recently)), Held, Backoff, time.Minute - recently, "1 replacement of"},
		{"second", all(failedReplacement, deleted(recently, atStep(1))), Held, Backoff, 2*time.Minute - recently, ""},
		{"third", all(failedReplacement, deleted(recently, atStep(2))), Held, Backoff, 4*time.Minute - recently, ""},
		{"capped", all(failedReplacement, deleted(recently, atStep(5000))), Held, Backoff, 2*time.Hour - recently, ""},
		{"never gives up", all(failedReplacement, deleted(2*time.Hour, atStep(5000))), Due, InstanceError, 0, ""},
		{"an old Machine waits too", all(lost, deleted(recently), newMachine(time.Second, inError)), Held, Backoff, time.Minute - recently, ""},
		{"one at a time", all(lost, deleted(5*time.Minute, atStep(1))), Held, InFlight, 25 * time.Minute, "the limit is 1"},
		{"deep in it", deep, Held, Backoff, 17 * time.Minute, ""},
		{"template changed", all(deep, func(s *scene) { s.set.TemplateHash = "b" }), Due, InstanceError, 0, ""},
		{"a replacement has lived 10m", all(deep, newMachine(10*time.Minute, all())), Due, InstanceError, 0, ""},
		{"a replacement has lived 9m", all(deep, newMachine(9*time.Minute, all())), Held, Backoff, 17 * time.Minute, ""},
		{"it lived, but is down", all(deep, newMachine(11*time.Minute, downFor(time.Minute))), Held, Backoff, 17 * time.Minute, ""},
		{"it lived, with a break", all(deep, newMachine(11*time.Minute, func(s *scene) {
			s.node.Conditions = ready(corev1.ConditionTrue, ago(time.Minute))
		})), Held, Backoff, 17 * time.Minute, ""},
		{"it lived before the streak", all(deep, newMachine(50*time.Minute, all())), Held, Backoff, 17 * time.Minute, ""},
		{"cleared on record", all(failedReplacement, deleted(recently, atStep(5), func(r *fleet.Repair) { r.Status.BackoffCleared = true })), Due, InstanceError, 0, ""},
	})
	if step := newScene(failedReplacement, deleted(time.Hour, atStep(3))).machineVerdict().Repair.BackoffStep; step != 4 {
		t.Errorf("recorded step %d, want 4", step)
	}
}

func TestHourlyLimit(t *testing.T) {
	base := all(lost, func(s *scene) { s.config.Repair.MaxPerHour = 2 }, deleted(40*time.Minute, elsewhere))
	replaceRows(t, []row{
		{"reached", all(base, deleted(time.Minute, replaced)), Held, HourlyLimit, 20 * time.Minute, ""},
		{"the pool's first", all(base, deleted(time.Minute, elsewhere)), Due, MachineFailed, 0, ""},
		{"an hour old", all(base, deleted(time.Hour, replaced), deleted(time.Minute, elsewhere)), Due, MachineFailed, 0, ""},
		{"observed ones do not count", all(base, deleted(0, outcome(v1alpha1.OutcomeObserved))), Due, MachineFailed, 0, ""},
		{"skipped drains do not count", all(base, deleted(0, func(r *fleet.Repair) { r.Spec.Action = v1alpha1.ActionSkipDrain })), Due, MachineFailed, 0, ""},
	})
}
