package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
	"github.com/machineguard/machineguard/test/sandbox/incident"
)

// incidentArm is one cluster. A process of machineguard talks to one cloud, so credentials take a cluster for each.
type incidentArm struct {
	name    string
	guarded bool
	cloud   sandbox.Platform
	runs    []*incident.Run
	sim     *sandbox.SimCloud
}

type timers struct {
	nodeGrace, check time.Duration
	policy           v1alpha1.GuardPolicySpec
	// limit ends an arm that has not healed.
	limit time.Duration
}

func benchIncidents(ctx context.Context, s settings) error {
	title, timing := "Incidents at default timers", timers{check: 5 * time.Minute, limit: 15 * time.Minute}
	if s.quick {
		title = "Incidents at shortened timers"
		timing = timers{sandbox.ShortNodeGrace, 20 * time.Second, v1alpha1.GuardPolicySpec{Drain: v1alpha1.DrainPolicy{UnreachableTimeout: "30s"}}, 4 * time.Minute}
	}
	var arms []*incidentArm
	for _, id := range s.arms {
		arms = append(arms, map[string]*incidentArm{
			"stock":     {name: "stock alone"},
			"none":      {name: "machineguard", guarded: true},
			"openstack": {name: "with credentials", guarded: true, cloud: sandbox.OpenStack},
			"aws":       {name: "with credentials", guarded: true, cloud: sandbox.AWS},
		}[id])
	}
	progress("playing the incidents for up to %s, in the arms %v", timing.limit, s.arms)
	// Starting a cluster is the only heavy part, so none breaks until all are up.
	var up sync.WaitGroup
	up.Add(len(arms))
	g, ctx := errgroup.WithContext(ctx)
	for _, arm := range arms {
		g.Go(func() error { return arm.play(ctx, timing, &up) })
	}
	if err := g.Wait(); err != nil {
		return err
	}

	t := newTable(title+": total (Kubernetes + provider + machineguard)", "Incident", "Arm", "Pool whole", "Workload runs again")
	defer t.print()
	var unhealed error
	for _, i := range incident.All() {
		for _, arm := range arms {
			for _, run := range arm.runs {
				if run.Name != i.Name {
					continue
				}
				t.add(i.Name, arm.name, arm.describe(run, incident.PoolWhole, timing), arm.describe(run, incident.WorkloadRuns, timing))
				if arm.guarded && !run.Healed() {
					unhealed = errors.Join(unhealed, fmt.Errorf("%s did not heal in the arm %q", i.Name, arm.name))
				}
			}
		}
	}
	return unhealed
}

func (a *incidentArm) play(ctx context.Context, timing timers, up *sync.WaitGroup) (err error) {
	isUp := sync.OnceFunc(up.Done)
	defer isUp()
	// With one worker, the stuck drain would delay the other incidents of its cluster.
	c, err := sandbox.Start(ctx, sandbox.Options{NodeGrace: timing.nodeGrace, Workers: 4})
	if err != nil {
		return err
	}
	defer func() { err = c.Finish(ctx, err) }()
	a.sim = c.Sim
	incidents := slices.DeleteFunc(incident.All(), func(i incident.Incident) bool { return a.cloud != "" && i.Platform != a.cloud })
	if err := incident.SetUp(ctx, c, timing.check, incidents...); err != nil {
		return err
	}
	if err := a.install(ctx, c, timing.policy); err != nil {
		return err
	}
	isUp()
	up.Wait()

	for _, i := range incidents {
		run, err := i.Break(ctx, c)
		if err != nil {
			return err
		}
		a.runs = append(a.runs, run)
	}
	bounded, cancel := context.WithTimeout(ctx, timing.limit)
	defer cancel()
	var wg sync.WaitGroup
	for _, run := range a.runs {
		// Not healing is a result, which the run holds.
		wg.Go(func() {
			_ = run.Follow(bounded, func(n incident.Note) { progress("%s, %s: %s", run.Name, a.name, n.Text) })
		})
	}
	wg.Wait()
	return ctx.Err()
}

func (a *incidentArm) install(ctx context.Context, c *sandbox.Cluster, policy v1alpha1.GuardPolicySpec) error {
	if !a.guarded {
		return nil
	}
	var opts sandbox.ReplicaOptions
	if a.cloud != "" {
		api, err := cloudapi.Serve(c, a.cloud, 1)
		if err != nil {
			return err
		}
		opts.Args = api.Args
	}
	_, err := c.Guard(ctx, policy, opts)
	return err
}

// describe gives the time until a step, and whose time it was.
func (a *incidentArm) describe(run *incident.Run, step incident.Step, timing timers) string {
	total, reached := run.Reached(step)
	if !reached {
		return fmt.Sprintf("not in %.0f min", timing.limit.Minutes())
	}
	acted, _ := run.Reached(incident.Acted)
	if acted == 0 {
		return fmt.Sprintf("%.0f s", total.Seconds())
	}
	// noticed is when Kubernetes shows the trouble, and knowable when the provider or the cloud could confirm it.
	noticed, _ := run.Reached(incident.NodeDown)
	knowable, _ := run.Reached(incident.Stuck)
	if run.Action == v1alpha1.ActionSkipDrain {
		// The health check's own timeout counts as Kubernetes'.
		noticed = knowable
	}
	for _, instance := range a.sim.Records(run.Name) {
		if instance.Spec.Name == run.Victim && run.Platform == sandbox.AWS {
			knowable = instance.Deleted.Sub(run.Started)
		}
	}
	whole, _ := run.Reached(incident.PoolWhole)

	// Each share ends at a mark, or with the total.
	var spent time.Duration
	until := func(mark time.Duration) float64 {
		share := max(min(mark, total)-spent, 0)
		spent += share
		return share.Seconds()
	}
	kubernetes := until(noticed)
	provider := until(knowable)
	ours := until(acted)
	provider += until(whole)
	kubernetes += until(total)
	return fmt.Sprintf("%.0f s (%.0f + %.0f + %.0f)", total.Seconds(), kubernetes, provider, ours)
}
