package fleet

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
)

const autoscalerPrefix = "machine.openshift.io/cluster-api-autoscaler-node-group-"

// MachineSet is what decisions need of a MachineSet.
type MachineSet struct {
	Meta
	Replicas int
	// Selector selects nothing if the one in the spec is invalid.
	Selector       labels.Selector
	TemplateLabels map[string]string
	TemplateHash   string
	// NodeLabels are those that the template asks for on its Nodes.
	NodeLabels             map[string]string
	Strays, TemplateStrays []config.Stray
	// AutoscaleMax is the most replicas that the autoscaler may ask for; 0 if it does not manage the set.
	AutoscaleMax int

	// ControlPlane is true when its template makes control-plane Machines.
	ControlPlane bool
	// Foreign is true when the Machine API is not its authority.
	Foreign          bool
	Paused, Deleting bool
	HandsOff         config.HandsOff
	// TemplateApproves is true if its template has an approval, which no person then gave to any one Machine.
	TemplateApproves bool
}

// NewMachineSet extracts the facts.
func NewMachineSet(in *machinev1.MachineSet) *MachineSet {
	selector, err := metav1.LabelSelectorAsSelector(&in.Spec.Selector)
	if err != nil {
		selector = labels.Nothing()
	}
	// The template was decoded from JSON, so it encodes.
	template, _ := json.Marshal(in.Spec.Template)
	s := &MachineSet{
		Meta:             MetaOf(in),
		Replicas:         int(ptr.Deref(in.Spec.Replicas, 1)),
		Selector:         selector,
		TemplateLabels:   in.Spec.Template.Labels,
		TemplateHash:     fmt.Sprintf("%.8x", sha256.Sum256(template)),
		NodeLabels:       in.Spec.Template.Spec.Labels,
		Strays:           config.StrayAnnotations(KindMachineSet, in.Annotations),
		TemplateStrays:   config.StrayAnnotations(KindMachine, in.Spec.Template.Annotations),
		ControlPlane:     hasControlPlaneRole(in.Spec.Template.Labels) || hasControlPlaneRole(in.Spec.Template.Spec.Labels),
		Foreign:          foreign(in.Spec.AuthoritativeAPI, in.Status.AuthoritativeAPI),
		HandsOff:         config.ReadHandsOff(in.Annotations),
		TemplateApproves: has(in.Spec.Template.Annotations, v1alpha1.AnnotationApprove),
		Deleting:         in.DeletionTimestamp != nil,
	}
	if has(in.Annotations, autoscalerPrefix+"min-size") {
		// The autoscaler leaves a set alone if it cannot read the size, and so it stays 0.
		_, _ = fmt.Sscan(in.Annotations[autoscalerPrefix+"max-size"], &s.AutoscaleMax)
	}
	for _, c := range in.Status.Conditions {
		s.Paused = s.Paused || c.Type == "Paused" && c.Status == corev1.ConditionTrue
	}
	return s
}
