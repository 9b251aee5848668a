package v1alpha1

// Annotations that users set.
const (
	// AnnotationUnreachableDrainTimeout says how long a Machine's down Node may drain: a duration or "never".
	AnnotationUnreachableDrainTimeout = "machineguard.io/unreachable-drain-timeout"
	// AnnotationDrainTimeout says how long a Machine's live Node may drain before it is overdue: a duration or "never".
	AnnotationDrainTimeout = "machineguard.io/drain-timeout"
	// AnnotationDrainTimeoutAction says what happens to an overdue live Node: "Report" or "Force".
	AnnotationDrainTimeoutAction = "machineguard.io/drain-timeout-action"
	// AnnotationHandsOff, with any value, keeps machineguard away from a Machine, MachineSet or Node, or on the GuardPolicy from all.
	AnnotationHandsOff = "machineguard.io/hands-off"
	// AnnotationHandsOffUntil does the same until an RFC 3339 time, and until then keeps the health checks away too.
	AnnotationHandsOffUntil = "machineguard.io/hands-off-until"
	// AnnotationApprove, whose value is a reason, lets one action on a Machine or Node go ahead whose hold a person can judge.
	AnnotationApprove = "machineguard.io/approve"
	// AnnotationWaive lists the rule ids that a MachineHealthCheck waives, separated by commas.
	AnnotationWaive = "machineguard.io/waive"
	// AnnotationWaiveReason says why they are waived.
	AnnotationWaiveReason = "machineguard.io/waive-reason"
)

// Annotations that machineguard sets on Machines.
const (
	// AnnotationDefaulted notes the timeouts set at creation, as "name=value" pairs separated by commas.
	AnnotationDefaulted = "machineguard.io/defaulted"
	// AnnotationRecheck is touched to make the provider look at the instance again: "<time>/<count>".
	AnnotationRecheck = "machineguard.io/recheck"
	// AnnotationMisreported notes when a Failed Machine was found not to be lost.
	AnnotationMisreported = "machineguard.io/misreported"
	// AnnotationStormEnded notes when the storm that held a drain ended, or "not-yet".
	AnnotationStormEnded = "machineguard.io/storm-ended"
)

// AnnotationWoken is set on a MachineHealthCheck to make the stock controller look again after a refusal.
const AnnotationWoken = "machineguard.io/woken"

// AnnotationReleased is set on a Node together with the taint that releases its volumes, to show whose the taint is.
const AnnotationReleased = "machineguard.io/released"

// Labels of a Repair.
const (
	// LabelPool has the name of the MachineSet, cut to fit.
	LabelPool = "machineguard.io/pool"
	// LabelAction has the action.
	LabelAction = "machineguard.io/action"
)
