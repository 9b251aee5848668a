package decide

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/config"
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
)

// conditionSpotEnded is set on a Node whose spot instance the cloud is taking back.
const conditionSpotEnded = "Terminating"

// DeleteRules lists them.
var DeleteRules = []string{RuleNodeAlive, RuleInDoubt, RuleInBackoff, RuleNeedsApproval}

// Refusal says why the stock health check may not delete a Machine. The zero Refusal lets it.
type Refusal struct {
	Rule, Why string
	// Until is when it ends by itself; zero if it does not.
	Until time.Time
	// Observed is true if it is only recorded, because the cluster's repair.mode is Observe.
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

// guarded passes over the Machines whose deletion is never refused.
func (f *MachineFacts) guarded() bool {
	m, n := f.Machine, f.Node
	spotEnded := n != nil && slices.ContainsFunc(n.Conditions, func(c fleet.Condition) bool {
		return c.Type == conditionSpotEnded && c.Status == corev1.ConditionTrue
	})
	return f.Config.Repair.HealthCheckDeletes != v1alpha1.DeletesAllow && f.Set != nil && !f.Set.Deleting &&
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
	for _, rule := range []func() Refusal{c.refuseIfAlive, c.refuseIfInDoubt, c.refuseAll, c.refuseIfInBackoff} {
		if r := rule(); r.Rule != "" {
			r.Observed = f.Config.Repair.Mode == v1alpha1.RepairObserve && !f.Config.PoolObserves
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
	if !c.evidence.CalledMissing() || n == nil || n.Unreachable() || n.Released && c.evidence.Gone() {
		return Refusal{}
	}
	why := "the provider says that the instance is missing, but Node " + n.Name + " is alive; check the provider's cloud credentials"
	return Refusal{Rule: RuleNodeAlive, Why: why}
}

func (c *machineDecision) refuseIfInDoubt() Refusal {
	_, why := c.evidence.Doubt()
	if why == "" && c.evidence.CalledMissing() {
		why = c.evidence.StateProblem().Unreadable // It may have held a contradiction.
	}
	if why == "" {
		return Refusal{}
	}
	r := Refusal{Rule: RuleInDoubt, Why: why + "; its Node must first be down for " + text.Duration(c.rebootGrace()) + " (repair.rebootGrace)"}
	switch {
	case c.node == nil:
		// The Machine's status changed when its Node last did.
		r.Until = c.evidence.OurTime(c.machine.LastChanged).Add(c.rebootGrace())
	case c.node.Unreachable():
		r.Until = c.evidence.DownByOurClock().Add(c.rebootGrace())
	default:
		return r
	}
	if !c.now.Before(r.Until) {
		return Refusal{}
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

// refuseIfInBackoff gives the health check, which has no limits of its own, the ones that our deletions keep to.
func (c *machineDecision) refuseIfInBackoff() Refusal {
	if !c.facts.neverJoined() {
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
	spec := c.record(v1alpha1.ActionHealthCheckDelete, HealthCheck, what)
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

// CheckReview is what the stock controller is about to do under one health check, and what will come of it.
type CheckReview struct {
	Check fleet.Ref
	// Refused is the hold that reports the deletions that are being refused; the zero Verdict if there are none.
	Refused Verdict
	// Overdue is the latest time at which a Machine fell due that the check may delete; zero if there is none.
	Overdue time.Time
	// Next is when a timeout or a refusal next runs out.
	Next time.Time
}

// stockTimerSlack is what the stock controller adds to each of its own timers.
const stockTimerSlack = time.Second

// MayWakeChecks reports whether the health checks may be touched to wake the stock controller. That makes up for our
// own refusals, so it goes on without a policy.
func MayWakeChecks(f *fleet.Fleet) bool {
	c := f.Config()
	return c.Repair.Mode != v1alpha1.RepairObserve && len(f.Stalled()) == 0 &&
		c.Anywhere(func(r config.Repair) bool { return r.HealthCheckDeletes != v1alpha1.DeletesAllow })
}

// ReviewChecks says that of every health check, in order of name.
func ReviewChecks(f *fleet.Fleet, now time.Time) (reviews []CheckReview) {
	for _, h := range f.Checks.Sorted() {
		reviews = append(reviews, reviewCheck(f, h, now))
	}
	return reviews
}

func reviewCheck(f *fleet.Fleet, h *fleet.HealthCheck, now time.Time) CheckReview {
	o := CheckReview{Check: fleet.Ref{Kind: fleet.KindHealthCheck, Meta: h.Meta}}
	var refused, whys []string
	for _, x := range assess.ActionsOf(f, h) {
		if x.Outcome != assess.Deletes {
			continue
		}
		if due := x.Due.Add(stockTimerSlack); now.Before(due) {
			o.Next = when.Earliest(o.Next, due)
		} else if r := FactsOf(f, x.Machine).CheckDelete(now); r.Stands() {
			refused, whys = append(refused, x.Machine.Name), append(whys, r.WithCommand())
			o.Next = when.Earliest(o.Next, r.Until)
		} else {
			o.Overdue = when.Latest(o.Overdue, due)
		}
	}
	if len(refused) > 0 {
		o.Refused = hold(HealthCheckRefused,
			"its deletion of Machine %s is refused, which uses up %d of the %d that it allows to be unhealthy. For %s, %s",
			text.List(refused, 3), len(refused), assess.BudgetOf(f, h).Budget, refused[0], whys[0])
	}
	return o
}
