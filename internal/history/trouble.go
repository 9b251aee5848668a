package history

import (
	"cmp"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

const errorBytes = 512

// trouble is what is remembered of a troubled Machine, since its deletion erases the signs and may be over in an instant.
type trouble struct {
	object  v1alpha1.EntryObject
	pool    string
	symptom string
	since   time.Time
	// settled is false until the symptom has lasted long enough to be believed.
	settled bool
	// deleted is zero until its deletion has begun.
	deleted time.Time
}

func objectOf(m *fleet.Machine) v1alpha1.EntryObject {
	return v1alpha1.EntryObject{Name: m.Name, Node: m.NodeRef}
}

// noteTroubles brings the troubles up to date, and returns those of the Machines that have gone.
func (r *Recorder) noteTroubles(f *fleet.Fleet, holds []v1alpha1.Hold, now time.Time) (gone []*trouble) {
	notJoining := map[string]bool{}
	for _, h := range holds {
		if h.Reason == string(decide.NotJoining) {
			notJoining[h.Name] = true
		}
	}
	for m := range f.Machines.All() {
		r.noteMachine(f, m, notJoining[m.Name], now)
	}
	for name, t := range r.troubles {
		if f.Machines.Get(name) == nil {
			delete(r.troubles, name)
			if t.settled && t.deleted.IsZero() && f.Machines.Unreadable(name) == "" {
				t.deleted, gone = now, append(gone, t)
			}
		}
	}
	return gone
}

func (r *Recorder) noteMachine(f *fleet.Fleet, m *fleet.Machine, notJoining bool, now time.Time) {
	t := r.troubles[m.Name]
	if t != nil && t.settled && m.Deleting() {
		t.deleted, t.object.Troubled = m.Deleted, false
		return
	}
	symptom, since, patience := assess.Symptom(f, m, notJoining)
	if t != nil {
		since = when.Earliest(since, t.since)
	}
	since = when.Earliest(since, now)
	// An orderly deletion ends with a Node that is unreachable and then missing.
	orderly := m.Deleting() && !since.Add(patience).Before(m.Deleted) && (!m.DrainedSince.IsZero() || m.NodeRef == "")
	if symptom == "" || orderly {
		delete(r.troubles, m.Name)
		return
	}
	next := &trouble{object: objectOf(m), pool: m.Set, symptom: symptom, since: since, deleted: m.Deleted}
	next.object.Troubled, next.object.ProviderError = !m.Deleting(), text.Clip(m.Error, errorBytes)
	if m.Errored() {
		next.object.ProviderError = cmp.Or(next.object.ProviderError, "instance-state "+m.InstanceState)
	}
	if next.settled = t != nil && t.settled || !now.Before(since.Add(patience)); !next.settled {
		r.again = when.Earliest(r.again, since.Add(patience))
	}
	r.troubles[m.Name] = next
}

// whole reports whether a pool has as many sound Machines as it asks for, and when the last of them became Ready.
// Machines without a MachineSet are whole when none is in trouble.
func (r *Recorder) whole(f *fleet.Fleet, pool string) (whole bool, since time.Time) {
	set := f.Sets.Get(pool)
	if set == nil {
		for _, t := range r.troubles {
			if t.pool == pool && t.settled {
				return false, since
			}
		}
		return true, since
	}
	counts := assess.PoolOf(f, set)
	return counts.Whole, counts.SoundSince
}
