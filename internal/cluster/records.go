package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/watch"
)

// Repair reads a Repair.
func (c *Client) Repair(ctx context.Context, name string) (*fleet.Repair, error) {
	return get(ctx, c.api, "Repair", c.namespace, name, &v1alpha1.Repair{}, fleet.NewRepair)
}

// Repairs lists the Repairs.
func (c *Client) Repairs(ctx context.Context) (fleet.Listing[*fleet.Repair], error) {
	return watch.ListRepairs(ctx, c.api, c.namespace)
}

// CreateRepair stores a new record, and returns it as stored.
func (c *Client) CreateRepair(ctx context.Context, r *fleet.Repair) (*fleet.Repair, error) {
	object := c.repair(r.Meta)
	object.Spec, object.Status, object.Labels = r.Spec, r.Status, map[string]string{v1alpha1.LabelAction: string(r.Spec.Action)}
	if pool := r.Spec.Pool.Name; pool != "" {
		object.Labels[v1alpha1.LabelPool] = strings.TrimRight(pool[:min(len(pool), validation.DNS1123LabelMaxLength)], ".-")
	}
	if err := c.create(ctx, object); err != nil {
		return nil, wrap(err, "writing Repair "+r.Name)
	}
	return fleet.NewRepair(object), nil
}

// SetRepairSpec replaces the spec of that version of a record, and returns it as stored.
func (c *Client) SetRepairSpec(ctx context.Context, r fleet.Meta, spec v1alpha1.RepairSpec) (*fleet.Repair, error) {
	return c.patchRepair(ctx, r, jsonpatch.NewOperation("add", "/spec", spec))
}

// SetRepairStatus replaces the status of that version of a record, and returns it as stored.
func (c *Client) SetRepairStatus(ctx context.Context, r fleet.Meta, status v1alpha1.RepairStatus) (*fleet.Repair, error) {
	return c.patchRepair(ctx, r, jsonpatch.NewOperation("add", "/status", status))
}

func (c *Client) patchRepair(ctx context.Context, r fleet.Meta, change jsonpatch.Operation) (*fleet.Repair, error) {
	object := c.repair(r)
	precondition := jsonpatch.NewOperation("replace", "/metadata/resourceVersion", r.ResourceVersion)
	if err := c.patch(ctx, object, operations{precondition, change}); err != nil {
		return nil, wrap(err, "updating Repair "+r.Name)
	}
	return fleet.NewRepair(object), nil
}

// DeleteRepair deletes that version of a record, unless it is gone.
func (c *Client) DeleteRepair(ctx context.Context, r fleet.Meta) error {
	return wrap(client.IgnoreNotFound(c.remove(ctx, c.repair(r), r)), "deleting Repair "+r.Name)
}

func (c *Client) repair(r fleet.Meta) *v1alpha1.Repair {
	return &v1alpha1.Repair{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: r.Name}}
}

// CreatePolicy creates the GuardPolicy, unless there is one.
func (c *Client) CreatePolicy(ctx context.Context, like fleet.RememberedPolicy) error {
	policy := &v1alpha1.GuardPolicy{Spec: like.Spec}
	policy.Name, policy.Annotations = v1alpha1.PolicyName, like.HandsOff.Annotations()
	return wrap(client.IgnoreAlreadyExists(c.create(ctx, policy)), "creating the GuardPolicy")
}

// SetPolicyStatus replaces the GuardPolicy's status, unless the policy is gone.
func (c *Client) SetPolicyStatus(ctx context.Context, status v1alpha1.GuardPolicyStatus) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	policy := &v1alpha1.GuardPolicy{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.PolicyName}}
	err := c.api.Status().Patch(ctx, policy, operations{jsonpatch.NewOperation("add", "/status", status)})
	return wrap(client.IgnoreNotFound(err), "writing the GuardPolicy's status")
}

