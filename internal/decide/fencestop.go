package decide

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	// stopTakes outlasts the 60 s that Nova gives a hung guest.
	stopTakes = 90 * time.Second
	// stopLandsWithin is how long a stop is watched for that the cloud shows no trace of.
	stopLandsWithin = time.Hour
	// stopShowsWithin is how long one that may never have been taken is watched for, once the Node has returned.
	stopShowsWithin = 2 * time.Minute
)

// whileSwitchingOff watches for the stop however long it takes, and whether or not the Node returns.
func (c *machineDecision) whileSwitchingOff(unfenced func() Verdict) Verdict {
	r, power := c.Fence, c.evidence.Power()
	progress, watched := r.Status.Fence, stopLandsWithin
	if progress.Step == "" && c.evidence.Life() == evidence.Alive {
		watched = stopShowsWithin
	}
	again := r.LastRequest().Add(watched)
	switch {
	case progress.Requests == 0:
		return c.asApproved().beforeTheStop()
	case power == cloud.PowerOff:
		return c.confirm()
	case c.evidence.Off() && !c.machine.Deleting():
		if again = r.LastRequest().Add(offAtMost); !c.now.Before(again) {
			return c.switchOnUnconfirmed()
		}
	case power == cloud.PowerGoingOff && progress.Step == "":
		v := c.moveTo(v1alpha1.FenceSwitchingOff, "its instance is being switched off")
		v.Step.Status.Fence.Requests = progress.Requests
		return v
	case power == cloud.PowerOn && !c.now.Before(again):
		v := c.abandon("the cloud shows no trace of the stop after " + text.Duration(watched))
		v.restsOnPower = true
		return v
	case power == cloud.PowerOn && progress.Step == "" && c.asApproved().mayRepeatStop():
		// Only a request that may have been lost is repeated.
		if again = c.nextRequest(); !c.now.Before(again) {
			return c.stop()
		}
	}
	v := unfenced()
	if v.State == Due || v.Withdraw != "" || pastItsDrain(c.machine) {
		return v
	}
	return c.unconfirmed().revisit(v.Revisit).revisit(c.ifAhead(again))
}

// beforeTheStop is the look between the record and the first request. Nothing has been sent, so it can still be given up.
func (c *machineDecision) beforeTheStop() Verdict {
	v, power := c.stopHeld(), c.evidence.Power()
	switch {
	case c.OneLook:
		return wait(Fencing, "its instance is about to be switched off")
	case v.State == Held && v.Reason != ReadFailed:
		return c.abandon("the facts changed: " + v.Message)
	case v.State != "":
		return v
	case switchesOff(c.Fence) && power == cloud.PowerOn:
		return c.stop()
	case !switchesOff(c.Fence) && power == cloud.PowerOff:
		return c.confirm()
	}
	return c.abandon("the facts changed: someone else has switched the instance")
}

// stopHeld is the zero Verdict while all that the fence began on still holds.
func (c *machineDecision) stopHeld() Verdict {
	if reason, why := c.stopped(c.approved); reason != "" {
		return hold(reason, "%s", why)
	}
	if !c.Config.Repair.Fences() || c.node == nil || pastItsDrain(c.machine) || c.machine.SkippedByUs {
		return hold(NotKnownLost, "it no longer has a Node that is to be fenced")
	}
	if v, objected := first(c.readFailed, c.nodeNotDown, c.fenceHeld, c.powerUnknown); objected {
		return v
	}
	if v, objected := first(c.silentTooShort, c.othersLate); objected && !sameSilence(c.Fence, c.evidence.Silence()) {
		return hold(NodeAlive, "the Lease of Node %s has moved; %s", c.node.Name, v.Message)
	}
	if !switchesOff(c.Fence) {
		return Verdict{}
	}
	return c.stopWouldHarm()
}

// mayRepeatStop minds the limits too: while the requests failed, other fences may have begun, or an approval lapsed.
func (c *machineDecision) mayRepeatStop() bool {
	_, objected := first(c.stopHeld, c.fencedInALoop, c.fencesInFlight)
	return !objected
}

func (c *machineDecision) stop() Verdict {
	v := c.request(wait(Fencing, "its instance is being switched off"), cloud.PowerOff)
	v.restsOnPower = true
	return v
}

func (c *machineDecision) confirm() Verdict {
	return c.noteStopped(c.moveTo(v1alpha1.FenceOff, "its instance is confirmed off"))
}

func (c *machineDecision) noteStopped(v Verdict) Verdict {
	status := &v.Step.Status
	status.Outcome, status.ExecutedAt = v1alpha1.OutcomeExecuted, &metav1.MicroTime{Time: c.now}
	status.Fence.Stopped = *c.Fence.Spec.Silence
	if c.node != nil {
		status.Fence.Stopped = c.evidence.Silence()
	}
	return v
}

// switchOnUnconfirmed is for an instance that has stopped, though not in a way that the cloud vouches for.
func (c *machineDecision) switchOnUnconfirmed() Verdict {
	v := c.moveTo(v1alpha1.FenceSwitchingOn, "its instance has stopped, but that is not confirmed%s, so it is switched on with no release",
		c.evidence.LastWord())
	v.restsOnPower = true
	return c.request(c.noteStopped(v), cloud.PowerOn)
}

func (c *machineDecision) unconfirmed() Verdict {
	r := c.Fence
	what := "the cloud was asked at " + text.Time(r.LastRequest()) + " to switch its instance off, and has not confirmed that"
	if r.Status.Message != "" {
		what += ": " + r.Status.Message
	}
	what += c.evidence.LastWord()
	switch end := r.Created.Add(stopTakes); {
	case c.evidence.Life() == evidence.Alive:
		return hold(FenceUnconfirmed, "%s. Node %s has returned, but the stop can still land; it would then be switched on again", what, c.node.Name)
	case c.now.Before(end) && r.Status.Message == "":
		return wait(Fencing, "%s yet", what).revisit(end)
	}
	return hold(FenceUnconfirmed, "%s. The guest may still run, so nothing is released and no drain is skipped; check its hypervisor or BMC", what)
}

// stopUnconfirmed guards a skip: a delete would not reach that guest either.
func (c *machineDecision) stopUnconfirmed() Verdict {
	r := c.Fence
	if r == nil || r.Status.Outcome != v1alpha1.OutcomePending || r.Status.Fence.Requests == 0 || c.approved || c.evidence.Gone() {
		return Verdict{}
	}
	return hold(FenceUnconfirmed, "the cloud has not confirmed its fence, so the guest may outlive its deletion too")
}
