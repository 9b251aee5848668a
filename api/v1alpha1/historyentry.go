package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LabelType is on each HistoryEntry, and has its type.
const LabelType = "machineguard.io/type"

// HistoryEntry records what happened that no Repair or Rejection holds. `machineguard history` prints them all.
// No decision reads one.
//
// +kubebuilder:object:root=true
// +kubebuilder:printcolumn:name="Type",type=string,JSONPath=`.spec.type`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.spec.reason`
// +kubebuilder:printcolumn:name="Object",type=string,JSONPath=`.spec.objects[0].name`
// +kubebuilder:printcolumn:name="Objects",type=integer,JSONPath=`.spec.objectCount`
// +kubebuilder:printcolumn:name="Began",type=date,JSONPath=`.spec.began`
// +kubebuilder:printcolumn:name="Ended",type=date,JSONPath=`.spec.ended`
// +kubebuilder:printcolumn:name="User",type=string,JSONPath=`.spec.user`,priority=1
type HistoryEntry struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec HistoryEntrySpec `json:"spec"`
}

// HistoryEntryList is a list of HistoryEntries.
//
// +kubebuilder:object:root=true
type HistoryEntryList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HistoryEntry `json:"items"`
}

// EntryType is what a HistoryEntry is about.
type EntryType string

// The types.
const (
	// EntryFault lasts from the first trouble in a pool until the pool is whole.
	EntryFault EntryType = "Fault"
	EntryHold  EntryType = "Hold"
	EntryStorm EntryType = "Storm"
	// EntryDeletion is of troubled Machines whose deletion has no Repair.
	EntryDeletion    EntryType = "Deletion"
	EntryReplacement EntryType = "Replacement"
	EntryPolicy      EntryType = "Policy"
	// EntryAdmission is of a request that was admitted although a rule objected.
	EntryAdmission EntryType = "Admission"
	// EntryOutOfService lasts while a Node has an out-of-service taint that machineguard did not set.
	EntryOutOfService EntryType = "OutOfService"
	// EntrySilence lasts from a Node's last sign of life until it returns or is deleted, and has its stranded workloads.
	EntrySilence EntryType = "Silence"
	// EntryPause lasts while a MachineHealthCheck is paused.
	EntryPause EntryType = "Pause"
	// EntryObserved keeps an Observed Repair that the Repair of the real action has replaced.
	EntryObserved EntryType = "Observed"
	// EntryRegistration is of a Node that registered after its Machine's deletion.
	EntryRegistration EntryType = "Registration"
	// EntryIntervention is of a request by which someone stepped in.
	EntryIntervention EntryType = "Intervention"
)

// The reasons of a Silence that has ended.
const (
	SilenceReturned = "Returned"
	SilenceDeleted  = "Deleted"
)

// The reasons of an Intervention. Each is also the verdict of its audit line.
const (
	InterventionApproved  = "approved"
	InterventionPolicy    = "policy-changed"
	InterventionHandsOff  = "hands-off-changed"
	InterventionPaused    = "paused"
	InterventionResumed   = "resumed"
	InterventionTainted   = "tainted"
	InterventionUntainted = "untainted"
)

// HistoryEntrySpec says what happened, to what, and when.
type HistoryEntrySpec struct {
	// Type is Fault, Silence, Hold, Storm, Deletion, Replacement, Registration, Observed, Policy, Pause, OutOfService,
	// Admission or Intervention.
	Type EntryType `json:"type"`
	// Reason is a stable word: a hold's reason, an admission's verdict, or what became of the policy or of a silent Node.
	Reason string `json:"reason,omitempty"`
	// Action is that of an Observed Repair.
	Action RepairAction `json:"action,omitempty"`
	// Kind is that of the objects.
	Kind string `json:"kind"`
	// Objects has the first of them, and ObjectCount counts them all.
	// +listType=atomic
	Objects     []EntryObject `json:"objects,omitempty"`
	ObjectCount int32         `json:"objectCount,omitempty"`
	// Pools names their MachineSets. Only a storm has several.
	// +listType=atomic
	Pools []string `json:"pools,omitempty"`
	// Zone is a storm's. It is empty for one of the whole cluster.
	Zone string `json:"zone,omitempty"`
	// User sent the request. For the policy it names the field managers, since the API server keeps no user.
	User string `json:"user,omitempty"`
	// Message is about the first object.
	Message string `json:"message,omitempty"`
	// Details has an admission's findings, or the policy's changes.
	// +listType=atomic
	Details []string `json:"details,omitempty"`
	// Settings is the policy after the change, by path, for the next change to be compared with.
	Settings map[string]string `json:"settings,omitempty"`
	// Approval is the reason that a person gave for one.
	Approval string `json:"approval,omitempty"`
	// Workloads has the pods that a silent Node stranded.
	// +listType=atomic
	Workloads []EntryWorkload `json:"workloads,omitempty"`

	// Began is when it first happened, and Last when it last happened or began again.
	Began metav1.Time `json:"began"`
	Last  metav1.Time `json:"last"`
	// Times counts how often it happened or began.
	Times int64 `json:"times"`
	// BeganUnseen is true if a silence began earlier, at a time that the Node's Lease did not give.
	BeganUnseen bool `json:"beganUnseen,omitempty"`
	// Ended is absent while a fault, silence, hold, storm, pause or taint stands.
	Ended *metav1.Time `json:"ended,omitempty"`
	// EndUnseen is true if it may have ended earlier, while no replica was leading.
	EndUnseen bool `json:"endUnseen,omitempty"`
}

// EntryObject is one of the objects of a HistoryEntry.
type EntryObject struct {
	Name string `json:"name"`
	// Node is a Machine's.
	Node string `json:"node,omitempty"`
	// ProviderError is the provider's error text, which deletion erases from the Machine.
	ProviderError string `json:"providerError,omitempty"`
	// Troubled is true, in a fault, until the Machine recovers or its deletion begins.
	Troubled bool `json:"troubled,omitempty"`
}

// EntryWorkload is one stranded pod, and what became of it.
type EntryWorkload struct {
	// Kind and Name are those of its Deployment, of its other controller, or else of the pod.
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Pod       string `json:"pod"`
	// Result is Running, NoSuccessor or NotReady. Like Ended, it is absent while the workload is down.
	Result WorkloadResult `json:"result,omitempty"`
	Ended  *metav1.Time   `json:"ended,omitempty"`
	// Successor is the pod that became Ready, and Node is where. It is the same pod if that came back with its Node.
	Successor string `json:"successor,omitempty"`
	Node      string `json:"node,omitempty"`
}

// WorkloadResult is how the wait for a stranded pod's successor ended.
type WorkloadResult string

// The results.
const (
	WorkloadRunning WorkloadResult = "Running"
	// WorkloadNoSuccessor means that the pod went and nothing made another, as after a scale-down.
	WorkloadNoSuccessor WorkloadResult = "NoSuccessor"
	// WorkloadNotReady means that a successor started, and did not become Ready in an hour.
	WorkloadNotReady WorkloadResult = "NotReady"
)
