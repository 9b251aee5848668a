package fleet

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

const (
	// refusalsLast is how long a replica that does not lead remembers a refusal, in case it is elected.
	refusalsLast = time.Hour
	// watchesCatchUp outlasts the time in which a stalled watch is noticed.
	watchesCatchUp = time.Minute
)

// NoteRefusal notes that this replica has refused a health check's deletion of a Machine.
func (f *Fleet) NoteRefusal(machine types.UID, now time.Time) {
	f.forgetRefusalsBefore(now.Add(-refusalsLast))
	if !f.Kept(machine) {
		f.changed(KindState)
	}
	f.refusals[machine] = now
}

// Kept reports whether a health check would have deleted a Machine but for a refusal of ours.
func (f *Fleet) Kept(machine types.UID) bool {
	_, refused := f.refusals[machine]
	_, stored := slices.BinarySearch(f.State().Kept, machine)
	return refused || stored
}

// KeepsAny reports whether that is true of any.
func (f *Fleet) KeepsAny() bool { return len(f.refusals)+len(f.State().Kept) > 0 }

// SetKept is for the leader. It keeps its own latest refusals apart, since its watches may not yet show them to be unhealthy.
func (f *Fleet) SetKept(machines []types.UID, now time.Time) {
	state := *f.State()
	state.Kept = slices.Compact(slices.Sorted(slices.Values(machines)))
	if !slices.Equal(state.Kept, f.State().Kept) {
		f.SetState(&state)
	}
	if len(f.Stalled()) == 0 {
		f.forgetRefusalsBefore(now.Add(-watchesCatchUp))
	}
}

func (f *Fleet) forgetRefusalsBefore(before time.Time) {
	for machine, at := range f.refusals {
		if at.Before(before) {
			delete(f.refusals, machine)
			f.revisions[KindState]++
		}
	}
}

// ForgetRefusals forgets this replica's refusals for some Machines.
func (f *Fleet) ForgetRefusals(machines []types.UID) {
	for _, machine := range machines {
		delete(f.refusals, machine)
		f.changed(KindState)
	}
}
