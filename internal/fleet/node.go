package fleet

import (
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

// Node is what decisions need of a Node. Heartbeats leave it unchanged.
type Node struct {
	Meta
	Created    time.Time
	ProviderID string
	// Machine is "<namespace>/<name>" of the Machine that it was linked to.
	Machine      string
	Zone, Region string
	Conditions   []Condition

	ControlPlane, HandsOff, Cordoned, Deleting bool
}

// Condition is a Node condition, and since when it has had its status.
type Condition struct {
	Type   corev1.NodeConditionType
	Status corev1.ConditionStatus
	Since  time.Time
}

// NewNode extracts the facts.
func NewNode(in *corev1.Node) *Node {
	n := &Node{
		Meta:         newMeta(in),
		Created:      in.CreationTimestamp.Time,
		ProviderID:   in.Spec.ProviderID,
		Machine:      in.Annotations["machine.openshift.io/machine"],
		Zone:         intern(in.Labels[corev1.LabelTopologyZone]),
		Region:       intern(in.Labels[corev1.LabelTopologyRegion]),
		Conditions:   make([]Condition, len(in.Status.Conditions)),
		ControlPlane: hasControlPlaneRole(in.Labels),
		HandsOff:     has(in.Annotations, v1alpha1.AnnotationHandsOff),
		Cordoned:     in.Spec.Unschedulable,
		Deleting:     in.DeletionTimestamp != nil,
	}
	for i, c := range in.Status.Conditions {
		n.Conditions[i] = Condition{intern(c.Type), intern(c.Status), c.LastTransitionTime.Time}
	}
	return n
}

// Ready returns the Ready condition, or a zero one.
func (n *Node) Ready() Condition {
	for _, c := range n.Conditions {
		if c.Type == corev1.NodeReady {
			return c
		}
	}
	return Condition{}
}

// Unreachable reports Ready=Unknown. Only the Lease can tell whether such a Node is down.
func (n *Node) Unreachable() bool { return n.Ready().Status == corev1.ConditionUnknown }

// InstanceID is the part of a providerID that a Machine and its Node share. On OpenStack and AWS
// they may spell the region or zone before it differently, and on Azure and vSphere the case differs.
func InstanceID(providerID string) string {
	providerID = strings.ToLower(providerID)
	if strings.HasPrefix(providerID, "openstack:") || strings.HasPrefix(providerID, "aws:") {
		return providerID[strings.LastIndexByte(providerID, '/')+1:]
	}
	return providerID
}

func intern[S ~string](s S) S { return unique.Make(s).Value() }
