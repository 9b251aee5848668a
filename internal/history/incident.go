package history

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

// episode is a time in which a pool had a fault, a silent Node or a stranded workload without a break.
type episode struct {
	from, until time.Time
	// partOf is an episode of another pool that the same storm hit, or nil.
	partOf *episode
}

func (e *episode) root() *episode {
	for e.partOf != nil {
		e = e.partOf
	}
	return e
}

// incident is an episode with those that a storm joins it to. What happens to a pool outside any has only the pool.
type incident struct {
	episode *episode
	pool    string
}

// incidents has each pool's episodes, the earliest first.
type incidents map[string][]*episode

// findIncidents takes events in order of time.
func findIncidents(events []Event) incidents {
	all := incidents{}
	for _, e := range events {
		if e.Type != v1alpha1.EntryFault && e.Type != v1alpha1.EntrySilence {
			continue
		}
		pool := e.pool()
		if earlier := all[pool]; len(earlier) > 0 && !e.Time.After(earlier[len(earlier)-1].until) {
			last := earlier[len(earlier)-1]
			last.until = when.Latest(last.until, e.over())
		} else {
			all[pool] = append(earlier, &episode{from: e.Time, until: e.over()})
		}
	}
	for _, e := range events {
		if e.Type == v1alpha1.EntryStorm {
			all.join(e)
		}
	}
	return all
}

func (all incidents) join(storm Event) {
	var first *episode
	for _, pool := range storm.Pools {
		for _, e := range all[pool] {
			switch root := e.root(); {
			case e.until.Before(storm.Time) || e.from.After(storm.over()):
			case first == nil:
				first = root
			case root != first:
				root.partOf = first
			}
		}
	}
}

func (all incidents) of(e Event) incident {
	pool := e.pool()
	for _, found := range all[pool] {
		if !e.Time.Before(found.from) && !e.Time.After(found.until) {
			return incident{episode: found.root()}
		}
	}
	return incident{pool: pool}
}

// pool is the first that it names, or else the one that its Machine is named after.
func (e Event) pool() string {
	switch {
	case len(e.Pools) > 0:
		return e.Pools[0]
	case e.Kind == fleet.KindMachine:
		return poolOf(e.object().Name)
	}
	return ""
}
