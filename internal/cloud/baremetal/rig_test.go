package baremetal

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
)

const (
	namespace = "machines"
	healthy   = `{"apiVersion": "metal3.io/v1alpha1", "kind": "BareMetalHost",
		"metadata": {"namespace": "machines", "name": "h", "uid": "host-uid"},
		"spec": {"online": true, "consumerRef": {"kind": "Machine", "namespace": "machines", "name": "m"}},
		"status": {"poweredOn": true, "operationalStatus": "OK", "errorMessage": "", "provisioning": {"state": "provisioned"}}}`

	// These are merge patches.
	off        = `{"status": {"poweredOn": false}}`
	offline    = `{"spec": {"online": false}}`
	ours       = `{"metadata": {"annotations": {"reboot.metal3.io/machineguard": "{\"mode\":\"hard\",\"machineUID\":\"m-uid\"}"}}}`
	earlier    = `{"metadata": {"annotations": {"reboot.metal3.io/machineguard": "{\"mode\":\"hard\",\"machineUID\":\"earlier\"}"}}}`
	garbled    = `{"metadata": {"annotations": {"reboot.metal3.io/machineguard": "hard"}}}`
	anothers   = `{"metadata": {"annotations": {"reboot.metal3.io/capbm-requested-power-off": ""}}}`
	paused     = `{"metadata": {"annotations": {"baremetalhost.metal3.io/paused": ""}}}`
	detached   = `{"metadata": {"annotations": {"baremetalhost.metal3.io/detached": ""}}}`
	unmanaged  = `{"status": {"poweredOn": false, "operationalStatus": "discovered", "provisioning": {"state": "unmanaged"}}}`
	bmcFails   = `{"status": {"operationalStatus": "error", "errorType": "power management error", "errorMessage": "IPMI call failed"}}`
	reassigned = `{"spec": {"consumerRef": {"name": "next"}}}`
	mustStayOn = `{"spec": {"disablePowerOff": true}}`
)

var machine = cloud.Ref{ProviderID: "baremetalhost:///machines/h/host-uid", MachineName: "m", MachineUID: "m-uid"}

// rig is one host, of the Machine m.
type rig struct {
	*Hosts
	t *testing.T
	// direct is the cluster without the hook.
	direct client.Client
	// beforePatch runs ahead of each of the product's patches, and may fail it.
	beforePatch func() error
}

func newRig(t *testing.T, patches ...string) *rig {
	t.Helper()
	r := &rig{t: t, beforePatch: func() error { return nil }}
	scheme := runtime.NewScheme()
	r.must(v1alpha1.AddToScheme(scheme))
	scheme.AddKnownTypeWithName(hostKind.GroupVersion().WithKind("BareMetalHostList"), &unstructured.UnstructuredList{})
	api := fake.NewClientBuilder().WithScheme(scheme).WithObjects(r.template()).Build()
	r.direct = api
	hooked := interceptor.NewClient(api, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, object client.Object, patch client.Patch, opts ...client.PatchOption) error {
			if err := r.beforePatch(); err != nil {
				return err
			}
			return c.Patch(ctx, object, patch, opts...)
		},
	})
	r.Hosts = New(hooked, namespace, fleet.NewView(fleet.New()))
	r.patch(patches...)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) template() *unstructured.Unstructured {
	var object unstructured.Unstructured
	r.must(object.UnmarshalJSON([]byte(healthy)))
	return &object
}

func (r *rig) patch(patches ...string) {
	r.t.Helper()
	for _, patch := range patches {
		r.must(r.direct.Patch(r.t.Context(), r.template(), client.RawPatch(types.MergePatchType, []byte(patch))))
	}
}

func (r *rig) annotations() map[string]string {
	r.t.Helper()
	object := r.template()
	r.must(r.direct.Get(r.t.Context(), client.ObjectKeyFromObject(object), object))
	return object.GetAnnotations()
}

func (r *rig) requested() bool {
	_, found := r.annotations()[annotationOurs]
	return found
}
