package decide

import (
	"cmp"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// stormAftermath is what the last members get once a storm has ended. Nodes come back one by one, and all are overdue by then.
const stormAftermath = 5 * time.Minute

func stormDeletionAhead(f *fleet.Fleet, m *fleet.Machine) (ahead *fleet.Repair) {
	for _, r := range f.UnderWay(string(StormOutlasted)) {
		joined := r.Status.Replacement != nil && r.Status.Replacement.Result == v1alpha1.ReplacementJoined
		if r.Counts() && r.Spec.Machine.UID != m.UID && (stillThere(f, r) || !joined) {
			ahead = r
		}
	}
	return ahead
}

// mayBeCutOff reports whether its Node is unreachable or missing, and at most the provider has said more. An outage that
// takes a zone's Nodes can hide their instances from the provider too.
func (c *machineDecision) mayBeCutOff() bool {
	away := c.node != nil && c.node.Unreachable() || c.node == nil && c.machine.NodeRef != ""
	return away && c.evidence.Grade() <= evidence.Alleged
}

// checkReason marks the deletions that go one at a time.
func (c *machineDecision) checkReason() Reason {
	if c.Storm.Many != "" && c.mayBeCutOff() {
		return StormOutlasted
	}
	return HealthCheck
}

func (c *machineDecision) refuseIfInStorm() Refusal {
	if !c.mayBeCutOff() {
		return Refusal{}
	}
	why, end := c.stormHolds()
	if !c.now.Before(end) {
		return Refusal{}
	}
	return Refusal{Rule: RuleInStorm, Why: why, Until: end, Approve: c.facts.approval().command()}
}

// stormHolds says why a storm keeps a silent Machine from its health check, and until when. That may be in the past.
func (c *machineDecision) stormHolds() (why string, end time.Time) {
	if end = c.Storm.Ended.Add(stormAftermath); c.Storm.Many == "" || c.Storm.Ongoing == "" && c.now.Before(end) {
		return "it was lost in a storm that ended at " + text.Time(c.Storm.Ended) + ", and its Node may be about to return too", end
	}
	since := cmp.Or(c.Storm.Lost, c.now)
	if c.node != nil {
		since = c.evidence.DownByOurClock()
	}
	ahead := c.facts.Limits.StormDeletion
	if end = since.Add(stormPatience); c.now.Before(end) || ahead == nil {
		return c.Storm.Many + ", which points at the network, so a Machine that may only be cut off gets " + text.Duration(stormPatience), end
	}
	why = c.Storm.Many + ", so they are deleted one at a time, and Machine " + ahead.Spec.Machine.Name + " has not been replaced yet"
	return why, ahead.At().Add(stuckAfter)
}

// RefusalIfUnrecorded is for a deletion that would be let through, but whose record could not be written. In a storm the
// next would not wait for it.
func (f *MachineFacts) RefusalIfUnrecorded(record v1alpha1.RepairSpec) Refusal {
	if record.Reason != string(StormOutlasted) || record.Approval != "" || !f.guarded() || f.FirstRollout {
		return Refusal{}
	}
	return Refusal{Rule: RuleInStorm, Why: "in a storm they are deleted one at a time, and the Repair that counts this one cannot be written"}
}
