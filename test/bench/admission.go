package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/test/sandbox"
)

const warmUpRounds = 100

func (b *scaleBench) measureAdmission(ctx context.Context, guard *sandbox.Replica) error {
	progress("admitting %d checks in each arm at %d Machines", b.requests, b.size)
	if err := b.registerArms(ctx, guard); err != nil {
		return err
	}
	arms := []string{armNone, armCEL, armDoNothing, armGuard}
	for _, arm := range arms {
		if err := sandbox.Until(ctx, "the arm "+arm+" to be in force", func() error {
			_, err := b.admit(ctx, arm, canary, time.Second)
			if denied := err != nil && strings.Contains(err.Error(), "denied"); denied != (arm != armNone) {
				return fmt.Errorf("an unsafe check got: %w", err)
			}
			return nil
		}); err != nil {
			return err
		}
	}

	times := map[string]samples{}
	order := rand.New(rand.NewPCG(1, 0))
	start := time.Now()
	for round := -warmUpRounds; round < b.requests; round++ {
		for _, i := range order.Perm(len(arms)) {
			took, err := b.admit(ctx, arms[i], "whole-fleet", 5*time.Minute)
			if err != nil {
				return fmt.Errorf("arm %s: %w", arms[i], err)
			}
			if round >= 0 {
				times[arms[i]] = append(times[arms[i]], took)
			}
		}
	}
	reads, writes, err := b.apiCalls(start)

	row := []string{strconv.Itoa(b.size)}
	for _, arm := range arms {
		row = append(row, millis(times[arm].quantile(0.5))+" / "+millis(times[arm].quantile(0.99)))
	}
	against := func(q float64) string { return ratio(times[armGuard].quantile(q), times[armDoNothing].quantile(q)) }
	b.latency.add(append(row, against(0.5)+" / "+against(0.99), strconv.Itoa(reads+writes))...)
	return err
}

// admit times a dry-run create of a check that selects every Machine, and so overlaps every stored check.
func (b *scaleBench) admit(ctx context.Context, arm, name string, timeout time.Duration) (time.Duration, error) {
	check := sandbox.HealthCheck(name, "40%", timeout)
	check.Labels = map[string]string{armLabel: arm}
	check.Spec.Selector.MatchLabels = map[string]string{sandbox.RoleLabel: sandbox.Worker}
	start := time.Now()
	err := b.Client.Create(ctx, check, client.DryRunAll)
	return time.Since(start), err
}
