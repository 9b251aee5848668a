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
	// EventReturned is the end of a silence, if its Node came back.
	EventReturned v1alpha1.EntryType = "Returned"
	// EventRunning is of a stranded pod whose successor is Ready.
	EventRunning v1alpha1.EntryType = "Running"
	// EventUntimed is of one that got no Ready successor. Its reason says why.
	EventUntimed v1alpha1.EntryType = "Untimed"
)

// order is that of cause and effect, for events of the same second.
var order = []v1alpha1.EntryType{
	v1alpha1.EntryPolicy, v1alpha1.EntryAdmission, v1alpha1.EntryPause,
	v1alpha1.EntrySilence, v1alpha1.EntryFault, v1alpha1.EntryStorm, v1alpha1.EntryHold, EventRefusal,
	v1alpha1.EntryIntervention, v1alpha1.EntryOutOfService, EventAction, EventFence, v1alpha1.EntryDeletion,
	v1alpha1.EntryRegistration, EventReturned, v1alpha1.EntryReplacement, EventWhole, EventRunning, EventUntimed,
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

	// By is the user who approved an action, changed the policy, paused a check or set a taint, if admission saw that.
	By string `json:"by,omitempty"`
	// Workloads are those of a Silence, and Workload is the one that a Running or an Untimed is about.
	Workloads   []v1alpha1.EntryWorkload `json:"workloads,omitempty"`
	Workload    *v1alpha1.EntryWorkload  `json:"workload,omitempty"`
	BeganUnseen bool                     `json:"beganUnseen,omitempty"`
	// SecondsAway, in a Returned, and SecondsToRunning, in a Running, count from the Node's last sign of life.
	SecondsAway      *int64 `json:"secondsAway,omitempty"`
	SecondsToRunning *int64 `json:"secondsToRunning,omitempty"`

	// toldByResult is true for an Intervention that needs no line, because the line of what it changed names its user.
	toldByResult bool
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
	slices.SortStableFunc(events, func(a, b Event) int {
		if !a.Time.Equal(b.Time) {
			return a.Time.Compare(b.Time)
		}
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.Zone, b.Zone), slices.Compare(a.Pools, b.Pools))
	})
	nameUsers(events)
	events = slices.DeleteFunc(events, func(e Event) bool { return e.over().Before(since) })
	if name != "" {
		events = about(events, name)
	}
	return Timeline{Since: since.UTC(), Name: name, Events: events}
}

func (e Event) end() time.Time { return when.Latest(e.Last, e.Ended) }

// never is the end of what still stands.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// over is its end, or that of its last workload's wait.
func (e Event) over() time.Time {
	if e.Standing || slices.ContainsFunc(e.Workloads, stillDown) {
		return never
	}
	end := e.end()
	for _, w := range e.Workloads {
		end = when.Latest(end, w.Ended.Time)
	}
	return end
}

// object is the first that it names, or the zero value.
func (e Event) object() v1alpha1.EntryObject {
	if len(e.Objects) == 0 {
		return v1alpha1.EntryObject{}
	}
	return e.Objects[0]
}

func secondsBetween(from, to time.Time) *int64 { return new(int64(to.Sub(from).Seconds())) }

func (e Event) names(name string) bool {
	return slices.ContainsFunc(e.Objects, func(o v1alpha1.EntryObject) bool { return o.Name == name })
}

func eventsOfEntry(s v1alpha1.HistoryEntrySpec) []Event {
	e := Event{
		Time: s.Began.UTC(), Type: s.Type, Reason: s.Reason, Kind: s.Kind, Objects: []v1alpha1.EntryObject{}, ObjectCount: int(s.ObjectCount),
		Pools: s.Pools, Zone: s.Zone, User: s.User, Message: s.Message, Details: s.Details, Times: s.Times, Last: s.Last.UTC(),
		Standing: lasts(s.Type) && s.Ended == nil, EndUnseen: s.EndUnseen,
		Action: s.Action, Approval: s.Approval, Workloads: s.Workloads, BeganUnseen: s.BeganUnseen,
	}
	e.Objects = append(e.Objects, s.Objects...)
	if s.Ended != nil {
		e.Ended = s.Ended.UTC()
	}
	switch {
	case e.Type == v1alpha1.EntrySilence:
		return eventsOfSilence(e)
	case e.Type == v1alpha1.EntryObserved:
		e.Type, e.Outcome = EventAction, v1alpha1.OutcomeObserved
		return []Event{e}
	case e.Type != v1alpha1.EntryFault || e.Standing:
		return []Event{e}
	}
	whole := e
	whole.Type, whole.Time, whole.Last, whole.Ended, whole.Message = EventWhole, e.Ended, e.Ended, time.Time{}, ""
	whole.SecondsToWhole = secondsBetween(e.Time, e.Ended)
	return []Event{e, whole}
}

// eventsOfSilence adds the Node's return, and the end of each workload's wait.
func eventsOfSilence(silence Event) []Event {
	later := func(t v1alpha1.EntryType, at time.Time) Event {
		return Event{
			Time: at, Last: at, Times: 1, Type: t, BeganUnseen: silence.BeganUnseen,
			Kind: silence.Kind, Objects: silence.Objects, ObjectCount: silence.ObjectCount, Pools: silence.Pools,
		}
	}
	events := []Event{silence}
	if silence.Reason == v1alpha1.SilenceReturned {
		e := later(EventReturned, silence.Ended)
		e.SecondsAway, e.EndUnseen = secondsBetween(silence.Time, e.Time), silence.EndUnseen
		events = append(events, e)
	}
	for _, w := range silence.Workloads {
		if stillDown(w) {
			continue
		}
		e := later(EventRunning, w.Ended.UTC())
		e.Workload = &w
		if w.Result == v1alpha1.WorkloadRunning {
			e.SecondsToRunning = secondsBetween(silence.Time, e.Time)
		} else {
			e.Type, e.Reason = EventUntimed, string(w.Result)
		}
		events = append(events, e)
	}
	return events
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

// subjectOf is an event that has only what a Repair is about.
func subjectOf(r *fleet.Repair) Event {
	s := r.Spec
	subject := Event{
		Kind: fleet.KindMachine, Objects: []v1alpha1.EntryObject{{Name: s.Machine.Name, Node: s.Node.Name, ProviderError: s.ProviderError}},
		ObjectCount: 1, Pools: distinct([]string{s.Pool.Name}), Times: 1,
	}
	if s.Machine.Name == "" {
		subject.Kind, subject.Objects[0].Name = fleet.KindNode, s.Node.Name
	}
	return subject
}

func evidenceOf(r *fleet.Repair) string { return strings.Join(r.Spec.Evidence, "; ") }

// eventsOfRepair also tells the fault if no entry does, as for the Repairs of a version that kept none.
func eventsOfRepair(r *fleet.Repair, faults []Event) []Event {
	s, at := r.Spec, stamp(r.At()).UTC()
	subject := subjectOf(r)
	action := subject
	action.Type, action.Time, action.Last = EventAction, at, at
	action.Reason, action.Action, action.Outcome = s.Reason, s.Action, r.Status.Outcome
	action.Message, action.Details = evidenceOf(r), distinct([]string{r.Status.Message})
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
