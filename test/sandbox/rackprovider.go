package sandbox

import (
	"context"
	"errors"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/openshift/machine-api-operator/pkg/controller/machine"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// bareMetalProvider stands in for OpenShift's. It does not watch the hosts, so it looks again soon while it waits for one.
type bareMetalProvider struct{ *Rack }

var errHostIsBusy = &machine.RequeueAfterError{RequeueAfter: time.Second}

func (p bareMetalProvider) Exists(ctx context.Context, m *machinev1.Machine) (bool, error) {
	h, err := p.HostOf(ctx, m.Name)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil && slices.Contains([]string{hostProvisioned, hostUnmanaged}, h.Status.Provisioning.State), err
}

func (p bareMetalProvider) Create(ctx context.Context, m *machinev1.Machine) error {
	p.claiming.Lock()
	defer p.claiming.Unlock()
	_, err := p.HostOf(ctx, m.Name)
	if errors.Is(err, ErrNotFound) {
		err = p.claimHost(ctx, m)
	}
	if err != nil {
		return err
	}
	return errHostIsBusy
}

func (p bareMetalProvider) claimHost(ctx context.Context, m *machinev1.Machine) error {
	hosts, err := p.hosts(ctx)
	if err != nil {
		return err
	}
	pool := m.Labels[PoolLabel]
	h := &BareMetalHost{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, GenerateName: "host-", Labels: map[string]string{PoolLabel: pool}}}
	write := func(object client.Object) error { return p.cluster.Client.Create(ctx, object) }
	if i := slices.IndexFunc(hosts, func(h BareMetalHost) bool { return h.Spec.ConsumerRef == nil && h.Labels[PoolLabel] == pool }); i >= 0 {
		h = &hosts[i]
		write = func(object client.Object) error { return p.cluster.Client.Update(ctx, object) }
	}
	// Like the real provider, it gives no UID.
	h.Spec.ConsumerRef = &corev1.ObjectReference{APIVersion: machinev1.GroupVersion.String(), Kind: "Machine", Namespace: Namespace, Name: m.Name}
	h.Spec.Online, h.Spec.CustomDeploy = true, map[string]string{"method": "install_coreos"}
	return store(h, write)
}

func (p bareMetalProvider) Update(ctx context.Context, m *machinev1.Machine) error {
	h, err := p.HostOf(ctx, m.Name)
	if err != nil {
		return err
	}
	before := m.DeepCopy()
	m.Spec.ProviderID = new(h.providerID())
	metav1.SetMetaDataAnnotation(&m.ObjectMeta, "metal3.io/BareMetalHost", h.Namespace+"/"+h.Name)
	metav1.SetMetaDataAnnotation(&m.ObjectMeta, InstanceStateAnnotation, h.Status.Provisioning.State)
	if equality.Semantic.DeepEqual(before, m) {
		return nil
	}
	return p.cluster.provider.client.Patch(ctx, m, client.MergeFrom(before))
}

// Delete has the host deprovisioned, and then frees it.
func (p bareMetalProvider) Delete(ctx context.Context, m *machinev1.Machine) error {
	h, err := p.HostOf(ctx, m.Name)
	switch {
	case errors.Is(err, ErrNotFound):
		return nil
	case err != nil:
		return err
	case h.Spec.CustomDeploy != nil:
		h.Spec.Online, h.Spec.CustomDeploy = false, nil
		if err := p.update(ctx, h); err != nil {
			return err
		}
		return errHostIsBusy
	case h.Status.Provisioning.State == hostProvisioned:
		return errHostIsBusy
	}
	h.Spec.ConsumerRef = nil
	return p.update(ctx, h)
}
