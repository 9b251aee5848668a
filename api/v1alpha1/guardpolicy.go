package v1alpha1

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PolicyName is the name of the only GuardPolicy.
const PolicyName = "cluster"

// GuardPolicy configures machineguard, live. A field that is left out keeps its default.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="self.metadata.name == 'cluster'",message="the GuardPolicy must be named cluster"
// +kubebuilder:printcolumn:name="Admission",type=string,JSONPath=`.status.admissionMode`
// +kubebuilder:printcolumn:name="Repair",type=string,JSONPath=`.status.repairMode`
// +kubebuilder:printcolumn:name="Findings",type=integer,JSONPath=`.status.findingCount`
// +kubebuilder:printcolumn:name="Holds",type=integer,JSONPath=`.status.holdCount`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type GuardPolicy struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// +optional
	Spec GuardPolicySpec `json:"spec,omitzero"`
	// +optional
	Status GuardPolicyStatus `json:"status,omitzero"`
}

// GuardPolicyList is a list of GuardPolicies.
//
// +kubebuilder:object:root=true
type GuardPolicyList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []GuardPolicy `json:"items"`
}

// GuardPolicySpec holds the settings.
type GuardPolicySpec struct {
	// +optional
	Admission AdmissionPolicy `json:"admission,omitzero"`
	// +optional
	Drain DrainPolicy `json:"drain,omitzero"`
	// +optional
	Repair RepairPolicy `json:"repair,omitzero"`
	// Pools gives some Machines settings of their own. The first entry whose selector matches a Machine applies.
	// +kubebuilder:validation:MaxItems=50
	// +kubebuilder:validation:XValidation:rule="self.all(a, self.exists_one(b, a.name == b.name))",message="each entry needs a name of its own"
	// +listType=atomic
	Pools []PoolPolicy `json:"pools,omitempty"`
}

// Duration is a Go duration such as "90s" or "1h30m". The digits are bounded so that every value can be read.
//
// +kubebuilder:validation:MaxLength=24
// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
type Duration string

// Or returns the duration, or the fallback if it is left out. The CRD admits no other value that cannot be read.
func (d Duration) Or(fallback time.Duration) time.Duration {
	parsed, err := time.ParseDuration(string(d))
	if err != nil {
		return fallback
	}
	return parsed
}

// Timeout is a Duration or "never".
//
// +kubebuilder:validation:MaxLength=24
// +kubebuilder:validation:Pattern=`^(never|([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+)$`
type Timeout string

// AdmissionMode says what happens to a MachineHealthCheck that breaks a rule.
//
// +kubebuilder:validation:Enum=Enforce;Fix;Warn
type AdmissionMode string

// The admission modes.
const (
	AdmissionEnforce AdmissionMode = "Enforce"
	AdmissionFix     AdmissionMode = "Fix"
	AdmissionWarn    AdmissionMode = "Warn"
)

// RuleAction says what a rule's finding leads to.
//
// +kubebuilder:validation:Enum=Deny;Warn;Ignore
type RuleAction string

// The rule actions.
const (
	RuleDeny   RuleAction = "Deny"
	RuleWarn   RuleAction = "Warn"
	RuleIgnore RuleAction = "Ignore"
)

// AdmissionPolicy configures the rules for MachineHealthChecks.
type AdmissionPolicy struct {
	// Mode is Enforce (the default), Fix or Warn.
	Mode AdmissionMode `json:"mode,omitempty"`
	// MaxUnhealthyPercent is the largest share of a pool that one check may remediate at once. Default 50.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100
	MaxUnhealthyPercent *int32 `json:"maxUnhealthyPercent,omitempty"`
	// MinConditionTimeout is the shortest timeout allowed on a kubelet trigger. Default 60s.
	MinConditionTimeout Duration `json:"minConditionTimeout,omitempty"`
	// MinNodeStartupTimeout is the shortest nodeStartupTimeout allowed, other than 0. Default 5m.
	MinNodeStartupTimeout Duration `json:"minNodeStartupTimeout,omitempty"`
	// Rules overrides the action of rules, by rule id.
	// +kubebuilder:validation:MaxProperties=32
	// +kubebuilder:validation:XValidation:rule="self.all(id, id in ['unreadable-value','selects-everything','control-plane-quorum','healthy-condition','never-remediates','no-short-circuit','hasty-timeout','hasty-startup','includes-control-plane','disables-node-health-check','dead-condition','misses-dead-nodes','remediation-off','overlap','matches-nothing','uncovered-pool'])",message="unknown rule id"
	Rules map[string]RuleAction `json:"rules,omitempty"`
	// AllowWaivers lets a check waive rules by annotation. Default true.
	AllowWaivers *bool `json:"allowWaivers,omitempty"`
	// ExemptUsers are user names whose checks are warned about, not denied.
	// +kubebuilder:validation:MaxItems=100
	// +kubebuilder:validation:items:MinLength=1
	// +listType=atomic
	ExemptUsers []string `json:"exemptUsers,omitempty"`
}

