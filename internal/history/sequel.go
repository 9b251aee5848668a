package history

import (
	"cmp"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

// Sequel is what happened after an action was only observed.
type Sequel string

// The sequels.
const (
	// NodeReturned means that the action would have hit a host that came back.
	NodeReturned Sequel = "NodeReturned"
	// Done means that machineguard did it later, on an approval or in Act mode.
	Done Sequel = "Done"
	// Deleted means that the Machine or its Node went without that action.
	Deleted   Sequel = "Deleted"
	StillDown Sequel = "StillDown"
	// NotRecorded is for a Machine whose Node was not silent, or for a Repair of a version that followed none.
	NotRecorded Sequel = "NotRecorded"
)

// sequels has first what most needs a look.
var sequels = []Sequel{NodeReturned, StillDown, NotRecorded, Deleted, Done}

// Observed is an action that Observe mode kept machineguard from, and what happened next.
type Observed struct {
	Time   time.Time             `json:"time"`
	Action v1alpha1.RepairAction `json:"action"`
	Reason string                `json:"reason"`
	Kind   string                `json:"kind"`
	Name   string                `json:"name"`
	Next   Sequel                `json:"next"`
	// SecondsLater is absent if that has no time.
	SecondsLater *int64 `json:"secondsLater,omitempty"`
}

func whatFollowed(events []Event) []Observed {
	byObject := map[string][]*Event{}
	for i, e := range events {
		for _, o := range e.Objects {
			byObject[o.Name] = append(byObject[o.Name], &events[i])
			if o.Node != o.Name {
				byObject[o.Node] = append(byObject[o.Node], &events[i])
			}
		}
	}
	all := []Observed{}
	for _, e := range events {
		if e.Type != EventAction || e.Outcome != v1alpha1.OutcomeObserved {
			continue
		}
		o := Observed{Time: e.Time, Action: e.Action, Reason: e.Reason, Kind: e.Kind, Name: e.object().Name}
		// An orphan's silence may know no Machine, and a Machine that never joined has no Node.
		related := byObject[o.Name]
		if node := e.object().Node; node != "" {
			related = slices.Concat(related, byObject[node])
		}
		next, at := sequelOf(e, related)
		o.Next = next
		if !at.IsZero() {
			o.SecondsLater = new(max(*secondsBetween(e.Time, at), 0))
		}
		all = append(all, o)
	}
	slices.SortStableFunc(all, func(a, b Observed) int {
		return cmp.Compare(slices.Index(sequels, a.Next), slices.Index(sequels, b.Next))
	})
	return all
}

// sequelOf takes the events of the same Machine and Node.
func sequelOf(observed Event, related []*Event) (Sequel, time.Time) {
	found := map[Sequel]time.Time{}
	note := func(s Sequel, at time.Time) {
		if first, seen := found[s]; !seen || at.Before(first) {
			found[s] = at
		}
	}
	for _, e := range related {
		stood, executed := e.during(observed), e.Outcome == v1alpha1.OutcomeExecuted
		switch {
		case e.over().Before(observed.Time):
		case e.Type == v1alpha1.EntrySilence && stood && e.Reason == v1alpha1.SilenceReturned && !e.Ended.Before(observed.Time):
			note(NodeReturned, e.Ended)
		case e.Type == v1alpha1.EntrySilence && stood && e.Reason == v1alpha1.SilenceDeleted:
			note(Deleted, e.Ended)
		case e.Standing && stood && (e.Type == v1alpha1.EntrySilence || e.Type == v1alpha1.EntryFault && e.troubles(observed.object().Name)):
			note(StillDown, time.Time{})
		case executed && e.Action == observed.Action:
			note(Done, e.Time)
		case e.Type == v1alpha1.EntryDeletion, executed && e.Action == v1alpha1.ActionHealthCheckDelete:
			if observed.Action == v1alpha1.ActionDeleteMachine {
				note(Deleted, e.Time)
			}
		}
	}
	// A fence that was done is why its Node returned.
	if done, was := found[Done]; was && !found[NodeReturned].Before(done) {
		return Done, done
	}
	for _, s := range []Sequel{NodeReturned, Done, Deleted, StillDown} {
		if at, seen := found[s]; seen {
			return s, at
		}
	}
	return NotRecorded, time.Time{}
}

func (e Event) troubles(machine string) bool {
	return slices.ContainsFunc(e.Objects, func(o v1alpha1.EntryObject) bool { return o.Name == machine && o.Troubled })
}
