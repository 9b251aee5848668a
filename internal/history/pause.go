package history

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

func listPauses(into listing, f *fleet.Fleet, now time.Time) {
	for h := range f.Checks.All() {
		if h.Check.Paused() {
			k := key{entryType: v1alpha1.EntryPause, kind: fleet.KindHealthCheck, where: h.Name}
			into[k] = []item{{object: v1alpha1.EntryObject{Name: h.Name}, at: now}}
		}
	}
}

func (r *Recorder) endPauses(standing listing, f *fleet.Fleet, now time.Time) {
	for _, e := range r.entries[v1alpha1.EntryPause] {
		if !e.standing() || standing[e.key] != nil {
			continue
		}
		if f.Checks.Get(e.where) == nil {
			e.spec.Message = "the health check was deleted"
		}
		r.end(e, now, now)
	}
}
