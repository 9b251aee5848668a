package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Repair records one action on one object. It is written before the action, and the limits are computed from it.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Action",type=string,JSONPath=`.spec.action`
// +kubebuilder:printcolumn:name="Machine",type=string,JSONPath=`.spec.machine.name`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.spec.reason`
// +kubebuilder:printcolumn:name="Outcome",type=string,JSONPath=`.status.outcome`
// +kubebuilder:printcolumn:name="Replacement",type=string,JSONPath=`.status.replacement.result`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Fence",type=string,JSONPath=`.status.fence.step`,priority=1
// +kubebuilder:printcolumn:name="Pool",type=string,JSONPath=`.spec.pool.name`,priority=1
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.node.name`,priority=1
// +kubebuilder:printcolumn:name="Provider-Error",type=string,JSONPath=`.spec.providerError`,priority=1
type Repair struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RepairSpec `json:"spec"`
	// Status is no subresource, so that one write records the intent and its state together.
	// +optional
	Status RepairStatus `json:"status,omitzero"`
}

// RepairList is a list of Repairs.
//
// +kubebuilder:object:root=true
type RepairList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Repair `json:"items"`
}

// RepairAction is something that machineguard does to an object.
//
// +kubebuilder:validation:Enum=DeleteMachine;SkipDrain;DeleteNode;HealthCheckDelete;ReleaseWorkload;Fence
type RepairAction string

// The actions.
const (
	ActionDeleteMachine RepairAction = "DeleteMachine"
	ActionSkipDrain     RepairAction = "SkipDrain"
	ActionDeleteNode    RepairAction = "DeleteNode"
	// ActionHealthCheckDelete is the stock health check's deletion of a Machine, which machineguard only let through.
	ActionHealthCheckDelete RepairAction = "HealthCheckDelete"
	// ActionReleaseWorkload frees the pods and volumes of a Node whose instance is proved gone or confirmed off.
	ActionReleaseWorkload RepairAction = "ReleaseWorkload"
	// ActionFence switches off the instance of a silent Node, and switches it on again once its workload is released.
	ActionFence RepairAction = "Fence"
)

// Reference names an object. The UID tells it from a later one of the same name.
type Reference struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid,omitempty"`
}

// RepairSpec says what is done, to what, and why.
type RepairSpec struct {
	Action RepairAction `json:"action"`
	// Reason is a stable word for the cause.
	Reason string `json:"reason"`
	// Evidence lists the facts that the decision rests on.
	// +listType=atomic
	Evidence []string `json:"evidence,omitempty"`
	// +optional
	Machine Reference `json:"machine,omitzero"`
	// +optional
	Node Reference `json:"node,omitzero"`
	// Pool is the Machine's MachineSet.
	// +optional
	Pool Reference `json:"pool,omitzero"`
	// ProviderID names the instance.
	ProviderID string `json:"providerID,omitempty"`
	// ProviderError keeps the provider's and the cloud's error text, which deletion erases from the Machine.
	ProviderError string `json:"providerError,omitempty"`
	// InstanceMissing is true if the provider said, without misreporting, that the instance was missing.
	InstanceMissing bool `json:"instanceMissing,omitempty"`
	// TemplateHash identifies the pool's template. A change resets the backoff.
	TemplateHash string `json:"templateHash,omitempty"`
	// BackoffStep counts the pool's failed replacements in a row before this repair.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	BackoffStep int32 `json:"backoffStep,omitempty"`
	// TroubleSince is the earliest sign of the trouble.
	TroubleSince *metav1.Time `json:"troubleSince,omitempty"`
	// Approval is the reason that a person gave, if the action went ahead on an approval.
	Approval string `json:"approval,omitempty"`
	// Pods names those that are released, as namespace/name.
	// +listType=atomic
	Pods []string `json:"pods,omitempty"`
	// Volumes names those of the pods and those whose attachments are deleted: by their claims, as namespace/name, or else
	// by their PersistentVolumes.
	// +listType=atomic
	Volumes []string `json:"volumes,omitempty"`
	// Overrides lists the pods that a skipped drain takes from their PodDisruptionBudgets.
	// +listType=atomic
	Overrides []Override `json:"overrides,omitempty"`
	// Silence is set on a Fence, and on the release that follows it.
	Silence *Silence `json:"silence,omitempty"`
	// LocalData names the volumes that existed only on a fenced instance. Their pods may since have been released.
	// +listType=atomic
	LocalData []string `json:"localData,omitempty"`
}

// Override is a pod that goes although its PodDisruptionBudget allows no disruption. Both are named as namespace/name.
type Override struct {
	Budget string `json:"budget"`
	Pod    string `json:"pod"`
}

// RepairOutcome is how far an action got.
//
// +kubebuilder:validation:Enum=Pending;Executed;Abandoned;Observed
type RepairOutcome string

// The outcomes.
const (
	// OutcomePending means recorded, and not known to be done.
	OutcomePending RepairOutcome = "Pending"
	// OutcomeExecuted means done.
	OutcomeExecuted RepairOutcome = "Executed"
	// OutcomeAbandoned means not done: the facts changed, or the API server refused.
	OutcomeAbandoned RepairOutcome = "Abandoned"
	// OutcomeObserved means not done, because the repair mode is Observe.
	OutcomeObserved RepairOutcome = "Observed"
)

// ReplacementResult is how the wait for a replacement ended.
//
// +kubebuilder:validation:Enum=Joined;Failed;TimedOut
type ReplacementResult string

// The results.
const (
	ReplacementJoined   ReplacementResult = "Joined"
	ReplacementFailed   ReplacementResult = "Failed"
	ReplacementTimedOut ReplacementResult = "TimedOut"
)

// Replacement is a Machine of the pool, created after the Repair, that joined or failed. No two Repairs name the same.
type Replacement struct {
	Name   string            `json:"name,omitempty"`
	Result ReplacementResult `json:"result"`
}

// RepairStatus says what came of the action.
type RepairStatus struct {
	Outcome RepairOutcome `json:"outcome,omitempty"`
	// Message explains an outcome that is not plain.
	Message string `json:"message,omitempty"`
	// ExecutedAt is when the action was done, with six decimals.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`\.[0-9]{6}(Z|[+-][0-9:]+)$`
	ExecutedAt *metav1.MicroTime `json:"executedAt,omitempty"`
	// Replacement is absent while a Machine's deletion is in flight.
	Replacement *Replacement `json:"replacement,omitempty"`
	// BackoffCleared is true once a replacement has stayed alive, so that this repair no longer slows the pool.
	BackoffCleared bool `json:"backoffCleared,omitempty"`
	// Fence is how far a Fence has got. Its outcome is Pending until the instance is confirmed off.
	// +optional
	Fence FenceProgress `json:"fence,omitzero"`
}
