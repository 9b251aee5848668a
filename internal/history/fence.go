package history

import (
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

var stepWords = map[v1alpha1.FenceStep]string{
	v1alpha1.FenceOff:         "the cloud says that its instance is off",
	v1alpha1.FenceSwitchingOn: "its instance is being switched on",
	v1alpha1.FenceBooting:     "its instance is switched on",
	v1alpha1.FenceBack:        "its instance was switched on, and its Node is back",
	v1alpha1.FenceEnded:       "the fence is over, and its Node is not back",
}

// eventsOfFence puts the action at the fence's start. It adds the steps whose times the record keeps: off, and the latest.
func eventsOfFence(r *fleet.Repair, subject, action Event) []Event {
	at := stamp(when.Earliest(r.Created, r.At())).UTC()
	action.Time, action.Last = at, at
	events := []Event{action}
	if r.Status.Outcome != v1alpha1.OutcomeExecuted {
		return events
	}
	reached := func(step v1alpha1.FenceStep, since time.Time) {
		at = when.Latest(at, stamp(since).UTC()) // Two leaders' clocks may differ.
		e := subject
		e.Type, e.Reason, e.Time, e.Last = EventFence, string(step), at, at
		events = append(events, e)
	}
	reached(v1alpha1.FenceOff, r.At())
	if latest := r.Status.Fence; latest.Step != v1alpha1.FenceOff && latest.Since != nil {
		reached(latest.Step, latest.Since.Time)
	}
	// The record's message is about its latest step.
	events[0].Details, events[len(events)-1].Details = nil, action.Details
	return events
}

// rank orders the events of one second as cause and effect. A fence begins before the release that it allows.
func (e Event) rank() int {
	const stepsOfAType = 3
	switch actions := stepsOfAType * slices.Index(order, EventAction); {
	case e.Action == v1alpha1.ActionFence:
		return actions - 2
	case e.Type == EventFence && e.Reason == string(v1alpha1.FenceOff):
		return actions - 1
	}
	return stepsOfAType * slices.Index(order, e.Type)
}
