package controller

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

func TestOldRecordsArePruned(t *testing.T) {
	record := func(outcome v1alpha1.RepairOutcome, age time.Duration) client.Object {
		r := &v1alpha1.Repair{ObjectMeta: rigMeta(fmt.Sprint("r", age.Hours())), Status: v1alpha1.RepairStatus{Outcome: outcome}}
		r.CreationTimestamp = metav1.NewTime(time.Now().Add(-age))
		return r
	}
	r := newRig(t, nil, record(v1alpha1.OutcomeAbandoned, 31*24*time.Hour), record(v1alpha1.OutcomeObserved, 29*24*time.Hour))
	(&bookkeeper{shared: r.shared}).step(t.Context())
	r.wantOutcomes(v1alpha1.OutcomeObserved)
}

func TestTheStatusIsBoundedAndCounted(t *testing.T) {
	r := newRig(t, nil)
	for i := range holdsListed + 1 {
		r.board.post(t.Context(), kindMachine, fleet.Meta{Name: fmt.Sprint("m", i)}, decide.Verdict{State: decide.Held, Reason: decide.Storm, Message: "a\nb"})
	}
	r.board.post(t.Context(), kindMachineSet, fleet.Meta{Name: "z"}, decide.Verdict{State: decide.Held, Reason: decide.ReplacementLoop})
	r.board.post(t.Context(), kindMachine, fleet.Meta{Name: "new"}, decide.Verdict{State: decide.Waiting, Reason: decide.Provisioning})
	(&reporter{shared: r.shared}).step(t.Context())

	var policy v1alpha1.GuardPolicy
	r.must(r.api.Get(t.Context(), client.ObjectKey{Name: v1alpha1.PolicyName}, &policy))
	if s := policy.Status; s.HoldCount != holdsListed+2 || len(s.Holds) != holdsListed || s.Holds[0].Name != "z" || s.Holds[1].Message != `a\nb` {
		t.Errorf("got %+v", s)
	}
}
