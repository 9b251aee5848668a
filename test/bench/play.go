package main

import (
	"context"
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

// stagger is the time from one run's faults to the next's. Five runs then fall evenly on a Lease's 10 s, the pod
// collector's 20 s and the attachment check's 60 s.
const stagger = 12 * time.Second

// incidentArm is one way to run a cluster. A process of machineguard talks to one cloud, so credentials take an arm for each.
type incidentArm struct {
	// id is its value of -arms.
	id, name string
	guarded  bool
	cloud    sandbox.Platform
	policy   v1alpha1.GuardPolicySpec
	// apart gives each run a cluster of its own. Otherwise they share one.
	apart bool
	plays []incident.Incident

	mu sync.Mutex
	// runs holds the runs of each incident, by its name.
	runs map[string][]*incident.Run
	// clocks is empty for an arm without machineguard.
	clocks []clocks
}

type timers struct {
	nodeGrace, check time.Duration
	// calm is how long the clusters are left alone before the first fault.
	calm time.Duration
	// limit ends a run that has not healed.
	limit time.Duration
}

// startLine holds every cluster's faults until all are up, since starting one is the only heavy part.
type startLine struct {
	starting chan struct{}
	up       sync.WaitGroup
}

func newStartLine(clusters int) *startLine {
	const atOnce = 3
	line := &startLine{starting: make(chan struct{}, atOnce)}
	line.up.Add(clusters)
	return line
}

// join prepares one cluster in its turn, and then waits for the others.
func (l *startLine) join(prepare func() error) error {
	l.starting <- struct{}{}
	err := prepare()
	<-l.starting
	l.up.Done()
	if err == nil {
		l.up.Wait()
	}
	return err
}

// playArms plays those of the arms that were asked for, side by side, and returns them with their runs.
func playArms(ctx context.Context, s settings, timing timers, arms []*incidentArm) ([]*incidentArm, error) {
	arms = slices.DeleteFunc(arms, func(a *incidentArm) bool { return !s.hasArm(a.id) })
	var clusters []*incidentCluster
	for _, arm := range arms {
		arm.runs = map[string][]*incident.Run{}
		for run := range s.runs {
			if arm.apart || run == 0 {
				clusters = append(clusters, &incidentCluster{arm: arm, timing: timing})
			}
			clusters[len(clusters)-1].addRun(run, s.runs)
		}
	}
	progress("playing each incident %d times for up to %s, in %d clusters", s.runs, timing.limit, len(clusters))
	line := newStartLine(len(clusters))
	g, ctx := errgroup.WithContext(ctx)
	for _, cluster := range clusters {
		g.Go(func() error { return cluster.play(ctx, line) })
	}
	return arms, g.Wait()
}

// incidentCluster plays some runs of an arm.
type incidentCluster struct {
	*sandbox.Cluster
	arm    *incidentArm
	timing timers
	faults []fault
}

// A fault is one run of one incident. The run's copy of the incident has a name, and so a pool and a zone, of its own.
type fault struct {
	incident.Incident
	original string
	delay    time.Duration
	// afterRenewal is when in its Lease's period the victim is hit, in an arm whose runs are apart.
	afterRenewal time.Duration
}

func (c *incidentCluster) addRun(run, runs int) {
	for _, i := range c.arm.plays {
		f := fault{
			Incident:     i,
			original:     i.Name,
			delay:        time.Duration(1+run) * stagger,
			afterRenewal: leasePeriod * time.Duration(2*run+1) / time.Duration(2*runs),
		}
		f.Name = fmt.Sprint(i.Name, "-", run+1)
		c.faults = append(c.faults, f)
	}
}

func (c *incidentCluster) play(ctx context.Context, line *startLine) (err error) {
	defer func() {
		if c.Cluster != nil {
			err = c.Finish(ctx, err)
		}
	}()
	if err := line.join(func() error { return c.prepare(ctx) }); err != nil {
		return err
	}
	g, playing := errgroup.WithContext(ctx)
	for _, f := range c.faults {
		g.Go(func() error { return c.playFault(playing, f) })
	}
	return g.Wait()
}

func (c *incidentCluster) prepare(ctx context.Context) (err error) {
	// A stuck drain holds a worker, and would delay the other incidents of its cluster.
	workers := 4 * len(c.faults) / len(c.arm.plays)
	c.Cluster, err = sandbox.Start(ctx, sandbox.Options{NodeGrace: c.timing.nodeGrace, Workers: workers, CachedReads: true})
	if err != nil {
		return err
	}
	var incidents []incident.Incident
	for _, f := range c.faults {
		incidents = append(incidents, f.Incident)
	}
	if err := incident.SetUp(ctx, c.Cluster, c.timing.check, incidents...); err != nil || !c.arm.guarded {
		return err
	}
	var opts sandbox.ReplicaOptions
	if c.arm.cloud != "" {
		api, err := cloudapi.Serve(c.Cluster, c.arm.cloud, 1)
		if err != nil {
			return err
		}
		opts.Args = api.Args
	}
	_, err = c.Guard(ctx, c.arm.policy, opts)
	return err
}

func (c *incidentCluster) playFault(ctx context.Context, f fault) error {
	if err := pause(ctx, c.timing.calm+f.delay); err != nil {
		return err
	}
	// The Leases of different clusters are not in step, so there the stagger would leave their timing to luck.
	if c.arm.apart {
		if err := waitForRenewal(ctx, c.Cluster, f.Name, f.afterRenewal); err != nil {
			return err
		}
	}
	run, err := f.Break(ctx, c.Cluster)
	if err != nil {
		return err
	}
	bounded, cancel := context.WithTimeout(ctx, c.timing.limit)
	defer cancel()
	// Not healing is a result, which the run holds.
	_ = run.Follow(bounded, func(note incident.Note) {
		progress("%s, %s, after %.0f s: %s", f.Name, c.arm.name, note.After.Seconds(), note.Text)
	})
	var timed []clocks
	if c.arm.guarded {
		both, err := readClocks(ctx, c.Cluster, run)
		if err != nil {
			return err
		}
		timed = append(timed, both)
	}
	c.arm.mu.Lock()
	defer c.arm.mu.Unlock()
	c.arm.clocks = append(c.arm.clocks, timed...)
	c.arm.runs[f.original] = append(c.arm.runs[f.original], run)
	return ctx.Err()
}
