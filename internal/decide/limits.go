package decide

import (
	"slices"
	"time"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/retry"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

func (c *machineDecision) limitReached() Verdict {
	if c.approved {
		return Verdict{}
	}
	v, objected := first(c.backingOff, c.inFlight, c.hourlyLimit)
	if objected {
		_, nextReset := c.facts.Limits.reset(c.now)
		v = v.revisit(nextReset)
	}
	return v
}

// others leaves out the Machine's own record, which a crash may have left pending.
func (c *machineDecision) others(deletions []*fleet.Repair) []*fleet.Repair {
	own := func(r *fleet.Repair) bool { return r.Spec.Machine.UID == c.machine.UID }
	if !slices.ContainsFunc(deletions, own) {
		return deletions
	}
	return slices.DeleteFunc(slices.Clone(deletions), own)
}

// backoff is a pool's place in the schedule.
type backoff struct {
	// step counts failed replacements in a row; 0 means no backoff.
	step int
	wait time.Duration
	end  time.Time
}

func (c *machineDecision) backoff() backoff {
	streak := c.others(c.facts.Limits.streak(c.Set, c.now))
	if len(streak) == 0 {
		return backoff{}
	}
	last := streak[len(streak)-1]
	step := int(last.Spec.BackoffStep)
	if replaces(c.machine, streak[0]) || slices.ContainsFunc(c.facts.Limits.NewMachines, func(n NewMachine) bool {
		return n.failed() && !n.Machine.Deleting() && replaces(n.Machine, streak[0])
	}) {
		step++
	}
	if step == 0 {
		return backoff{}
	}
	wait := retry.Doubled(c.Config.Repair.BackoffInitial, step-1, c.Config.Repair.BackoffMax)
	return backoff{step: step, wait: wait, end: last.At().Add(wait)}
}

func (c *machineDecision) backingOff() Verdict {
	b := c.backoff()
	if !c.now.Before(b.end) {
		return Verdict{}
	}
	return hold(Backoff, "%s of MachineSet %s failed too, so its next repair comes %s after the last%s",
		text.Count(b.step, "replacement"), c.Set.Name, text.Duration(b.wait), c.evidence.LastWord()).until(b.end)
}

func (c *machineDecision) inFlight() Verdict {
	limit := c.Config.Repair.MaxInFlight
	if c.backoff().step > 0 {
		limit = 1
	}
	replaced := c.facts.Limits.replacements(c.machine, c.now)
	pending := slices.DeleteFunc(slices.Clone(c.others(c.facts.Limits.Pool)), func(r *fleet.Repair) bool {
		// A health check has a budget of its own for the Machines that had joined.
		return replaced[r] != nil || r.ByHealthCheck() && !neverJoined(r)
	})
	if len(pending) < limit {
		return Verdict{}
	}
	return hold(InFlight, "MachineSet %s has %s awaiting a replacement, and the limit is %d",
		c.Set.Name, text.Count(len(pending), "repair"), limit).until(pending[len(pending)-limit].At().Add(c.facts.Limits.JoinTimeout))
}

func (c *machineDecision) hourlyLimit() Verdict {
	limit := c.Config.Repair.MaxPerHour
	cluster := c.others(lastHour(c.facts.Limits.Cluster, c.now))
	pool := slices.DeleteFunc(slices.Clone(c.others(lastHour(c.facts.Limits.Pool, c.now))), (*fleet.Repair).ByHealthCheck)
	// A pool's first is always allowed, so that one broken pool cannot use up the repairs of all.
	if len(cluster) < limit || len(pool) == 0 {
		return Verdict{}
	}
	end := when.Earliest(cluster[len(cluster)-limit].At(), pool[len(pool)-1].At()).Add(time.Hour)
	return hold(HourlyLimit, "the limit of %s an hour (repair.maxPerHour) is reached", text.Count(limit, "deletion")).until(end)
}

func lastHour(deletions []*fleet.Repair, now time.Time) []*fleet.Repair {
	i := len(deletions)
	for i > 0 && now.Sub(deletions[i-1].At()) < time.Hour {
		i--
	}
	return deletions[i:]
}
