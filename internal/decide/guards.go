package decide

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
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

// handsOff reports the annotation that holds longest.
func (c *situation) handsOff() (v Verdict) {
	read := func(kind, name string, h config.HandsOff) {
		if annotation, end := h.At(c.now); annotation != "" && (v.State == "" || !v.Until.IsZero() && (end.IsZero() || end.After(v.Until))) {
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
	switch c.life() {
	case Alive:
		return hold(NodeAlive, "Node %s is alive", c.node.Name)
	case Unconfirmed:
		return wait(Confirming, "Node %s is Ready=%s; its Lease must stand still for %s before it counts as down",
			c.node.Name, c.node.Ready().Status, LeaseWindow).until(c.LeaseDue(c.node, c.now))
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
	since := when.Latest(c.accused.failed, c.Storm.Ended)
	switch {
	case c.node != nil:
		since = when.Latest(since, c.downSince())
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
