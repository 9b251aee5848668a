package decide

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// The rules by which the stock health check's deletion of a Machine is refused.
const (
	RuleNodeAlive     = "delete-node-alive"
	RuleInDoubt       = "delete-in-doubt"
	RuleInBackoff     = "delete-in-backoff"
	RuleNeedsApproval = "delete-needs-approval"
	RuleInStorm       = "delete-in-storm"
	RuleInMaintenance = "delete-in-maintenance"
	RuleWhileFenced   = "delete-while-fenced"
)

// conditionSpotEnded is set on a Node whose spot instance the cloud is taking back.
const conditionSpotEnded = "Terminating"

// justBack outlasts one pass of the stock controller over a large check, and a kubelet's clock that is a little wrong.
const justBack = 5 * time.Minute

// DeleteRules lists them.
var DeleteRules = []string{RuleNodeAlive, RuleInDoubt, RuleInBackoff, RuleNeedsApproval, RuleInStorm, RuleInMaintenance, RuleWhileFenced}

// Refusal says why the stock health check may not delete a Machine. The zero Refusal lets it.
type Refusal struct {
	Rule, Why string
	// Until is when it ends by itself; zero if it does not.
	Until time.Time
	// Observed is true if it is only recorded, in a first rollout.
	Observed bool
	// Approve is the command by which a person can lift it; empty if none can.
	Approve string
}

// WithCommand is the reason, and how to approve the deletion if that would help.
func (r Refusal) WithCommand() string {
	return Verdict{Message: r.Why, Approve: r.Approve}.WithCommand()
}

// Stands reports whether the deletion is really refused.
func (r Refusal) Stands() bool { return r.Rule != "" && !r.Observed }

// Keeps reports whether the Machine now uses up the check's budget only through us. In a backoff its successor would too.
func (r Refusal) Keeps() bool { return r.Stands() && r.Rule != RuleInBackoff }

// guarded passes over the Machines whose deletion is never refused.
func (f *MachineFacts) guarded() bool {
	m, n := f.Machine, f.Node
	spotEnded := n != nil && slices.ContainsFunc(n.Conditions, func(c fleet.Condition) bool {
		return c.Type == conditionSpotEnded && c.Status == corev1.ConditionTrue
	})
	anothers := m.Owned && m.Set == ""
	return f.Config.Repair.HealthCheckDeletes != v1alpha1.DeletesAllow && !anothers &&
		!m.Deleting() && !m.ControlPlane && (n == nil || !n.ControlPlane) && !spotEnded
}

// CheckDelete judges the stock health check's deletion of the Machine. It rests on stored facts alone, so that every
// replica gives the same answer. For the same reason, and so that a real death is not delayed, it waits for no Lease:
// here a Node is down as soon as it is Ready=Unknown.
func (f *MachineFacts) CheckDelete(now time.Time) Refusal {
	r := f.unapprovedRefusal(now)
	if r.Approve != "" && f.approval().covers(v1alpha1.ActionHealthCheckDelete, f.Records) {
		return Refusal{}
	}
	return r
}

func (f *MachineFacts) unapprovedRefusal(now time.Time) Refusal {
	if !f.guarded() {
		return Refusal{}
	}
	c := f.with(Observation{}, now)
	rules := []func() Refusal{
		c.refuseIfAlive, c.refuseIfInDoubt, c.refuseIfInMaintenance, c.refuseIfBack, c.refuseAll,
		c.refuseIfFenced, c.refuseIfInStorm, c.refuseIfInBackoff,
	}
	for _, rule := range rules {
		if r := rule(); r.Rule != "" {
			r.Observed = f.FirstRollout && f.Config.Repair.HealthCheckDeletes == v1alpha1.DeletesGuard
			return r
		}
	}
	return Refusal{}
}

func (c *machineDecision) refuseIfAlive() Refusal {
	n := c.node
	if namesake := c.facts.Namesake; n == nil && namesake != nil && namesake.ProviderID == "" {
		n = namesake
	}
	if !c.evidence.CalledMissing() || n == nil || n.Unreachable() || c.evidence.Gone() && (n.Released || c.Late() != fleet.LateLease{}) {
		return Refusal{}
	}
	why := "the provider says that the instance is missing, but Node " + n.Name + " is alive; " + c.evidence.Platform().AdviceIfCalledMissing()
	r := Refusal{Rule: RuleNodeAlive, Why: why}
	if n.NotReady() {
		return c.untilGraceIsOver(r, c.evidence.OurTime(n.Ready().Since))
	}
	return r
}

// untilGraceIsOver ends a refusal once the Node has been of no use for so long that the check is right, whatever the provider is.
func (c *machineDecision) untilGraceIsOver(r Refusal, uselessSince time.Time) Refusal {
	r.Until = uselessSince.Add(c.rebootGrace())
	if !c.now.Before(r.Until) {
		return Refusal{}
	}
	return r
}

