package cloudapi

import (
	"context"

	"github.com/machineguard/machineguard/test/sandbox"
)

func (a *API) admitToVCenter() error {
	vCenter, err := a.cluster.VCenter()
	if err != nil {
		return err
	}
	return a.writeSecret(sandbox.VSphere, vCenter.GuardSecret())
}

func (a *API) admitToHosts() error {
	rack, err := a.cluster.Rack()
	if err != nil {
		return err
	}
	a.Args = []string{"--cloud=baremetal"}
	return rack.Grant(context.Background(), true)
}

// switchesOfGuest counts what was done to the guest, whoever asked.
func (a *API) switchesOfGuest(providerID string) (count Switches) {
	guest, _ := a.cluster.Sim.Guest(providerID)
	for _, operation := range guest.Operations {
		if operation.Switch == sandbox.SwitchStop {
			count.Stops++
		} else {
			count.Starts++
		}
	}
	return count
}
