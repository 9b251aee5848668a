package evidence

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

// removedCountsFor is how long a member still counts after its Machine has gone. Without it, skipping one drain would end
// a storm of three and free the other two. Without its end, one Machine that is kept would hold its zone for ever.
const removedCountsFor = time.Hour

// Storm is many workers lost at once.
type Storm struct {
	// Zone is empty for a storm of the whole cluster.
	Zone  string    `json:"zone,omitempty"`
	Began time.Time `json:"began"`
	// Ended is zero while it lasts. An ended storm is kept for the members that are still away.
	Ended time.Time `json:"ended,omitzero"`
	// Workers is the size that the members are compared with. It never grows, so new Machines do not dilute the storm.
	Workers int `json:"workers"`
	// Members are keyed by Machine.Instance.
	Members map[string]stormMember `json:"members"`
}

// stormMember is a worker that was lost in a storm, and that has neither returned nor been proved gone.
type stormMember struct {
	// Lost is when it became a member. Earlier versions did not store that.
	Lost time.Time `json:"lost,omitzero"`
	// Removed is when its Machine went; zero while it exists.
	Removed time.Time `json:"removed,omitzero"`
}

// StormFacts say how storms bear on one instance.
type StormFacts struct {
	// Ongoing describes the storm in its zone or in the whole cluster; it is empty if there is none.
	Ongoing string
	// Many is Ongoing or else describes a storm of its own that has ended, and whose members are still enough for one.
	Many string
	// Lost is when the instance became a member of that storm; zero if the State does not have that yet.
	Lost time.Time
	// Ended is when the last storm that it was a member of ended. Its clocks count from then.
	Ended time.Time
}

// unprovedWorkers leaves the instances that are proved gone out of the lost ones: no network will bring those back.
var unprovedWorkers = fleet.Derive(func(f *fleet.Fleet) map[string]assess.Workers {
	zones := maps.Clone(assess.WorkersByZone.Of(f))
	for zone, w := range zones {
		w.Lost = slices.DeleteFunc(slices.Clone(w.Lost), func(instance string) bool { return entryOf(f, instance).Proof != "" })
		zones[zone] = w
	}
	return zones
}, fleet.KindMachine, fleet.KindNode, fleet.KindState)

// Storms returns the stored ones, ended or not. The slice is shared.
func Storms(f *fleet.Fleet) []Storm { return ledgerOf(f.State()).Storms }

// InStorm reports whether a zone has a storm of its own. "" is the cluster.
func InStorm(f *fleet.Fleet, zone string) bool {
	return slices.ContainsFunc(Storms(f), func(s Storm) bool { return s.Ended.IsZero() && s.Zone == zone })
}

// stormsOver also finds a storm that has begun too lately to be in the State.
func stormsOver(f *fleet.Fleet, zone, instance string) (facts StormFacts) {
	limits, zones := f.Config().Repair, unprovedWorkers.Of(f)
	for _, s := range Storms(f) {
		if member, is := s.Members[instance]; is {
			facts.Ended = when.Latest(facts.Ended, s.Ended)
			facts.Lost = when.Earliest(facts.Lost, cmp.Or(member.Lost, s.Began))
			if len(s.Members) >= limits.StormMinNodes {
				facts.Many = describeStorm(len(s.Members), s.Workers, s.Zone)
			}
		}
		if s.Ended.IsZero() && (s.Zone == "" || s.Zone == zone) && facts.Ongoing == "" {
			facts.Ongoing = describeStorm(len(s.Members), s.Workers, s.Zone)
		}
	}
	for _, where := range []string{"", zone} {
		if w := zones[where]; facts.Ongoing == "" && isStorm(limits, len(w.Lost), w.Count) {
			facts.Ongoing = describeStorm(len(w.Lost), w.Count, where)
		}
	}
	facts.Many = cmp.Or(facts.Ongoing, facts.Many)
	return facts
}

// isStorm counts every Node with Ready=Unknown, unconfirmed ones too: counting too many only makes us hold.
func isStorm(limits config.Repair, lost, workers int) bool {
	return lost >= limits.StormMinNodes && lost*100 > limits.StormPercent*workers
}

func describeStorm(lost, workers int, zone string) string {
	where := "the cluster"
	if zone != "" {
		where = "zone " + zone
	}
	return fmt.Sprintf("%d of the %d workers of %s have a Node that is down or missing", lost, max(workers, lost), where)
}

// nextStorms begins, updates and ends the stored storms.
func nextStorms(f *fleet.Fleet, now time.Time) (storms []Storm, next time.Time) {
	limits, zones := f.Config().Repair, unprovedWorkers.Of(f)
	var ongoing []string
	for _, s := range Storms(f) {
		workers := zones[s.Zone]
		s.Members = remainingMembers(f, s, workers.Lost, now)
		if s.Ended.IsZero() {
			lasts := isStorm(limits, len(s.Members), s.Workers) || isStorm(limits, len(workers.Lost), workers.Count)
			if !lasts || len(workers.Lost) == 0 {
				s.Ended = now
			} else {
				ongoing = append(ongoing, s.Zone)
			}
		}
		for _, member := range s.Members {
			if !member.Removed.IsZero() {
				next = when.Earliest(next, member.Removed.Add(removedCountsFor))
			}
		}
		if len(s.Members) > 0 {
			storms = append(storms, s)
		}
	}
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		if w := zones[zone]; !slices.Contains(ongoing, zone) && isStorm(limits, len(w.Lost), w.Count) {
			s := Storm{Zone: zone, Began: now, Workers: w.Count}
			s.Members = remainingMembers(f, s, w.Lost, now)
			storms = append(storms, s)
		}
	}
	return storms, next
}

// remainingMembers drops those that have returned or are proved gone. While the storm lasts, it adds all that are lost.
func remainingMembers(f *fleet.Fleet, s Storm, lost []string, now time.Time) map[string]stormMember {
	members := map[string]stormMember{}
	for _, instance := range lost {
		if member, is := s.Members[instance]; is {
			members[instance] = stormMember{Lost: member.Lost}
		} else if s.Ended.IsZero() {
			members[instance] = stormMember{Lost: now}
		}
	}
	for instance, member := range s.Members {
		if _, stillLost := members[instance]; stillLost || entryOf(f, instance).Proof != "" {
			continue
		}
		m, n := assess.ObjectsOf(f, instance)
		returned := n != nil && !n.Unreachable() || n == nil && m != nil && !m.Deleting()
		// An ended storm matters only to what may still be acted on.
		if removed := when.Earliest(member.Removed, now); !returned && (s.Ended.IsZero() || n != nil) && now.Before(removed.Add(removedCountsFor)) {
			members[instance] = stormMember{Removed: removed}
		}
	}
	return members
}
