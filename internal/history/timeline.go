package history

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// The types of event that are no type of entry.
const (
	EventAction  v1alpha1.EntryType = "Action"
	EventRefusal v1alpha1.EntryType = "Refusal"
	// EventWhole is the end of a fault.
	EventWhole v1alpha1.EntryType = "Whole"
	// EventFence is a step of a fence, which its reason names.
	EventFence v1alpha1.EntryType = "Fence"
)

// order is that of cause and effect, for events of the same second.
var order = []v1alpha1.EntryType{
	v1alpha1.EntryPolicy, v1alpha1.EntryAdmission, v1alpha1.EntryFault, v1alpha1.EntryStorm, v1alpha1.EntryHold, EventRefusal,
	v1alpha1.EntryOutOfService, EventAction, EventFence, v1alpha1.EntryDeletion, v1alpha1.EntryReplacement, EventWhole,
}

// Records are all that a cluster keeps of its past.
type Records struct {
	Entries    []v1alpha1.HistoryEntry
	Repairs    []*fleet.Repair
	Rejections []v1alpha1.Rejection
}

// Timeline is the output of `machineguard history`.
type Timeline struct {
	Since time.Time `json:"since,omitzero"`
	Name  string    `json:"name,omitempty"`
	// Events has the earliest first.
	Events []Event `json:"events"`
	// Notes say what could not be read.
	Notes []string `json:"notes,omitempty"`
}

// Event is one record on the timeline. Its fields mean what a HistoryEntry's do.
type Event struct {
	Time   time.Time          `json:"time"`
	Type   v1alpha1.EntryType `json:"type"`
	Reason string             `json:"reason,omitempty"`
	// Action and Outcome are a Repair's.
	Action      v1alpha1.RepairAction  `json:"action,omitempty"`
	Outcome     v1alpha1.RepairOutcome `json:"outcome,omitempty"`
	Kind        string                 `json:"kind"`
	Objects     []v1alpha1.EntryObject `json:"objects"`
	ObjectCount int                    `json:"objectCount"`
	Pools       []string               `json:"pools,omitempty"`
	Zone        string                 `json:"zone,omitempty"`
	User        string                 `json:"user,omitempty"`
	Message     string                 `json:"message,omitempty"`
	Details     []string               `json:"details,omitempty"`
	Approval    string                 `json:"approval,omitempty"`
	Pods        []string               `json:"pods,omitempty"`
	Volumes     []string               `json:"volumes,omitempty"`
	Replacement *v1alpha1.Replacement  `json:"replacement,omitempty"`
	Times       int64                  `json:"times"`
	Last        time.Time              `json:"last"`
	Standing    bool                   `json:"standing,omitempty"`
	Ended       time.Time              `json:"ended,omitzero"`
	EndUnseen   bool                   `json:"endUnseen,omitempty"`
	// SecondsToWhole is the time from the fault, in an event of type Whole.
	SecondsToWhole *int64 `json:"secondsToWhole,omitempty"`
}

// Timeline has what stood or happened from a time on, and concerns a name. Either may be zero.
func (r Records) Timeline(since time.Time, name string) Timeline {
	events := []Event{}
	for _, e := range r.Entries {
		events = append(events, eventsOfEntry(e.Spec)...)
	}
	events = withoutRecordedDeletions(events, r.Repairs)
	faults := slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Type != v1alpha1.EntryFault })
	for _, repair := range r.Repairs {
		events = append(events, eventsOfRepair(repair, faults)...)
	}
	for _, rejection := range r.Rejections {
		events = append(events, eventOfRejection(rejection))
	}
	events = slices.DeleteFunc(events, func(e Event) bool { return !e.Standing && e.end().Before(since) })
	if name != "" {
		events = about(events, name)
	}
	slices.SortStableFunc(events, func(a, b Event) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.rank(), b.rank()),
			cmp.Compare(a.Zone, b.Zone), slices.Compare(a.Pools, b.Pools))
	})
	return Timeline{Since: since.UTC(), Name: name, Events: events}
}

func (e Event) end() time.Time { return when.Latest(e.Last, e.Ended) }

func (e Event) names(name string) bool {
	return slices.ContainsFunc(e.Objects, func(o v1alpha1.EntryObject) bool { return o.Name == name })
}

func eventsOfEntry(s v1alpha1.HistoryEntrySpec) []Event {
	e := Event{
		Time: s.Began.UTC(), Type: s.Type, Reason: s.Reason, Kind: s.Kind, Objects: []v1alpha1.EntryObject{}, ObjectCount: int(s.ObjectCount),
		Pools: s.Pools, Zone: s.Zone, User: s.User, Message: s.Message, Details: s.Details, Times: s.Times, Last: s.Last.UTC(),
		Standing: lasts(s.Type) && s.Ended == nil, EndUnseen: s.EndUnseen,
	}
	e.Objects = append(e.Objects, s.Objects...)
	if s.Ended != nil {
		e.Ended = s.Ended.UTC()
	}
	if e.Type != v1alpha1.EntryFault || e.Standing {
		return []Event{e}
	}
	whole := e
	whole.Type, whole.Time, whole.Last, whole.Ended, whole.Message = EventWhole, e.Ended, e.Ended, time.Time{}, ""
	whole.SecondsToWhole = new(int64(e.Ended.Sub(e.Time).Seconds()))
	return []Event{e, whole}
}