func (c *machineDecision) refuseIfInDoubt() Refusal {
	_, why := c.evidence.Doubt()
	if why == "" && c.evidence.CalledMissing() {
		why = c.evidence.StateProblem().Unreadable // It may have held a contradiction.
	}
	if why == "" {
		return Refusal{}
	}
	why += "; its Node must first be down for " + text.Duration(c.rebootGrace()) + " (repair.rebootGrace)"
	r := Refusal{Rule: RuleInDoubt, Why: why}
	switch {
	case c.node == nil:
		// The Machine's status changed when its Node last did.
		return c.untilGraceIsOver(r, c.evidence.OurTime(c.machine.LastChanged))
	case c.node.Unreachable():
		return c.untilGraceIsOver(r, c.evidence.DownByOurClock())
	case c.node.NotReady():
		return c.untilGraceIsOver(r, c.evidence.OurTime(c.node.Ready().Since))
	}
	return r
}

func (c *machineDecision) refuseIfInMaintenance() Refusal {
	v := c.maintenance()
	if v.State == "" {
		return Refusal{}
	}
	return Refusal{Rule: RuleInMaintenance, Why: v.Message, Until: v.Until}
}

// refuseIfBack is for a check that goes by what it listed a moment ago. When a zone returns, the first Node back has it
// delete all the others, one after another, while they return too.
func (c *machineDecision) refuseIfBack() Refusal {
	f, n := c.facts, c.node
	if n == nil || n.Unreachable() || len(f.Checks) == 0 || !f.Kept && c.now.Sub(n.Ready().Since).Abs() > justBack {
		return Refusal{}
	}
	r := Refusal{Rule: RuleNodeAlive, Why: "Node " + n.Name + " has returned, and no health check finds it unhealthy any longer"}
	for _, h := range f.Checks {
		r.Until = when.Earliest(r.Until, assess.TimeoutOf(h, c.machine, n).Due)
	}
	if !r.Until.IsZero() && !c.now.Before(r.Until) {
		return Refusal{}
	}
	if f.Kept || c.Storm.Ongoing != "" {
		r.Rule = RuleInStorm
	}
	return r
}

func (c *machineDecision) refuseAll() Refusal {
	if c.Config.Repair.HealthCheckDeletes != v1alpha1.DeletesRefuse {
		return Refusal{}
	}
	why := c.Config.Setting("repair.healthCheckDeletes") + " is Refuse"
	return Refusal{Rule: RuleNeedsApproval, Why: why, Approve: c.facts.approval().command()}
}

func (c *machineDecision) refuseIfFenced() Refusal {
	fence := c.Fence
	if fence == nil || c.evidence.Gone() {
		return Refusal{}
	}
	r := Refusal{Rule: RuleWhileFenced, Approve: c.facts.approval().command()}
	if data := c.dataAt(fence); fence.ConfirmedFence() && len(data) > 0 {
		// The release has taken the pods that would have held its drain.
		r.Why = "it is fenced (Repair " + fence.Name + "), and its instance holds the only copy of " + text.List(data, 3)
		return r
	}
	if !switchesOff(fence) {
		return Refusal{}
	}
	r.Why = "a fence is bringing it back (Repair " + fence.Name + "), and it gets " + text.Duration(c.rebootGrace()) + " (repair.rebootGrace)"
	return c.untilGraceIsOver(r, fence.StepSince())
}

// refuseIfInBackoff gives the health check, which has no limits of its own, the ones that our deletions keep to.
func (c *machineDecision) refuseIfInBackoff() Refusal {
	if !c.facts.neverJoined() || c.Set == nil {
		return Refusal{}
	}
	v, objected := first(c.backingOff, c.inFlight)
	if !objected {
		return Refusal{}
	}
	_, nextReset := c.facts.Limits.reset(c.now)
	end := when.Earliest(v.Until, nextReset)
	return Refusal{Rule: RuleInBackoff, Why: "it never joined, and " + v.Message, Until: end, Approve: c.facts.approval().command()}
}

// CheckDeleteRecord is the record of a deletion by a health check that is let through.
func (f *MachineFacts) CheckDeleteRecord(now time.Time) v1alpha1.RepairSpec {
	c := f.with(Observation{}, now)
	what := fmt.Sprintf("MachineHealthCheck %s found it unhealthy (%s)", f.Forecast.Check, f.Forecast.Unhealthy)
	spec := c.record(v1alpha1.ActionHealthCheckDelete, c.checkReason(), what)
	if a := f.approval(); a.covers(spec.Action, f.Records) {
		spec.Approval = a.given.Reason
	}
	spec.TemplateHash, spec.BackoffStep = f.Set.TemplateHash, int32(c.backoff().step)
	return *spec
}

// approvesCheck reports whether the Machine's approval is what lets a health check, which is due, delete it.
func (c *machineDecision) approvesCheck() bool {
	f := c.facts
	r := f.unapprovedRefusal(c.now)
	return f.Forecast.Outcome == assess.Deletes && !c.now.Before(f.Forecast.Due) && r.Stands() && r.Approve != "" && f.CheckDelete(c.now).Rule == ""
}
