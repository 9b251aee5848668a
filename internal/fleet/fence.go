package fleet

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/when"
)

// OpenFence reports whether it is a Fence that is not over. Its instance may be off, or may yet go off.
func (r *Repair) OpenFence() bool {
	step := r.Status.Fence.Step
	return r.Spec.Action == v1alpha1.ActionFence && r.Spec.Silence != nil && r.UnderWay() &&
		step != v1alpha1.FenceBack && step != v1alpha1.FenceEnded
}

// ConfirmedFence reports whether it is a Fence whose instance was off. It may be over.
func (r *Repair) ConfirmedFence() bool {
	return r.Spec.Action == v1alpha1.ActionFence && r.Status.Outcome == v1alpha1.OutcomeExecuted
}

// StepSince is when a Fence reached its step.
func (r *Repair) StepSince() time.Time {
	if since := r.Status.Fence.Since; since != nil {
		return since.Time
	}
	return r.Created
}

// LastRequest is when the cloud was last asked to switch a Fence's instance, or when its step began if that is later.
func (r *Repair) LastRequest() time.Time {
	if requested := r.Status.Fence.Requested; requested != nil {
		return when.Latest(requested.Time, r.StepSince())
	}
	return r.StepSince()
}

var (
	openFences      = newSelection((*Repair).OpenFence)
	fenceByInstance = Derive(func(f *Fleet) map[string]*Repair {
		fences := map[string]*Repair{}
		for _, r := range openFences.stored.Of(f) {
			fences[r.Instance()] = r
		}
		return fences
	}, KindRepair)
)

// OpenFences returns those of the whole cluster, oldest first. The slice is shared.
func (f *Fleet) OpenFences() []*Repair { return openFences.of(f) }

// OpenFenceOf returns the stored one of what Machine.Instance names, or nil.
func (f *Fleet) OpenFenceOf(instance string) *Repair { return fenceByInstance.Of(f)[instance] }
