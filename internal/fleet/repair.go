package fleet

import (
	"cmp"
	"context"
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
	return &Repair{Meta: MetaOf(in), Created: in.CreationTimestamp.Time, Spec: in.Spec, Status: in.Status}
}

// At is when the action was done or, failing that, recorded.
func (r *Repair) At() time.Time {
	if r.Status.ExecutedAt != nil {
		return r.Status.ExecutedAt.Time
	}
	return r.Created
}

// Instance is that of Machine.Instance.
func (r *Repair) Instance() string {
	return cmp.Or(InstanceID(r.Spec.ProviderID), string(r.Spec.Machine.UID))
}

// RepairsOf returns the stored Repairs about an instance, oldest first.
func (f *Fleet) RepairsOf(instance string) []*Repair {
	return slices.SortedFunc(f.repairsByInstance.find(instance, &f.Repairs), Older)
}

// Older orders records by their time, and then by name.
func Older(a, b *Repair) int { return cmp.Or(a.At().Compare(b.At()), cmp.Compare(a.Name, b.Name)) }

// UnderWay reports whether the action was done or, being pending, may have been.
func (r *Repair) UnderWay() bool {
	return r.Status.Outcome == v1alpha1.OutcomeExecuted || r.Status.Outcome == v1alpha1.OutcomePending
}

// ByHealthCheck reports whether it is the record of a deletion that we only let through.
func (r *Repair) ByHealthCheck() bool { return r.Spec.Action == v1alpha1.ActionHealthCheckDelete }

// Counts reports whether this is a Machine's deletion that a limit counts.
func (r *Repair) Counts() bool {
	return (r.Spec.Action == v1alpha1.ActionDeleteMachine || r.ByHealthCheck()) && r.UnderWay()
}

// selection is some of the Repairs, oldest first, with those that are only reserved yet.
type selection struct {
	selects func(*Repair) bool
	stored  *Derived[[]*Repair]
}

func newSelection(selects func(*Repair) bool) selection {
	return selection{selects, Derive(func(f *Fleet) []*Repair { return counting(slices.Collect(f.Repairs.All()), selects) }, KindRepair)}
}

func (s selection) of(f *Fleet) []*Repair {
	if unwritten := f.unwritten(); len(unwritten) > 0 {
		return counting(append(unwritten, s.stored.Of(f)...), s.selects)
	}
	return s.stored.Of(f)
}

var (
	ownDeletions = newSelection(func(r *Repair) bool { return r.Counts() && !r.ByHealthCheck() })
	overrides    = newSelection(func(r *Repair) bool { return r.UnderWay() && len(r.Spec.Overrides) > 0 })
)

// Deletions returns our own deletions in the whole cluster that count, oldest first. The slice is shared.
func (f *Fleet) Deletions() []*Repair { return ownDeletions.of(f) }

// Overrides returns the skips that overrode a disruption budget, oldest first. The slice is shared.
func (f *Fleet) Overrides() []*Repair { return overrides.of(f) }

// DeletionsIn returns a MachineSet's Repairs that count, oldest first.
func (f *Fleet) DeletionsIn(set types.UID) []*Repair {
	unwritten := slices.DeleteFunc(f.unwritten(), func(r *Repair) bool { return r.Spec.Pool.UID != set })
	all := counting(slices.AppendSeq(unwritten, f.repairsByPool.find(string(set), &f.Repairs)), (*Repair).Counts)
	if !slices.ContainsFunc(all, (*Repair).ByHealthCheck) {
		return all
	}
	// We and a health check can both go for one Machine at the same moment, and only one replacement comes.
	seen := make(map[types.UID]bool, len(all))
	return slices.DeleteFunc(all, func(r *Repair) (repeat bool) {
		repeat, seen[r.Spec.Machine.UID] = seen[r.Spec.Machine.UID], true
		return repeat
	})
}

// ReloadRepairs replaces the Repairs with a live list, for when a watch that is a moment behind will not do.
func (v *View) ReloadRepairs(ctx context.Context, list func(context.Context) (Listing[*Repair], error)) error {
	var before Snapshot[*Repair]
	v.Read(func(f *Fleet) { before = f.Repairs.Snapshot() })
	listing, err := list(ctx)
	if err == nil {
		v.Write(func(f *Fleet) { f.Repairs.Replace(listing, before) })
	}
	return err
}

// UnderWay returns the Repairs with a reason that were done or may have been, oldest first.
func (f *Fleet) UnderWay(reason string) []*Repair {
	all := slices.AppendSeq(f.unwritten(), f.Repairs.All())
	return counting(all, func(r *Repair) bool { return r.Spec.Reason == reason && r.UnderWay() })
}

// Reserve gives a record to one worker, unless another has it. From now on the limits count it, so that it can be
// written with no lock held.
func (f *Fleet) Reserve(r *Repair) bool {
	if f.reserved[r.Name] != nil {
		return false
	}
	f.reserved[r.Name] = r
	return true
}

// Unreserve ends a reservation.
func (f *Fleet) Unreserve(name string) {
	if f.isUnwritten(f.reserved[name]) {
		f.changes++ // It may have held another repair back.
	}
	delete(f.reserved, name)
}

func (f *Fleet) unwritten() (found []*Repair) {
	for _, r := range f.reserved {
		if f.isUnwritten(r) {
			found = append(found, r)
		}
	}
	return found
}

func (f *Fleet) isUnwritten(r *Repair) bool {
	stored := f.Repairs.Get(r.Name)
	return r.UnderWay() && (stored == nil || !stored.UnderWay())
}

func counting(all []*Repair, counts func(*Repair) bool) []*Repair {
	all = slices.DeleteFunc(all, func(r *Repair) bool { return !counts(r) })
	slices.SortFunc(all, Older)
	return all
}

// StandsFor reports whether it was made about a Node's instance while its Machine existed, and was not given up.
func (r *Repair) StandsFor(n *Node) bool {
	stands := r.Status.Outcome == v1alpha1.OutcomeExecuted || r.Status.Outcome == v1alpha1.OutcomeObserved
	ofMachine := r.Spec.Action == v1alpha1.ActionDeleteMachine || r.Spec.Action == v1alpha1.ActionSkipDrain || r.ByHealthCheck()
	return stands && ofMachine && n.ProviderID != "" && InstanceID(r.Spec.ProviderID) == InstanceID(n.ProviderID)
}
