package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/when"
)

// Downtime is the time in which a workload lacked at least one pod that a silent Node had stranded.
type Downtime struct {
	Kind        string `json:"kind"`
	Namespace   string `json:"namespace"`
	Name        string `json:"name"`
	SecondsDown int64  `json:"secondsDown"`
	// Times counts the outages, of which the first began at First.
	Times int       `json:"times"`
	First time.Time `json:"first"`
	Nodes []string  `json:"nodes"`
	// AtLeast is true if the beginning or the end of one was not seen.
	AtLeast   bool `json:"atLeast,omitempty"`
	StillDown bool `json:"stillDown,omitempty"`

	// until is the end of the last outage.
	until time.Time
}

// downtimes takes events in order of time.
func downtimes(events []Event, now time.Time) []Downtime {
	all, index := []Downtime{}, map[assess.Workload]int{}
	for _, silence := range events {
		for _, w := range silence.Workloads {
			i, known := index[workloadOf(w)]
			if !known {
				i = len(all)
				index[workloadOf(w)] = i
				all = append(all, Downtime{Kind: w.Kind, Namespace: w.Namespace, Name: w.Name, First: silence.Time})
			}
			all[i].add(silence, w, now)
		}
	}
	slices.SortStableFunc(all, func(a, b Downtime) int { return cmp.Compare(b.SecondsDown, a.SecondsDown) })
	return all
}

// add counts once the time in which several pods were down.
func (d *Downtime) add(silence Event, w v1alpha1.EntryWorkload, now time.Time) {
	end := now
	if !stillDown(w) {
		end = w.Ended.Time
	}
	if silence.Time.After(d.until) {
		d.Times++
	}
	d.SecondsDown += max(*secondsBetween(when.Latest(silence.Time, d.until), end), 0)
	d.until = when.Latest(d.until, end)
	d.StillDown = d.StillDown || stillDown(w)
	d.AtLeast = d.AtLeast || silence.BeganUnseen || !stillDown(w) && w.Result != v1alpha1.WorkloadRunning
	if node := silence.object().Node; !slices.Contains(d.Nodes, node) {
		d.Nodes = append(d.Nodes, node)
	}
}
