package fleet

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/clock"

	"github.com/machineguard/machineguard/internal/when"
)

// clocksAgreeWithin allows for timestamps that count whole seconds, and for the time that a watch takes to deliver them.
const clocksAgreeWithin = 2 * time.Second

// Dates turns the timestamps of an instance's Machine and Node into times on our own clock. Others wrote them by
// theirs, so a wait that counted from one could be cut short, or never end. It is never changed once made.
type Dates struct {
	// arrivals says when each timestamp was first seen, by its Unix time. It is nil if the fleet is not being watched.
	arrivals map[int64]time.Time
	// watchedSince is when the leader's own watches began.
	watchedSince time.Time
}

// Own returns when a timestamp came true, at the latest. The zero time stays zero.
func (d Dates) Own(stamp, now time.Time) time.Time {
	switch arrival, seen := d.arrivals[stamp.Unix()]; {
	case stamp.IsZero():
		return stamp
	case d.arrivals == nil:
		return when.Latest(stamp, d.watchedSince)
	case !seen:
		return now // A live read is ahead of the watch.
	default:
		return arrival
	}
}

// DateBy has the Fleet note when each timestamp that a wait counts from arrives. Those that are there already are trusted.
func (f *Fleet) DateBy(c clock.PassiveClock) {
	f.arrivals = map[string]map[int64]time.Time{}
	for m := range f.Machines.All() {
		f.noteArrivals(m.Instance())
	}
	for n := range f.Nodes.All() {
		f.noteArrivals(InstanceID(n.ProviderID))
	}
	f.clock, f.watchedSince = c, c.Now()
}

// WatchedSince is when DateBy was called.
func (f *Fleet) WatchedSince() time.Time { return f.watchedSince }

// DatesOf returns those of what Machine.Instance names.
func (f *Fleet) DatesOf(instance string) Dates {
	if f.arrivals == nil || instance == "" {
		return Dates{watchedSince: f.State().WatchedSince}
	}
	if f.arrivals[instance] == nil {
		return Dates{arrivals: map[int64]time.Time{}}
	}
	return Dates{arrivals: f.arrivals[instance]}
}

// dateChanges returns a follower for a Table whose rows belong to instances.
func dateChanges[T Fact](f *Fleet, instanceOf func(T) string) func(old, current T) {
	return func(old, current T) {
		var none T
		for _, row := range []T{old, current} {
			if row != none && f.arrivals != nil {
				f.noteArrivals(instanceOf(row))
			}
		}
	}
}

func (f *Fleet) noteArrivals(instance string) {
	var stamps []time.Time
	for m := range f.machinesByInstance.find(instance, &f.Machines) {
		stamps = append(stamps, m.FailedSince, m.LastChanged)
		if m.Deleting() {
			stamps = append(stamps, m.Deleted, m.DrainableSince)
		}
		if m.NodeRef == "" {
			stamps = append(stamps, m.Created)
		}
	}
	for n := range f.NodesOf(instance) {
		if n.Unreachable() || n.NotReady() {
			stamps = append(stamps, n.Ready().Since)
		}
	}
	before, arrivals := f.arrivals[instance], map[int64]time.Time{}
	delete(f.arrivals, instance)
	for _, stamp := range slices.DeleteFunc(stamps, time.Time.IsZero) {
		arrivals[stamp.Unix()] = cmp.Or(before[stamp.Unix()], f.arrivalOf(stamp))
		f.arrivals[instance] = arrivals
	}
}

func (f *Fleet) arrivalOf(stamp time.Time) time.Time {
	if f.clock == nil || f.clock.Since(stamp).Abs() <= clocksAgreeWithin {
		return stamp
	}
	return f.clock.Now()
}
