package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/test/sandbox"
)

// fault hits one Machine of a whole pool. It returns once the pool only needs its replacement.
type fault struct {
	name string
	hit  func(s *soak, ctx context.Context, pool string, m *machinev1.Machine) error
}

var faults = []fault{
	{"instance deleted", func(s *soak, ctx context.Context, _ string, m *machinev1.Machine) error { return s.lose(ctx, m) }},
	{"instance deleted, no capacity", (*soak).loseWithoutCapacity},
	{"instance deleted, bad image", (*soak).loseWithBadImage},
	{"stuck drain", (*soak).stickDrain},
	{"reboot", (*soak).reboot},
}

// breakPool causes one fault after another, each once the pool is whole again.
func (s *soak) breakPool(ctx context.Context, i int) error {
	pool, random := poolName(i), s.random(i)
	for {
		machines, err := s.WaitForPool(ctx, pool)
		if err != nil {
			return err
		}
		sandbox.Sleep(ctx, time.Duration(random.IntN(20))*time.Second)
		if !s.churning(ctx) {
			return nil
		}
		f, m := faults[random.IntN(len(faults))], &machines[random.IntN(len(machines))]
		s.progress("%s: %s", m.Name, f.name)
		s.faults.Add(1)
		if err := f.hit(s, ctx, pool, m); err != nil {
			return fmt.Errorf("%s, %s: %w", m.Name, f.name, err)
		}
	}
}

func (s *soak) lose(ctx context.Context, m *machinev1.Machine) error {
	if err := s.DeleteInstance(ctx, m.Name); err != nil {
		return err
	}
	return s.WaitUntilGone(ctx, m)
}

// spell is how long replacements keep failing: enough for a few steps of the backoff.
const spell = 20 * time.Second

func (s *soak) loseWithoutCapacity(ctx context.Context, pool string, m *machinev1.Machine) error {
	s.Sim.SetCapacity(pool, false)
	defer s.Sim.SetCapacity(pool, true)
	defer sandbox.Sleep(ctx, spell)
	return s.lose(ctx, m)
}

func (s *soak) loseWithBadImage(ctx context.Context, pool string, m *machinev1.Machine) error {
	s.Sim.SetInvalidConfiguration(pool, true)
	defer s.Sim.SetInvalidConfiguration(pool, false)
	defer sandbox.Sleep(ctx, spell)
	return s.lose(ctx, m)
}

// stickDrain deletes a Machine whose kubelet has stopped under a VM. Its writes are retried, as the API server may be
// restarting.
func (s *soak) stickDrain(ctx context.Context, _ string, m *machinev1.Machine) error {
	vm := sandbox.Workload{Name: m.Name, Node: m.Name, VM: true, ToleratesLostNode: true}
	if err := sandbox.Until(ctx, "a VM", func() error {
		_, err := s.AddPod(ctx, vm)
		return client.IgnoreAlreadyExists(err)
	}); err != nil {
		return err
	}
	if err := s.StopKubelet(m.Name); err != nil {
		return err
	}
	if err := sandbox.Until(ctx, "the deletion", func() error { return client.IgnoreNotFound(s.Client.Delete(ctx, m)) }); err != nil {
		return err
	}
	return s.WaitUntilGone(ctx, m)
}

// reboot keeps a Node down for long enough that machineguard sees it so. The Machine must survive.
func (s *soak) reboot(ctx context.Context, _ string, m *machinev1.Machine) error {
	if err := errors.Join(s.StopKubelet(m.Name), s.WaitForNode(ctx, m.Name, corev1.ConditionUnknown)); err != nil {
		return err
	}
	sandbox.Sleep(ctx, 30*time.Second)
	return errors.Join(s.StartKubelet(m.Name), s.WaitForNode(ctx, m.Name, corev1.ConditionTrue))
}

// disrupt kills leaders and the API server in the first half, and measures the replicas in the second: a process that
// keeps being replaced could hide a leak.
func (s *soak) disrupt(ctx context.Context) error {
	for i, step := range []func(context.Context) error{s.killLeader, s.killLeader, s.restartAPIServer, s.killLeader} {
		if !sandbox.Sleep(ctx, time.Until(s.start.Add(s.duration*time.Duration(i+1)/10))) {
			return nil
		}
		if err := step(ctx); err != nil {
			return err
		}
	}
	sandbox.Sleep(ctx, time.Until(s.start.Add(s.duration/2)))
	return s.sampleUsage(ctx)
}

func (s *soak) killLeader(ctx context.Context) error {
	leader, err := s.WaitForLeader(ctx)
	if err != nil {
		return err
	}
	s.progress("killing the leader")
	s.leaderKills.Add(1)
	leader.Kill()
	return s.replaceReplicas(ctx)
}

func (s *soak) restartAPIServer(ctx context.Context) error {
	s.progress("restarting the API server")
	if err := s.RestartAPIServer(ctx); err != nil {
		return err
	}
	// A leader that could not renew its Lease in the meantime exits, by design.
	sandbox.Sleep(ctx, 15*time.Second)
	return s.replaceReplicas(ctx)
}

// replaceReplicas does the Deployment's job.
func (s *soak) replaceReplicas(ctx context.Context) error {
	for len(s.running()) < 2 {
		if _, err := s.StartReplica(ctx, s.replicaOptions()); err != nil {
			return err
		}
	}
	return nil
}

func (s *soak) running() []*sandbox.Replica {
	return slices.DeleteFunc(s.Replicas(), (*sandbox.Replica).Exited)
}
