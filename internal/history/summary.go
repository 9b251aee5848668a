package history

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

// Summary is the output of `machineguard history --summary`.
type Summary struct {
	Since time.Time `json:"since,omitzero"`
	Name  string    `json:"name,omitempty"`
	// Faults counts those of pools, and OpenFaults the ones whose pool is not whole yet.
	Faults     int `json:"faults"`
	OpenFaults int `json:"openFaults"`
	Storms     int `json:"storms"`
	// Workloads has the one that was down for longest first.
	Workloads []Downtime `json:"workloads"`
	Silences  Silences   `json:"silences"`
	// Actions counts the Repairs by action and outcome, and Refusals the Rejections by kind and rule.
	Actions  []Count `json:"actions"`
	Refusals []Count `json:"refusals"`
	// Observed has those whose Node returned first.
	Observed []Observed `json:"observed"`
	// People counts the interventions by user and reason.
	People []Count  `json:"people"`
	Notes  []string `json:"notes,omitempty"`
}

// Count is how often one thing happened, and to what.
type Count struct {
	// Of is an action, a kind or a user. What is the action's outcome, the rule that refused, or what the user did.
	Of      string   `json:"of"`
	What    string   `json:"what"`
	Times   int64    `json:"times"`
	Objects []string `json:"objects"`
}

// Silences say how long silent Nodes stayed away.
type Silences struct {
	Deleted   int `json:"deleted"`
	StillAway int `json:"stillAway"`
	// SecondsAway has the time of each that returned, the shortest first.
	SecondsAway []int64 `json:"secondsAway"`
}

// Summary sums the timeline up. What is still down counts until now.
func (t Timeline) Summary(now time.Time) Summary {
	s := Summary{Since: t.Since, Name: t.Name, Notes: t.Notes, Silences: Silences{SecondsAway: []int64{}}}
	actions, refusals, people := counts{}, counts{}, counts{}
	for _, e := range t.Events {
		switch e.Type {
		case v1alpha1.EntryFault:
			s.Faults += int(e.Times)
			if e.Standing {
				s.OpenFaults++
			}
		case v1alpha1.EntryStorm:
			s.Storms++
		case v1alpha1.EntrySilence:
			s.Silences.add(e)
		case EventAction:
			actions.add(string(e.Action), string(e.Outcome), e)
		case EventRefusal:
			refusals.add(e.Kind, e.Reason, e)
		case v1alpha1.EntryIntervention:
			people.add(e.User, e.Reason, e)
		case v1alpha1.EntryPolicy, v1alpha1.EntryPause, v1alpha1.EntryOutOfService, v1alpha1.EntryDeletion:
			if what := unnamedDeeds[e.Type]; e.By == "" && e.Reason != policyFound {
				people.add(unknownUser, what, e)
			}
		}
	}
	slices.Sort(s.Silences.SecondsAway)
	s.Actions, s.Refusals, s.People = actions.sorted(), refusals.sorted(), people.sorted()
	s.Workloads, s.Observed = downtimes(t.Events, now), whatFollowed(t.Events)
	return s
}

// unknownUser stands for whoever did what admission did not see.
const unknownUser = "(unknown)"

var unnamedDeeds = map[v1alpha1.EntryType]string{
	v1alpha1.EntryPolicy:       v1alpha1.InterventionPolicy,
	v1alpha1.EntryPause:        v1alpha1.InterventionPaused,
	v1alpha1.EntryOutOfService: v1alpha1.InterventionTainted,
	v1alpha1.EntryDeletion:     "deleted",
}

func (s *Silences) add(e Event) {
	switch e.Reason {
	case v1alpha1.SilenceReturned:
		s.SecondsAway = append(s.SecondsAway, *secondsBetween(e.Time, e.Ended))
	case v1alpha1.SilenceDeleted:
		s.Deleted++
	default:
		s.StillAway++
	}
}

type counts map[[2]string]Count

func (all counts) add(of, what string, e Event) {
	c := all[[2]string{of, what}]
	c.Of, c.What = of, what
	c.Times += max(e.Times, int64(e.ObjectCount))
	for _, o := range e.Objects {
		c.Objects = append(c.Objects, o.Name)
	}
	all[[2]string{of, what}] = c
}

func (all counts) sorted() []Count {
	list := slices.AppendSeq([]Count{}, maps.Values(all))
	for i := range list {
		list[i].Objects = distinct(list[i].Objects)
	}
	slices.SortFunc(list, func(a, b Count) int { return cmp.Or(cmp.Compare(a.Of, b.Of), cmp.Compare(a.What, b.What)) })
	return list
}
