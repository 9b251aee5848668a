package leader

import (
	"fmt"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

const day = 24 * time.Hour

func storedRepair(action v1alpha1.RepairAction, outcome v1alpha1.RepairOutcome, age time.Duration) *v1alpha1.Repair {
	r := &v1alpha1.Repair{ObjectMeta: rigMeta(fmt.Sprint("r", age.Hours())), Spec: v1alpha1.RepairSpec{Action: action}, Status: v1alpha1.RepairStatus{Outcome: outcome}}
	r.CreationTimestamp = metav1.NewTime(rigStart.Add(-age))
	return r
}

func TestOldRecordsArePruned(t *testing.T) {
	r := newRig(t, nil,
		storedRepair(v1alpha1.ActionSkipDrain, v1alpha1.OutcomeAbandoned, 31*day), storedRepair(v1alpha1.ActionSkipDrain, v1alpha1.OutcomeObserved, 29*day))
	r.step("repair")
	r.wantOutcomes(v1alpha1.OutcomeObserved)
}

func TestARecordOfAnUnknownActionIsLeftAlone(t *testing.T) {
	r := newRig(t, nil, storedRepair("Reboot", v1alpha1.OutcomePending, day), storedRepair("Reboot", v1alpha1.OutcomeExecuted, 40*day))
	r.step("repair")
	r.wantWrites()
	r.wantOutcomes(v1alpha1.OutcomePending, v1alpha1.OutcomeExecuted)
}

func TestAFenceEndsWhenItsHostHasGoneToAnotherMachine(t *testing.T) {
	const host = "baremetalhost:///machines/host/1"
	for machine, want := range map[types.UID]v1alpha1.RepairOutcome{"m": v1alpha1.OutcomePending, "earlier": v1alpha1.OutcomeAbandoned} {
		m, _ := lostMachine("m")
		m.Spec.ProviderID, m.Status = new(host), machinev1.MachineStatus{}
		fence := storedRepair(v1alpha1.ActionFence, v1alpha1.OutcomePending, time.Minute)
		fence.Spec.Machine, fence.Spec.ProviderID = v1alpha1.Reference{Name: "m", UID: machine}, host
		fence.Spec.Silence, fence.Status.Fence.Requests = &v1alpha1.Silence{}, 1
		r := newRig(t, nil, m, fence)
		r.step("repair")
		r.wantOutcomes(want)
	}
}
