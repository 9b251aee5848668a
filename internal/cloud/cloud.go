// Package cloud is the read-only view of a cloud that repairs need. Its subpackages implement it.
package cloud

import (
	"context"
	"slices"
)

// Reader looks instances up. It is safe for concurrent use, and bounds the time of each call.
type Reader interface {
	// Lookup returns an error whenever the cloud gave no clear answer about this very instance.
	Lookup(ctx context.Context, ref Ref) (Instance, error)
}

// Ref names an instance as its Machine or Node does.
type Ref struct {
	// ProviderID is like "openstack:///<uuid>" or "aws:///<zone>/<id>".
	ProviderID string
	// Region is the Machine's region, if it is known.
	Region string
}

// InstanceState is what a cloud says of an instance. The values are metric labels.
type InstanceState string

// The states.
const (
	// Exists covers every state that an instance can come back from, stopped ones too.
	Exists InstanceState = "exists"
	// Errored is Nova's ERROR, which says nothing about power.
	Errored InstanceState = "error-state"
	// Deleted is proof: EC2's terminated, or a Nova delete that the compute host completed.
	Deleted InstanceState = "deleted"
	// Unproven means that the instance was ours and its record is deleted, but the guest may still run.
	Unproven InstanceState = "unproven"
	// NotFound means that these credentials know nothing of it, as with another project's instance.
	NotFound InstanceState = "not-found"
)

// Instance is a cloud's answer.
type Instance struct {
	State InstanceState
	// Stopped is true of an instance that exists, and is switched off or frozen.
	Stopped bool
	// Ending is true of one that the cloud has begun to delete, and has not finished with. That is no evidence, but proof may be near.
	Ending bool
	// Detail is a phrase for people, such as "Nova says the server is SHUTOFF".
	Detail string
	// Fault is the cloud's own error text, if it has one.
	Fault string
}

// IsStopped knows the words of Nova, EC2 and vSphere for an instance that is switched off or frozen.
func IsStopped(word string) bool {
	return slices.Contains([]string{"SHUTOFF", "SHELVED", "SHELVED_OFFLOADED", "PAUSED", "SUSPENDED", "stopped", "poweredOff"}, word)
}
