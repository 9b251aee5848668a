package baremetal

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/text"
)

// Names that the Bare Metal Operator defines.
const (
	annotationPaused   = "baremetalhost.metal3.io/paused"
	annotationDetached = "baremetalhost.metal3.io/detached"
	// annotationReboot, alone or with a suffix, keeps a host off until all such annotations are gone.
	annotationReboot = "reboot.metal3.io"

	stateProvisioned           = "provisioned"
	stateExternallyProvisioned = "externally provisioned"
	stateUnmanaged             = "unmanaged"
	stateRegistering           = "registering"
	statusOK                   = "OK"
)

var hostKind = schema.GroupVersionKind{Group: "metal3.io", Version: "v1alpha1", Kind: "BareMetalHost"}

// host has the fields of a BareMetalHost that bear on its power.
type host struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Online          bool                   `json:"online"`
		DisablePowerOff bool                   `json:"disablePowerOff"`
		ConsumerRef     corev1.ObjectReference `json:"consumerRef"`
	} `json:"spec"`
	Status struct {
		// PoweredOn is what the operator last heard. It keeps its value while the BMC is silent or is not asked.
		PoweredOn         *bool  `json:"poweredOn"`
		OperationalStatus string `json:"operationalStatus"`
		ErrorType         string `json:"errorType"`
		ErrorMessage      string `json:"errorMessage"`
		Provisioning      struct {
			State string `json:"state"`
		} `json:"provisioning"`
	} `json:"status"`
}

func decode(object *unstructured.Unstructured) (*host, error) {
	var h host
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &h); err != nil {
		return nil, fmt.Errorf("BareMetalHost %s cannot be read: %w", object.GetName(), err)
	}
	return &h, nil
}

// instanceOf says what the host, which may be nil, shows of a Machine's instance.
func (h *host) instanceOf(ref cloud.Ref) cloud.Instance {
	if h == nil {
		return cloud.Instance{State: cloud.NotFound, Detail: "its BareMetalHost is gone, which does not switch a host off"}
	}
	found := cloud.Instance{State: cloud.NotFound, Fault: text.Clip(strings.TrimSpace(h.Status.ErrorMessage), 1024)}
	says := "BareMetalHost " + h.Name + " "
	// The provider calls the instance missing in the same cases.
	switch state := h.Status.Provisioning.State; {
	case !h.belongsTo(ref):
		return cloud.Instance{State: cloud.NotFound, Detail: says + "no longer belongs to this Machine"}
	case !slices.Contains([]string{stateProvisioned, stateExternallyProvisioned, stateUnmanaged, stateRegistering}, state):
		found.Detail = says + "is in the state " + text.Quote(state)
		return found
	}
	var remark string
	found.State = cloud.Exists
	found.Power, found.Stopped, remark = h.power(ref)
	found.Detail = says + remark
	if h.Spec.DisablePowerOff {
		found.Unstoppable = says + "has disablePowerOff, so the operator would reboot it instead"
	}
	return found
}

// belongsTo goes by the name, since the provider writes no UID into a consumerRef.
func (h *host) belongsTo(ref cloud.Ref) bool {
	consumer := h.Spec.ConsumerRef
	return ref.MachineUID != "" && consumer.Kind == "Machine" && consumer.Namespace == h.Namespace &&
		consumer.Name == ref.MachineName && (consumer.UID == "" || consumer.UID == ref.MachineUID)
}

// power vouches for off only under our own request for this very Machine. That is made only while poweredOn is true, so
// false is then a change that came after it. It never says on under that request, which can land at any time.
func (h *host) power(ref cloud.Ref) (power cloud.Power, stopped bool, remark string) {
	machine, requested := h.requestedFor()
	ours := requested && machine == ref.MachineUID
	stale, keptOff := h.whyStale(), h.whoElseKeepsItOff()
	on := h.Status.PoweredOn == nil || *h.Status.PoweredOn
	switch {
	case ours && stale != "":
		return cloud.PowerGoingOff, false, "is to be powered off, but " + stale
	case ours && on:
		return cloud.PowerGoingOff, false, "is being powered off"
	case ours:
		return cloud.PowerOff, true, "was powered off at machineguard's request"
	case stale != "":
		return "", false, stale + ", so its power is neither known nor controlled"
	case requested:
		return "", false, "still has " + annotationOurs + " from another Machine's fence"
	case keptOff != "":
		return "", !on, keptOff
	case on:
		return cloud.PowerOn, false, "is powered on"
	}
	return cloud.PowerGoingOn, false, "was last seen off, and is to be powered on"
}

// whyStale says why the operator does not follow the host's power, or returns "".
func (h *host) whyStale() string {
	switch status := h.Status; {
	case metav1.HasAnnotation(h.ObjectMeta, annotationPaused):
		return "is paused"
	case metav1.HasAnnotation(h.ObjectMeta, annotationDetached):
		return "is detached"
	case status.Provisioning.State == stateUnmanaged, status.Provisioning.State == stateRegistering:
		return "is " + status.Provisioning.State
	case status.ErrorType != "":
		return "has a " + text.Plain(text.Clip(status.ErrorType, 64))
	case status.OperationalStatus != statusOK:
		return "has the operational status " + text.Quote(status.OperationalStatus)
	case status.PoweredOn == nil:
		return "has no poweredOn in its status"
	case h.DeletionTimestamp != nil:
		return "is being deleted"
	}
	return ""
}

func (h *host) whoElseKeepsItOff() string {
	for _, key := range slices.Sorted(maps.Keys(h.Annotations)) {
		if key != annotationOurs && (key == annotationReboot || strings.HasPrefix(key, annotationReboot+"/")) {
			return "is being power-cycled by someone else (" + key + ")"
		}
	}
	if !h.Spec.Online {
		return "has online: false"
	}
	return ""
}
