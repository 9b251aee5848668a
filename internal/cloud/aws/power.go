package aws

import (
	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/machineguard/machineguard/internal/cloud"
)

// The reasons that EC2 gives after a StopInstances call.
const (
	reasonStopped    = "Client.UserInitiatedShutdown"
	reasonHibernated = "Client.UserInitiatedHibernate"
)

func reasonCode(instance types.Instance) string {
	if instance.StateReason == nil {
		return ""
	}
	return sdk.ToString(instance.StateReason.Code)
}

func powerOf(instance types.Instance) cloud.Power {
	switch instance.State.Name {
	case types.InstanceStateNamePending:
		return cloud.PowerGoingOn
	case types.InstanceStateNameRunning:
		return cloud.PowerOn
	case types.InstanceStateNameStopping:
		return cloud.PowerGoingOff
	case types.InstanceStateNameStopped:
		if !mayBeHibernated(instance) {
			return cloud.PowerOff
		}
	}
	return ""
}

// mayBeHibernated is about a stopped instance. A hibernated one reads the same, but its processes resume when it starts.
func mayBeHibernated(instance types.Instance) bool {
	switch reasonCode(instance) {
	case reasonStopped:
		return false
	case reasonHibernated:
		return true
	}
	// No other reason tells: a guest can hibernate by itself, and EC2 can hibernate a spot instance to interrupt it.
	configured := instance.HibernationOptions != nil && sdk.ToBool(instance.HibernationOptions.Configured)
	return configured || instance.InstanceLifecycle == types.InstanceLifecycleTypeSpot
}

func whyUnstoppable(instance types.Instance) string {
	switch {
	case instance.InstanceLifecycle == types.InstanceLifecycleTypeSpot:
		// Only one from a persistent request can be stopped, and the provider makes one-time requests.
		return "it is a spot instance"
	case instance.RootDeviceType == types.DeviceTypeInstanceStore:
		return "its root device is an instance store"
	}
	return ""
}