// State reads the stored State.
func (c *Client) State(ctx context.Context) (*fleet.StoredState, error) {
	return get(ctx, c.api, "ConfigMap", c.namespace, fleet.StateName, &corev1.ConfigMap{}, evidence.ReadState)
}

// SaveState stores the State in place of one version of the ConfigMap, or creates it. It applies, because a role can
// limit that to one name, and cannot limit a plain create.
func (c *Client) SaveState(ctx context.Context, s *fleet.State, version string) (*fleet.StoredState, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	// An apply creates what is missing whatever version it names, and no ConfigMap that exists has this one.
	const noVersion = "1"
	object := corev1ac.ConfigMap(fleet.StateName, c.namespace).WithResourceVersion(cmp.Or(version, noVersion)).
		WithData(map[string]string{fleet.StateKey: evidence.Encode(s)})
	if err := c.api.Apply(ctx, object, client.FieldOwner("machineguard"), client.ForceOwnership); err != nil {
		return nil, wrap(err, "writing ConfigMap "+fleet.StateName)
	}
	saved := metav1.ObjectMeta{Name: fleet.StateName, UID: ptr.Deref(object.UID, ""), ResourceVersion: ptr.Deref(object.ResourceVersion, "")}
	return evidence.ReadState(&corev1.ConfigMap{ObjectMeta: saved, Data: object.Data}), nil
}

// operations is a JSON patch.
type operations []jsonpatch.Operation

func (operations) Type() types.PatchType { return types.JSONPatchType }

func (o operations) Data(client.Object) ([]byte, error) { return json.Marshal(o) }

// WholePolicy reads the GuardPolicy with its metadata.
func (c *Client) WholePolicy(ctx context.Context) (*v1alpha1.GuardPolicy, error) {
	return get(ctx, c.api, fleet.KindPolicy, "", v1alpha1.PolicyName, &v1alpha1.GuardPolicy{}, itself)
}

// entriesInAPage is small because an entry can have 30 KiB, and each page must come within callTimeout.
const entriesInAPage = 100

// HistoryEntries lists the HistoryEntries.
func (c *Client) HistoryEntries(ctx context.Context) (entries []v1alpha1.HistoryEntry, err error) {
	take := func(page *v1alpha1.HistoryEntryList) { entries = append(entries, page.Items...) }
	err = EachPage(ctx, c.api, take, client.InNamespace(c.namespace), client.Limit(entriesInAPage))
	return entries, wrap(err, "listing HistoryEntries")
}

// Rejections lists the Rejections.
func (c *Client) Rejections(ctx context.Context) ([]v1alpha1.Rejection, error) {
	var found v1alpha1.RejectionList
	err := list(ctx, c.api, &found, client.InNamespace(c.namespace))
	return found.Items, wrap(err, "listing Rejections")
}

// SaveHistoryEntry stores an entry that only the leader writes. A wrong guess of whether it exists costs a second call.
func (c *Client) SaveHistoryEntry(ctx context.Context, name string, spec v1alpha1.HistoryEntrySpec, exists bool) error {
	write := func(exists bool) error {
		entry := c.historyEntry(name)
		if exists {
			return c.patch(ctx, entry, operations{jsonpatch.NewOperation("add", "/spec", spec)})
		}
		entry.Labels, entry.Spec = map[string]string{v1alpha1.LabelType: string(spec.Type)}, spec
		return c.create(ctx, entry)
	}
	err := write(exists)
	if exists && apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) {
		err = write(!exists)
	}
	return wrap(err, "writing HistoryEntry "+name)
}

// DeleteHistoryEntry deletes an entry, unless it is gone.
func (c *Client) DeleteHistoryEntry(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return wrap(client.IgnoreNotFound(c.api.Delete(ctx, c.historyEntry(name))), "deleting HistoryEntry "+name)
}

func (c *Client) historyEntry(name string) *v1alpha1.HistoryEntry {
	return &v1alpha1.HistoryEntry{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: name}}
}
