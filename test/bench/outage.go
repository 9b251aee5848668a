package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
)

const (
	outageNodes = 100
	// failingZone has a third of the Nodes, which is no storm of the whole cluster.
	failingZone = 0
	cutOffFor   = 5 * time.Minute
	// crashLoopFor is longer than fenceAfter and than Kubernetes' own grace, so every Lease is old when it ends.
	crashLoopFor = time.Minute
	// hangLimit is past the time that a fence takes when it waits for Ready=Unknown.
	hangLimit = 3 * time.Minute
)

// An outage is a fault, and how many fences it should cause.
type outage struct {
	name  string
	cause func(*outageCluster, context.Context) error
	want  int
}

// fenceCount has both ends of a fence: machineguard's records, and the stops that the cloud took.
type fenceCount struct{ recorded, stops int }

// benchOutages gives each run a cluster, in which the outages follow one another.
func benchOutages(ctx context.Context, runs int) error {
	outages := []outage{
		{"The API server is killed, and starts again", (*outageCluster).restartAPIServer, 0},
		{fmt.Sprintf("The API server crashes as it starts, for %s", crashLoopFor), (*outageCluster).crashLoopAPIServer, 0},
		{fmt.Sprintf("One of %d zones is cut off for %s", zones, cutOffFor), (*outageCluster).cutOffZone, 0},
		// Without this, a machineguard that cannot fence at all would pass.
		{"Then one host hangs", (*outageCluster).hangOneHost, 1},
	}
	progress("starting %d clusters of %d Nodes in fenced pools", runs, outageNodes)
	counts := make([][]fenceCount, runs)
	line := newStartLine(runs)
	g, ctx := errgroup.WithContext(ctx)
	for run := range runs {
		g.Go(func() (err error) {
			counts[run], err = new(outageCluster).play(ctx, line, outages)
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	t := newTable(fmt.Sprintf("Outages under %d Nodes in fenced pools, in all of %d runs", outageNodes, runs),
		"Fault", "Fences recorded", "Stops that the cloud took", "Expected")
	defer t.print()
	var failures error
	for i, o := range outages {
		var sum fenceCount
		for run := range runs {
			count := counts[run][i]
			sum = fenceCount{sum.recorded + count.recorded, sum.stops + count.stops}
			if count != (fenceCount{o.want, o.want}) {
				failures = errors.Join(failures, fmt.Errorf("%s, in run %d: %+v, want %d of each", o.name, run+1, count, o.want))
			}
		}
		t.add(o.name, strconv.Itoa(sum.recorded), strconv.Itoa(sum.stops), strconv.Itoa(o.want*runs))
	}
	return failures
}

type outageCluster struct {
	*sandbox.Cluster
	replica sandbox.ReplicaOptions
}

func (c *outageCluster) play(ctx context.Context, line *startLine, outages []outage) (counts []fenceCount, err error) {
	defer func() {
		if c.Cluster != nil {
			err = c.Finish(ctx, err)
		}
	}()
	if err := line.join(func() error { return c.prepare(ctx) }); err != nil {
		return nil, err
	}
	playing, stop := context.WithCancel(ctx)
	var replicas errgroup.Group
	for _, replica := range c.Replicas() {
		replicas.Go(func() error { return c.keepRunning(playing, replica) })
	}
	defer func() {
		stop()
		err = errors.Join(err, replicas.Wait())
	}()
	if err := c.calmDown(ctx); err != nil {
		return nil, err
	}
	var before fenceCount
	for _, o := range outages {
		progress("%s", o.name)
		if err := o.cause(c, ctx); err != nil {
			return nil, fmt.Errorf("%s: %w", o.name, err)
		}
		after, err := c.countFences(ctx)
		if err != nil {
			return nil, err
		}
		counts = append(counts, fenceCount{after.recorded - before.recorded, after.stops - before.stops})
		before = after
	}
	return counts, nil
}

// prepare adds no health check, so that nothing but a fence could touch an instance.
func (c *outageCluster) prepare(ctx context.Context) (err error) {
	c.Cluster, err = sandbox.Start(ctx, sandbox.Options{Workers: 4})
	if err != nil {
		return err
	}
	for zone := range zones {
		pool := benchPool(zone)
		pool.Replicas = int32((outageNodes + zone) / zones)
		if _, err := c.AddPool(ctx, pool); err != nil {
			return err
		}
	}
	api, err := cloudapi.Serve(c.Cluster, sandbox.OpenStack, 1)
	if err != nil {
		return err
	}
	c.replica = sandbox.ReplicaOptions{Args: api.Args}
	if _, err := c.Guard(ctx, fencingEverywhere, c.replica); err != nil {
		return err
	}
	_, err = c.StartReplica(ctx, c.replica)
	return err
}

// keepRunning does a kubelet's job: a leader that loses the API server for long exits, and is started again.
func (c *outageCluster) keepRunning(ctx context.Context, replica *sandbox.Replica) error {
	opts := c.replica
	opts.NoWait = true
	for sandbox.Sleep(ctx, time.Second) {
		if !replica.Exited() {
			continue
		}
		// Its token comes from the API server.
		err := sandbox.Until(ctx, "a new replica", func() (err error) {
			replica, err = c.StartReplica(ctx, opts)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *outageCluster) countFences(ctx context.Context) (fenceCount, error) {
	var count fenceCount
	for _, instance := range c.Sim.Records("") {
		for _, operation := range instance.Operations {
			if operation.Switch == sandbox.SwitchStop {
				count.stops++
			}
		}
	}
	repairs, err := c.Repairs(ctx, "")
	for _, repair := range repairs {
		if repair.Spec.Action == v1alpha1.ActionFence {
			count.recorded++
		}
	}
	return count, err
}
