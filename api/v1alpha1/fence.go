package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Silence identifies one time that a Node fell silent. A Machine gets one Fence for each.
type Silence struct {
	// LastRenewal is the renewTime at which the Node's Lease stood still.
	LastRenewal string `json:"lastRenewal,omitempty"`
	// BootID is that of the guest that fell silent.
	BootID string `json:"bootID,omitempty"`
}

// FenceStep is where a Fence stands. It has none until the cloud is known to have taken the stop.
//
// +kubebuilder:validation:Enum=SwitchingOff;Off;SwitchingOn;Booting;Back;Ended
type FenceStep string

// The steps, in order.
const (
	// FenceSwitchingOff means that the cloud has taken the stop, and has not confirmed it.
	FenceSwitchingOff FenceStep = "SwitchingOff"
	// FenceOff means that the instance was confirmed off. Its workload is released at this step.
	FenceOff FenceStep = "Off"
	// FenceSwitchingOn means that the cloud is being asked to start it.
	FenceSwitchingOn FenceStep = "SwitchingOn"
	// FenceBooting means that the cloud has said that it runs.
	FenceBooting FenceStep = "Booting"
	// FenceBack means that its Node has returned, and that the taint is off.
	FenceBack FenceStep = "Back"
	// FenceEnded means that it is over although the Node has not returned. The status's message says why.
	FenceEnded FenceStep = "Ended"
)

// FenceProgress lets a Fence outlast a leader.
type FenceProgress struct {
	Step FenceStep `json:"step,omitempty"`
	// Since is when it reached that step.
	Since *metav1.Time `json:"since,omitempty"`
	// Stopped has the last signs of the guest when it was confirmed off. It may have returned or rebooted since the record.
	// +optional
	Stopped Silence `json:"stopped,omitzero"`
	// Requests counts the requests to the cloud at this step, and Requested is when the last was made.
	// At Booting it counts the starts before it, if the cloud took the last.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=2147483647
	Requests  int32        `json:"requests,omitempty"`
	Requested *metav1.Time `json:"requested,omitempty"`
}
