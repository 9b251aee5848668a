package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/machineguard/machineguard/test/sandbox"
)

// measureIdle watches a healthy fleet for several spells in a row. Calls are counted over all of them.
func (b *scaleBench) measureIdle(ctx context.Context, label string, guard *sandbox.Replica) error {
	progress("watching %d healthy Machines %d times for %s", b.size, b.runs, b.idle)
	cloudBefore, _ := b.cloud.Calls()
	start, renewalsBefore := time.Now(), b.renewals.Load()
	var cpuPerSecond samples
	updates := int(b.idle * time.Duration(b.size) / b.statusPeriod)
	for run := range b.runs {
		cpu, err := b.idleSpell(ctx, guard, run*updates, updates)
		if err != nil {
			return err
		}
		cpuPerSecond = append(cpuPerSecond, cpu)
	}
	elapsed, renewals := time.Since(start), b.renewals.Load()-renewalsBefore
	cloudAfter, _ := b.cloud.Calls()
	reads, writes, err := b.apiCalls(start)
	share := func(q float64) float64 { return 100 * cpuPerSecond.quantile(q).Seconds() }
	b.quiet.add(label, elapsed.Round(time.Second).String(), strconv.FormatInt(renewals, 10), strconv.Itoa(b.runs*updates),
		strconv.Itoa(writes), strconv.Itoa(reads), strconv.Itoa(cloudAfter-cloudBefore),
		fmt.Sprintf("%.2f%% (%.2f%% to %.2f%%)", share(0.5), share(0), share(1)))
	return err
}

// idleSpell updates the status of a number of Nodes from the first on, and returns machineguard's CPU time per second.
func (b *scaleBench) idleSpell(ctx context.Context, guard *sandbox.Replica, first, updates int) (time.Duration, error) {
	before, err := cpuTime(guard.PID())
	if err != nil {
		return 0, err
	}
	start, gap := time.Now(), b.statusPeriod/time.Duration(b.size)
	if err := each(ctx, 0, updates, func(ctx context.Context, i int) error {
		if err := pause(ctx, time.Until(start.Add(time.Duration(i)*gap))); err != nil {
			return err
		}
		return b.patchReady(ctx, machineName((first+i)%b.size), fmt.Sprintf(`"lastHeartbeatTime": %q`, time.Now().UTC().Format(time.RFC3339)))
	}); err != nil {
		return 0, err
	}
	if err := pause(ctx, time.Until(start.Add(b.idle))); err != nil {
		return 0, err
	}
	after, err := cpuTime(guard.PID())
	return time.Duration(float64(after-before) / time.Since(start).Seconds()), err
}
