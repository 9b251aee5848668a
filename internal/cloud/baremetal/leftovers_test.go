package baremetal

import (
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

// setFence stores the Machine's fence at a step, and shows it in the view if the watch is to be current.
func (r *rig) setFence(step v1alpha1.FenceStep, watched bool) {
	r.t.Helper()
	fence := &v1alpha1.Repair{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "fence", UID: "fence"}}
	_ = r.direct.Delete(r.t.Context(), fence) // There is none at first.
	fence.Spec = v1alpha1.RepairSpec{Action: v1alpha1.ActionFence, Machine: v1alpha1.Reference{UID: machine.MachineUID}, Silence: &v1alpha1.Silence{}}
	fence.Status = v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeExecuted, Fence: v1alpha1.FenceProgress{Step: step}}
	r.must(r.direct.Create(r.t.Context(), fence))
	if watched {
		fence.ResourceVersion = ""
		r.view.Write(func(f *fleet.Fleet) { f.Repairs.Put(fleet.NewRepair(fence)) })
	}
}

func (r *rig) lead() { go func() { _ = r.Start(r.t.Context()) }() }

func (r *rig) after(d time.Duration, wantRequest bool) {
	r.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	if r.requested() != wantRequest {
		r.t.Fatalf("the annotations are %v", r.annotations())
	}
}

func TestOurAnnotationGoesWithItsFence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, ours, off, anothers)
		var down atomic.Bool
		r.beforePatch = func() error {
			if down.Load() {
				return errors.New("the API server is down")
			}
			return nil
		}
		r.setFence(v1alpha1.FenceOff, true)
		r.lead()
		r.after(time.Hour, true)

		down.Store(true)
		r.setFence(v1alpha1.FenceEnded, true)
		r.after(time.Minute, true)
		down.Store(false)
		r.after(2*time.Minute, false)
		if len(r.annotations()) != 1 {
			t.Errorf("the other's annotation should stay: %v", r.annotations())
		}
	})
}

func TestANewLeaderRemovesOnlyLeftovers(t *testing.T) {
	for patch, stays := range map[string]bool{ours: true, earlier: false, garbled: false} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, patch, off)
			r.setFence(v1alpha1.FenceOff, false)
			r.lead()
			r.after(2*time.Second, stays)
		})
	}
}