// DrainPolicy holds the drain timeouts of Machines that have none of their own.
type DrainPolicy struct {
	// Timeout is how long a live Node may drain before it is overdue. Default 1h.
	Timeout Timeout `json:"timeout,omitempty"`
	// UnreachableTimeout is how long a down Node may drain before the drain is skipped. Default 5m.
	UnreachableTimeout Timeout `json:"unreachableTimeout,omitempty"`
}

// RepairMode says whether machineguard acts.
//
// +kubebuilder:validation:Enum=Act;Observe
type RepairMode string

// The repair modes.
const (
	RepairAct     RepairMode = "Act"
	RepairObserve RepairMode = "Observe"
)

// HealthCheckDeletes says when the stock health check's deletion of a Machine is refused.
//
// +kubebuilder:validation:Enum=Guard;Refuse;Allow
type HealthCheckDeletes string

// The choices.
const (
	// DeletesGuard refuses while the Machine may be alive or is in maintenance, or while its pool is in backoff.
	DeletesGuard HealthCheckDeletes = "Guard"
	// DeletesRefuse also refuses every other, unless the Machine is approved.
	DeletesRefuse HealthCheckDeletes = "Refuse"
	// DeletesAllow refuses none.
	DeletesAllow HealthCheckDeletes = "Allow"
)

// Release says when a dead Node's pods and volumes are released.
//
// +kubebuilder:validation:Enum=Proved;Never
type Release string

// The choices.
const (
	// ReleaseProved releases them once the cloud proves that the instance is gone, or confirms a fence.
	ReleaseProved Release = "Proved"
	// ReleaseNever leaves them to Kubernetes.
	ReleaseNever Release = "Never"
)

// RepairPolicy configures replacement and finalization.
type RepairPolicy struct {
	// Mode is Act (the default) or Observe, which records what would be done and changes nothing.
	Mode RepairMode `json:"mode,omitempty"`
	// Delay is how long a Machine must have looked lost. Default 10s.
	Delay Duration `json:"delay,omitempty"`
	// RebootGrace is how long a Machine gets to come back after a fence, or when only the provider says that it is lost. Default 10m.
	RebootGrace Duration `json:"rebootGrace,omitempty"`
	// +optional
	Backoff BackoffPolicy `json:"backoff,omitzero"`
	// MaxInFlight is how many repairs of one MachineSet may await a replacement, and how many fences may be under way. Default 3.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	MaxInFlight *int32 `json:"maxInFlight,omitempty"`
	// MaxPerHour limits Machine deletions in the cluster. A pool's first in an hour is always allowed. Default 60.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	MaxPerHour *int32 `json:"maxPerHour,omitempty"`
	// +optional
	Storm StormPolicy `json:"storm,omitzero"`
	// OrphanNodeAfter is how long a Node whose Machine is gone must be down before it is deleted. Default 10m.
	OrphanNodeAfter Duration `json:"orphanNodeAfter,omitempty"`
	// HealthCheckDeletes is Guard (the default), Refuse or Allow.
	HealthCheckDeletes HealthCheckDeletes `json:"healthCheckDeletes,omitempty"`
	// JoinTimeout is how long a new Machine may take to join, before it is reported and its repair is no longer in flight. Default 30m.
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be above 0"
	JoinTimeout Duration `json:"joinTimeout,omitempty"`
	// Release is Proved (the default) or Never.
	Release Release `json:"release,omitempty"`
	// FenceAfter is how long a Node's Lease may stand still before its instance is switched off, its workload released and
	// the instance switched on again: never (the default), or at least 30s.
	// +kubebuilder:validation:XValidation:rule="self == 'never' || duration(self) >= duration('30s')",message="must be never, or at least 30s"
	FenceAfter Timeout `json:"fenceAfter,omitempty"`
}

