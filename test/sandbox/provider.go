package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/openshift/machine-api-operator/pkg/controller/machine"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// provider is the Actuator for OpenStack and AWS.
type provider struct {
	client client.Client
	hosts  *hosts

	mu    sync.Mutex
	cloud Cloud
	// created stands in for the real providers' search by name, for a Machine that has no providerID yet.
	created map[types.UID]string
	// hidden holds the names of Machines whose instance is wrongly reported as not found.
	hidden    map[string]bool
	hiddenAll bool
}

func newProvider(cloud Cloud, hosts *hosts) *provider {
	return &provider{cloud: cloud, hosts: hosts, created: map[types.UID]string{}, hidden: map[string]bool{}}
}

// view returns the cloud that the provider's credentials reach, and the instance to ask it for, if any can be found.
func (p *provider) view(m *machinev1.Machine) (cloud Cloud, providerID string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case m.Spec.ProviderID == nil || *m.Spec.ProviderID == "":
		return p.cloud, p.created[m.UID]
	case p.hiddenAll || p.hidden[m.Name]:
		return p.cloud, ""
	default:
		return p.cloud, *m.Spec.ProviderID
	}
}

// misreports says whether a Machine's instance is to be reported as not found.
func (p *provider) misreports(m *machinev1.Machine) bool {
	_, id := p.view(m)
	return id == "" && ptr.Deref(m.Spec.ProviderID, "") != ""
}

func (p *provider) get(ctx context.Context, m *machinev1.Machine) (Instance, error) {
	cloud, id := p.view(m)
	if id == "" {
		return Instance{}, ErrNotFound
	}
	return cloud.Get(ctx, id)
}

// Exists is true in any state, ERROR and shutting-down included.
func (p *provider) Exists(ctx context.Context, m *machinev1.Machine) (bool, error) {
	_, err := p.get(ctx, m)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (p *provider) Create(ctx context.Context, m *machinev1.Machine) error {
	spec, err := instanceSpec(m)
	if err != nil {
		return machine.InvalidMachineConfiguration("reading the providerSpec: %v", err)
	}
	cloud, _ := p.view(m)
	instance, err := cloud.Create(ctx, spec)
	if errors.Is(err, ErrInvalidConfiguration) {
		return machine.InvalidMachineConfiguration("%v", err)
	}
	if err != nil {
		return err
	}
	p.mu.Lock()
	p.created[m.UID] = instance.ProviderID
	p.mu.Unlock()
	p.hosts.boot(spec, instance, m.Labels[RoleLabel])
	if instance.State == StateError {
		// Retryable, so the next pass finds the server and the Machine becomes Provisioned, not Failed.
		return fmt.Errorf("instance %s is in state ERROR", instance.ProviderID)
	}
	return p.Update(ctx, m)
}

// Update copies the instance's facts to the Machine.
func (p *provider) Update(ctx context.Context, m *machinev1.Machine) error {
	instance, err := p.get(ctx, m)
	if err != nil {
		return err
	}
	spec, err := instanceSpec(m)
	if err != nil {
		return err
	}
	before := m.DeepCopy()
	m.Spec.ProviderID = &instance.ProviderID
	metav1.SetMetaDataAnnotation(&m.ObjectMeta, InstanceStateAnnotation, instance.State)
	metav1.SetMetaDataLabel(&m.ObjectMeta, machine.MachineAZLabelName, spec.Zone)
	metav1.SetMetaDataLabel(&m.ObjectMeta, machine.MachineRegionLabelName, instance.Region)
	if equality.Semantic.DeepEqual(before, m) {
		return nil
	}
	return p.client.Patch(ctx, m, client.MergeFrom(before))
}

// Delete leaks an instance that it cannot find, as the real providers do.
func (p *provider) Delete(ctx context.Context, m *machinev1.Machine) error {
	cloud, id := p.view(m)
	if id == "" {
		return nil
	}
	if err := cloud.Delete(ctx, id); !errors.Is(err, ErrNotFound) {
		return err
	}
	return nil
}

const (
	awsKind       = "AWSMachineProviderConfig"
	vSphereKind   = "VSphereMachineProviderSpec"
	bareMetalKind = "BareMetalMachineProviderSpec"
)

// providerSpec has the fields that say where an instance goes. vSphere and bare metal borrow OpenStack's for the Node's zone.
type providerSpec struct {
	Kind             string    `json:"kind"`
	AvailabilityZone string    `json:"availabilityZone,omitempty"`
	Placement        placement `json:"placement,omitzero"`
	vmSpec
}

type placement struct {
	Region           string `json:"region"`
	AvailabilityZone string `json:"availabilityZone"`
}

func encodeProviderSpec(platform Platform, zone string) machinev1.ProviderSpec {
	spec := providerSpec{Kind: "OpenstackProviderSpec", AvailabilityZone: zone}
	switch platform {
	case AWS:
		spec = providerSpec{Kind: awsKind, Placement: placement{AWSRegion, zone}}
	case VSphere:
		spec.Kind, spec.vmSpec = vSphereKind, cloneOfTemplate()
	case BareMetal:
		spec.Kind = bareMetalKind
	}
	raw, _ := json.Marshal(spec) // Strings always encode.
	return machinev1.ProviderSpec{Value: &runtime.RawExtension{Raw: raw}}
}

func instanceSpec(m *machinev1.Machine) (InstanceSpec, error) {
	var value providerSpec
	if err := json.Unmarshal(m.Spec.ProviderSpec.Value.Raw, &value); err != nil {
		return InstanceSpec{}, err
	}
	spec := InstanceSpec{Name: m.Name, Pool: m.Name, Zone: value.AvailabilityZone, Platform: OpenStack}
	if pool := m.Labels[PoolLabel]; pool != "" {
		spec.Pool = pool
	}
	switch value.Kind {
	case awsKind:
		spec.Zone, spec.Platform = value.Placement.AvailabilityZone, AWS
	case vSphereKind:
		spec.Platform = VSphere
	case bareMetalKind:
		spec.Platform = BareMetal
	}
	return spec, nil
}
