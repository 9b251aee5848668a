package sandbox

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Labels, annotations and roles of the Machine API.
const (
	PoolLabel               = "machine.openshift.io/cluster-api-machineset"
	RoleLabel               = "machine.openshift.io/cluster-api-machine-role"
	InstanceStateAnnotation = "machine.openshift.io/instance-state"
	Worker                  = "worker"
	Master                  = "master"
)

// NodePoolLabel names a Node's pool, so that a workload can keep to it.
const NodePoolLabel = "sandbox.machineguard.io/pool"

// Pool describes a MachineSet. Only Name is required.
type Pool struct {
	Name     string
	Replicas int32
	// Zone defaults to the name, so that pools do not share a zone by accident.
	Zone string
	// Role defaults to Worker.
	Role     string
	Platform Platform
	// Labels, Annotations and Hooks go to the Machines.
	Labels      map[string]string
	Annotations map[string]string
	Hooks       machinev1.LifecycleHooks
	// SetAnnotations go to the MachineSet itself.
	SetAnnotations map[string]string
}

// Machine returns a Machine of the pool's name and shape that belongs to no MachineSet.
func (p Pool) Machine() *machinev1.Machine {
	role := cmp.Or(p.Role, Worker)
	labels := map[string]string{
		machinev1.MachineClusterIDLabel: "sandbox",
		RoleLabel:                       role,
		"machine.openshift.io/cluster-api-machine-type": role,
	}
	maps.Copy(labels, p.Labels)
	return &machinev1.Machine{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: p.Name, Labels: labels, Annotations: maps.Clone(p.Annotations)},
		Spec:       machinev1.MachineSpec{LifecycleHooks: p.Hooks, ProviderSpec: encodeProviderSpec(p.Platform, cmp.Or(p.Zone, p.Name))},
	}
}

// MachineSet returns the pool's MachineSet.
func (p Pool) MachineSet() *machinev1.MachineSet {
	m := p.Machine()
	m.Labels[PoolLabel] = p.Name
	return &machinev1.MachineSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: p.Name, Annotations: maps.Clone(p.SetAnnotations)},
		Spec: machinev1.MachineSetSpec{
			Replicas: &p.Replicas,
			Selector: metav1.LabelSelector{MatchLabels: map[string]string{PoolLabel: p.Name}},
			Template: machinev1.MachineTemplateSpec{
				ObjectMeta: machinev1.ObjectMeta{Labels: m.Labels, Annotations: m.Annotations},
				Spec:       m.Spec,
			},
		},
	}
}

// HealthCheck returns a check, named after a pool, that remediates its Machines once Ready has been False or Unknown
// for a time. maxUnhealthy is a count or a percentage.
func HealthCheck(pool, maxUnhealthy string, timeout time.Duration) *machinev1.MachineHealthCheck {
	return &machinev1.MachineHealthCheck{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: pool},
		Spec: machinev1.MachineHealthCheckSpec{
			Selector:     metav1.LabelSelector{MatchLabels: map[string]string{PoolLabel: pool}},
			MaxUnhealthy: new(intstr.Parse(maxUnhealthy)),
			UnhealthyConditions: []machinev1.UnhealthyCondition{
				{Type: corev1.NodeReady, Status: corev1.ConditionFalse, Timeout: metav1.Duration{Duration: timeout}},
				{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, Timeout: metav1.Duration{Duration: timeout}},
			},
		},
	}
}

// AddPool creates a MachineSet and returns its Machines once the pool is whole. To not wait, create Pool.MachineSet.
func (c *Cluster) AddPool(ctx context.Context, p Pool) ([]machinev1.Machine, error) {
	if err := c.Client.Create(ctx, p.MachineSet()); err != nil {
		return nil, err
	}
	return c.WaitForPool(ctx, p.Name)
}

// AddMachine creates a lone Machine, or with the role Master a control-plane one, and returns it once it is Running.
func (c *Cluster) AddMachine(ctx context.Context, p Pool) (*machinev1.Machine, error) {
	if err := c.Client.Create(ctx, p.Machine()); err != nil {
		return nil, err
	}
	return c.WaitForPhase(ctx, p.Name, machinev1.PhaseRunning)
}

// Scale sets a pool's replicas.
func (c *Cluster) Scale(ctx context.Context, pool string, replicas int32) error {
	set := &machinev1.MachineSet{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: pool}}
	return c.Client.Patch(ctx, set, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)))
}

// Annotate sets one annotation on a stored object.
func (c *Cluster) Annotate(ctx context.Context, object client.Object, key, value string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, key, value)
	return c.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
}

// Touch changes a Machine, so that the provider looks at its instance as it would at a resync.
func (c *Cluster) Touch(ctx context.Context, machine string) error {
	m := &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: machine}}
	return c.Annotate(ctx, m, "sandbox.machineguard.io/touched", time.Now().Format(time.RFC3339Nano))
}

// Machine reads a Machine.
func (c *Cluster) Machine(ctx context.Context, name string) (*machinev1.Machine, error) {
	var m machinev1.Machine
	return &m, c.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: name}, &m)
}

// Machines lists a pool's Machines by name, deleting ones too.
func (c *Cluster) Machines(ctx context.Context, pool string) ([]machinev1.Machine, error) {
	var list machinev1.MachineList
	err := c.Client.List(ctx, &list, client.InNamespace(Namespace), client.MatchingLabels{PoolLabel: pool})
	return list.Items, err
}

// Node reads a Node. A simulated kubelet names its Node after the Machine.
func (c *Cluster) Node(ctx context.Context, name string) (*corev1.Node, error) {
	var node corev1.Node
	return &node, c.Client.Get(ctx, client.ObjectKey{Name: name}, &node)
}

// Phase returns a Machine's phase, which may be empty.
func Phase(m *machinev1.Machine) string {
	if m.Status.Phase == nil {
		return ""
	}
	return *m.Status.Phase
}

// NodeReady returns the status of a Node's Ready condition, which may be empty.
func NodeReady(node *corev1.Node) corev1.ConditionStatus { return readyCondition(node).Status }

func readyCondition(node *corev1.Node) corev1.NodeCondition {
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady {
			return condition
		}
	}
	return corev1.NodeCondition{}
}
