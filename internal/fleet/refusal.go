package fleet

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/internal/when"
)

const (
	// refusalsLast is how long a replica that does not lead remembers a refusal, in case it is elected.
	refusalsLast = time.Hour
	// watchesCatchUp outlasts the time in which a stalled watch is noticed.
	watchesCatchUp = time.Minute
)

// Refusal says that a health check would have deleted a Machine but for us. It says nothing of another check, of
// another budget, or of a later fault.
type Refusal struct {
	Machine      types.UID `json:"machine"`
	Check        types.UID `json:"check"`
	MaxUnhealthy string    `json:"maxUnhealthy"`
	At           time.Time `json:"at"`
}

// NewRefusal is of a check as it is now.
func NewRefusal(m *Machine, h *HealthCheck, now time.Time) Refusal {
	return Refusal{Machine: m.UID, Check: h.UID, MaxUnhealthy: h.Check.MaxUnhealthy(), At: now}
}

func compareRefusals(a, b Refusal) int {
	return cmp.Or(cmp.Compare(a.Machine, b.Machine), cmp.Compare(a.Check, b.Check), a.At.Compare(b.At))
}

// NoteRefusal notes one that this replica has made.
func (f *Fleet) NoteRefusal(r Refusal) {
	f.forgetRefusalsUntil(r.At.Add(-refusalsLast))
	f.refusals[r.Machine] = r
	f.changed(KindState)
}

// RefusalsOf returns a Machine's stored refusals, and then this replica's own.
func (f *Fleet) RefusalsOf(machine types.UID) (found []Refusal) {
	stored := f.State().Kept
	i, _ := slices.BinarySearchFunc(stored, machine, func(r Refusal, uid types.UID) int { return cmp.Compare(r.Machine, uid) })
	for ; i < len(stored) && stored[i].Machine == machine; i++ {
		found = append(found, stored[i])
	}
	if own, refused := f.refusals[machine]; refused {
		found = append(found, own)
	}
	return found
}

// KeepsAny reports whether any Machine has one.
func (f *Fleet) KeepsAny() bool { return len(f.refusals)+len(f.State().Kept) > 0 }

// SetKept is for the leader, and says when to call it again. It keeps its own latest refusals apart, since its watches
// may not yet show those Machines to be unhealthy.
func (f *Fleet) SetKept(refusals []Refusal, now time.Time) (again time.Time) {
	state := *f.State()
	state.Kept = slices.SortedFunc(slices.Values(refusals), compareRefusals)
	if !slices.Equal(state.Kept, f.State().Kept) {
		f.SetState(&state)
	}
	if len(f.Stalled()) > 0 {
		return again
	}
	f.forgetRefusalsUntil(now.Add(-watchesCatchUp))
	for _, r := range f.refusals {
		again = when.Earliest(again, r.At.Add(watchesCatchUp))
	}
	return again
}

func (f *Fleet) forgetRefusalsUntil(until time.Time) {
	for machine, r := range f.refusals {
		if !r.At.After(until) {
			delete(f.refusals, machine)
			f.revisions[KindState]++
		}
	}
}
