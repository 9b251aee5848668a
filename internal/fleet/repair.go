package fleet

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

// Repair is a stored Repair.
type Repair struct {
	Meta
	// Created is by the API server's clock, as a Machine's is.
	Created time.Time
	Spec    v1alpha1.RepairSpec
	Status  v1alpha1.RepairStatus
}

// NewRepair extracts the facts.
func NewRepair(in *v1alpha1.Repair) *Repair {
	return &Repair{Meta: newMeta(in), Created: in.CreationTimestamp.Time, Spec: in.Spec, Status: in.Status}
}

// At is when the action was done or, failing that, recorded.
func (r *Repair) At() time.Time {
	if r.Status.ExecutedAt != nil {
		return r.Status.ExecutedAt.Time
	}
	return r.Created
}

// Counts reports whether this is a Machine's deletion that the limits count. A pending one may have happened.
func (r *Repair) Counts() bool {
	return r.Spec.Action == v1alpha1.ActionDeleteMachine &&
		(r.Status.Outcome == v1alpha1.OutcomeExecuted || r.Status.Outcome == v1alpha1.OutcomePending)
}

// Deletions returns the cluster's Repairs that count, oldest first. The slice is shared.
func (f *Fleet) Deletions() []*Repair {
	return f.deletions.get(func() []*Repair { return counting(slices.Collect(f.Repairs.All())) })
}

// DeletionsIn returns a MachineSet's Repairs that count, oldest first.
func (f *Fleet) DeletionsIn(set types.UID) []*Repair {
	return counting(slices.Collect(f.repairsByPool.find(string(set), &f.Repairs)))
}

func counting(all []*Repair) []*Repair {
	all = slices.DeleteFunc(all, func(r *Repair) bool { return !r.Counts() })
	slices.SortStableFunc(byName(all), func(a, b *Repair) int { return a.At().Compare(b.At()) })
	return all
}
