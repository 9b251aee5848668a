package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/incident"
)

func benchIncidents(ctx context.Context, s settings) error {
	title := "Incidents at default timers"
	timing := timers{check: 5 * time.Minute, limit: 14 * time.Minute}
	arms := []*incidentArm{
		{id: "stock", name: "stock alone"},
		{id: "none", name: "no credentials", guarded: true},
		{id: "openstack", name: "OpenStack credentials", guarded: true, cloud: sandbox.OpenStack},
		{id: "aws", name: "AWS credentials", guarded: true, cloud: sandbox.AWS},
	}
	for _, arm := range arms {
		arm.plays = incidentsOn(arm.cloud)
	}
	if s.quick {
		title = "Incidents at shortened timers"
		timing = timers{nodeGrace: sandbox.ShortNodeGrace, check: 20 * time.Second, limit: 4 * time.Minute}
		for _, arm := range arms {
			arm.policy.Drain.UnreachableTimeout = "30s"
		}
	}
	arms, err := playArms(ctx, s, timing, arms)
	if err != nil {
		return err
	}
	printIncidents(title, arms, timing.limit)
	printClocks(arms)
	var failures error
	for _, arm := range arms {
		failures = errors.Join(failures, arm.judge())
	}
	return failures
}

// incidentsOn returns those that credentials for a cloud can see, or all of them for no cloud.
func incidentsOn(cloud sandbox.Platform) []incident.Incident {
	var plays []incident.Incident
	for _, i := range incident.WithVolumes() {
		// On AWS this is an instance that is terminated with no time spent shutting down.
		if i.Name == "instance-deleted" && cloud == sandbox.AWS {
			i.Platform = sandbox.AWS
		}
		if cloud == "" || i.Platform == cloud {
			plays = append(plays, i)
		}
	}
	return plays
}

// judge fails for a history that mistimes a workload, for a pulled disk, and for what machineguard should have healed.
// Without credentials that is the pool: the volume is left to Kubernetes.
func (a *incidentArm) judge() error {
	failures := a.judgeClocks()
	for _, runs := range a.runs {
		for _, run := range runs {
			failures = errors.Join(failures, run.Harm())
			_, whole := run.Reached(incident.PoolWhole)
			poolIsEnough := a.cloud == "" && whole
			if a.guarded && !run.Healed() && !poolIsEnough {
				failures = errors.Join(failures, fmt.Errorf("%s did not heal in the arm %q", run.Name, a.name))
			}
		}
	}
	return failures
}
