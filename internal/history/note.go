package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

// warmUp is how long a new leader may need to find a hold again: it reads Leases twice, and gives the cloud a minute.
const warmUp = 2 * time.Minute

// noteStanding begins a fault, hold, storm, pause or taint, adds to it, or takes up again one that has just ended.
func (r *Recorder) noteStanding(k key, found []item, now time.Time) {
	e := r.latest(k)
	if e != nil && !e.standing() {
		ended := e.finished()
		if k.entryType == v1alpha1.EntryFault {
			// A Machine that is still being deleted is no new fault when its pool next grows.
			found = slices.DeleteFunc(found, func(s item) bool { return !s.object.Troubled && !s.at.After(ended) })
		}
		if len(found) == 0 {
			return
		}
		found[0].at = when.Latest(found[0].at, ended)
		// Another Machine's fault has a time to heal of its own.
		same := k.entryType != v1alpha1.EntryFault || slices.ContainsFunc(found, func(s item) bool { return e.counted[s.object.Name] })
		if !same || byHand(k.entryType) || found[0].at.Sub(ended) >= rejoinWithin {
			e = nil
		} else {
			e.spec.Ended, e.spec.EndUnseen, e.spec.Last, e.spec.Times, e.changed = nil, false, stamp(found[0].at), e.spec.Times+1, true
		}
	}
	if e == nil {
		if e = r.begin(k, found[0].at, found[0].message); e == nil {
			return
		}
		switch k.entryType {
		case v1alpha1.EntryHold:
			r.owed.Schedule(e.name, now.Add(settleTime))
		case v1alpha1.EntryStorm:
			e.spec.Zone = k.where
		default:
		}
	}
	e.inherited = false
	e.add(found)
}

// noteEvents adds the deletions or replacements that are not told yet.
func (r *Recorder) noteEvents(k key, found []item, now time.Time) {
	earlier := slices.DeleteFunc(slices.Clone(r.entries[k.entryType]), func(e *entry) bool { return e.key != k })
	for _, s := range found {
		if now.Sub(s.at) > keepFor || slices.ContainsFunc(earlier, func(e *entry) bool { return e.tells(s) }) {
			continue
		}
		e := r.latest(k)
		if e == nil || s.at.Sub(e.finished()) >= rejoinWithin {
			if e = r.begin(k, s.at, s.message); e == nil {
				return
			}
		}
		e.spec.Began, e.spec.Last = stamp(when.Earliest(e.spec.Began.Time, s.at)), stamp(when.Latest(e.finished(), s.at))
		e.count(s)
		e.spec.ObjectCount++
	}
}

// tells reports whether an entry has an event. An earlier leader's may have counted it without its name.
func (e *entry) tells(s item) bool {
	if e.counted[s.object.Name] {
		return s.at.Sub(e.finished()) < rejoinWithin
	}
	return int(e.spec.ObjectCount) > len(e.counted) && !s.at.Before(e.spec.Began.Time) && !stamp(s.at).After(e.finished())
}

// add never counts an object twice, so after a restart it may count too few of those whose names were not kept.
func (e *entry) add(found []item) {
	for _, s := range found {
		if s.object.Name != "" && !e.counted[s.object.Name] {
			e.count(s)
		}
	}
	e.spec.ObjectCount = max(e.spec.ObjectCount, int32(len(e.counted)))
}

func (e *entry) count(s item) {
	e.counted[s.object.Name] = true
	e.changed = e.changed || !lasts(e.entryType) || len(e.counted) > int(e.spec.ObjectCount)
	if len(e.spec.Objects) < namesKept {
		e.spec.Objects = append(e.spec.Objects, s.object)
	}
	if s.pool != "" && len(e.spec.Pools) < namesKept && !slices.Contains(e.spec.Pools, s.pool) {
		e.spec.Pools = append(e.spec.Pools, s.pool)
	}
}

// endFaults also keeps current what the next leader needs to tell a deletion that nobody saw.
func (r *Recorder) endFaults(f *fleet.Fleet, now time.Time) {
	for _, e := range r.entries[v1alpha1.EntryFault] {
		if !e.standing() {
			continue
		}
		for i, was := range e.spec.Objects {
			o, t := &e.spec.Objects[i], r.troubles[was.Name]
			o.Troubled = t != nil && t.object.Troubled
			if t != nil {
				o.ProviderError = cmp.Or(was.ProviderError, t.object.ProviderError)
			}
			e.changed = e.changed || *o != was
		}
		switch whole, since := r.whole(f, e.where); {
		case !whole:
			e.inherited = false
		case e.inherited && since.After(e.spec.Last.Time):
			e.inherited = false // The Nodes show when.
			r.end(e, since, now)
		default:
			r.end(e, now, now)
		}
	}
}

// endUnlisted ends the storms and holds that no longer stand.
func (r *Recorder) endUnlisted(standing listing, f *fleet.Fleet, now time.Time) {
	for _, e := range slices.Concat(r.entries[v1alpha1.EntryStorm], r.entries[v1alpha1.EntryHold]) {
		hold, warm := e.entryType == v1alpha1.EntryHold, r.started.Add(warmUp)
		switch {
		case !e.standing() || standing[e.key] != nil:
		case hold && e.inherited && now.Before(warm) && mayBeHeld(f, e):
			r.again = when.Earliest(r.again, warm)
		case hold && !e.stored && now.Sub(e.spec.Began.Time) < settleTime:
			r.drop(e)
		default:
			r.end(e, now, now)
		}
	}
}

// mayBeHeld is false only for a hold on Machines of which none can get a verdict.
func mayBeHeld(f *fleet.Fleet, e *entry) bool {
	if e.kind != fleet.KindMachine || int(e.spec.ObjectCount) > len(e.spec.Objects) {
		return true
	}
	return slices.ContainsFunc(e.spec.Objects, func(o v1alpha1.EntryObject) bool {
		return decide.GatherMachine(f, o.Name) != nil || f.Machines.Unreadable(o.Name) != ""
	})
}

func (r *Recorder) end(e *entry, at, now time.Time) {
	e.spec.Ended, e.spec.EndUnseen, e.changed = new(stamp(when.Latest(at, e.spec.Last.Time))), e.inherited, true
	if e.spec.Times == 1 {
		// An end is written at once, for whoever is looking into the incident. One that keeps recurring is paced.
		r.owed.Schedule(e.name, now)
	}
}
