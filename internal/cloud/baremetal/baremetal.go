// Package baremetal looks up BareMetalHosts, and has the Bare Metal Operator switch them off and on. It never proves a
// deletion: a host runs on whatever becomes of its object.
package baremetal

import (
	"context"
	"fmt"
	"regexp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

const callTimeout = 10 * time.Second

// providerID has no UID on Machines that older providers made.
var providerID = regexp.MustCompile(`^baremetalhost:///([^/]+)/([^/]+)(?:/([^/]+))?$`)

// Hosts is a cloud.Cloud that needs nothing but the API server.
type Hosts struct {
	api       client.Client
	namespace string
	view      *fleet.View
}

// New takes a client that reads live, and the Machines' namespace.
func New(api client.Client, namespace string, view *fleet.View) *Hosts {
	return &Hosts{api: api, namespace: namespace, view: view}
}

// Lookup implements cloud.Reader.
func (h *Hosts) Lookup(ctx context.Context, ref cloud.Ref) (cloud.Instance, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	found, err := h.read(ctx, ref)
	if err != nil {
		return cloud.Instance{}, err
	}
	return found.instanceOf(ref), nil
}

// read returns nil if the object that the providerID names is gone, even if another has taken its name.
func (h *Hosts) read(ctx context.Context, ref cloud.Ref) (*host, error) {
	parts := providerID.FindStringSubmatch(ref.ProviderID)
	if parts == nil {
		return nil, fmt.Errorf("providerID %s is not like baremetalhost:///<namespace>/<name>/<uid>", text.Quote(ref.ProviderID))
	}
	key, uid := client.ObjectKey{Namespace: parts[1], Name: parts[2]}, types.UID(parts[3])
	if key.Namespace != h.namespace {
		return nil, fmt.Errorf("providerID %s names a BareMetalHost outside the namespace %s", text.Quote(ref.ProviderID), h.namespace)
	}
	var object unstructured.Unstructured
	object.SetGroupVersionKind(hostKind)
	switch err := h.api.Get(ctx, key, &object); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("%w: the baremetal component (chart value cloud: baremetal) grants that", err)
	case err != nil:
		return nil, fmt.Errorf("reading BareMetalHost %s: %w", text.Quote(key.Name), err)
	case uid != "" && object.GetUID() != uid:
		return nil, nil
	}
	return decode(&object)
}
