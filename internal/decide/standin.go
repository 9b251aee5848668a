package decide

import (
	"fmt"
	"time"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// untriedPatience is the least that a Machine gets while the check might be short-circuited without us too.
const untriedPatience = time.Hour

// replaceOrStandIn adds to our own reasons those of a health check that our refusals have short-circuited.
func (c *machineDecision) replaceOrStandIn() Verdict {
	own := c.replace()
	if own.State == Due || own.State == Waiting && own.Reason != Provisioning {
		return own
	}
	what, due := c.dueUnderBlockedCheck()
	switch {
	case due.IsZero():
		return own
	case c.now.Before(due):
		if own.State == Held {
			own.Message += ". From " + text.Time(due) + " machineguard may delete it in place of MachineHealthCheck " +
				c.facts.BlockedCheck.Name + ", which only the Machines that we keep from it are stopping"
		}
		return own.revisit(due)
	}
	if r := c.facts.CheckDelete(c.now); r.Rule != "" {
		return own.revisit(r.Until)
	}
	v, objected := first(
		c.untouchable, c.nameReused, c.readFailed, c.stateInDoubt, c.mayOnlySeemUnhealthy, c.noSuccessor, c.healthChecks,
		c.guestMaySurvive, c.awaitingCloud, c.limitReached, c.deletionMayDestroy)
	if objected {
		return v.after(what)
	}
	return c.deletion(c.checkReason(), what)
}

// dueUnderBlockedCheck goes by the Machine, Node and check as they were last read. due is zero if no such timeout runs.
func (c *machineDecision) dueUnderBlockedCheck() (what string, due time.Time) {
	for _, h := range c.facts.Checks {
		timeout := assess.TimeoutOf(h, c.machine, c.node)
		if h.Name != c.facts.BlockedCheck.Name || timeout.Due.IsZero() {
			continue
		}
		what = fmt.Sprintf("MachineHealthCheck %s finds it unhealthy (%s), and would delete it but for the Machines "+
			"that machineguard keeps from it", h.Name, timeout.Unhealthy)
		if c.facts.BlockedCheck.Untried {
			timeout.Length = max(timeout.Length, untriedPatience)
		}
		switch {
		case c.node != nil && c.node.Unreachable():
			return what, when.Latest(timeout.Due, c.evidence.DownByOurClock().Add(timeout.Length))
		case c.node != nil && c.node.NotReady():
			return what, when.Latest(timeout.Due, c.evidence.OurTime(c.node.Ready().Since).Add(timeout.Length))
		case c.OneLook && !c.facts.BlockedCheck.Untried:
			return what, timeout.Due
		}
		return what, when.Latest(timeout.Due, c.FirstSeen.Add(timeout.Length))
	}
	return "", time.Time{}
}

// mayOnlySeemUnhealthy lets a live Node be replaced only for a condition that it reports itself, such as Ready=False.
func (c *machineDecision) mayOnlySeemUnhealthy() Verdict {
	reports := c.evidence.Life() == evidence.Alive && !c.node.Unreachable()
	if reports && c.machine.NodeRef != "" && (!c.machine.Failed() || c.node.NotReady()) {
		return Verdict{}
	}
	return c.nodeNotDown()
}
