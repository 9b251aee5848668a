// Package cluster makes the live reads and the writes that repairs need, and speaks in the fleet's facts.
// Its callers each name the few methods that they use, so that a simulated cluster can stand in.
package cluster

import (
	"context"
	"fmt"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"golang.org/x/sync/singleflight"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

const (
	// callTimeout bounds each call.
	callTimeout = 10 * time.Second
	pageSize    = 500
)

// Client reaches one cluster. A read of an object that does not exist returns nil and no error.
type Client struct {
	api       client.Client
	namespace string
	// The API server cannot select these by Node, and a whole zone may be asking.
	attachments sharedRead[map[string]fleet.Workload]
	volumes     sharedRead[[]boundVolume]
}

// sharedRead has the workers that want something at one time share one read of it.
type sharedRead[T any] struct{ group singleflight.Group }

func (s *sharedRead[T]) do(read func() (T, error)) (T, error) {
	result, err, _ := s.group.Do("", func() (any, error) { return read() })
	return result.(T), err
}

// New takes a client that reads live, and the Machines' namespace.
func New(api client.Client, namespace string) *Client { return &Client{api: api, namespace: namespace} }

// Policy reads the GuardPolicy.
func (c *Client) Policy(ctx context.Context) (*fleet.Policy, error) {
	return get(ctx, c.api, fleet.KindPolicy, "", v1alpha1.PolicyName, &v1alpha1.GuardPolicy{}, fleet.NewPolicy)
}

// Machine reads a Machine.
func (c *Client) Machine(ctx context.Context, name string) (*fleet.Machine, error) {
	return get(ctx, c.api, fleet.KindMachine, c.namespace, name, &machinev1.Machine{}, fleet.NewMachine)
}

// MachineSet reads a MachineSet.
func (c *Client) MachineSet(ctx context.Context, name string) (*fleet.MachineSet, error) {
	return get(ctx, c.api, fleet.KindMachineSet, c.namespace, name, &machinev1.MachineSet{}, fleet.NewMachineSet)
}

// CountMachines counts the Machines that a set's controller holds against its replicas, and names those of them that
// are marked to go first.
func (c *Client) CountMachines(ctx context.Context, set *fleet.MachineSet) (count int, marked []string, err error) {
	var found metav1.PartialObjectMetadataList
	found.SetGroupVersionKind(machinev1.GroupVersion.WithKind("MachineList"))
	err = list(ctx, c.api, &found, client.InNamespace(c.namespace), client.MatchingLabelsSelector{Selector: set.Selector})
	for i := range found.Items {
		m := &found.Items[i]
		// It adopts those that have no owner.
		if owner := metav1.GetControllerOf(m); m.DeletionTimestamp != nil || owner != nil && owner.UID != set.UID {
			continue
		}
		count++
		if m.Annotations["machine.openshift.io/delete-machine"]+m.Annotations["machine.openshift.io/cluster-api-delete-machine"] != "" {
			marked = append(marked, m.Name)
		}
	}
	return count, marked, wrap(err, "listing the Machines of MachineSet "+set.Name)
}

// HealthCheck reads a MachineHealthCheck.
func (c *Client) HealthCheck(ctx context.Context, name string) (*fleet.HealthCheck, error) {
	return get(ctx, c.api, fleet.KindHealthCheck, c.namespace, name, c.healthCheck(name), fleet.NewHealthCheck)
}

// healthCheck is untyped, because the stock Go type cannot decode all that the API server stores.
func (c *Client) healthCheck(name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(machinev1.GroupVersion.WithKind(fleet.KindHealthCheck))
	object.SetNamespace(c.namespace)
	object.SetName(name)
	return object
}

// Node reads a Node.
func (c *Client) Node(ctx context.Context, name string) (*fleet.Node, error) {
	return get(ctx, c.api, fleet.KindNode, "", name, &corev1.Node{}, fleet.NewNode)
}

// Lease reads a Node's Lease.
func (c *Client) Lease(ctx context.Context, node string) (fleet.Lease, error) {
	lease, err := get(ctx, c.api, "the Lease of Node", corev1.NamespaceNodeLease, node, &coordinationv1.Lease{}, fleet.NewLease)
	return ptr.Deref(lease, fleet.Lease{}), err
}

// Upgrading reports whether the cluster is upgrading. One without a ClusterVersion never is.
func (c *Client) Upgrading(ctx context.Context) (bool, error) {
	var version configv1.ClusterVersion
	if _, err := get(ctx, c.api, "ClusterVersion", "", "version", &version, itself); err != nil && !meta.IsNoMatchError(err) {
		return false, err
	}
	for _, condition := range version.Status.Conditions {
		if condition.Type == configv1.OperatorProgressing && condition.Status == configv1.ConditionTrue {
			return true, nil
		}
	}
	return false, nil
}

// ProvisionTime reads how long the autoscaler waits for a new Node. It is 0 if the cluster does not say.
func (c *Client) ProvisionTime(ctx context.Context) (time.Duration, error) {
	autoscaler := &unstructured.Unstructured{}
	autoscaler.SetAPIVersion("autoscaling.openshift.io/v1")
	autoscaler.SetKind("ClusterAutoscaler")
	if _, err := get(ctx, c.api, "ClusterAutoscaler", "", "default", autoscaler, itself); err != nil && !meta.IsNoMatchError(err) {
		return 0, err
	}
	value, _, _ := unstructured.NestedString(autoscaler.Object, "spec", "maxNodeProvisionTime")
	return max(v1alpha1.Duration(value).Or(0), 0), nil
}

func itself[T any](object *T) *T { return object }

func get[O client.Object, F any](
	ctx context.Context, api client.Reader, kind, namespace, name string, into O, extract func(O) *F,
) (*F, error) {
	if name == "" {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, into)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s %s: %w", kind, name, err)
	}
	return extract(into), nil
}

// ListOf is a pointer to a list.
type ListOf[L any] interface {
	*L
	client.ObjectList
}

// EachPage lists a kind, with no more than one page of full objects in memory. An option may set the page's size.
func EachPage[L any, P ListOf[L]](ctx context.Context, api client.Reader, take func(P), options ...client.ListOption) error {
	options = append([]client.ListOption{client.Limit(pageSize)}, options...)
	for next := ""; ; {
		page := P(new(L))
		if err := list(ctx, api, page, append(options, client.Continue(next))...); err != nil {
			return err
		}
		take(page)
		if next = page.GetContinue(); next == "" {
			return nil
		}
	}
}

func list(ctx context.Context, api client.Reader, into client.ObjectList, options ...client.ListOption) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return api.List(ctx, into, options...)
}