// BackoffPolicy sets the waits in a MachineSet whose replacements fail too.
//
// +kubebuilder:validation:XValidation:rule="duration(self.?initial.orValue('1m')) > duration('0s')",message="initial must be above 0"
// +kubebuilder:validation:XValidation:rule="duration(self.?initial.orValue('1m')) <= duration(self.?max.orValue('2h'))",message="initial (default 1m) must not exceed max (default 2h)"
type BackoffPolicy struct {
	// Initial is the first wait. Default 1m.
	Initial Duration `json:"initial,omitempty"`
	// Max is where the doubling stops. Default 2h.
	Max Duration `json:"max,omitempty"`
}

// StormPolicy says how many lost Nodes point at the network or the control plane, not at the machines.
type StormPolicy struct {
	// MinNodes is the fewest lost Nodes that make a storm. Default 3.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	MinNodes *int32 `json:"minNodes,omitempty"`
	// Percent is the share of a zone's or the cluster's workers that a storm exceeds. Default 40.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	Percent *int32 `json:"percent,omitempty"`
}

// The GuardPolicy's conditions.
const (
	// ConditionReady is True once the leader has put this generation of the spec in force, and False while a watch is stalled.
	ConditionReady = "Ready"
	// ConditionHealthChecksSafe is False while a stored object has a finding that admission would deny.
	ConditionHealthChecksSafe = "HealthChecksSafe"
	// ConditionRepairsHeld is True while an object in trouble is not being acted on.
	ConditionRepairsHeld = "RepairsHeld"
)

// GuardPolicyStatus reports what needs attention. Its lists are cut short; its counts are not.
type GuardPolicyStatus struct {
	// ObservedGeneration is the generation of the spec that is in force.
	// +kubebuilder:validation:Minimum=0
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, HealthChecksSafe and RepairsHeld.
	// +kubebuilder:validation:MaxItems=8
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// AdmissionMode is the admission mode in force.
	AdmissionMode AdmissionMode `json:"admissionMode,omitempty"`
	// RepairMode is the repair mode in force.
	RepairMode RepairMode `json:"repairMode,omitempty"`
	// FindingCount counts the findings of the background scan.
	// +optional
	FindingCount int32 `json:"findingCount"`
	// Findings lists them, the gravest first.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	Findings []ScanFinding `json:"findings,omitempty"`
	// HoldCount counts the objects in trouble that machineguard is not acting on.
	// +optional
	HoldCount int32 `json:"holdCount"`
	// Holds lists them.
	// +kubebuilder:validation:MaxItems=50
	// +listType=atomic
	Holds []Hold `json:"holds,omitempty"`
}

// Finding is one way in which a MachineHealthCheck breaks a rule.
type Finding struct {
	// Rule is the rule's id.
	Rule string `json:"rule"`
	// Action is what the finding leads to.
	Action RuleAction `json:"action"`
	// Field is the path of the field at fault.
	Field string `json:"field,omitempty"`
	// Message gives the value, its consequence and a value that passes.
	Message string `json:"message"`
}

// ScanFinding is a finding on a stored object.
type ScanFinding struct {
	// Kind is MachineHealthCheck or MachineSet.
	Kind string `json:"kind"`
	// Name is the object's name.
	Name string `json:"name"`

	Finding `json:",inline"`
}

// Hold says why machineguard is not acting on an object in trouble.
type Hold struct {
	// Kind is Machine, MachineSet, MachineHealthCheck or Node, or that of any object that cannot be read.
	Kind string `json:"kind"`
	// Name is the object's name.
	Name string `json:"name"`
	// Reason is a stable word for the cause.
	Reason string `json:"reason"`
	// Message explains it.
	Message string `json:"message"`
	// Until is when the hold ends, if it ends by itself.
	Until *metav1.Time `json:"until,omitempty"`
}
