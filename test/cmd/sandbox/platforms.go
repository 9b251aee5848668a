package main

import (
	"context"

	"github.com/machineguard/machineguard/test/sandbox"
)

func vCenterFaults() []fault {
	set := func(change func(*sandbox.VCenter, string, bool) error, on bool) cause {
		return inVCenter(func(v *sandbox.VCenter, _ context.Context, machine string) error { return change(v, machine, on) })
	}
	return []fault{
		{"lose-host", "MACHINE", "vCenter loses its VM's host; the guest goes on", set((*sandbox.VCenter).Disconnect, true)},
		{"find-host", "MACHINE", "end that", set((*sandbox.VCenter).Disconnect, false)},
		{"unregister", "MACHINE", "remove its VM from the inventory; the guest goes on", inVCenter((*sandbox.VCenter).Unregister)},
		{"forbid-switch", "MACHINE", "machineguard's account may only read its VM", set((*sandbox.VCenter).ForbidPower, true)},
		{"fix-switch", "MACHINE", "end that", set((*sandbox.VCenter).ForbidPower, false)},
	}
}

func inVCenter(change func(*sandbox.VCenter, context.Context, string) error) cause {
	return func(ctx context.Context, c *sandbox.Cluster, machine string) error {
		vCenter, err := c.VCenter()
		if err != nil {
			return err
		}
		return change(vCenter, ctx, machine)
	}
}

func rackFaults() []fault {
	bmcAnswers := func(answers bool) cause {
		return onInstance(func(s *sandbox.SimCloud, id string) error { return s.SetHypervisorReachable(id, answers) })
	}
	return []fault{
		{"stall-switch", "MACHINE", "its host's BMC does not answer", bmcAnswers(false)},
		{"fix-switch", "MACHINE", "end that; a stalled stop lands", bmcAnswers(true)},
	}
}
