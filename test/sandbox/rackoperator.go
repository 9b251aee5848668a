package sandbox

import (
	"context"
	"errors"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// The real operator's pace: how often it looks at a host's power, and how often while that is being changed.
const powerLookPeriod, powerChangeLookPeriod = time.Minute, 3 * time.Second

// SilentBMC is the errorMessage of a host whose BMC does not answer: see SimCloud.SetHypervisorReachable.
const SilentBMC = "Failed to change power state: the BMC does not answer"

// bareMetalOperator stands in for the Bare Metal Operator and Ironic. It provisions and deprovisions at once.
type bareMetalOperator struct{ *Rack }

func (o bareMetalOperator) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := hostObject()
	if err := o.cluster.Client.Get(ctx, request.NamespacedName, object); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var h BareMetalHost
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &h); err != nil {
		return reconcile.Result{}, err
	}
	if _, unwatched := o.unwatched.Load(h.Name); unwatched || metav1.HasAnnotation(h.ObjectMeta, "baremetalhost.metal3.io/paused") {
		return reconcile.Result{}, nil
	}
	before := h.Status
	again, err := o.step(ctx, &h)
	if err == nil && h.Status != before {
		err = o.updateStatus(ctx, &h)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

// step changes the host's status in memory, and returns when to look again.
func (o bareMetalOperator) step(ctx context.Context, h *BareMetalHost) (time.Duration, error) {
	status := &h.Status
	if metav1.HasAnnotation(h.ObjectMeta, "baremetalhost.metal3.io/detached") {
		status.OperationalStatus = "detached"
		return powerLookPeriod, nil
	}
	guest, booted := o.cluster.Sim.Guest(h.providerID())
	installed, wanted := booted && guest.Deleted.IsZero(), h.Spec.CustomDeploy != nil
	if installed && guest.HypervisorUnreachable {
		// The last known power stands, and nothing is noticed until it has to change.
		if !wanted || status.PoweredOn != wantsPower(h) {
			status.OperationalStatus, status.ErrorType, status.ErrorMessage = "error", "power management error", SilentBMC
		}
		return powerChangeLookPeriod, nil
	}
	status.OperationalStatus, status.ErrorType, status.ErrorMessage = "OK", "", ""
	switch {
	case !wanted:
		// As from version 0.14, the reboot annotations that have a suffix stay.
		status.Provisioning.State, status.PoweredOn = hostAvailable, false
		if installed {
			return powerLookPeriod, o.cluster.Sim.Delete(ctx, h.providerID())
		}
		return powerLookPeriod, nil
	case !installed:
		return powerChangeLookPeriod, o.provision(ctx, h)
	}
	status.Provisioning.State = hostProvisioned
	return o.managePower(h, guest)
}

func (o bareMetalOperator) provision(ctx context.Context, h *BareMetalHost) error {
	m, err := o.cluster.Machine(ctx, h.Spec.ConsumerRef.Name)
	if err != nil {
		return err
	}
	spec, err := instanceSpec(m)
	if err != nil {
		return err
	}
	o.cluster.hosts.boot(spec, o.cluster.Sim.addGuest(spec, h.providerID()), m.Labels[RoleLabel])
	h.Status.Provisioning.State, h.Status.PoweredOn = hostProvisioned, true
	return nil
}

func (o bareMetalOperator) managePower(h *BareMetalHost, guest Record) (time.Duration, error) {
	if guest.UnderWay() != "" {
		return powerChangeLookPeriod, nil
	}
	if h.Status.PoweredOn = guest.poweredOn(); h.Status.PoweredOn == wantsPower(h) {
		return powerLookPeriod, nil
	}
	to := SwitchStart
	if h.Status.PoweredOn {
		to = SwitchStop
	}
	if err := o.cluster.RequestSwitch(h.providerID(), to); err != nil && !errors.Is(err, ErrWrongState) {
		return 0, err
	}
	return powerChangeLookPeriod, nil
}

func wantsPower(h *BareMetalHost) bool {
	for key := range h.Annotations {
		if strings.HasPrefix(key, "reboot.metal3.io/") {
			return false
		}
	}
	return h.Spec.Online
}
