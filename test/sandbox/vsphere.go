package sandbox

import (
	"context"
	"fmt"
	"sync"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/openshift/machine-api-operator/pkg/controller/vsphere"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-base/featuregate"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// providerSecret holds the provider's account, and the user data that it insists on.
const providerSecret = "vsphere-provider"

// providerConfig must name a Secret to be valid, though the provider goes by the one in the providerSpec.
const providerConfig = `[Global]
secret-name = unused
secret-namespace = unused
insecure-flag = 1
port = %s
[VirtualCenter %q]
datacenters = %s
`

// vmSpec is vSphere's part of a providerSpec.
type vmSpec struct {
	Template          string                       `json:"template,omitempty"`
	CloneMode         machinev1.CloneMode          `json:"cloneMode,omitempty"`
	Workspace         *machinev1.Workspace         `json:"workspace,omitempty"`
	CredentialsSecret *corev1.LocalObjectReference `json:"credentialsSecret,omitempty"`
	UserDataSecret    *corev1.LocalObjectReference `json:"userDataSecret,omitempty"`
}

// cloneOfTemplate is a linked one. The simulator would give a full clone the template's own disk, and destroy that with it.
func cloneOfTemplate() vmSpec {
	secret := &corev1.LocalObjectReference{Name: providerSecret}
	return vmSpec{
		Template: vCenterTemplate, CloneMode: machinev1.LinkedClone, CredentialsSecret: secret, UserDataSecret: secret,
		Workspace: &machinev1.Workspace{Server: loopback, Datacenter: vCenterDatacenter},
	}
}

// clusterAPIDir holds the CRD of IPAddressClaims. The provider lists them at the end of each deletion.
var clusterAPIDir = sync.OnceValues(func() (string, error) { return moduleDir("sigs.k8s.io/cluster-api/api/ipam/v1beta1") })

// installProvider gives the cluster what an OpenShift on vSphere has for the provider.
func (v *VCenter) installProvider(ctx context.Context) error {
	c := v.cluster
	if err := c.installVSphereCRDs(ctx); err != nil {
		return err
	}
	const configName, configKey = "cloud-provider-config", "config"
	config := fmt.Sprintf(providerConfig, v.port, loopback, vCenterDatacenter)
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: vsphere.OpenshiftConfigNamespace}},
		&corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: vsphere.OpenshiftConfigNamespace, Name: configName},
			Data:       map[string]string{configKey: config},
		},
		&configv1.Infrastructure{
			ObjectMeta: metav1.ObjectMeta{Name: "cluster"},
			Spec:       configv1.InfrastructureSpec{CloudConfig: configv1.ConfigMapFileReference{Name: configName, Key: configKey}},
		},
		&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: providerSecret},
			StringData: map[string]string{loopback + ".username": "provider", loopback + ".password": "sandbox", "userData": "{}"},
		},
	} {
		if err := c.Client.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("installing the vSphere provider: %w", err)
		}
	}
	v.provider = vsphere.NewActuator(vsphere.ActuatorParams{
		Client:                   c.machineManager.GetClient(),
		APIReader:                c.machineManager.GetAPIReader(),
		EventRecorder:            c.machineManager.GetEventRecorderFor("vspherecontroller"), //nolint:staticcheck // The provider takes no other.
		TaskIDCache:              map[string]string{},
		FeatureGates:             featuregate.NewFeatureGate(),
		OpenshiftConfigNamespace: vsphere.OpenshiftConfigNamespace,
	})
	return nil
}

func (c *Cluster) installVSphereCRDs(ctx context.Context) error {
	openshift, err := openshiftAPIDir()
	if err != nil {
		return err
	}
	clusterAPI, err := clusterAPIDir()
	if err != nil {
		return err
	}
	crds, err := ReadManifests(
		openshift+"/config/v1/zz_generated.crd-manifests/0000_10_config-operator_01_infrastructures-Default.crd.yaml",
		clusterAPI+"/config/crd/bases/ipam.cluster.x-k8s.io_ipaddressclaims.yaml")
	if err != nil {
		return err
	}
	return c.Apply(ctx, crds...)
}

// vSphereProvider passes every call to the real one.
type vSphereProvider struct{ *VCenter }

func (p vSphereProvider) Create(ctx context.Context, m *machinev1.Machine) error {
	spec, err := instanceSpec(m)
	if err != nil {
		return err
	}
	p.mu.Lock()
	if p.byName[m.Name] == nil {
		p.byName[m.Name] = &vm{spec: spec, role: m.Labels[RoleLabel]}
	}
	p.mu.Unlock()
	return p.alone(func() error { return p.provider.Create(ctx, m) })
}

func (p vSphereProvider) Update(ctx context.Context, m *machinev1.Machine) error {
	return p.alone(func() error { return p.provider.Update(ctx, m) })
}

func (p vSphereProvider) Delete(ctx context.Context, m *machinev1.Machine) error {
	return p.alone(func() error { return p.provider.Delete(ctx, m) })
}

func (p vSphereProvider) Exists(ctx context.Context, m *machinev1.Machine) (bool, error) {
	return p.provider.Exists(ctx, m)
}

func (p vSphereProvider) alone(call func() error) error {
	p.providing.Lock()
	defer p.providing.Unlock()
	return call()
}
