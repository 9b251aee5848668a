package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	// fencedOncePer keeps a host that hangs again and again from being fenced in a loop.
	fencedOncePer = time.Hour
	// A stop that the cloud did not take is tried again after half as long as the Node has been silent, within these bounds.
	refusedPauseLeast, refusedPauseMost = 10 * time.Second, 10 * time.Minute
)

// switchesOff tells a fence that switches its instance off, and so must switch it on, from one that found it off.
func switchesOff(r *fleet.Repair) bool { return r.Spec.Reason != string(InstanceOff) }

func (f *MachineFacts) addFenceNeeds(needs *Needs) {
	r := f.Fence
	if r == nil && !f.MayBeFenced() || pastItsDrain(f.Machine) {
		return
	}
	needs.Stake, needs.UpgradeState = f.Machine.NodeRef, true
	if r != nil && r.Status.Fence.Step == v1alpha1.FenceOff && f.Node != nil {
		needs.Workload, needs.Fenced = f.Node.Name, true
		needs.WorkloadOftenUntil = r.StepSince().Add(offAtMost)
	}
}

// withFence adds fencing to the verdict that the Machine would have without it. A fence that is held takes nothing from that.
func (c *machineDecision) withFence(unfenced func() Verdict) Verdict {
	if c.Fence != nil {
		return c.continueFence(unfenced)
	}
	v := unfenced()
	if v.State == Due || v.Withdraw != "" || !c.wantsFence() {
		return v
	}
	fence := c.beginFence()
	switch {
	case fence.State == Due:
		return fence
	case fence.State == "", v.State == Held && v.Reason != NotKnownLost, v.Reason == RebootGrace:
		return v.revisit(fence.Revisit)
	}
	fence.Annotations = v.Annotations
	return fence.revisit(v.Revisit)
}

func (c *machineDecision) wantsFence() bool {
	m := c.machine
	drainRuns := draining(m) && !m.SkippedByUs && !m.Undrainable && !m.Ignored
	// One look has no cloud, but the leader may have one if the platform does.
	hasCloud := !c.NoCloud || c.OneLook && c.evidence.Platform().Cloud != ""
	return c.Config.Repair.Fences() && c.MayBeFenced() && hasCloud && m.NodeRef != "" && (!m.Deleting() || drainRuns) &&
		c.node != nil && c.evidence.Life() != evidence.Alive && !c.evidence.Gone()
}

// beginFence decides about a silent Node that has no fence yet.
func (c *machineDecision) beginFence() Verdict {
	if v, objected := first(c.readFailed, c.nodeNotDown, c.stopRefused, c.silentTooShort); objected {
		return v
	}
	reason, earlier := NodeSilent, c.fencedLately()
	what := fmt.Sprintf("its Lease has stood still for %s (%s)", text.Duration(c.Config.Repair.FenceAfter), c.Config.Setting("repair.fenceAfter"))
	again := ""
	if len(earlier) > 0 && !c.machine.Deleting() {
		reason = SilentAgain
		again = fmt.Sprintf(", within %s of its fence at %s, so another fence also replaces it unless that is held",
			text.Duration(fencedOncePer), text.Time(earlier[len(earlier)-1].At()))
	}
	if v, objected := first(c.fenceHeld, c.othersLate, c.upToTheCloud, c.powerUnknown); objected {
		return v.after(what + again)
	}
	if c.evidence.Power() == cloud.PowerOff {
		return c.fence(InstanceOff, what+", and its instance is off already")
	}
	if v, objected := first(c.fencedInALoop, c.stopWouldHarm, c.fencesInFlight); objected {
		return v.after(what + again)
	}
	return c.fence(reason, what+again)
}

func (c *machineDecision) upToTheCloud() Verdict {
	if !c.OneLook {
		return Verdict{}
	}
	return wait(Fencing, "it is fenced if the cloud allows that")
}

