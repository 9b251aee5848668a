package fleet

import (
	"slices"
	"strings"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
)

const taintShutdown = "node.cloudprovider.kubernetes.io/shutdown"

// Node is what decisions need of a Node. Heartbeats leave it unchanged.
type Node struct {
	Meta
	Created    time.Time
	ProviderID string
	BootID     string
	// Machine is "<namespace>/<name>" of the Machine that it was linked to.
	Machine      string
	Zone, Region string
	// Addresses are its host names and IP addresses, apart from its name.
	Addresses  []string
	Conditions []Condition
	Labels     NodeLabels
	Strays     []config.Stray

	HandsOff config.HandsOff
	Approval *Approval

	ControlPlane, Cordoned, Deleting bool
	// OutOfService is true while it has the taint of that name, and Released if we set it.
	OutOfService, Released bool
	// OnlyEvicting is true if that taint is there only with the effect NoExecute, which this version never sets.
	OnlyEvicting bool
	// ShutDown is true once the cloud node controller has seen its instance stopped, and until it is Ready again.
	ShutDown bool
	// ShuttingDown is true while its kubelet says so. Ready=Unknown erases that.
	ShuttingDown bool
	// Updating is true while the machine config operator gives it a new configuration, which takes a reboot.
	Updating   bool
	HasVolumes bool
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
		Meta:         MetaOf(in),
		Created:      in.CreationTimestamp.Time,
		ProviderID:   in.Spec.ProviderID,
		BootID:       in.Status.NodeInfo.BootID,
		Machine:      in.Annotations["machine.openshift.io/machine"],
		Zone:         intern(in.Labels[corev1.LabelTopologyZone]),
		Region:       intern(in.Labels[corev1.LabelTopologyRegion]),
		Conditions:   make([]Condition, len(in.Status.Conditions)),
		Labels:       NewNodeLabels(in.Labels),
		Strays:       config.StrayAnnotations(KindNode, in.Annotations),
		ControlPlane: hasControlPlaneRole(in.Labels),
		HandsOff:     config.ReadHandsOff(in.Annotations),
		Approval:     approvalOf(in),
		OutOfService: hasTaint(in, corev1.TaintNodeOutOfService),
		Released:     has(in.Annotations, v1alpha1.AnnotationReleased),
		Cordoned:     in.Spec.Unschedulable,
		Deleting:     in.DeletionTimestamp != nil,
		Addresses:    addresses(in.Name, in.Status.Addresses),
		ShutDown:     hasTaint(in, taintShutdown),
		Updating:     updating(in.Annotations),
		HasVolumes:   len(in.Status.VolumesAttached) > 0,
	}
	ours := corev1.Taint{Key: corev1.TaintNodeOutOfService, Effect: corev1.TaintEffectNoSchedule}
	n.OnlyEvicting = n.OutOfService && !slices.ContainsFunc(in.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&ours) })
	for i, c := range in.Status.Conditions {
		n.Conditions[i] = Condition{intern(c.Type), intern(c.Status), c.LastTransitionTime.Time}
		if c.Type == corev1.NodeReady && c.Status == corev1.ConditionFalse {
			n.ShuttingDown = strings.Contains(c.Message, "node is shutting down")
		}
	}
	return n
}

func hasTaint(n *corev1.Node, key string) bool {
	return slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func updating(annotations map[string]string) bool {
	const prefix = "machineconfiguration.openshift.io/"
	return annotations[prefix+"state"] == "Working" || annotations[prefix+"currentConfig"] != annotations[prefix+"desiredConfig"]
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

// NotReady reports Ready=False, which a live kubelet says of itself.
func (n *Node) NotReady() bool { return n.Ready().Status == corev1.ConditionFalse }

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

// addresses lists the distinct ones, apart from the object's own name.
func addresses(name string, all []corev1.NodeAddress) (found []string) {
	for _, a := range all {
		if a.Address != "" && a.Address != name && !slices.Contains(found, a.Address) {
			found = append(found, a.Address)
		}
	}
	return found
}