// withoutRecordedDeletions is for a deletion that the leader saw before its Repair, which another replica wrote.
func withoutRecordedDeletions(events []Event, repairs []*fleet.Repair) (kept []Event) {
	kept = events[:0]
	for _, e := range events {
		if listed := len(e.Objects); e.Type == v1alpha1.EntryDeletion {
			e.Objects = slices.DeleteFunc(e.Objects, func(o v1alpha1.EntryObject) bool {
				return slices.ContainsFunc(repairs, func(r *fleet.Repair) bool {
					return r.Spec.Machine.Name == o.Name && r.Counts() && r.At().After(e.Time.Add(-time.Minute)) && r.At().Before(e.Last.Add(time.Minute))
				})
			})
			e.ObjectCount -= listed - len(e.Objects)
			if e.ObjectCount == 0 {
				continue
			}
		}
		kept = append(kept, e)
	}
	return kept
}

// eventsOfRepair also tells the fault if no entry does, as for the Repairs of a version that kept none.
func eventsOfRepair(r *fleet.Repair, faults []Event) []Event {
	s, at := r.Spec, stamp(r.At()).UTC()
	subject := Event{
		Kind: fleet.KindMachine, Objects: []v1alpha1.EntryObject{{Name: s.Machine.Name, Node: s.Node.Name, ProviderError: s.ProviderError}},
		ObjectCount: 1, Pools: distinct([]string{s.Pool.Name}), Times: 1,
	}
	if s.Machine.Name == "" {
		subject.Kind, subject.Objects[0].Name = fleet.KindNode, s.Node.Name
	}
	action := subject
	action.Type, action.Time, action.Last = EventAction, at, at
	action.Reason, action.Action, action.Outcome = s.Reason, s.Action, r.Status.Outcome
	action.Message, action.Details = strings.Join(s.Evidence, "; "), distinct([]string{r.Status.Message})
	action.Approval, action.Pods, action.Volumes, action.Replacement = s.Approval, s.Pods, s.Volumes, r.Status.Replacement
	if s.Action == v1alpha1.ActionFence {
		return eventsOfFence(r, subject, action)
	}
	if !r.Counts() || s.TroubleSince == nil || slices.ContainsFunc(faults, func(f Event) bool {
		return slices.Equal(f.Pools, subject.Pools) && !f.Time.After(at) && (f.Standing || !f.Ended.Before(s.TroubleSince.Time))
	}) {
		return []Event{action}
	}
	subject.Type, subject.Time, subject.Last, subject.Message = v1alpha1.EntryFault, s.TroubleSince.UTC(), s.TroubleSince.UTC(), "unhealthy"
	return []Event{subject, action}
}

func eventOfRejection(r v1alpha1.Rejection) Event {
	e := Event{
		Time: when.Earliest(r.Status.FirstSeen.Time, r.CreationTimestamp.Time).UTC(), Type: EventRefusal, Reason: r.Spec.Rules, Kind: r.Spec.Kind,
		Objects: []v1alpha1.EntryObject{{Name: r.Spec.Name}}, ObjectCount: 1, User: r.Spec.User, Message: r.Spec.Operation,
		Times: r.Status.Count, Last: r.Status.LastSeen.UTC(),
	}
	for _, f := range r.Spec.Findings {
		e.Details = append(e.Details, text.Clip(strings.TrimPrefix(f.Field+": "+f.Message, ": "), 1024))
	}
	return e
}

// about keeps the events of a Machine, Node, pool or health check, and the replacements that joined during its faults.
func about(events []Event, name string) []Event {
	machines := []string{name}
	nodes := map[string]bool{}
	for _, e := range events {
		for _, o := range e.Objects {
			if o.Node == name && !slices.Contains(machines, o.Name) {
				machines = append(machines, o.Name)
			}
			if o.Name == name {
				nodes[o.Node] = true
			}
		}
	}
	concerns := func(e Event) bool {
		cut := e.ObjectCount > len(e.Objects)
		return slices.Contains(e.Pools, name) ||
			e.Type == v1alpha1.EntryOutOfService && len(e.Objects) > 0 && nodes[e.Objects[0].Name] ||
			slices.ContainsFunc(machines, func(m string) bool { return e.names(m) || cut && slices.Contains(e.Pools, poolOf(m)) }) ||
			len(e.Pools) == 0 && e.Kind == fleet.KindMachine && len(e.Objects) > 0 && poolOf(e.Objects[0].Name) == name ||
			e.Action == v1alpha1.ActionHealthCheckDelete && strings.HasPrefix(e.Message, fleet.KindHealthCheck+" "+name+" ")
	}
	faults := slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Type != v1alpha1.EntryFault || !concerns(e) })
	return slices.DeleteFunc(events, func(e Event) bool {
		replaces := e.Type == v1alpha1.EntryReplacement && slices.ContainsFunc(faults, func(f Event) bool {
			return slices.Equal(f.Pools, e.Pools) && !e.Last.Before(f.Time) && (f.Standing || !e.Time.After(f.Ended))
		})
		return !replaces && !concerns(e)
	})
}

// poolOf goes by the name that a MachineSet gives its Machines, for a record that does not say.
func poolOf(machine string) string { return machine[:max(strings.LastIndexByte(machine, '-'), 0)] }
