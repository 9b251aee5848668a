package history

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

// seenWithin is how soon the leader records what a request has changed.
const seenWithin = time.Minute

var (
	// deeds go between a user and an object.
	deeds = map[string]string{
		v1alpha1.InterventionApproved:  "approved an action on",
		v1alpha1.InterventionHandsOff:  "changed the hands-off of",
		v1alpha1.InterventionTainted:   "set the out-of-service taint on",
		v1alpha1.InterventionUntainted: "removed the out-of-service taint from",
	}
	policyDeeds = map[string]string{"CREATE": "created", "UPDATE": "changed", "DELETE": "deleted"}
	// results are the leader's entries that a request leads to.
	results = map[string]v1alpha1.EntryType{
		v1alpha1.InterventionPolicy:  v1alpha1.EntryPolicy,
		v1alpha1.InterventionPaused:  v1alpha1.EntryPause,
		v1alpha1.InterventionTainted: v1alpha1.EntryOutOfService,
	}
)

func (e Event) deed() string {
	if e.Reason == v1alpha1.InterventionPolicy {
		return cmp.Or(policyDeeds[e.Message], "changed")
	}
	return cmp.Or(deeds[e.Reason], e.Reason)
}

func (e Event) approvalInWords() string {
	switch reason := strconv.Quote(e.Approval); {
	case e.Type == v1alpha1.EntryIntervention:
		return "reason: " + reason
	case e.By != "":
		return "approved: " + reason + ", by " + e.By
	default:
		return "approved: " + reason
	}
}

// nameUsers gives each event that came of a request the user whom admission saw. The events have the earliest first.
func nameUsers(events []Event) {
	var requests []*Event
	for i := range events {
		if events[i].Type == v1alpha1.EntryIntervention {
			requests = append(requests, &events[i])
		}
	}
	for i := range events {
		e := &events[i]
		for _, request := range slices.Backward(requests) {
			if request.approves(e) {
				e.By = request.User
				break
			}
			if request.ledTo(e) {
				e.By, request.toldByResult = request.User, true
				break
			}
		}
	}
}

func (e *Event) approves(action *Event) bool {
	if action.Type != EventAction || action.Approval == "" || action.Approval != e.Approval {
		return false
	}
	on := action.object()
	return (e.names(on.Name) || e.names(on.Node)) && !e.Time.After(action.Time.Add(clocksDiffer))
}

// ledTo passes over what was repeated, which no single time can place.
func (e *Event) ledTo(result *Event) bool {
	if result.Type != v1alpha1.EntryPolicy && !byHand(result.Type) || results[e.Reason] != result.Type {
		return false
	}
	after := result.Time.Sub(e.Time)
	sameChange := result.Type != v1alpha1.EntryPolicy || slices.Equal(e.Details, result.Details) ||
		e.Message == "CREATE" && result.Reason == policyReplaced
	return !e.toldByResult && e.Times == 1 && result.Times == 1 && e.names(result.object().Name) && sameChange &&
		after >= -clocksDiffer && after <= seenWithin
}
