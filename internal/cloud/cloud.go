// Package cloud is what repairs need of a cloud: to look an instance up, and to switch it off and on. Its subpackages
// implement it.
package cloud

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/types"
)

// Reader looks instances up. It is safe for concurrent use, and bounds the time of each call.
type Reader interface {
	// Lookup returns an error whenever the cloud gave no clear answer about this very instance.
	Lookup(ctx context.Context, ref Ref) (Instance, error)
}

// Switch turns instances off and on. A call only asks, and a Lookup tells when it has been done.
// An error that is not ErrRefused leaves open whether the cloud took the request.
type Switch interface {
	// SwitchOff cuts the power, as hard as the platform allows.
	SwitchOff(ctx context.Context, ref Ref) error
	SwitchOn(ctx context.Context, ref Ref) error
}

// Cloud is all that a platform implements.
type Cloud interface {
	Reader
	Switch
}

// ErrRefused marks the error of a request that has certainly not been taken: it was never sent, or the cloud said no.
var ErrRefused = errors.New("the request was not taken")

// Ref names an instance as its Machine or Node does.
type Ref struct {
	// ProviderID is like "openstack:///<uuid>" or "aws:///<zone>/<id>".
	ProviderID string
	// Region is the Machine's region, if it is known.
	Region string
	// VCenter is the server in a vSphere Machine's providerSpec. The providerID names none.
	VCenter string
	// MachineName and MachineUID are empty for a Node that has no Machine.
	MachineName string
	MachineUID  types.UID
}

// InstanceState is what a cloud says of an instance. The values are metric labels.
type InstanceState string

// The states.
const (
	// Exists covers every state that an instance can come back from, stopped ones too.
	Exists InstanceState = "exists"
	// Errored is Nova's ERROR, which says nothing about power.
	Errored InstanceState = "error-state"
	// Deleted is proof, such as EC2's terminated, or a Nova delete that the compute host completed.
	Deleted InstanceState = "deleted"
	// Unproven means that the instance was ours and its record is deleted, but the guest may still run.
	Unproven InstanceState = "unproven"
	// NotFound means that these credentials know nothing of it, as with another project's instance.
	NotFound InstanceState = "not-found"
)

// Power is what a cloud vouches for. The zero value means that it vouches for nothing, as of a guest that is paused,
// hibernated, being moved or in ERROR.
type Power string

// The values.
const (
	// PowerOn means that it runs, and that no operation on it is under way.
	PowerOn Power = "on"
	// PowerGoingOff means that a stop has been taken and has not completed. It can land at any later time.
	PowerGoingOff Power = "going off"
	// PowerOff is proof for the moment: a stop has completed, the guest's memory is gone, and nothing is under way.
	PowerOff Power = "off"
	// PowerGoingOn means that a start has been taken and has not completed.
	PowerGoingOn Power = "going on"
)

// Instance is a cloud's answer.
type Instance struct {
	State InstanceState
	// Stopped is true of an instance that exists, and is switched off or frozen. It lets a drain be skipped in a storm,
	// so it is false if the cloud is only repeating what it last saw.
	Stopped bool
	Power   Power
	// Unstoppable says why it cannot be switched off and on again, such as "it is a spot instance"; empty if it can.
	Unstoppable string
	// StopErases names the data that a stop would erase, such as "its instance store"; empty if there is none.
	StopErases string
	// Ending is true of one that the cloud has begun to delete, and has not finished with. That is no evidence, but proof may be near.
	Ending bool
	// Detail is a phrase for people, such as "Nova says the server is SHUTOFF".
	Detail string
	// Fault is the cloud's own error text, if it has one.
	Fault string
}

// stoppedWords are compared with their case: GCP's TERMINATED is stopped, and EC2's terminated is deleted.
var stoppedWords = []string{
	"SHUTOFF", "SHELVED", "SHELVED_OFFLOADED", "PAUSED", "SUSPENDED", // Nova; GCP has the last too
	"stopped",                 // EC2
	"poweredOff", "suspended", // vSphere
	"Stopped", "Deallocated", // Azure
	"TERMINATED", "STOPPED", // GCP
}

// IsStopped knows each platform's words for an instance that is switched off or frozen.
func IsStopped(word string) bool { return slices.Contains(stoppedWords, word) }
