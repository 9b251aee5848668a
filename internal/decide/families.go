package decide

import "slices"

// Family groups the holds by what a person should do about them. It is a stable word.
type Family string

// The families.
const (
	FamilyWait     Family = "Wait"
	FamilyApprove  Family = "Approve"
	FamilyFix      Family = "Fix"
	FamilyNotOurs  Family = "NotOurs"
	FamilyImpaired Family = "Impaired"
)

// HoldFamily is one family and its holds.
type HoldFamily struct {
	Family Family
	// Title says what to do, as status and the docs print it.
	Title   string
	Reasons []Reason
}

// HoldFamilies has every reason for a hold, once. An approval also lifts some holds of other families, such as Storm, but is
// not the first thing to try there.
var HoldFamilies = []HoldFamily{
	{FamilyWait, "Wait", []Reason{InFlight, HourlyLimit, Autoscaler, InstanceUnknown}},
	{FamilyApprove, "Approve", []Reason{ObserveMode, Maintenance, LocalData, DisruptionBudget}},
	{FamilyFix, "Fix something", []Reason{
		NotKnownLost, FenceUnconfirmed, Storm, UnsafeOnPlatform, InstanceUnproven, OrphanUnproven,
		Misreported, InstanceExists, ProviderNotCredible, NodeAlive, NodeNameReused, HealthCheckRefused,
		NotJoining, Backoff, ReplacementLoop, NoMachineSet, DrainOverdue, DeletionStuck, MalformedAnnotation,
	}},
	{FamilyNotOurs, "Not ours", []Reason{
		ControlPlane, PreDrainHook, ForeignAuthority, ExternalRemediation, HandsOff, HealthCheckPaused, RemediationOff, TimeoutNever,
	}},
	{FamilyImpaired, "machineguard is impaired", []Reason{
		NoPolicy, WatchStalled, Unreadable, ReadFailed, ActionFailed, ReleaseNotPermitted,
	}},
}

// HoldReasons lists every reason for a hold.
var HoldReasons = allHoldReasons()

func allHoldReasons() (all []Reason) {
	for _, f := range HoldFamilies {
		all = append(all, f.Reasons...)
	}
	return all
}

// Family is empty for a reason that is not a hold's, or that a later version has added.
func (r Reason) Family() Family {
	for _, f := range HoldFamilies {
		if slices.Contains(f.Reasons, r) {
			return f.Family
		}
	}
	return ""
}

// Title says what to do about the family's holds.
func (f Family) Title() string {
	for _, listed := range HoldFamilies {
		if listed.Family == f {
			return listed.Title
		}
	}
	return ""
}
