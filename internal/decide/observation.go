package decide

import (
	"time"

	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

// Needs says what must be observed besides the Node's Lease. The zero value needs nothing.
type Needs struct {
	// Cloud has no providerID if there is nothing to ask. It is not asked before CloudFrom.
	Cloud     evidence.Question
	CloudFrom time.Time
	// Late stands for a first read of the Lease.
	Late fleet.LateLease
	// Workload names the Node whose pods and volumes are wanted once there is proof.
	Workload string
	// CloudIfWorkload has them read first, and the cloud asked only if there are any. An orderly deletion leaves none.
	CloudIfWorkload bool
	// UpgradeState asks whether the cluster is upgrading.
	UpgradeState bool
	// ProvisionTime asks how long the autoscaler waits for a new Node. It is wanted only if the Machine looks lost.
	ProvisionTime bool
	// OverriddenPods asks for the pods and budgets in the way of the drain just before it is skipped, for the record.
	OverriddenPods bool
	// BlockersFrom is when the drain is overdue if the Node is alive, and its pods are wanted; zero if never.
	BlockersFrom time.Time
}

// Observation is what live reads, the cloud and the passing of time add to the Facts.
type Observation struct {
	// FirstSeen is when the trouble was first seen.
	FirstSeen time.Time
	// LostSince is since when the object has looked lost without a break.
	LostSince time.Time
	// OneLook is true when the object has not been watched over time, as with the status command.
	OneLook bool
	Heard   evidence.Heard
	// ProvisionTime is the autoscaler's, or 0 for its default.
	ProvisionTime time.Duration
	// Upgrading is true while the cluster upgrades.
	Upgrading bool
	// Blockers names the pods and budgets in the way of a drain.
	Blockers string
	// Workload is what is left on a dead Node, and Forbidden what we lack the permission to do about it.
	Workload  fleet.Workload
	Forbidden []string
	// ReadError is the error of a live read that the verdict depends on.
	ReadError string
}
