package report

import (
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

const messageLimit = 1024

// presentable makes a message that may quote anyone fit for `oc describe`.
func presentable(message string) string { return text.Clip(text.Plain(message), messageLimit) }

// Events sends Events in the background.
type Events struct {
	Recorder record.EventRecorder
	// Namespace is the Machines'.
	Namespace string
}

// Normal tells of something that was done.
func (s Events) Normal(about fleet.Ref, reason, message string) {
	s.Recorder.Event(s.reference(about), corev1.EventTypeNormal, reason, presentable(message))
}

// Warning tells of something that needs a look.
func (s Events) Warning(about fleet.Ref, reason, message string) {
	s.Recorder.Event(s.reference(about), corev1.EventTypeWarning, reason, presentable(message))
}

func (s Events) reference(about fleet.Ref) *corev1.ObjectReference {
	ref := &corev1.ObjectReference{APIVersion: "v1", Kind: about.Kind, Name: about.Name, UID: about.UID}
	switch about.Kind {
	case fleet.KindNode:
	case fleet.KindPolicy:
		ref.APIVersion = v1alpha1.GroupVersion.String()
	case fleet.KindRepair:
		ref.APIVersion, ref.Namespace = v1alpha1.GroupVersion.String(), s.Namespace
	default:
		ref.APIVersion, ref.Namespace = machinev1.GroupVersion.String(), s.Namespace
	}
	return ref
}
