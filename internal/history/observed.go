package history

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

const evidenceBytes = 1024

// keepObserved gives an entry to each Observed Repair that has gone. A Repair is named after its object and action, so
// that of the real action takes its place.
func (r *Recorder) keepObserved(f *fleet.Fleet, now time.Time) {
	last := r.observed
	r.observed = map[string]*fleet.Repair{}
	for repair := range f.Repairs.All() {
		if repair.Status.Outcome == v1alpha1.OutcomeObserved {
			r.observed[repair.Name] = repair
		}
	}
	for name, repair := range last {
		if current := r.observed[name]; current != nil && current.Created.Equal(repair.Created) || now.Sub(repair.At()) >= keepFor {
			continue
		}
		was := subjectOf(repair)
		k := key{entryType: v1alpha1.EntryObserved, reason: repair.Spec.Reason, kind: was.Kind, where: name}
		if e := r.begin(k, repair.At(), text.Clip(evidenceOf(repair), evidenceBytes)); e != nil {
			e.spec.Action, e.spec.Pools = repair.Spec.Action, was.Pools
			e.spec.Objects, e.spec.ObjectCount = was.Objects, 1
		}
	}
}
