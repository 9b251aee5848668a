package decide

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// untouchable objects to any write at all, even an annotation.
func (c *situation) untouchable() Verdict {
	m, n, s := c.machine, c.node, c.Set
	switch handsOff := c.handsOff(); {
	case m.ControlPlane || n != nil && n.ControlPlane:
		return hold(ControlPlane, "it is part of the control plane, which machineguard never acts on")
	case len(m.PreDrainHooks) > 0:
		// Skipping a drain would bypass the hook, and etcd's quorum is guarded by one.
		return hold(PreDrainHook, "it has the preDrain hook %s, which only its owner may remove", text.List(m.PreDrainHooks, 3))
	case handsOff.State != "":
		return handsOff
	case m.Foreign || s != nil && s.Foreign:
		return hold(ForeignAuthority, "it or its MachineSet is under the Cluster API's authority, or migrating")
	}
	return Verdict{}
}

func (c *situation) handsOff() Verdict { return c.longestHandsOff(config.HandsOff.At) }

// maintenance passes over plain hands-off, which leaves a Machine to the stock controllers.
func (c *situation) maintenance() Verdict { return c.longestHandsOff(config.HandsOff.WindowAt) }

// longestHandsOff reports the annotation that holds longest.
func (c *situation) longestHandsOff(at func(config.HandsOff, time.Time) (string, time.Time)) (v Verdict) {
	read := func(kind, name string, h config.HandsOff) {
		annotation, end := at(h, c.now)
		if annotation != "" && (v.State == "" || !v.Until.IsZero() && (end.IsZero() || end.After(v.Until))) {
			v = hold(HandsOff, "%s %s has the annotation %s", kind, name, annotation).until(end)
		}
	}
	read(fleet.KindMachine, c.machine.Name, config.ReadHandsOff(c.machine.Annotations))
	if c.Set != nil {
		read(fleet.KindMachineSet, c.Set.Name, c.Set.HandsOff)
	}
	if c.node != nil {
		read(fleet.KindNode, c.node.Name, c.node.HandsOff)
	}
	read(fleet.KindPolicy, v1alpha1.PolicyName, c.Config.HandsOff)
	return v
}

func (c *situation) touchable() bool { return c.untouchable().State == "" }

// nameReused objects because the stock controller drains and deletes the Node in nodeRef by name, whoever it belongs to.
func (c *machineDecision) nameReused() Verdict {
	if c.facts.Namesake == nil {
		return Verdict{}
	}
	if n := c.facts.Namesake; c.machine.NodeRef == "" {
		return hold(NodeNameReused, "it has no nodeRef, but Node %s (providerID %s) has its name or one of its addresses, so it may have joined",
			n.Name, text.Quote(n.ProviderID))
	}
	return hold(NodeNameReused, "it points at Node %s, whose providerID %s is not its own, %s; deleting the Machine could delete that Node",
		c.facts.Namesake.Name, text.Quote(c.facts.Namesake.ProviderID), text.Quote(c.machine.ProviderID))
}

func (c *situation) readFailed() Verdict {
	switch {
	case c.Unreadable != "":
		return hold(Unreadable, "%s", c.Unreadable)
	case c.ReadError != "":
		return hold(ReadFailed, "a live read failed: %s", c.ReadError)
	}
	return Verdict{}
}

// nodeNotDown is the first invariant.
func (c *situation) nodeNotDown() Verdict {
	switch c.evidence.Life() {
	case evidence.Alive:
		return hold(NodeAlive, "Node %s is alive", c.node.Name)
	case evidence.Unconfirmed:
		return wait(Confirming, "Node %s is Ready=%s; its Lease must stand still for %s before it counts as down",
			c.node.Name, c.node.Ready().Status, evidence.LeaseWindow).until(c.evidence.LeaseDue())
	default:
		return Verdict{}
	}
}

// tooSoon rides out a passing glitch, and gives the watches and the cloud time to contradict it.
func (c *situation) tooSoon() Verdict {
	since := when.Latest(when.Earliest(c.LostSince, c.now), c.Storm.Ended)
	if c.OneLook {
		// One look cannot tell how long it has seemed lost, unless the provider has dated it.
		since = when.Latest(c.now.Add(-c.Config.Repair.Delay), c.machine.MissingSince)
	}
	due := since.Add(c.Config.Repair.Delay)
	if !c.now.Before(due) {
		return Verdict{}
	}
	return wait(Confirming, "it must look lost for %s (repair.delay)", text.Duration(c.Config.Repair.Delay)).until(due)
}

