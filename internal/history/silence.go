package history

import (
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

const (
	// silencesOfANode keeps one that flaps from pushing out the others.
	silencesOfANode = 20
	// workloadsKept bounds those of all the silences together.
	workloadsKept = 10_000
)

// SeeSilence takes a Follower's news.
func (r *Recorder) SeeSilence(spec v1alpha1.HistoryEntrySpec, now time.Time) {
	node := spec.Objects[0].Node
	ofNode := func(e *entry) bool { return len(e.spec.Objects) > 0 && e.spec.Objects[0].Node == node }
	own := r.silences(ofNode)
	var e *entry
	if i := slices.IndexFunc(own, func(e *entry) bool { return e.spec.Began.Equal(&spec.Began) }); i >= 0 {
		e = own[i]
	} else {
		if len(own) >= silencesOfANode {
			r.dropOldestSilence(ofNode)
		}
		// The reboots of an upgrade strand nothing, and are of least use later.
		if len(r.entries[spec.Type]) >= keepMost {
			r.dropOldestSilence(func(e *entry) bool { return len(e.spec.Workloads) == 0 })
		}
		if e = r.begin(key{entryType: spec.Type, kind: spec.Kind, where: node}, spec.Began.Time, ""); e == nil {
			return
		}
	}
	e.spec, e.changed = spec, true
	if !e.standing() {
		r.owed.Schedule(e.name, now)
	}
	r.limitWorkloads()
}

func (r *Recorder) silences(match func(*entry) bool) []*entry {
	return slices.DeleteFunc(slices.Clone(r.entries[v1alpha1.EntrySilence]), func(e *entry) bool { return !match(e) })
}

func (r *Recorder) dropOldestSilence(match func(*entry) bool) {
	if over := r.silences(func(e *entry) bool { return !e.standing() && match(e) }); len(over) > 0 {
		r.drop(over[0])
	}
}

func (r *Recorder) limitWorkloads() {
	kept := 0
	for _, e := range slices.Backward(r.silences(func(e *entry) bool { return len(e.spec.Workloads) > 0 })) {
		kept += len(e.spec.Workloads)
		if kept > workloadsKept && !e.standing() {
			r.drop(e)
		}
	}
}
