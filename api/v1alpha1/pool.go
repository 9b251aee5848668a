package v1alpha1

// PoolPolicy holds the settings of some Machines. A field that is left out keeps the cluster's value.
type PoolPolicy struct {
	// Name is for messages.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// Selector picks Machines by their labels. An empty one picks all that no earlier entry has.
	Selector PoolSelector `json:"selector"`
	// +optional
	Drain DrainPolicy `json:"drain,omitzero"`
	// +optional
	Repair PoolRepairPolicy `json:"repair,omitzero"`
}

// PoolSelector is a label selector, with bounds that let the API server check it.
type PoolSelector struct {
	// +kubebuilder:validation:MaxProperties=16
	MatchLabels map[string]LabelValue `json:"matchLabels,omitempty"`
	// +kubebuilder:validation:MaxItems=16
	// +listType=atomic
	MatchExpressions []LabelRequirement `json:"matchExpressions,omitempty"`
}

// LabelValue is the value of a label.
//
// +kubebuilder:validation:MaxLength=63
// +kubebuilder:validation:Pattern=`^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$`
type LabelValue string

// LabelRequirement is one of a selector's expressions.
//
// +kubebuilder:validation:XValidation:rule="(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",message="In and NotIn need values, and the other operators take none"
type LabelRequirement struct {
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$`
	Key string `json:"key"`
	// +kubebuilder:validation:Enum=In;NotIn;Exists;DoesNotExist
	Operator string `json:"operator"`
	// +kubebuilder:validation:MaxItems=100
	// +listType=atomic
	Values []LabelValue `json:"values,omitempty"`
}

// PoolRepairPolicy is RepairPolicy without the settings that concern the whole cluster.
type PoolRepairPolicy struct {
	// Mode is Act or Observe. The cluster's Observe overrides it.
	Mode RepairMode `json:"mode,omitempty"`
	// Delay is how long a Machine must have looked lost.
	Delay Duration `json:"delay,omitempty"`
	// RebootGrace is how long a Machine gets to come back after a fence, or when only the provider says that it is lost.
	RebootGrace Duration `json:"rebootGrace,omitempty"`
	// +optional
	Backoff BackoffPolicy `json:"backoff,omitzero"`
	// MaxInFlight is how many repairs of one MachineSet may await a replacement, and how many fences may be under way.
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	MaxInFlight *int32 `json:"maxInFlight,omitempty"`
	// OrphanNodeAfter is how long a Node whose Machine is gone must be down before it is deleted.
	OrphanNodeAfter Duration `json:"orphanNodeAfter,omitempty"`
	// HealthCheckDeletes is Guard, Refuse or Allow. It refuses also when this entry's own mode is Observe.
	HealthCheckDeletes HealthCheckDeletes `json:"healthCheckDeletes,omitempty"`
	// JoinTimeout is how long a new Machine may take to join.
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be above 0"
	JoinTimeout Duration `json:"joinTimeout,omitempty"`
	// Release is Proved or Never.
	Release Release `json:"release,omitempty"`
	// FenceAfter is how long a Node's Lease may stand still before it is fenced: never, or at least 30s.
	// +kubebuilder:validation:XValidation:rule="self == 'never' || duration(self) >= duration('30s')",message="must be never, or at least 30s"
	FenceAfter Timeout `json:"fenceAfter,omitempty"`
}
