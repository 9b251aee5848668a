package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

// DeleteMachine deletes that version of a Machine.
func (c *Client) DeleteMachine(ctx context.Context, machine fleet.Meta) error {
	return wrap(c.remove(ctx, c.machine(machine), machine), "deleting Machine "+machine.Name)
}

// DeleteNode deletes that version of a Node.
func (c *Client) DeleteNode(ctx context.Context, node fleet.Meta) error {
	return wrap(c.remove(ctx, nodeNamed(node.Name), node), "deleting Node "+node.Name)
}

// Cordon makes that version of a Node unschedulable.
func (c *Client) Cordon(ctx context.Context, node fleet.Meta) error {
	patch := versionedPatch{Metadata: patchMetadata{UID: node.UID, ResourceVersion: node.ResourceVersion}, Spec: &nodeSpec{Unschedulable: true}}
	return wrap(c.patch(ctx, nodeNamed(node.Name), patch), "cordoning Node "+node.Name)
}

// Annotate sets annotations on that version of a Machine.
func (c *Client) Annotate(ctx context.Context, machine fleet.Meta, annotations map[string]string) error {
	changes := map[string]*string{}
	for key, value := range annotations {
		changes[key] = &value
	}
	return c.changeAnnotations(ctx, fleet.Ref{Kind: fleet.KindMachine, Meta: machine}, changes)
}

// RemoveAnnotation removes an annotation from that version of a Machine or Node.
func (c *Client) RemoveAnnotation(ctx context.Context, from fleet.Ref, key string) error {
	return c.changeAnnotations(ctx, from, map[string]*string{key: nil})
}

func (c *Client) changeAnnotations(ctx context.Context, of fleet.Ref, changes map[string]*string) error {
	var object client.Object = c.machine(of.Meta)
	if of.Kind == fleet.KindNode {
		object = nodeNamed(of.Name)
	}
	patch := versionedPatch{Metadata: patchMetadata{of.UID, of.ResourceVersion, changes}}
	return wrap(c.patch(ctx, object, patch), "annotating "+of.Kind+" "+of.Name)
}

// WakeHealthCheck changes an annotation of a MachineHealthCheck, which makes the stock controller look at its Machines.
func (c *Client) WakeHealthCheck(ctx context.Context, name string, now time.Time) error {
	woken := map[string]*string{v1alpha1.AnnotationWoken: new(now.UTC().Format(time.RFC3339Nano))}
	patch := versionedPatch{Metadata: patchMetadata{Annotations: woken}}
	return wrap(client.IgnoreNotFound(c.patch(ctx, c.healthCheck(name), patch)), "waking MachineHealthCheck "+name)
}

func (c *Client) machine(m fleet.Meta) *machinev1.Machine {
	return &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: m.Name}}
}

func nodeNamed(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func (c *Client) create(ctx context.Context, object client.Object) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.api.Create(ctx, object)
}

func (c *Client) patch(ctx context.Context, object client.Object, patch client.Patch) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.api.Patch(ctx, object, patch)
}

func (c *Client) remove(ctx context.Context, object client.Object, version fleet.Meta) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return c.api.Delete(ctx, object, client.Preconditions{UID: &version.UID, ResourceVersion: &version.ResourceVersion})
}

func wrap(err error, doing string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}

// versionedPatch is a merge patch that applies to the version of the object that it names, if it names one.
type versionedPatch struct {
	Metadata patchMetadata     `json:"metadata"`
	Spec     *nodeSpec         `json:"spec,omitempty"`
	Status   *corev1.PodStatus `json:"status,omitempty"`
}

type nodeSpec struct {
	Unschedulable bool `json:"unschedulable,omitempty"`
	// Taints is a pointer so that the last one can be removed.
	Taints *[]corev1.Taint `json:"taints,omitempty"`
}

type patchMetadata struct {
	UID             types.UID `json:"uid,omitempty"`
	ResourceVersion string    `json:"resourceVersion,omitempty"`
	// Annotations has nil for one that is to be removed.
	Annotations map[string]*string `json:"annotations,omitempty"`
}

func (versionedPatch) Type() types.PatchType { return types.MergePatchType }

func (p versionedPatch) Data(client.Object) ([]byte, error) { return json.Marshal(p) }
