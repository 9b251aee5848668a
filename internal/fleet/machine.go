package fleet

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/text"
)

// Names that the Machine API defines.
const (
	AnnotationExcludeDraining = "machine.openshift.io/exclude-node-draining"
	// ExcludedByUs is the value that we give that annotation. The stock controller takes any.
	ExcludedByUs = "machineguard"

	annotationInstanceState = "machine.openshift.io/instance-state"
	annotationRemediating   = "host.metal3.io/external-remediation"
	labelRole               = "machine.openshift.io/cluster-api-machine-role"
	labelZone               = "machine.openshift.io/zone"
	labelRegion             = "machine.openshift.io/region"
)

// Machine is what decisions need of a Machine. Like every fact here, it is never changed once made.
type Machine struct {
	Meta
	Namespace string
	Labels    map[string]string
	Approval  *Approval
	// Annotations holds only ours.
	Annotations map[string]string
	Created     time.Time
	// Deleted is zero unless the Machine is being deleted.
	Deleted time.Time
	// Set is the MachineSet that controls it, if one does.
	Set    string
	SetUID types.UID
	// Owned is true if anything controls it. The stock health check deletes no other.
	Owned      bool
	ProviderID string
	// VCenter is empty unless it has a VM on vSphere.
	VCenter string
	Phase   string
	// NodeRef is the name in status.nodeRef.
	NodeRef string
	// Addresses are its host names and IP addresses, kept until it has a nodeRef.
	Addresses []string
	// UnlinkedSince is the last change of its status while it has no nodeRef. A health check's startup timeout counts from it.
	UnlinkedSince time.Time
	// InstanceState is the provider's last word on the instance.
	InstanceState string
	// Error is the provider's error text.
	Error string
	// MissingSince is when the provider said that the instance was missing; zero if it has not.
	MissingSince time.Time
	// FailedSince is when it became Failed; zero if it has not. A Machine has no such field, so unless the instance was
	// missing this is the last change of its status, and is lost when its deletion begins.
	FailedSince time.Time
	// LastChanged is the last change of its status, kept while it is Failed.
	LastChanged time.Time
	// LookupFailed is true if the provider could not ask the cloud about it. LookupChanged is when the result last changed.
	LookupFailed  bool
	LookupChanged time.Time

	ControlPlane bool
	// Foreign is true when the Machine API is not its authority.
	Foreign bool
	// Remediating is true while something else is rebooting it.
	Remediating bool
	// Ignored is true when the stock controller does not reconcile it at all.
	Ignored bool

	PreDrainHooks, PreTerminateHooks []string
	// Finalizers are kept once it is being deleted.
	Finalizers []string
	// DrainableSince is when the stock controller saw the last preDrain hook go. Until then Undrainable is true.
	DrainableSince time.Time
	Undrainable    bool
	// DrainedSince is when the drain ended or was skipped; zero before.
	DrainedSince time.Time
	// DrainExcluded is true once it has the annotation that skips the drain, and SkippedByUs if we set it.
	DrainExcluded, SkippedByUs bool
}

// NewMachine extracts the facts.
func NewMachine(in *machinev1.Machine) *Machine {
	m := &Machine{
		Meta:              MetaOf(in),
		Namespace:         intern(in.Namespace),
		Approval:          approvalOf(in),
		Labels:            internLabels(in.Labels),
		Annotations:       ourAnnotations(in.Annotations),
		Created:           in.CreationTimestamp.Time,
		ProviderID:        ptr.Deref(in.Spec.ProviderID, ""),
		VCenter:           vCenterOf(in),
		Phase:             ptr.Deref(in.Status.Phase, ""),
		InstanceState:     in.Annotations[annotationInstanceState],
		Error:             text.Clip(cmp.Or(ptr.Deref(in.Status.ErrorMessage, ""), creationError(in)), 1024),
		ControlPlane:      hasControlPlaneRole(in.Labels) || hasControlPlaneRole(in.Spec.Labels),
		Foreign:           foreign(in.Spec.AuthoritativeAPI, in.Status.AuthoritativeAPI),
		Remediating:       has(in.Annotations, annotationRemediating),
		Ignored:           in.Labels[machinev1.MachineClusterIDLabel] == "" || in.Spec.ProviderSpec.Value == nil,
		PreDrainHooks:     hookNames(in.Spec.LifecycleHooks.PreDrain),
		PreTerminateHooks: hookNames(in.Spec.LifecycleHooks.PreTerminate),
		DrainExcluded:     has(in.Annotations, AnnotationExcludeDraining),
		SkippedByUs:       in.Annotations[AnnotationExcludeDraining] == ExcludedByUs,
	}
	if in.DeletionTimestamp != nil {
		m.Deleted, m.Finalizers = in.DeletionTimestamp.Time, in.Finalizers
	}
	if in.Status.NodeRef != nil {
		m.NodeRef = in.Status.NodeRef.Name
	} else {
		m.Addresses = addresses(in.Name, in.Status.Addresses)
		m.UnlinkedSince = ptr.Deref(in.Status.LastUpdated, metav1.Time{}).Time
	}
	m.readOwners(in.OwnerReferences)
	m.readConditions(in.Status.Conditions)
	if m.Failed() {
		m.LastChanged = ptr.Deref(in.Status.LastUpdated, in.CreationTimestamp).Time
	}
	if m.FailedSince = m.MissingSince; m.FailedSince.IsZero() {
		m.FailedSince = m.LastChanged
	}
	return m
}

