package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/incident"
)

// benchPlatforms plays a hung host on vSphere and on bare metal, and a destroyed VM on vSphere.
func benchPlatforms(ctx context.Context, s settings) error {
	var arms []*incidentArm
	for _, p := range []struct {
		id       string
		platform sandbox.Platform
	}{{"vsphere", sandbox.VSphere}, {"baremetal", sandbox.BareMetal}} {
		plays := incident.On(p.platform)
		arms = append(arms, &incidentArm{id: "stock", name: "stock alone", plays: plays})
		for _, i := range plays {
			arm := &incidentArm{id: p.id, name: "--cloud=" + p.id, guarded: true, cloud: p.platform, plays: []incident.Incident{i}}
			// Hosts that hang together wait for Ready=Unknown, so each run of a fence has its own cluster.
			if i.Action == v1alpha1.ActionFence {
				arm.name, arm.policy, arm.apart = arm.name+", fenced", fencingEverywhere, true
			}
			arms = append(arms, arm)
		}
	}
	timing := timers{check: 5 * time.Minute, calm: lateLeaseMemory, limit: 16 * time.Minute}
	arms, err := playArms(ctx, s, timing, arms)
	if err != nil {
		return err
	}
	printPlatforms(arms, timing.limit)
	printClocks(arms)
	var failures error
	for _, arm := range arms {
		failures = errors.Join(failures, arm.judge())
		// In the other arms the provider, or the fault itself, powers the VM off to destroy it.
		if arm.apart {
			failures = errors.Join(failures, arm.judgeSwitches())
		}
	}
	return failures
}

func printPlatforms(arms []*incidentArm, limit time.Duration) {
	t := newTable("vSphere and bare metal, at default timers: median (fastest to slowest)",
		"Platform", "Incident", "Arm", "Workload runs again", "The same instance serves again, after that", "Instances kept")
	defer t.print()
	for _, arm := range arms {
		for _, i := range arm.plays {
			times := timeFences(arm.runs[i.Name])
			if !arm.apart {
				times.back = nil
			}
			t.add(string(i.Platform), i.Name, arm.name, times.running.spread(limit), times.back.spread(limit),
				fmt.Sprintf("%d of %d", times.kept, len(times.running)))
		}
	}
}

// benchWithoutCloud shows what the clouds' libraries cost a replica that uses none of them.
func benchWithoutCloud(ctx context.Context, s settings) (err error) {
	const machines = 500
	c, err := sandbox.Start(ctx, sandbox.Options{NoControllers: true})
	if err != nil {
		return err
	}
	defer func() { err = c.Finish(ctx, err) }()
	b := &scaleBench{settings: s, fleet: fleet{Cluster: c}}
	binary, err := sandbox.Binary()
	if err != nil {
		return err
	}
	file, err := os.Stat(binary)
	if err := errors.Join(err, c.InstallWithoutWebhooks(ctx), c.SetPolicy(ctx, v1alpha1.GuardPolicySpec{}), b.grow(ctx, machines)); err != nil {
		return err
	}
	t := newTable("Without --cloud", "Machines", "Binary", "Run", "Peak resident after "+s.idle.String())
	defer t.print()
	for run := range s.runs {
		peak, err := b.peakWithoutCloud(ctx)
		if err != nil {
			return err
		}
		t.add(fmt.Sprint(machines), fmt.Sprintf("%.1f MiB", float64(file.Size())/(1<<20)), fmt.Sprint(run+1), peak)
	}
	return nil
}

func (b *scaleBench) peakWithoutCloud(ctx context.Context) (string, error) {
	guard, _, err := b.startGuard(ctx)
	if err != nil {
		return "", err
	}
	if err := errors.Join(b.settle(ctx), pause(ctx, b.idle)); err != nil {
		return "", err
	}
	peak, err := peakMemory(guard.PID())
	return peak, errors.Join(err, guard.Terminate())
}
