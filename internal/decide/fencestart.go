package decide

import (
	"fmt"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// startsAtLeast is how often a start must have failed before that is reported, or the Machine is replaced.
const startsAtLeast = 5

func (c *machineDecision) cannotSwitchOn() Verdict {
	if c.OneLook {
		return wait(Fencing, "its instance was switched off at %s, and is being switched on again", text.Time(c.Fence.At()))
	}
	return hold(ActionFailed, "its instance was switched off at %s, and without --cloud machineguard cannot switch it on; do that by hand",
		text.Time(c.Fence.At()))
}

// whileSwitchingOn asks until the cloud says that the instance runs. Any other action comes between two requests, and never
// in the place of one: it may be held, or keep failing.
func (c *machineDecision) whileSwitchingOn(unfenced func() Verdict) Verdict {
	r, power := c.Fence, c.evidence.Power()
	failing := r.Status.Fence.Requests >= startsAtLeast
	switch {
	case power == cloud.PowerOn:
		v := c.moveTo(v1alpha1.FenceBooting, "its instance is on again")
		if r.Status.Message == "" {
			v.Step.Status.Fence.Requests = r.Status.Fence.Requests
		}
		return v
	case c.NoCloud && !failing:
		return c.cannotSwitchOn()
	case power == cloud.PowerGoingOn:
		return c.whileBooting(unfenced)
	}
	v := wait(Fencing, "its instance is being switched on")
	if failing {
		v = c.startFails()
	}
	next := when.Latest(c.nextRequest(), c.evidence.AwaitedUntil())
	if !c.now.Before(next) && !c.NoCloud {
		return c.request(v, cloud.PowerOn)
	}
	if failing {
		other := c.insteadOfAStart(unfenced)
		if other.State == Due {
			v = other
		}
		v = v.revisit(other.Revisit)
	}
	return v.revisit(c.ifAhead(next))
}

func (c *machineDecision) startFails() Verdict {
	why := fmt.Sprintf("its instance was switched off at %s, and has not come on again", text.Time(c.Fence.At()))
	if message := c.Fence.Status.Message; message != "" {
		why += ": " + message
	}
	return hold(ActionFailed, "%s%s", why, c.evidence.LastWord())
}

func (c *machineDecision) insteadOfAStart(unfenced func() Verdict) Verdict {
	if c.evidence.Off() || c.evidence.InError() {
		return c.whileBooting(unfenced)
	}
	// The cloud may have lost the instance, and what would be done without a fence must not wait for it.
	return unfenced()
}

// neverCameOn is for an instance that the cloud has called running, though it took no start of ours, and now calls off.
// The first may have been a stale read.
func (c *machineDecision) neverCameOn() bool {
	staysOff := !switchesOff(c.Fence) || c.machine.Deleting() && c.released()
	return !staysOff && c.Fence.Status.Fence.Requests == 0 && c.evidence.Power() == cloud.PowerOff
}

// whileBooting gives the host its time, and then has it replaced.
func (c *machineDecision) whileBooting(unfenced func() Verdict) Verdict {
	r, v := c.Fence, unfenced()
	end := when.Latest(r.StepSince().Add(c.rebootGrace()), c.graceEnd())
	// Someone else has had a hand in it then, and may want it off.
	anothers := !switchesOff(r) || r.Status.Fence.Step == v1alpha1.FenceBooting && c.evidence.Off()
	switch {
	case c.machine.Deleting() || anothers:
		return v
	case c.now.Before(end) || c.evidence.Life() == evidence.Alive:
		return wait(Fencing, "it was fenced at %s, and its Node gets %s to come back with a new bootID (repair.rebootGrace)",
			text.Time(r.At()), text.Duration(c.rebootGrace())).until(c.ifAhead(end))
	case v.State == Due || !c.Config.Repair.Fences():
		return v
	}
	what := fmt.Sprintf("it was fenced at %s, and is not back after %s (repair.rebootGrace), so it is to be replaced",
		text.Time(r.At()), text.Duration(c.rebootGrace()))
	return c.replaceFenced(NotBack, what).revisit(v.Revisit)
}

// ifBack ends the fence once the Lease has moved under a new bootID. It does not wait for Ready, which the taint may prevent.
func (c *machineDecision) ifBack() Verdict {
	stopped := c.Fence.Status.Fence.Stopped
	if c.node == nil || c.ReadError != "" || !c.evidence.RenewedSince(stopped) {
		return Verdict{}
	}
	v := c.moveTo(v1alpha1.FenceBack, "Node %s is back", c.node.Name)
	v.Step.Untaint = c.node.Released
	if c.node.BootID != stopped.BootID {
		return v
	}
	if end := c.Fence.StepSince().Add(c.rebootGrace()); c.now.Before(end) {
		return Verdict{Revisit: end}
	}
	if c.Fence.Status.Fence.Step != v1alpha1.FenceBooting && c.evidence.Life() != evidence.Alive {
		return Verdict{} // That may have been its last renewal before the stop, and it has yet to be switched on.
	}
	v.Step.Status.Message = "its Lease has moved under its old bootID, so the guest may never have been off, and its pods may have run twice"
	return v
}
