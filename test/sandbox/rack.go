package sandbox

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

//go:embed baremetalhost-crd.yaml
var hostCRD []byte

var hostKind = schema.GroupVersionKind{Group: "metal3.io", Version: "v1alpha1", Kind: "BareMetalHost"}

// A BareMetalHost's states.
const (
	hostAvailable   = "available"
	hostProvisioned = "provisioned"
	hostUnmanaged   = "unmanaged"
)

// BareMetalHost has the fields of one that the Rack uses.
type BareMetalHost struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Online          bool                    `json:"online"`
		DisablePowerOff bool                    `json:"disablePowerOff,omitempty"`
		ConsumerRef     *corev1.ObjectReference `json:"consumerRef,omitempty"`
		// CustomDeploy is set for as long as the host is to have an operating system.
		CustomDeploy map[string]string `json:"customDeploy,omitempty"`
	} `json:"spec"`
	Status hostStatus `json:"status"`
}

type hostStatus struct {
	PoweredOn         bool   `json:"poweredOn"`
	OperationalStatus string `json:"operationalStatus"`
	ErrorType         string `json:"errorType,omitempty"`
	ErrorMessage      string `json:"errorMessage"`
	ErrorCount        int    `json:"errorCount"`
	Provisioning      struct {
		ID    string `json:"ID"`
		State string `json:"state"`
	} `json:"provisioning"`
}

func (h *BareMetalHost) providerID() string {
	return fmt.Sprintf("baremetalhost:///%s/%s/%s", h.Namespace, h.Name, h.UID)
}

// Rack has the BareMetalHosts, with stand-ins for the Bare Metal Operator and for the provider. A pool takes one of its
// own hosts again if that is free, and otherwise gets a new one.
type Rack struct {
	cluster *Cluster
	// claiming keeps two Machines from taking one host.
	claiming sync.Mutex
	// unwatched has the names of the hosts that the operator has stopped looking at.
	unwatched sync.Map
}

// Rack starts it, if no Machine has needed it yet.
func (c *Cluster) Rack() (*Rack, error) { return c.rack() }

func (c *Cluster) startRack() (*Rack, error) {
	if c.Sim == nil || c.opts.NoControllers {
		return nil, errors.New("bare metal needs the stock controllers, and no Options.Cloud")
	}
	crds, err := Decode(hostCRD)
	if err != nil {
		return nil, err
	}
	if err := c.Apply(c.life, crds...); err != nil {
		return nil, err
	}
	r := &Rack{cluster: c}
	return r, c.runManager(c.life, c.Config, 4, machinesOnly(), func(m manager.Manager) error {
		return builder.ControllerManagedBy(m).For(hostObject()).Complete(bareMetalOperator{r})
	})
}

func hostObject() *unstructured.Unstructured {
	var object unstructured.Unstructured
	object.SetGroupVersionKind(hostKind)
	return &object
}

func (r *Rack) hosts(ctx context.Context) ([]BareMetalHost, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(hostKind.GroupVersion().WithKind(hostKind.Kind + "List"))
	if err := r.cluster.Client.List(ctx, &list, client.InNamespace(Namespace)); err != nil {
		return nil, err
	}
	hosts := make([]BareMetalHost, len(list.Items))
	for i, item := range list.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &hosts[i]); err != nil {
			return nil, err
		}
	}
	return hosts, nil
}

// HostOf returns the host that a Machine consumes, or ErrNotFound.
func (r *Rack) HostOf(ctx context.Context, machine string) (*BareMetalHost, error) {
	hosts, err := r.hosts(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(hosts, func(h BareMetalHost) bool { return h.Spec.ConsumerRef != nil && h.Spec.ConsumerRef.Name == machine })
	if i < 0 {
		return nil, fmt.Errorf("%w: Machine %s has no BareMetalHost", ErrNotFound, machine)
	}
	return &hosts[i], nil
}

// store writes a host with one of the client's methods.
func store(h *BareMetalHost, write func(client.Object) error) error {
	h.SetGroupVersionKind(hostKind)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(h)
	if err != nil {
		return err
	}
	return write(&unstructured.Unstructured{Object: content})
}

func (r *Rack) update(ctx context.Context, h *BareMetalHost) error {
	return store(h, func(object client.Object) error { return r.cluster.Client.Update(ctx, object) })
}

func (r *Rack) updateStatus(ctx context.Context, h *BareMetalHost) error {
	return store(h, func(object client.Object) error { return r.cluster.Client.Status().Update(ctx, object) })
}

// Annotate sets an annotation on a Machine's host, as a person or another remediator does.
func (r *Rack) Annotate(ctx context.Context, machine, key, value string) error {
	h, err := r.HostOf(ctx, machine)
	if err != nil {
		return err
	}
	return store(h, func(object client.Object) error { return r.cluster.Annotate(ctx, object, key, value) })
}

// MisreportOff makes a Machine's host read as off for good, with no error, while its guest goes on.
func (r *Rack) MisreportOff(ctx context.Context, machine string) error {
	return r.abandon(ctx, machine, func(status *hostStatus) { status.PoweredOn = false })
}

// Unmanage makes a Machine's host one that has no BMC.
func (r *Rack) Unmanage(ctx context.Context, machine string) error {
	return r.abandon(ctx, machine, func(status *hostStatus) {
		status.PoweredOn, status.OperationalStatus, status.Provisioning.State = false, "discovered", hostUnmanaged
	})
}

// abandon has the operator leave a host with a last status.
func (r *Rack) abandon(ctx context.Context, machine string, change func(*hostStatus)) error {
	return Until(ctx, "a change of the status of the host of "+machine, func() error {
		h, err := r.HostOf(ctx, machine)
		if err != nil {
			return err
		}
		r.unwatched.Store(h.Name, true)
		change(&h.Status)
		return r.updateStatus(ctx, h)
	})
}

// Grant gives machineguard the role on hosts that the component baremetal ships, with the component fencing or without.
func (r *Rack) Grant(ctx context.Context, fencing bool) error {
	root, err := Root()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(r.cluster.Dir, "kustomization-")
	if err != nil {
		return err
	}
	components := []string{"manifests/components/baremetal"}
	if fencing {
		components = append(components, "manifests/components/fencing")
	}
	kustomization := fmt.Appendf(nil, "components: [%s]\n", strings.Join(components, ", "))
	if err := errors.Join(
		os.CopyFS(filepath.Join(dir, "manifests"), os.DirFS(filepath.Join(root, "manifests"))),
		os.WriteFile(filepath.Join(dir, "kustomization.yaml"), kustomization, 0o600),
	); err != nil {
		return err
	}
	built := r.cluster.OC(ctx, "", "kustomize", dir)
	objects, err := Decode([]byte(built.Stdout))
	if err := errors.Join(built.Err(), err); err != nil {
		return err
	}
	return r.cluster.Apply(ctx, slices.DeleteFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetNamespace() != Namespace })...)
}
