// Package history turns what the leader sees into HistoryEntries, and those, the Repairs and the Rejections into one
// timeline. Recording makes no call and reads no clock.
package history

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/pace"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	keepFor = 30 * 24 * time.Hour
	// keepMost is for each type, so that a flood of one cannot push out the others.
	keepMost = 500
	// namesKept bounds an entry's objects and pools.
	namesKept = 50

	// settleTime is how long a hold must last.
	settleTime = assess.SettleTime
	// rejoinWithin is how soon something must come again to share the entry of its last time.
	rejoinWithin = 10 * time.Minute
)

// Recorder holds the leader's entries, and knows which of them the cluster lacks. It is for one goroutine.
type Recorder struct {
	// entries has the oldest first.
	entries  map[v1alpha1.EntryType][]*entry
	troubles map[string]*trouble
	// observed has the Observed Repairs of the last look, by name.
	observed   map[string]*fleet.Repair
	departures departures
	// surplus names the stored entries that are to be deleted.
	surplus []string
	owed    pace.Writer[*entry]
	started time.Time
	// again is when See may find more although nothing has changed.
	again time.Time
}

// key is what the objects of one entry have in common.
type key struct {
	entryType    v1alpha1.EntryType
	reason, kind string
	// where is a storm's zone, the object of an entry that is about one, and otherwise the pool.
	where string
}

type entry struct {
	key
	name string
	spec v1alpha1.HistoryEntrySpec
	// counted has every object that this leader knows to be in ObjectCount.
	counted map[string]bool
	// inherited is true for one of an earlier leader, until this one has seen it stand.
	inherited bool

	stored, changed bool
}

// NewRecorder goes on from the stored entries.
func NewRecorder(stored []v1alpha1.HistoryEntry, now time.Time) *Recorder {
	r := &Recorder{entries: map[v1alpha1.EntryType][]*entry{}, troubles: map[string]*trouble{}, started: now}
	oldestFirst := func(a, b v1alpha1.HistoryEntry) int { return a.Spec.Last.Compare(b.Spec.Last.Time) }
	for _, s := range slices.SortedFunc(slices.Values(stored), oldestFirst) {
		e := &entry{name: s.Name, spec: *s.Spec.DeepCopy(), counted: map[string]bool{}, inherited: true, stored: true}
		e.key = key{s.Spec.Type, s.Spec.Reason, s.Spec.Kind, strings.Join(s.Spec.Pools, ",")}
		if e.entryType == v1alpha1.EntryStorm {
			e.where = s.Spec.Zone
		}
		if byHand(e.entryType) && len(s.Spec.Objects) > 0 {
			e.where = s.Spec.Objects[0].Name
		}
		for _, o := range s.Spec.Objects {
			e.counted[o.Name] = true
			if o.Troubled && e.standing() {
				r.troubles[o.Name] = &trouble{object: o, pool: e.where, since: s.Spec.Began.Time, settled: true}
			}
		}
		r.entries[e.entryType] = append(r.entries[e.entryType], e)
	}
	return r
}

// lasts reports whether entries of a type have an end. The others are of events.
func lasts(t v1alpha1.EntryType) bool {
	return t == v1alpha1.EntryFault || t == v1alpha1.EntrySilence || t == v1alpha1.EntryHold || t == v1alpha1.EntryStorm || byHand(t)
}

// byHand reports whether each entry of a type is a decision that someone made about one object.
func byHand(t v1alpha1.EntryType) bool {
	return t == v1alpha1.EntryOutOfService || t == v1alpha1.EntryPause
}

func stands(s *v1alpha1.HistoryEntrySpec) bool {
	return lasts(s.Type) && s.Ended == nil || slices.ContainsFunc(s.Workloads, stillDown)
}

func stillDown(w v1alpha1.EntryWorkload) bool { return w.Ended == nil }

func (e *entry) standing() bool { return stands(&e.spec) }

func (e *entry) finished() time.Time { return cmp.Or(e.spec.Ended, &e.spec.Last).Time }

// stamp is a time as the API server stores it.
func stamp(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

// latest returns the newest entry with a key, or nil.
func (r *Recorder) latest(k key) *entry {
	for _, e := range slices.Backward(r.entries[k.entryType]) {
		if e.key == k {
			return e
		}
	}
	return nil
}

// begin adds an entry. At the limit it takes the place of the oldest that was over before it; without one it returns nil.
func (r *Recorder) begin(k key, at time.Time, message string) *entry {
	if all := r.entries[k.entryType]; len(all) >= keepMost {
		i := slices.IndexFunc(all, func(e *entry) bool { return !e.standing() && e.finished().Before(stamp(at).Time) })
		if i < 0 {
			return nil
		}
		r.drop(all[i])
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d", k, at.UnixNano()))
	e := &entry{
		key: k, name: fmt.Sprintf("%s-%s-%.4x", strings.ToLower(string(k.entryType)), at.UTC().Format("20060102-150405"), sum),
		spec:    v1alpha1.HistoryEntrySpec{Type: k.entryType, Reason: k.reason, Kind: k.kind, Message: message, Times: 1},
		counted: map[string]bool{}, changed: true,
	}
	e.spec.Began, e.spec.Last = stamp(at), stamp(at)
	r.entries[k.entryType] = append(r.entries[k.entryType], e)
	return e
}

func (r *Recorder) drop(e *entry) {
	r.owed.Drop(e.name)
	r.entries[e.entryType] = slices.DeleteFunc(r.entries[e.entryType], func(other *entry) bool { return other == e })
	if e.stored {
		r.surplus = append(r.surplus, e.name)
	}
}

// prune keeps the last entry of the policy whatever its age: the next change is compared with it.
func (r *Recorder) prune(now time.Time) {
	for entryType, all := range r.entries {
		for i, e := range slices.Clone(all) {
			if !e.standing() && now.Sub(e.finished()) > keepFor && (entryType != v1alpha1.EntryPolicy || i < len(all)-1) {
				r.drop(e)
			}
		}
	}
}

// Store is where the entries are kept.
type Store interface {
	// SaveHistoryEntry is told whether the entry is thought to exist.
	SaveHistoryEntry(ctx context.Context, name string, spec v1alpha1.HistoryEntrySpec, exists bool) error
	DeleteHistoryEntry(ctx context.Context, name string) error
}

// Flush makes at most limit of the writes that are due, and stops at an error.
// It returns when to call See and Flush again although nothing changes.
func (r *Recorder) Flush(ctx context.Context, store Store, now time.Time, limit int) (time.Time, error) {
	r.prune(now)
	for ; limit > 0 && len(r.surplus) > 0; limit-- {
		if err := store.DeleteHistoryEntry(ctx, r.surplus[0]); err != nil {
			return now, err
		}
		r.surplus = r.surplus[1:]
	}
	for _, all := range r.entries {
		for _, e := range all {
			if e.changed {
				r.owed.Owe(e.name, e)
			}
		}
	}
	for range limit {
		e, next, due := r.owed.Take(now)
		if !due {
			return when.Earliest(r.again, next, now.Add(time.Hour)), nil
		}
		if err := store.SaveHistoryEntry(ctx, e.name, *e.spec.DeepCopy(), e.stored); err != nil {
			return now, err
		}
		e.stored, e.changed = true, false
	}
	return now, nil
}
