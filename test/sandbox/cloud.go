package sandbox

import (
	"context"
	"errors"
)

// Cloud is what the sandbox's provider, kubelets and Node cleanup need of a cloud.
type Cloud interface {
	// Create makes an instance. One that fails to boot, as with "No valid host", is returned in StateError with no
	// error. An error that wraps ErrInvalidConfiguration makes the Machine Failed; any other is retried.
	Create(ctx context.Context, spec InstanceSpec) (Instance, error)
	// Get returns ErrNotFound for an instance that is gone, EC2's terminated included. Each kubelet calls it every second.
	Get(ctx context.Context, providerID string) (Instance, error)
	// Delete starts a deletion. If the instance still exists afterwards, the stock controller looks again in 30 s.
	Delete(ctx context.Context, providerID string) error
}

// The errors that a Cloud's callers tell apart.
var (
	ErrNotFound             = errors.New("instance not found")
	ErrInvalidConfiguration = errors.New("invalid configuration")
)

// Platform selects the shape of providerSpecs, instance ids and states.
type Platform string

// The platforms. The empty one means OpenStack.
const (
	OpenStack Platform = "OpenStack"
	AWS       Platform = "AWS"
	// VSphere has the real provider, on a VCenter.
	VSphere Platform = "vSphere"
	// BareMetal has stand-ins for the provider and the operator, in a Rack.
	BareMetal Platform = "BareMetal"
)

// The regions of the simulated cloud.
const (
	OpenStackRegion = "RegionOne"
	AWSRegion       = "us-east-1"
)

// Instance states, in the clouds' own words.
const (
	StateActive       = "ACTIVE"
	StateError        = "ERROR"
	StateShutoff      = "SHUTOFF"
	StateRunning      = "running"
	StateStopped      = "stopped"
	StateShuttingDown = "shutting-down"
)

// InstanceSpec is what a Machine asks for.
type InstanceSpec struct {
	// Name is the Machine's.
	Name string
	// Pool is its MachineSet's name, or for a lone Machine its own.
	Pool     string
	Zone     string
	Platform Platform
}

// Instance is a cloud's record of one.
type Instance struct {
	// ProviderID is like "openstack:///<uuid>" or "aws:///<zone>/<id>".
	ProviderID string
	// State goes to the Machine's instance-state annotation. The kubelet runs in StateActive and StateRunning.
	State string
	// Region goes to the Machine's region label.
	Region string
}

func (i Instance) poweredOn() bool { return i.State == StateActive || i.State == StateRunning }
