package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/retry"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	// stopTakes outlasts the 60 s that Nova gives a hung guest.
	stopTakes = 90 * time.Second
	// stopLandsWithin is how long a stop is watched for that the cloud shows no trace of.
	stopLandsWithin = time.Hour
	// stopShowsWithin is how long one that may never have been taken is watched for, once the Node has returned.
	stopShowsWithin = 2 * time.Minute
	// offAtMost bounds the wait for the pods and volumes to leave: a stale one must not keep a host off.
	offAtMost = 2 * time.Minute
	// approvalCovers keeps an old approval from overruling a later emergency stop.
	approvalCovers = 3 * time.Minute

	requestPauseInitial, requestPauseMax = 5 * time.Second, 2 * time.Minute
	// startsAtLeast is how often a start must have failed before that is reported, or the Machine is replaced.
	startsAtLeast = 5
)

// FenceStep is done in this order: the taint comes off, the record gets its status, and the cloud is asked.
// So whatever is switched off has a record that says so.
type FenceStep struct {
	Record  *fleet.Repair
	Untaint bool
	Status  v1alpha1.RepairStatus
	// Request is PowerOff, PowerOn or empty.
	Request cloud.Power
}

// AfterRequest returns the status that the record should have once the cloud has answered the request.
// refused says that the cloud has certainly not taken it.
func (s *FenceStep) AfterRequest(err error, refused bool, now time.Time) v1alpha1.RepairStatus {
	status := s.Status
	status.Message = text.Clip(text.Error(err), 1024)
	switch {
	case s.Request == cloud.PowerOn:
	case err == nil:
		status.Fence.Step, status.Fence.Since = v1alpha1.FenceSwitchingOff, &metav1.Time{Time: now}
	case refused && status.Fence.Requests == 1:
		// After an earlier request, which may have been taken, a refusal settles nothing.
		return EndFence(status, status.Message, now)
	}
	return status
}

// EndFence is the status of a fence that is over although its Node is not back.
func EndFence(status v1alpha1.RepairStatus, why string, now time.Time) v1alpha1.RepairStatus {
	if status.Outcome == v1alpha1.OutcomePending {
		status.Outcome = v1alpha1.OutcomeAbandoned
	}
	status.Message = text.Clip(why, 1024)
	status.Fence.Step, status.Fence.Since = v1alpha1.FenceEnded, &metav1.Time{Time: now}
	return status
}

// continueFence decides about a Machine whose fence is not over.
func (c *machineDecision) continueFence(unfenced func() Verdict) Verdict {
	if c.evidence.Gone() {
		return unfenced()
	}
	if c.Fence.Status.Outcome == v1alpha1.OutcomePending {
		return c.whileSwitchingOff(unfenced)
	}
	back := c.ifBack()
	switch step := c.Fence.Status.Fence.Step; {
	case back.State != "":
		return back
	case pastItsDrain(c.machine) || c.machine.SkippedByUs:
		return unfenced() // It stays off.
	case step == v1alpha1.FenceOff:
		return c.whileOff(unfenced).revisit(back.Revisit)
	case step == v1alpha1.FenceSwitchingOn:
		return c.whileSwitchingOn(unfenced).revisit(back.Revisit)
	case c.neverCameOn():
		return c.request(c.moveTo(v1alpha1.FenceSwitchingOn, "its instance is still off, and is being switched on"), cloud.PowerOn)
	}
	return c.whileBooting(unfenced).revisit(back.Revisit)
}

// asApproved lets the approval of a fence cover its stop and its release, and nothing else.
func (c *machineDecision) asApproved() *machineDecision {
	approved := *c
	approved.approved = c.approved || c.Fence.Spec.Approval != "" && c.now.Before(c.Fence.Created.Add(approvalCovers))
	return &approved
}

func (c *machineDecision) moveTo(step v1alpha1.FenceStep, format string, args ...any) Verdict {
	v, status := wait(Fencing, format, args...), c.Fence.Status
	status.Message, status.Fence = "", v1alpha1.FenceProgress{Step: step, Since: &metav1.Time{Time: c.now}, Stopped: status.Fence.Stopped}
	v.Step = &FenceStep{Record: c.Fence, Status: status}
	return v
}

func (c *machineDecision) request(v Verdict, power cloud.Power) Verdict {
	if v.Step == nil {
		v.Step = &FenceStep{Record: c.Fence, Status: c.Fence.Status}
	}
	if power == cloud.PowerOn {
		// The cloud's answer replaces this. If it stays, as after a crash, the start does not count as taken.
		v.Step.Status.Message = cmp.Or(v.Step.Status.Message, "the cloud has not answered the start")
	}
	v.Step.Request = power
	v.Step.Status.Fence.Requests++
	v.Step.Status.Fence.Requested = &metav1.Time{Time: c.now}
	return v
}

func (c *machineDecision) nextRequest() time.Time {
	requests := int(c.Fence.Status.Fence.Requests)
	if requests == 0 {
		return time.Time{}
	}
	return c.Fence.LastRequest().Add(retry.Doubled(requestPauseInitial, requests-1, requestPauseMax))
}

func (c *machineDecision) abandon(why string) Verdict {
	v := wait(Fencing, "its fence is given up: %s", why)
	v.Step = &FenceStep{Record: c.Fence, Status: EndFence(c.Fence.Status, why, c.now)}
	return v
}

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

// ifAhead returns the zero time for one that has passed, which would wake us without end.
func (c *situation) ifAhead(t time.Time) time.Time {
	if c.now.Before(t) {
		return t
	}
	return time.Time{}
}
