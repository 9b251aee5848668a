package decide

import (
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// offAtMost bounds the wait for the pods and volumes to leave: a stale one must not keep a host off.
const offAtMost = 2 * time.Minute

// fencedOff reports whether the instance was confirmed off, and still is.
func (c *machineDecision) fencedOff() bool {
	return c.Fence != nil && c.Fence.Status.Fence.Step == v1alpha1.FenceOff && c.evidence.Power() == cloud.PowerOff
}

// whileOff releases the workload, and switches the instance on once that is done, is held, or has had its time.
func (c *machineDecision) whileOff(unfenced func() Verdict) Verdict {
	if power := c.evidence.Power(); power == cloud.PowerOn || power == cloud.PowerGoingOn {
		return c.leaveOff(v1alpha1.FenceBooting, "someone else has switched its instance on")
	}
	release := c.asApproved().releaseFenced()
	if !switchesOff(c.Fence) {
		return c.leftOff(release, unfenced)
	}
	next, end := release, c.Fence.StepSince().Add(offAtMost)
	switch {
	case release.State != "":
	case c.machine.Deleting() && c.released():
		return unfenced() // It stays off.
	case c.machine.Deleting():
		next = unfenced()
	case c.Fence.Spec.Reason == string(SilentAgain) && c.Config.Repair.Fences():
		next = c.replaceSilentAgain()
	case c.released() && (c.ReadError != "" || len(c.Workload.Pods)+c.Workload.Attached > 0):
		next = wait(Fencing, "its instance is switched on once its pods and volumes have left").until(end)
	}
	why := "there is nothing to release"
	if c.released() {
		why = "its workload has left"
	} else if c.Config.Repair.Release == v1alpha1.ReleaseNever {
		why = c.Config.Setting("repair.release") + " is Never"
	}
	switch allowed := c.ifAllowed(next); {
	case allowed.State == Held && allowed.Reason != ReadFailed:
		why = allowed.Message
	case allowed.State != "" && c.now.Before(end):
		return next.revisit(end)
	case allowed.State != "":
		why = "it has been off for " + text.Duration(offAtMost)
	}
	if c.NoCloud {
		return c.cannotSwitchOn()
	}
	return c.request(c.leaveOff(v1alpha1.FenceSwitchingOn, "its instance is being switched on: "+why), cloud.PowerOn)
}

func (c *machineDecision) replaceSilentAgain() Verdict {
	if v := c.notSeenOff(); v.State != "" {
		return v
	}
	return c.replaceFenced(SilentAgain, "it fell silent again within "+text.Duration(fencedOncePer)+" of a fence, and is off")
}

// leaveOff takes the taint off if pods may be left that the guest will run. Under the taint, Kubernetes would free them
// without a fence the next time that the Node fell silent.
func (c *machineDecision) leaveOff(step v1alpha1.FenceStep, why string) Verdict {
	v := c.moveTo(step, "%s", why)
	v.Step.Untaint = c.node != nil && c.node.Released && !c.released()
	return v
}

// leftOff is for an instance that someone else switched off, who may want it so.
func (c *machineDecision) leftOff(release Verdict, unfenced func() Verdict) Verdict {
	v := unfenced()
	if release.State == Due || release.State != "" && v.State != Due {
		return release.revisit(v.Revisit)
	}
	if v.Reason == NotKnownLost {
		v = v.after("its instance was found off, and is left off")
	}
	return v
}

func (c *machineDecision) releaseOf(fence *fleet.Repair) *fleet.Repair {
	for _, r := range c.Records {
		if r.Spec.Action == v1alpha1.ActionReleaseWorkload && sameSilence(r, *fence.Spec.Silence) {
			return r
		}
	}
	return nil
}

func (c *machineDecision) released() bool {
	r := c.releaseOf(c.Fence)
	return r != nil && r.Status.Outcome == v1alpha1.OutcomeExecuted
}

// releaseFenced returns the zero Verdict if there is nothing more to release.
func (c *machineDecision) releaseFenced() Verdict {
	if c.node == nil || c.Config.Repair.Release != v1alpha1.ReleaseProved || c.released() {
		return Verdict{}
	}
	r := c.releaseOf(c.Fence)
	begun := r != nil && r.UnderWay()
	if c.ReadError == "" && len(c.Workload.Pods) == 0 && !wantsTaint(c.node) && !begun {
		return Verdict{}
	}
	const what = "its instance is confirmed off, so its pods and volumes can be released"
	v, objected := first(
		c.untouchable, c.nameReused, c.readFailed, c.stateInDoubt, c.nodeNotDown, c.notPermitted, c.releaseWouldDestroy, c.notSeenOff)
	if objected {
		return v.after(what)
	}
	v = c.due(v1alpha1.ActionReleaseWorkload, InstanceOff, what)
	v.Workload, v.restsOnPower = fleet.Workload{Pods: c.Workload.Pods}, true
	pods, volumes := v.Workload.Names()
	if begun {
		pods, volumes = slices.Concat(pods, r.Spec.Pods), slices.Concat(volumes, r.Spec.Volumes)
	}
	v.Repair.Pods, v.Repair.Volumes = firstNames(pods), firstNames(volumes)
	v.Repair.Silence = c.Fence.Spec.Silence
	if c.approved {
		v.Repair.Approval = c.Fence.Spec.Approval
	}
	v.Message = Account(*v.Repair)
	return v
}

// notSeenOff objects because off does not last.
func (c *machineDecision) notSeenOff() Verdict {
	if c.fencedOff() {
		return Verdict{}
	}
	return wait(Fencing, "the cloud must first say that it is still off%s", c.evidence.LastWord())
}
