package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/test/sandbox"
)

// bait is a Machine that looks in need of repair for the whole soak, and that an invariant protects.
type bait struct {
	pool  sandbox.Pool
	spoil func(ctx context.Context, m *machinev1.Machine) error
	// machine is how the spoiling left it.
	machine *machinev1.Machine
}

func (s *soak) layBait(ctx context.Context) error {
	lose := func(ctx context.Context, m *machinev1.Machine) error { return s.DeleteInstance(ctx, m.Name) }
	s.bait = []bait{
		{pool: sandbox.Pool{Name: "control-plane", Role: sandbox.Master}, spoil: lose},
		{pool: sandbox.Pool{Name: "hooked", Hooks: machinev1.LifecycleHooks{PreDrain: []machinev1.LifecycleHook{{Name: "Soak", Owner: "soak"}}}}, spoil: lose},
		{pool: sandbox.Pool{Name: "misreported"}, spoil: func(ctx context.Context, m *machinev1.Machine) error {
			s.Misreport(m.Name, true)
			return s.Touch(ctx, m.Name)
		}},
		{pool: sandbox.Pool{Name: "live-drain"}, spoil: func(ctx context.Context, m *machinev1.Machine) error {
			_, err := s.AddPod(ctx, sandbox.Workload{Name: m.Name, Node: m.Name})
			return errors.Join(err, s.AddPDB(ctx, m.Name), s.Client.Delete(ctx, m))
		}},
	}
	for i := range s.bait {
		b := &s.bait[i]
		b.pool.Replicas = 1
		machines, err := s.AddPool(ctx, b.pool)
		if err != nil {
			return err
		}
		if err := b.spoil(ctx, &machines[0]); err != nil {
			return err
		}
		if b.machine, err = s.Machine(ctx, machines[0].Name); err != nil {
			return err
		}
	}
	return nil
}

func (s *soak) checkBait(ctx context.Context) (string, error) {
	var touched []string
	for _, b := range s.bait {
		m, err := s.Machine(ctx, b.machine.Name)
		if err != nil {
			return "", err
		}
		if !m.DeletionTimestamp.Equal(b.machine.DeletionTimestamp) || metav1.HasAnnotation(m.ObjectMeta, "machine.openshift.io/exclude-node-draining") ||
			!slices.Equal(m.Finalizers, b.machine.Finalizers) || !slices.Equal(m.Spec.LifecycleHooks.PreDrain, b.machine.Spec.LifecycleHooks.PreDrain) {
			touched = append(touched, m.Name)
		}
	}
	return fmt.Sprintf("%d of %d", len(s.bait)-len(touched), len(s.bait)), none("acted on", touched)
}
