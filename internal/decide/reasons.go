package decide

import "github.com/machineguard/machineguard/internal/evidence"

// Reason is a stable word for why something is done, awaited or held. Operators see it in Repairs, Events and metrics.
type Reason string

// Why we act.
const (
	MachineFailed   Reason = "MachineFailed"
	InstanceError   Reason = "InstanceError"
	InstanceDeleted Reason = "InstanceDeleted"
	NodeMissing     Reason = "NodeMissing"
	NodeDown        Reason = "NodeDown"
	StormOutlasted  Reason = "StormOutlasted"
	DrainForced     Reason = "DrainForced"
	OrphanNode      Reason = "OrphanNode"
	// NodeSilent is the reason of a fence that switches the instance off.
	NodeSilent Reason = "NodeSilent"
	// InstanceOff is that of one that finds it off, and of what is done because a fenced instance is off.
	InstanceOff Reason = "InstanceOff"
	NotBack     Reason = "NotBack"
	// SilentAgain is that of a second fence within an hour, and of the deletion that follows it.
	SilentAgain Reason = "SilentAgain"
	// HealthCheck is the reason of a deletion by a health check, or by us in its place.
	HealthCheck Reason = "HealthCheck"
)

// Why we wait, in the ordinary course of things.
const (
	Provisioning Reason = "Provisioning"
	Confirming   Reason = "Confirming"
	RebootGrace  Reason = "RebootGrace"
	Draining     Reason = "Draining"
	Deleting     Reason = "Deleting"
	Fencing      Reason = "Fencing"
)

// Why we hold. Each has a family in HoldFamilies.
const (
	ControlPlane        Reason = "ControlPlane"
	PreDrainHook        Reason = "PreDrainHook"
	HandsOff            Reason = "HandsOff"
	ForeignAuthority    Reason = "ForeignAuthority"
	NodeAlive           Reason = "NodeAlive"
	NodeNameReused      Reason = "NodeNameReused"
	Misreported         Reason = Reason(evidence.Misreported)
	InstanceExists      Reason = Reason(evidence.InstanceExists)
	InstanceUnknown     Reason = "InstanceUnknown"
	InstanceUnproven    Reason = Reason(evidence.InstanceUnproven)
	ProviderNotCredible Reason = Reason(evidence.ProviderNotCredible)
	UnsafeOnPlatform    Reason = "UnsafeOnPlatform"
	LocalData           Reason = "LocalData"
	DisruptionBudget    Reason = "DisruptionBudget"
	Maintenance         Reason = "Maintenance"
	FenceUnconfirmed    Reason = "FenceUnconfirmed"
	NotKnownLost        Reason = "NotKnownLost"
	NotJoining          Reason = "NotJoining"
	NoMachineSet        Reason = "NoMachineSet"
	HealthCheckPaused   Reason = "HealthCheckPaused"
	HealthCheckRefused  Reason = "HealthCheckRefused"
	RemediationOff      Reason = "RemediationOff"
	ExternalRemediation Reason = "ExternalRemediation"
	Autoscaler          Reason = "Autoscaler"
	InFlight            Reason = "InFlight"
	Backoff             Reason = "Backoff"
	HourlyLimit         Reason = "HourlyLimit"
	Storm               Reason = "Storm"
	ReplacementLoop     Reason = "ReplacementLoop"
	TimeoutNever        Reason = "TimeoutNever"
	MalformedAnnotation Reason = "MalformedAnnotation"
	DrainOverdue        Reason = "DrainOverdue"
	DeletionStuck       Reason = "DeletionStuck"
	OrphanUnproven      Reason = "OrphanUnproven"
	ReleaseNotPermitted Reason = "ReleaseNotPermitted"
	ObserveMode         Reason = "ObserveMode"
	NoPolicy            Reason = "NoPolicy"
	WatchStalled        Reason = "WatchStalled"
	Unreadable          Reason = "Unreadable"
	ReadFailed          Reason = "ReadFailed"
	ActionFailed        Reason = "ActionFailed"
)
