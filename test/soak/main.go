// Soak runs two replicas of machineguard through a bounded time of churn, and checks what must hold afterwards.
// ../bench/README.md has the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
)

const poolSize = 4

type soak struct {
	duration time.Duration
	appliers int
	pools    int
	seed     uint64

	*sandbox.Cluster
	cloud *cloudapi.API
	start time.Time

	faults, leaderKills atomic.Int64
	ledger              ledger
	bait                []bait
	usage               map[*sandbox.Replica][]usage
}

func main() {
	s := &soak{}
	sandbox.Main(s.defineFlags, s.run)
}

func (s *soak) defineFlags() {
	flag.DurationVar(&s.duration, "duration", 15*time.Minute, "how long the churn lasts")
	flag.IntVar(&s.appliers, "appliers", 50, "clients that each apply a health check about once a second")
	flag.IntVar(&s.pools, "pools", 8, "pools that each suffer one fault after another")
	flag.Uint64Var(&s.seed, "seed", 1, "seed of the faults and the cloud's errors")
}

func (s *soak) run(ctx context.Context) (err error) {
	if s.duration < 2*time.Minute || s.appliers < 1 || s.pools < 1 {
		return errors.New("-duration must be at least 2m, and -appliers and -pools at least 1")
	}
	s.start = time.Now()
	s.progress("starting the cluster")
	// Kubernetes' default grace, as a shorter one does not outlast the API server's restart.
	s.Cluster, err = sandbox.Start(ctx, sandbox.Options{Workers: 8, APIAudit: true, APIAuditUser: sandbox.GuardUser})
	if err != nil {
		return err
	}
	defer func() { err = s.Finish(ctx, err) }()
	if err := s.setUp(ctx); err != nil {
		return err
	}

	s.start = time.Now()
	s.progress("churning for %s with seed %d", s.duration, s.seed)
	g, churn := errgroup.WithContext(ctx)
	g.Go(func() error { return s.disrupt(churn) })
	for i := range s.appliers {
		g.Go(func() error { return s.apply(churn, i) })
	}
	for i := range s.pools {
		g.Go(func() error { return s.breakPool(churn, i) })
	}
	// The other checks may explain why the churn failed.
	churnErr := g.Wait()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(churnErr, s.verify(ctx))
}

func (s *soak) setUp(ctx context.Context) (err error) {
	if s.cloud, err = cloudapi.Serve(s.Cluster, sandbox.OpenStack, s.seed); err != nil {
		return err
	}
	s.cloud.SetErrorRate(0.3)
	policy := v1alpha1.GuardPolicySpec{
		Drain: v1alpha1.DrainPolicy{Timeout: "30s", UnreachableTimeout: "20s"},
		Repair: v1alpha1.RepairPolicy{
			Delay: "2s", Backoff: v1alpha1.BackoffPolicy{Initial: "5s", Max: "20s"}, MaxPerHour: new(int32(10000)),
		},
	}
	if _, err := s.Guard(ctx, policy, s.replicaOptions()); err != nil {
		return err
	}
	if _, err := s.StartReplica(ctx, s.replicaOptions()); err != nil {
		return err
	}
	g, groupCtx := errgroup.WithContext(ctx)
	for _, name := range s.poolNames() {
		g.Go(func() error {
			_, err := s.AddPool(groupCtx, sandbox.Pool{Name: name, Replicas: poolSize})
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	return s.layBait(ctx)
}

func (s *soak) replicaOptions() sandbox.ReplicaOptions {
	return sandbox.ReplicaOptions{Args: s.cloud.Args}
}

func poolName(i int) string { return fmt.Sprint("churn-", i) }

func (s *soak) poolNames() []string {
	names := []string{steadyPool}
	for i := range s.pools {
		names = append(names, poolName(i))
	}
	return names
}

func (s *soak) churning(ctx context.Context) bool {
	return ctx.Err() == nil && time.Since(s.start) < s.duration
}

// random gives each actor a stream of its own, so that scheduling does not change what it draws.
func (s *soak) random(stream int) *rand.Rand { return rand.New(rand.NewPCG(s.seed, uint64(stream))) }

func (s *soak) progress(format string, args ...any) {
	fmt.Fprintf(os.Stderr, "[%s] %s\n", time.Since(s.start).Round(time.Second), fmt.Sprintf(format, args...))
}
