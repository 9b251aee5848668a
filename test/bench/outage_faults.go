package main

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/test/sandbox"
)

func (c *outageCluster) restartAPIServer(ctx context.Context) error {
	if err := c.RestartAPIServer(ctx); err != nil {
		return err
	}
	return c.calmDown(ctx)
}

func (c *outageCluster) crashLoopAPIServer(ctx context.Context) error {
	const life = time.Second / 2
	for end := time.Now().Add(crashLoopFor); time.Now().Before(end) && ctx.Err() == nil; {
		brief, cancel := context.WithTimeout(ctx, life)
		err := c.RestartAPIServer(brief)
		cancel()
		if err == nil {
			return errors.New("the API server was ready before it was killed again")
		}
	}
	return c.restartAPIServer(ctx)
}

func (c *outageCluster) cutOffZone(ctx context.Context) error {
	instances := c.Sim.Records(benchPool(failingZone).Name)
	partition := func(on bool) (err error) {
		for _, instance := range instances {
			err = errors.Join(err, c.Partition(instance.Spec.Name, on))
		}
		return err
	}
	if err := errors.Join(partition(true), pause(ctx, cutOffFor)); err != nil {
		return err
	}
	// This only shows that the fault was real.
	if err := c.WaitForNode(ctx, instances[0].Spec.Name, corev1.ConditionUnknown); err != nil {
		return err
	}
	if err := partition(false); err != nil {
		return err
	}
	return c.calmDown(ctx)
}

// hangOneHost returns once the host is being stopped, or at a limit. The count of fences tells which.
func (c *outageCluster) hangOneHost(ctx context.Context) error {
	pool := benchPool(failingZone).Name
	if err := c.Hang(c.Sim.Records(pool)[0].Spec.Name, true); err != nil {
		return err
	}
	for end := time.Now().Add(hangLimit); time.Now().Before(end) && sandbox.Sleep(ctx, time.Second); {
		if len(c.Sim.Records(pool)[0].Operations) > 0 {
			break
		}
	}
	return ctx.Err()
}

// calmDown waits until machineguard has forgotten a fault's late Leases, so that the next fault is not helped by them.
func (c *outageCluster) calmDown(ctx context.Context) error { return pause(ctx, lateLeaseMemory) }