// Deleting reports whether the Machine's deletion has begun.
func (m *Machine) Deleting() bool { return !m.Deleted.IsZero() }

// Failed reports whether the provider has given up on it.
func (m *Machine) Failed() bool { return m.Phase == machinev1.PhaseFailed }

// Errored reports whether the provider last saw the instance in ERROR.
func (m *Machine) Errored() bool { return m.InstanceState == "ERROR" }

// Stopped reports whether the provider last saw the instance stopped or frozen.
func (m *Machine) Stopped() bool { return cloud.IsStopped(m.InstanceState) }

// Instance names its instance in the State: by its id or, without one, by the Machine's UID.
func (m *Machine) Instance() string { return cmp.Or(InstanceID(m.ProviderID), string(m.UID)) }

// Zone is empty on platforms that have none.
func (m *Machine) Zone() string { return m.Labels[labelZone] }

// Region is empty on platforms that have none.
func (m *Machine) Region() string { return m.Labels[labelRegion] }

// CloudRef is how a cloud is asked about its instance.
func (m *Machine) CloudRef() cloud.Ref {
	return cloud.Ref{ProviderID: m.ProviderID, Region: m.Region(), VCenter: m.VCenter, MachineName: m.Name, MachineUID: m.UID}
}

func (m *Machine) readOwners(owners []metav1.OwnerReference) {
	for _, owner := range owners {
		m.Owned = m.Owned || ptr.Deref(owner.Controller, false)
		switch {
		case owner.Kind == "ControlPlaneMachineSet":
			m.ControlPlane = true
		case owner.Kind == "MachineSet" && ptr.Deref(owner.Controller, false):
			m.Set, m.SetUID = owner.Name, owner.UID
		}
	}
}

func (m *Machine) readConditions(conditions []machinev1.Condition) {
	for _, c := range conditions {
		since := c.LastTransitionTime.Time
		switch {
		case c.Type == machinev1.InstanceExistsCondition:
			m.LookupFailed, m.LookupChanged = c.Reason == machinev1.ErrorCheckingProviderReason, since
			if c.Status == corev1.ConditionFalse && c.Reason == machinev1.InstanceMissingReason {
				m.MissingSince = since
			}
		case c.Type == machinev1.MachineDrainable && c.Status == corev1.ConditionTrue:
			m.DrainableSince = since
		case c.Type == machinev1.MachineDrainable:
			m.Undrainable = true
		case c.Type == machinev1.MachineDrained && c.Status == corev1.ConditionTrue:
			m.DrainedSince = since
		}
	}
}

// creationError finds the text of an error that the provider retries, which never reaches errorMessage.
func creationError(in *machinev1.Machine) string {
	if in.Status.NodeRef != nil || in.Status.ProviderStatus == nil {
		return ""
	}
	var status struct {
		Conditions []struct{ Status, Message string }
	}
	// Each provider has its own schema here; one that does not fit has no text for us.
	_ = json.Unmarshal(in.Status.ProviderStatus.Raw, &status)
	for _, c := range status.Conditions {
		if c.Status == string(corev1.ConditionFalse) {
			return c.Message
		}
	}
	return ""
}

func vCenterOf(in *machinev1.Machine) string {
	if !strings.HasPrefix(ptr.Deref(in.Spec.ProviderID, ""), "vsphere:") || in.Spec.ProviderSpec.Value == nil {
		return ""
	}
	var spec struct{ Workspace struct{ Server string } }
	// One that does not fit names no vCenter, and the lookup says so.
	_ = json.Unmarshal(in.Spec.ProviderSpec.Value.Raw, &spec)
	return intern(spec.Workspace.Server)
}

func hookNames(hooks []machinev1.LifecycleHook) []string {
	var names []string
	for _, h := range hooks {
		names = append(names, h.Name)
	}
	return names
}

func foreign(authorities ...machinev1.MachineAuthority) bool {
	return slices.ContainsFunc(authorities, func(a machinev1.MachineAuthority) bool {
		return a != "" && a != machinev1.MachineAuthorityMachineAPI
	})
}

// hasControlPlaneRole knows the role labels of both Machines and Nodes.
func hasControlPlaneRole(labels map[string]string) bool {
	return slices.ContainsFunc([]string{"master", "control-plane", "arbiter"}, func(role string) bool {
		return labels[labelRole] == role || has(labels, "node-role.kubernetes.io/"+role)
	})
}

func ourAnnotations(all map[string]string) map[string]string {
	ours := maps.Clone(all)
	maps.DeleteFunc(ours, func(key, _ string) bool { return !config.MeantForUs(key) })
	return internLabels(ours)
}

// internLabels copies a map with shared strings: a pool's Machines all carry the same ones.
func internLabels(in map[string]string) map[string]string {
	if len(in) == 0 {
		return nil
	}
	out := make(map[string]string, len(in))
	for key, value := range in {
		out[intern(key)] = intern(value)
	}
	return out
}

func has(m map[string]string, key string) bool {
	_, ok := m[key]
	return ok
}