func (c *machineDecision) pausedCheck() *fleet.HealthCheck {
	for _, h := range c.facts.Checks {
		if h.Check.Paused() {
			return h
		}
	}
	return nil
}

// graceEnd is when an instance that may only be rebooting has had its time, counted from the last news of it.
func (c *situation) graceEnd() time.Time {
	since := when.Latest(c.evidence.FailedAt(), c.Storm.Ended)
	switch {
	case c.node != nil:
		since = when.Latest(since, c.evidence.DownByOurClock())
	case !c.OneLook:
		since = when.Latest(since, c.LostSince) // Nothing dates the removal of a Node.
	}
	return since.Add(c.rebootGrace())
}

func (c *situation) rebootGrace() time.Duration {
	if c.node != nil && c.node.Updating {
		return max(c.Config.Repair.RebootGrace, patientTimeout)
	}
	return c.Config.Repair.RebootGrace
}

const optIn = "To go ahead all the same, set " + v1alpha1.AnnotationDrainTimeoutAction + " to Force"

// guestMaySurvive objects because the stock controller would go on to delete the Node, and its pods would run twice.
func (c *machineDecision) guestMaySurvive() Verdict {
	if evidence.PlatformOf(c.machine.ProviderID).StopsGuest(c.machine.InstanceState) || c.node == nil || c.timeouts().Force {
		return Verdict{}
	}
	return hold(UnsafeOnPlatform, "its provider cannot power this host off, so its pods could run twice. "+
		"Power it off, and then delete Node %s. %s", c.node.Name, optIn)
}

func (c *machineDecision) skipWouldWedge() Verdict {
	if !evidence.PlatformOf(c.machine.ProviderID).WaitsForVolumes || c.node == nil || !c.node.HasVolumes || c.timeouts().Force {
		return Verdict{}
	}
	return hold(UnsafeOnPlatform, "its provider waits for the volumes of Node %s to detach, which they never would after a skipped drain. "+
		"Power the instance off, and then force-delete its pods. %s", c.node.Name, optIn)
}

// inStorm objects because many Nodes lost at once point at the network or the control plane, not at the machines.
func (c *situation) inStorm() Verdict {
	if c.Storm.Ongoing == "" || c.approved || c.evidence.Gone() || c.node == nil && c.machine.NodeRef == "" {
		return Verdict{}
	}
	return hold(Storm, "%s; in a storm only the cloud's proof of deletion is acted on", c.Storm.Ongoing)
}

// doubted objects to acting on a contradicted or discredited instance. Wrong cloud credentials make a whole healthy
// cluster look deleted.
func (c *situation) doubted() Verdict {
	doubt, why := c.evidence.Doubt()
	if doubt == "" {
		return c.stateInDoubt()
	}
	if c.evidence.Grade() == evidence.Discredited && c.node == nil && c.machine.NodeRef == "" {
		return c.mayYetJoin(why)
	}
	if lapses := c.evidence.DoubtLapses(); !lapses.IsZero() {
		return hold(Reason(doubt), "%s. Only timestamps show that, so it does not count for good", why).until(lapses)
	}
	return hold(Reason(doubt), "%s. %s", why, c.evidence.Platform().WhatEndsADoubt())
}

// joinPatience is far longer than any boot.
const joinPatience = time.Hour

// mayYetJoin ends the doubt about a Machine that has no workload to lose, and that would otherwise fill its place for good.
func (c *situation) mayYetJoin(why string) Verdict {
	end := c.evidence.OurTime(c.machine.Created).Add(joinPatience)
	if !c.now.Before(end) {
		return c.stateInDoubt()
	}
	return hold(ProviderNotCredible, "%s. It gets %s to join", why, text.Duration(joinPatience)).until(end)
}

// stateInDoubt objects because a contradiction or a storm may be missing from the State, now or after a restart.
func (c *situation) stateInDoubt() Verdict { return stateProblem(c.evidence.StateProblem()) }

// awaitingCloud objects to acting on less than proof while the cloud may be about to contradict it.
func (c *situation) awaitingCloud() Verdict {
	end := c.evidence.AwaitedUntil()
	if end.IsZero() {
		return Verdict{}
	}
	return wait(Confirming, "the cloud has yet to answer%s", c.evidence.LastWord()).until(end)
}
