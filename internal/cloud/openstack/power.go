package openstack

import (
	"context"
	"net/http"
	"slices"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/text"
)

// powerStateShutdown is what the hypervisor reports of a guest that it has, and that is off.
// A stop also succeeds on a host that does not have the guest, which may then run on another.
const powerStateShutdown = 4

const (
	slowStop = " and powering off; it gives a hung guest 60 s by default, which the image property os_shutdown_timeout shortens"
	noStop   = ", but no compute host confirmed a stop"
)

// powerNeutral are the actions that can neither start a guest nor move it. One that is not known here may do either.
var powerNeutral = []string{
	"lock", "unlock", "createImage", "createBackup", "extend_volume",
	"attach_volume", "detach_volume", "attach_interface", "detach_interface", "attach_share", "detach_share",
}

// powerOf also returns what to add to "Nova says the server is STATUS".
func powerOf(ctx context.Context, nova *gophercloud.ServiceClient, server serverRecord) (power cloud.Power, remark string, err error) {
	switch {
	case server.Task == "powering-off":
		return cloud.PowerGoingOff, slowStop, nil
	case server.Task == "powering-on":
		return cloud.PowerGoingOn, " and powering on", nil
	case server.Task != "":
		return "", ", with the task " + text.Plain(text.Clip(server.Task, 32)), nil
	case server.Status == "ACTIVE":
		return cloud.PowerOn, "", nil
	case server.Status != "SHUTOFF":
		return "", "", nil
	case server.PowerState != powerStateShutdown:
		return "", ", but its hypervisor does not report it as shut down", nil
	}
	power, remark, err = confirmStop(ctx, nova, server.ID)
	// That the server is SHUTOFF is worth knowing, even to credentials that may not read its actions.
	if status := statusOf(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		return "", ", but these credentials may not read its actions, which would confirm a stop", nil
	}
	return power, remark, err
}

// confirmStop accepts only a stop that nothing has followed. A stop that waited for a lost host marks the server
// SHUTOFF when that host returns, even if the server has been evacuated since and runs on another.
func confirmStop(ctx context.Context, nova *gophercloud.ServiceClient, id string) (power cloud.Power, remark string, err error) {
	actions, err := listActions(ctx, nova, id)
	if err != nil {
		return "", "", err
	}
	latest := slices.IndexFunc(actions, func(a action) bool { return !slices.Contains(powerNeutral, a.Action) })
	if latest < 0 {
		return "", noStop, nil
	}
	if name := actions[latest].Action; name != "stop" {
		return "", noStop + " after the action " + text.Plain(text.Clip(name, 32)), nil
	}
	result, found, err := eventResult(ctx, nova, id, actions[latest], "compute_stop_instance")
	switch {
	case err != nil:
		return "", "", err
	case result == "Success":
		return cloud.PowerOff, "", nil
	case found && result == "":
		// Nova saves SHUTOFF a moment before it ends the event.
		return cloud.PowerGoingOff, ", and its compute host is finishing the stop", nil
	}
	return "", noStop, nil
}
