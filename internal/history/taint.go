package history

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

// listTaints finds the out-of-service taints that are not ours. A Repair tells of those that are.
func listTaints(into listing, f *fleet.Fleet, now time.Time) {
	for n := range f.Nodes.All() {
		if !n.OutOfService || n.Released {
			continue
		}
		found := item{object: v1alpha1.EntryObject{Name: n.Name}, at: now}
		if m := f.MachineOf(n); m != nil {
			found.pool = m.Set
		}
		into[key{entryType: v1alpha1.EntryOutOfService, kind: fleet.KindNode, where: n.Name}] = []item{found}
	}
}

// endTaints ends those that are no longer listed, and says how each went.
func (r *Recorder) endTaints(standing listing, f *fleet.Fleet, now time.Time) {
	for _, e := range r.entries[v1alpha1.EntryOutOfService] {
		if !e.standing() || standing[e.key] != nil || f.Nodes.Unreadable(e.where) != "" {
			continue
		}
		switch n := f.Nodes.Get(e.where); {
		case n == nil || n.Created.After(e.spec.Began.Time):
			e.spec.Message = "the Node was deleted"
		case n.OutOfService:
			e.spec.Message = "machineguard has set its own"
		default:
			e.spec.Message = "the taint was removed"
		}
		r.end(e, now, now)
	}
}