// fencedInALoop allows a second fence within the hour only to replace the Machine. The deletion waits for that fence, or
// it might not reach a guest that still runs. An approval gives one more power cycle, and never lifts what holds the deletion.
func (c *machineDecision) fencedInALoop() Verdict {
	earlier := c.fencedLately()
	if len(earlier) == 0 || c.machine.Deleting() || c.approved {
		return Verdict{}
	}
	if v := c.replacementHeld(); v.State != "" {
		v.Message += ". It is not fenced again while it cannot be replaced; an approval would fence it, and keep it"
		return v.revisit(earlier[len(earlier)-1].At().Add(fencedOncePer))
	}
	if len(earlier) == 1 {
		return Verdict{}
	}
	end := earlier[len(earlier)-2].At().Add(fencedOncePer)
	return hold(Backoff, "it has been fenced twice already, and its replacement was held then").until(end)
}

// fenceHeld has the holds that need no word of the cloud's.
func (c *machineDecision) fenceHeld() Verdict {
	v, _ := first(c.untouchable, c.nameReused, c.doubted, c.healthChecks, c.beingWorkedOn, c.manySilent, c.releaseWouldDestroy)
	return v
}

func (c *machineDecision) fence(reason Reason, what string) Verdict {
	v := c.due(v1alpha1.ActionFence, reason, what)
	v.Repair.Silence, v.restsOnPower = new(c.evidence.Silence()), true
	v.Repair.LocalData = firstNames(c.localData())
	if c.StakeError != "" {
		v.Repair.LocalData = []string{unlistedData}
	}
	if c.machine.Deleting() {
		v.Repair.Overrides = c.overrides()
	}
	return v
}

func (c *machineDecision) silentTooShort() Verdict {
	since := c.evidence.SilentSince()
	for _, r := range c.Records {
		if r.ConfirmedFence() {
			since = when.Latest(since, r.StepSince())
		}
	}
	end := since.Add(c.Config.Repair.FenceAfter)
	if c.OneLook {
		end = c.evidence.DownSince().Add(c.Config.Repair.FenceAfter)
	}
	if !c.now.Before(end) {
		return Verdict{}
	}
	return wait(Confirming, "Node %s is fenced once its Lease has stood still for %s (%s)",
		c.node.Name, text.Duration(c.Config.Repair.FenceAfter), c.Config.Setting("repair.fenceAfter")).until(end)
}

// othersLate leaves it to Kubernetes to notice a silence that may be the network's or the control plane's.
func (c *machineDecision) othersLate() Verdict {
	end := c.Others.LastLate.Add(fleet.LatenessLasts)
	if c.node.Unreachable() || !c.now.Before(end) {
		return Verdict{}
	}
	return wait(Confirming, "another Node's Lease became late too, so it is not fenced before it is Ready=Unknown").revisit(end)
}

// manySilent also covers a storm's last members, since Nodes come back one by one.
func (c *machineDecision) manySilent() Verdict {
	storm, end := cmp.Or(c.Storm.Many, c.Others.Storm), c.Storm.Ended.Add(stormAftermath)
	switch {
	case c.approved:
	case storm != "":
		return hold(Storm, "%s, which points at the network, and a fence would not help", storm)
	case c.now.Before(end):
		return hold(Storm, "it was lost in a storm that ended at %s, and its Node may be about to return too", text.Time(c.Storm.Ended)).until(end)
	}
	return Verdict{}
}

// beingWorkedOn objects because the silence is probably a reboot, or a person's doing.
func (c *machineDecision) beingWorkedOn() Verdict {
	var why string
	switch n := c.node; {
	case c.approved:
		return Verdict{}
	case c.Upgrading:
		why = "the cluster is upgrading"
	case n == nil:
		return Verdict{}
	case n.Updating:
		why = "Node " + n.Name + " is getting a new machine config"
	case n.OutOfService && !n.Released:
		why = "someone else has tainted Node " + n.Name + " out-of-service"
	case c.machine.Deleting():
		return Verdict{}
	case n.Cordoned:
		why = "Node " + n.Name + " is cordoned"
	case c.evidence.SaidShuttingDown():
		why = "the kubelet of Node " + n.Name + " said that it is shutting down"
	default:
		return Verdict{}
	}
	return hold(Maintenance, "%s, so it is probably being worked on", why)
}

