package decide

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// untouchable objects to any write at all, even a note.
func untouchable(c *Case, _ time.Time) Verdict {
	m, n, s := c.Machine, c.Node, c.Set
	if m == nil {
		m = &fleet.Machine{}
	}
	_, handsOff := m.Annotations[v1alpha1.AnnotationHandsOff]
	switch {
	case m.ControlPlane || n != nil && n.ControlPlane:
		return hold(ControlPlane, "it is part of the control plane, which machineguard never acts on")
	case len(m.PreDrainHooks) > 0:
		// Skipping a drain would bypass the hook, and etcd's quorum is guarded by one.
		return hold(PreDrainHook, "it has the preDrain hook %s, which only its owner may remove", text.List(m.PreDrainHooks, 3))
	case handsOff:
		return hold(HandsOff, "Machine %s has the annotation %s", m.Name, v1alpha1.AnnotationHandsOff)
	case s != nil && s.HandsOff:
		return hold(HandsOff, "MachineSet %s has the annotation %s", s.Name, v1alpha1.AnnotationHandsOff)
	case n != nil && n.HandsOff:
		return hold(HandsOff, "Node %s has the annotation %s", n.Name, v1alpha1.AnnotationHandsOff)
	case m.Foreign || s != nil && s.Foreign:
		return hold(ForeignAuthority, "it or its MachineSet is under the Cluster API's authority, or migrating")
	}
	return Verdict{}
}

func (c *Case) touchable() bool { return untouchable(c, time.Time{}).State == "" }

// nameReused objects because the stock controller drains and deletes the Node in nodeRef by name, whoever it belongs to.
func nameReused(c *Case, _ time.Time) Verdict {
	if c.Namesake == nil {
		return Verdict{}
	}
	return hold(NodeNameReused, "it points at Node %s, whose providerID %s is not its own, %s; deleting the Machine could delete that Node",
		c.Namesake.Name, text.Quote(c.Namesake.ProviderID), text.Quote(c.Machine.ProviderID))
}

func readFailed(c *Case, _ time.Time) Verdict {
	if c.ReadError == "" {
		return Verdict{}
	}
	return hold(ReadFailed, "a live read failed: %s", c.ReadError)
}

// nodeNotDown is the first invariant.
func nodeNotDown(c *Case, now time.Time) Verdict {
	switch c.life() {
	case alive:
		return hold(NodeAlive, "Node %s is alive", c.Node.Name)
	case unconfirmed:
		return wait(Confirming, "Node %s is Ready=Unknown; its Lease must stand still for %s before it counts as down",
			c.Node.Name, LeaseWindow).until(c.LeaseDue(now))
	default:
		return Verdict{}
	}
}

// inStorm objects because many Nodes lost at once point at the network or the control plane, not at the machines.
func inStorm(c *Case, _ time.Time) Verdict {
	if c.Storm == "" || c.proved() || c.neverJoined() {
		return Verdict{}
	}
	return hold(Storm, "%s; in a storm only the cloud's proof of deletion is acted on", c.Storm)
}

// tooSoon rides out a passing glitch, and gives the watches and the cloud time to contradict it.
func tooSoon(c *Case, now time.Time) Verdict {
	due := Earliest(c.LostSince, now).Add(c.Config.Repair.Delay)
	if !now.Before(due) {
		return Verdict{}
	}
	return wait(Confirming, "it must look lost for %s (repair.delay)", text.Duration(c.Config.Repair.Delay)).until(due)
}

func (c *Case) pausedCheck() *fleet.HealthCheck {
	for _, h := range c.Checks {
		if h.Check.Paused() {
			return h
		}
	}
	return nil
}
