package main

import (
	"context"
	"os"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
	"github.com/machineguard/machineguard/test/sandbox/incident"
)

// site is a cluster on one cloud. machineguard has credentials for only one, so each cloud needs its own.
type site struct {
	platform sandbox.Platform
	cluster  *sandbox.Cluster
	// guard is nil when the stock controllers are on their own.
	guard *sandbox.Replica
}

func (s *site) start(ctx context.Context) (err error) {
	s.cluster, err = sandbox.Start(ctx, sandbox.Options{
		NodeGrace: sandbox.ShortNodeGrace, AttachmentCheck: sandbox.ShortAttachmentCheck, Workers: 4, Progress: os.Stdout,
	})
	return err
}

func (s *site) setUp(ctx context.Context) error {
	own := slices.DeleteFunc(allIncidents(), func(i incident.Incident) bool { return i.Platform != s.platform })
	return incident.SetUp(ctx, s.cluster, checkTimeout, own...)
}

func (s *site) install(ctx context.Context) error {
	api, err := cloudapi.Serve(s.cluster, s.platform, 1)
	if err != nil {
		return err
	}
	policy := v1alpha1.GuardPolicySpec{Drain: v1alpha1.DrainPolicy{UnreachableTimeout: unreachableTimeout}}
	if hung := incident.HungHost(); hung.Platform == s.platform {
		policy.Pools = []v1alpha1.PoolPolicy{{
			Name:     hung.Name,
			Selector: v1alpha1.PoolSelector{MatchLabels: map[string]v1alpha1.LabelValue{sandbox.PoolLabel: v1alpha1.LabelValue(hung.Name)}},
			Repair:   v1alpha1.PoolRepairPolicy{FenceAfter: fenceAfter},
		}}
	}
	s.guard, err = s.cluster.Guard(ctx, policy, sandbox.ReplicaOptions{Args: api.Args})
	return err
}

func (d *demo) sites() []*site { return []*site{&d.site, &d.aws} }

// onBoth announces a step, and takes it in both clusters at once.
func (d *demo) onBoth(ctx context.Context, what string, step func(*site, context.Context) error) error {
	return d.step(what, func() error {
		g, ctx := errgroup.WithContext(ctx)
		for _, s := range d.sites() {
			g.Go(func() error { return step(s, ctx) })
		}
		return g.Wait()
	})
}
