package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// item is one object's part in an entry.
type item struct {
	object        v1alpha1.EntryObject
	pool, message string
	at            time.Time
}

// listing is all that one look at the fleet shows.
type listing map[key][]item

func (s listing) addMachine(t v1alpha1.EntryType, one item) {
	k := key{entryType: t, kind: fleet.KindMachine, where: one.pool}
	s[k] = append(s[k], one)
}

// See brings the entries up to date with the fleet and its holds.
func (r *Recorder) See(f *fleet.Fleet, holds []v1alpha1.Hold, now time.Time) {
	r.again = time.Time{}
	gone := r.noteTroubles(f, holds, now)
	troubles := slices.AppendSeq(gone, maps.Values(r.troubles))

	lasting := listing{}
	r.listFaults(lasting, f, troubles)
	listHolds(lasting, f, holds, now)
	listStorms(lasting, f)
	listTaints(lasting, f, now)
	listPauses(lasting, f, now)
	lasting.each(func(k key, found []item) { r.noteStanding(k, found, now) })

	events := listing{}
	listDeletions(events, f, troubles)
	r.listReplacements(events, f)
	events.each(func(k key, found []item) { r.noteEvents(k, found, now) })

	r.endFaults(f, now)
	r.endUnlisted(lasting, f, now)
	r.endTaints(lasting, f, now)
	r.endPauses(lasting, f, now)
	r.keepObserved(f, now)
}

// each gives a key's items with the earliest first.
func (s listing) each(note func(key, []item)) {
	for k, found := range s {
		slices.SortFunc(found, func(a, b item) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.object.Name, b.object.Name)) })
		note(k, found)
	}
}

func (r *Recorder) listFaults(into listing, f *fleet.Fleet, troubles []*trouble) {
	found := listing{}
	for _, t := range troubles {
		if t.settled {
			found.addMachine(v1alpha1.EntryFault, item{t.object, t.pool, t.symptom, t.since})
		}
	}
	// A health check can delete a Failed Machine between two looks.
	for repair := range f.Repairs.All() {
		spec := repair.Spec
		if repair.Counts() && repair.Status.Replacement == nil && spec.TroubleSince != nil && r.troubles[spec.Machine.Name] == nil {
			object := v1alpha1.EntryObject{Name: spec.Machine.Name, Node: spec.Node.Name, ProviderError: text.Clip(spec.ProviderError, errorBytes)}
			found.addMachine(v1alpha1.EntryFault, item{object, spec.Pool.Name, "unhealthy", spec.TroubleSince.Time})
		}
	}
	for k, all := range found {
		if whole, _ := r.whole(f, k.where); !whole {
			into[k] = all
		}
	}
}

func listHolds(into listing, f *fleet.Fleet, holds []v1alpha1.Hold, now time.Time) {
	for _, h := range holds {
		s := item{object: v1alpha1.EntryObject{Name: h.Name}, message: h.Message, at: now}
		switch m := f.Machines.Get(h.Name); {
		case h.Kind == fleet.KindMachineSet:
			s.pool = h.Name
		case h.Kind == fleet.KindMachine && m != nil:
			s.object, s.pool = objectOf(m), m.Set
		case h.Kind == fleet.KindMachine && h.Reason != string(decide.Unreadable):
			continue // Its verdict is about to go too.
		}
		k := key{v1alpha1.EntryHold, h.Reason, h.Kind, s.pool}
		into[k] = append(into[k], s)
	}
}

func listStorms(into listing, f *fleet.Fleet) {
	for _, storm := range evidence.Storms(f) {
		if !storm.Ended.IsZero() {
			continue
		}
		k := key{entryType: v1alpha1.EntryStorm, kind: fleet.KindMachine, where: storm.Zone}
		for instance := range storm.Members {
			s := item{message: "it had " + text.Count(storm.Workers, "worker"), at: storm.Began}
			if m, _ := assess.ObjectsOf(f, instance); m != nil {
				s.object, s.pool = objectOf(m), m.Set
			}
			into[k] = append(into[k], s)
		}
	}
}

// listDeletions leaves out those that a Repair tells, and those of Machines whose trouble came later.
func listDeletions(into listing, f *fleet.Fleet, troubles []*trouble) {
	recorded := map[string]time.Time{}
	for repair := range f.Repairs.All() {
		if name := repair.Spec.Machine.Name; repair.Counts() {
			recorded[name] = when.Latest(recorded[name], repair.At())
		}
	}
	for _, t := range troubles {
		if t.settled && !t.deleted.Before(t.since) && recorded[t.object.Name].Before(t.since.Add(-settleTime)) {
			object := t.object
			object.Troubled = false
			into.addMachine(v1alpha1.EntryDeletion, item{object, t.pool, t.symptom, t.deleted})
		}
	}
}

// listReplacements finds the Machines that were made and joined during a fault that has cost their pool one.
func (r *Recorder) listReplacements(into listing, f *fleet.Fleet) {
	for _, fault := range r.entries[v1alpha1.EntryFault] {
		set := f.Sets.Get(fault.where)
		if !fault.standing() || set == nil || !lostAny(f, fault) {
			continue
		}
		for m := range f.MachinesOf(set.UID) {
			if n := assess.LinkedNode(f, m); n != nil && m.Created.After(fault.spec.Began.Time) {
				object := v1alpha1.EntryObject{Name: m.Name, Node: n.Name}
				into.addMachine(v1alpha1.EntryReplacement, item{object: object, pool: set.Name, at: when.Latest(n.Created, m.Created)})
			}
		}
	}
}

func lostAny(f *fleet.Fleet, fault *entry) bool {
	for name := range fault.counted {
		if m := f.Machines.Get(name); m == nil || m.Deleting() {
			return true
		}
	}
	return false
}
