package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
)

// fencedPool is the name of the pool that is fenced, and of its workload and volume.
const fencedPool = "fenced"

// cloudFlag defines -cloud. The platform stays empty without it.
func cloudFlag(platform *sandbox.Platform) {
	flag.Func("cloud", "openstack, aws, vsphere or baremetal: give machineguard access to that platform, and a pool to fence", func(value string) error {
		for _, known := range []sandbox.Platform{sandbox.OpenStack, sandbox.AWS, sandbox.VSphere, sandbox.BareMetal} {
			if strings.EqualFold(value, string(known)) {
				*platform = known
				return nil
			}
		}
		return errors.New("must be openstack, aws, vsphere or baremetal")
	})
}

// addFencedPool returns the policy's entry for it.
func addFencedPool(ctx context.Context, c *sandbox.Cluster, platform sandbox.Platform) (v1alpha1.PoolPolicy, error) {
	entry := v1alpha1.PoolPolicy{
		Name:     fencedPool,
		Selector: v1alpha1.PoolSelector{MatchLabels: map[string]v1alpha1.LabelValue{sandbox.PoolLabel: fencedPool}},
		Repair:   v1alpha1.PoolRepairPolicy{FenceAfter: "30s"},
	}
	if _, err := c.AddPool(ctx, sandbox.Pool{Name: fencedPool, Replicas: 2, Platform: platform}); err != nil {
		return entry, err
	}
	pod, err := c.AddStatefulSet(ctx, sandbox.Workload{Name: fencedPool, Pool: fencedPool, Volume: true})
	if err != nil {
		return entry, err
	}
	fmt.Printf("The pool %s has fenceAfter: 30s, and a workload with a volume on %s.\n", fencedPool, pod.Spec.NodeName)
	return entry, nil
}

// cloudFaults are the commands that need -cloud.
func cloudFaults(api *cloudapi.API, platform sandbox.Platform) []fault {
	switch platform {
	case sandbox.VSphere:
		return vCenterFaults()
	case sandbox.BareMetal:
		return rackFaults()
	}
	refuse := func(refusal cloudapi.Refusal) cause {
		return onInstance(func(_ *sandbox.SimCloud, id string) error {
			api.Refuse(refusal, id)
			return nil
		})
	}
	faults := []fault{
		{"forbid-switch", "MACHINE", "the cloud answers its stops and starts with 403", refuse(cloudapi.Forbidden)},
		{"throttle-switch", "MACHINE", "the cloud throttles them", refuse(cloudapi.Throttled)},
		{"stall-switch", "MACHINE", "the cloud takes them, and cannot reach the hypervisor",
			onInstance(func(s *sandbox.SimCloud, id string) error { return s.SetHypervisorReachable(id, false) })},
		{"fix-switch", "MACHINE", "end all three; a stalled stop lands", onInstance(func(s *sandbox.SimCloud, id string) error {
			api.Refuse(cloudapi.NoRefusal, id)
			return s.SetHypervisorReachable(id, true)
		})},
		{"switches", "MACHINE", "count its stops and starts", onInstance(func(_ *sandbox.SimCloud, id string) error {
			count := api.Switches(id)
			fmt.Printf("Stops taken: %d. Starts taken: %d. Requests not taken: %d.\n", count.Stops, count.Starts, count.NotTaken)
			return nil
		})},
	}
	if platform != sandbox.AWS {
		return faults
	}
	return append(faults,
		fault{"spot", "MACHINE", "make it a spot instance",
			onInstance(func(s *sandbox.SimCloud, id string) error { return s.SetSpot(id, true) })},
		fault{"instance-store", "MACHINE", "give it a type with instance store",
			onInstance(func(s *sandbox.SimCloud, id string) error { return s.SetInstanceStore(id, true) })})
}

func onInstance(change func(s *sandbox.SimCloud, providerID string) error) cause {
	return func(ctx context.Context, c *sandbox.Cluster, machine string) error {
		m, err := c.Machine(ctx, machine)
		if err != nil {
			return err
		}
		if m.Spec.ProviderID == nil {
			return fmt.Errorf("%s has no instance", machine)
		}
		return change(c.Sim, *m.Spec.ProviderID)
	}
}
