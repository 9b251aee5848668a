package sandbox

import (
	"context"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/openshift/machine-api-operator/pkg/controller/machine"
)

// actuators is what the stock Machine controller drives. It hands each Machine to the provider of its platform.
type actuators struct{ cluster *Cluster }

func (a actuators) of(m *machinev1.Machine) (machine.Actuator, error) {
	// The simulated provider reports a providerSpec that cannot be read, and plays the one that finds nothing.
	spec, _ := instanceSpec(m)
	switch {
	case a.cluster.provider.misreports(m):
	case spec.Platform == VSphere:
		vCenter, err := a.cluster.vCenter()
		return vSphereProvider{vCenter}, err
	case spec.Platform == BareMetal:
		rack, err := a.cluster.rack()
		return bareMetalProvider{rack}, err
	}
	return a.cluster.provider, nil
}

func (a actuators) do(ctx context.Context, m *machinev1.Machine, step func(machine.Actuator, context.Context, *machinev1.Machine) error) error {
	actuator, err := a.of(m)
	if err != nil {
		return err
	}
	return step(actuator, ctx, m)
}

func (a actuators) Create(ctx context.Context, m *machinev1.Machine) error {
	return a.do(ctx, m, machine.Actuator.Create)
}

func (a actuators) Update(ctx context.Context, m *machinev1.Machine) error {
	return a.do(ctx, m, machine.Actuator.Update)
}

func (a actuators) Delete(ctx context.Context, m *machinev1.Machine) error {
	return a.do(ctx, m, machine.Actuator.Delete)
}

func (a actuators) Exists(ctx context.Context, m *machinev1.Machine) (bool, error) {
	actuator, err := a.of(m)
	if err != nil {
		return false, err
	}
	return actuator.Exists(ctx, m)
}