// releaseWouldDestroy holds for a Machine that is being deleted all that holds a skip: a release ends its drain too.
func (c *machineDecision) releaseWouldDestroy() Verdict {
	if !c.machine.Deleting() {
		return Verdict{}
	}
	v, _ := first(c.timeoutNever, c.mayBeAlive)
	return v
}

func (c *machineDecision) powerUnknown() Verdict {
	if power := c.evidence.Power(); power == cloud.PowerOn || power == cloud.PowerOff {
		return Verdict{}
	}
	if v := c.awaitingCloud(); v.State != "" {
		return v
	}
	return hold(NotKnownLost, "it is not fenced while the cloud does not say that the instance is on or off%s. %s",
		c.evidence.LastWord(), c.whoElse())
}

func (c *machineDecision) stopWouldHarm() Verdict {
	switch unstoppable, erases := c.evidence.StopWouldHarm(); {
	case unstoppable != "":
		return hold(UnsafeOnPlatform, "it cannot be fenced: %s. %s", unstoppable, c.whoElse())
	case erases != "" && !c.approved:
		return hold(LocalData, "switching it off would erase %s", erases)
	}
	return Verdict{}
}

// stopRefused paces the tries. The record has them, so a new leader keeps the pace.
func (c *machineDecision) stopRefused() Verdict {
	for _, r := range c.Records {
		if r.Spec.Action != v1alpha1.ActionFence || r.Status.Outcome != v1alpha1.OutcomeAbandoned || !sameSilence(r, c.evidence.Silence()) {
			continue
		}
		pause := min(max(r.StepSince().Sub(c.evidence.DownSince())/2, refusedPauseLeast), refusedPauseMost)
		if end := r.StepSince().Add(pause); r.Status.Fence.Requests > 0 && c.now.Before(end) {
			why := r.Status.Message
			if r.Spec.Approval != "" {
				why += ". Its approval is spent, and can be given again after " + text.Time(end)
			}
			return hold(ActionFailed, "it was not switched off, so nothing is released: %s. %s", why, c.whoElse()).revisit(end)
		}
	}
	return Verdict{}
}

func sameSilence(r *fleet.Repair, silence v1alpha1.Silence) bool {
	return r.Spec.Silence != nil && *r.Spec.Silence == silence
}

// fencesInFlight counts a fence for no longer than its host gets to come back.
func (c *machineDecision) fencesInFlight() Verdict {
	var ends []time.Time
	for _, r := range c.facts.OpenFences {
		end := r.StepSince().Add(c.Config.Repair.RebootGrace)
		if switchesOff(r) && r.Spec.Pool.UID == c.machine.SetUID && r.Instance() != c.Instance() && c.now.Before(end) {
			ends = append(ends, end)
		}
	}
	limit := c.Config.Repair.MaxInFlight
	if len(ends) < limit || c.approved {
		return Verdict{}
	}
	slices.SortFunc(ends, time.Time.Compare)
	return hold(InFlight, "its pool has %s under way, and the limit is %d (repair.maxInFlight)",
		text.Count(len(ends), "fence"), limit).until(ends[len(ends)-limit])
}

// fencedLately returns the fences that switched the instance off less than fencedOncePer ago, oldest first.
func (c *machineDecision) fencedLately() (found []*fleet.Repair) {
	for _, r := range c.Records {
		if r.ConfirmedFence() && switchesOff(r) && c.now.Sub(r.At()) < fencedOncePer {
			found = append(found, r)
		}
	}
	return found
}

// replacementHeld names the local data before any other hold that an approval lifts, since one approval lifts them all.
func (c *machineDecision) replacementHeld() Verdict {
	v, _ := first(
		c.readFailed, c.nodeNotDown, c.untouchable, c.hasLocalData, c.fenceHeld, c.noSuccessor, c.awaitingCloud, c.limitReached,
		c.deletionMayDestroy)
	return v
}

// replaceFenced deletes a Machine that a fence did not cure.
func (c *machineDecision) replaceFenced(cause Reason, what string) Verdict {
	if v := c.replacementHeld(); v.State != "" {
		return v.after(what)
	}
	v := c.deletion(cause, what)
	v.restsOnPower = c.evidence.Power() != ""
	return v
}
