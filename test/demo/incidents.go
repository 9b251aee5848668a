package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/test/sandbox/incident"
)

const (
	nameColumn = 22
	// healLimit is far past the time that healing takes, so that a busy machine does not fail the demo.
	healLimit = 7 * time.Minute
	// stockLimit is a little past it.
	stockLimit = 150 * time.Second
)

func allIncidents() []incident.Incident { return append(incident.WithVolumes(), incident.HungHost()) }

func (d *demo) incidents(ctx context.Context) error {
	d.heading("3. Five incidents at once")
	var runs []*incident.Run
	for _, i := range allIncidents() {
		d.item(nameColumn, i.Name, i.Story)
		cluster := d.cluster
		if i.Platform == d.aws.platform {
			cluster = d.aws.cluster
		}
		run, err := i.Break(ctx, cluster)
		if err != nil {
			return err
		}
		runs = append(runs, run)
	}
	d.print("")
	d.follow(ctx, runs)
	if ctx.Err() != nil {
		return ctx.Err()
	}

	d.heading("4. What happened")
	for _, run := range runs {
		d.recap(run)
	}
	err := d.showBoth(ctx, "get", "machinesets")
	if d.guard != nil {
		err = errors.Join(err, d.showBoth(ctx, "get", "repairs"))
	}
	for _, run := range runs {
		err = errors.Join(err, run.Harm())
	}
	return errors.Join(err, d.verdict(runs))
}

// follow prints each step as it happens.
func (d *demo) follow(ctx context.Context, runs []*incident.Run) {
	limit := healLimit
	if d.guard == nil {
		limit = stockLimit
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	var wg sync.WaitGroup
	var open sync.Map
	for _, run := range runs {
		open.Store(run.Name, nil)
		wg.Go(func() {
			// The verdict is taken from the run, not from the error.
			_ = run.Follow(ctx, func(n incident.Note) { d.tell(run, n) })
			open.Delete(run.Name)
		})
	}
	status := func() string {
		var names []string
		for _, run := range runs {
			if _, ok := open.Load(run.Name); ok {
				names = append(names, run.Name)
			}
		}
		return clock(time.Since(runs[len(runs)-1].Started)) + "  not healed yet: " + strings.Join(names, ", ")
	}
	_ = d.during(status, func() error { wg.Wait(); return nil })
}

func (d *demo) tell(run *incident.Run, n incident.Note) {
	line := n.Text
	switch n.Step {
	case incident.Acted, incident.Rechecked, incident.Released, incident.SwitchedOff, incident.SwitchedOn:
		line = d.paint(accent, line)
	case incident.PoolWhole, incident.WorkloadRuns, incident.HostBack:
		line = d.paint(green, line)
	default:
	}
	d.print(fmt.Sprintf("%s%s  %-*s%s", indent, clock(n.After), nameColumn, run.Name, line))
}

func (d *demo) recap(run *incident.Run) {
	const column = 14
	d.print("\n" + indent + d.paint(bold, run.Name))
	d.item(column, "Stock", run.Why)
	rows := [][]string{{"MACHINE", "PHASE", "INSTANCE", "NODE"}}
	for _, r := range run.Symptom {
		rows = append(rows, []string{r.Machine, r.Phase, r.Instance, r.Node})
	}
	d.table(indent+strings.Repeat(" ", column+2), rows)
	if run.Repair == nil {
		return
	}
	spec := run.Repair.Spec
	d.item(column, "machineguard", fmt.Sprintf("%s %s, because:", spec.Action, spec.Machine.Name))
	for _, evidence := range spec.Evidence {
		d.item(column+2, strings.Repeat(" ", column)+"-", text.Plain(evidence))
	}
	if spec.ProviderError != "" {
		d.item(column, "", "The Repair keeps the provider's error: "+text.Quote(spec.ProviderError))
	}
	if release := run.Release; release != nil {
		d.item(column, "", fmt.Sprintf("%s: the pods %s, and the volumes %s.",
			release.Spec.Action, strings.Join(release.Spec.Pods, ", "), strings.Join(release.Spec.Volumes, ", ")))
	}
}

func (d *demo) verdict(runs []*incident.Run) error {
	d.heading("5. Time to heal")
	after := func(run *incident.Run, step incident.Step) string {
		if at, reached := run.Reached(step); reached {
			return clock(at)
		}
		return "no"
	}
	rows := [][]string{{"INCIDENT", "MACHINEGUARD ACTED", "WORKLOAD RELEASED", "POOL WHOLE", "WORKLOAD RUNS", "RESULT"}}
	var surprises []string
	for _, run := range runs {
		result := d.paint(red, "still broken after "+clock(time.Since(run.Started)))
		if run.Healed() {
			result = d.paint(green, "healed")
		}
		whole := incident.PoolWhole
		if _, kept := run.Reached(incident.HostBack); kept {
			whole = incident.HostBack
			result = d.paint(green, "healed, host kept")
		}
		rows = append(rows, []string{
			run.Name, after(run, incident.Acted), after(run, incident.Released),
			after(run, whole), after(run, incident.WorkloadRuns), result,
		})
		hostLost := run.Action == v1alpha1.ActionFence && whole != incident.HostBack
		if d.guard != nil && (!run.Healed() || hostLost) || d.guard == nil && !run.StillStuck {
			surprises = append(surprises, run.Name)
		}
	}
	d.table(indent, rows)
	d.print("")
	switch {
	case len(surprises) > 0 && d.guard != nil:
		return fmt.Errorf("not healed: %s", strings.Join(surprises, ", "))
	case len(surprises) > 0:
		return fmt.Errorf("not stuck as expected: %s", strings.Join(surprises, ", "))
	case d.guard == nil:
		d.say("The first four stay broken until a person steps in: stuck-drain because its VM tolerates a lost Node for ever. " +
			"The VM of hung-host has the default tolerations, so it would run again after about 13 minutes, " +
			"and its host would be destroyed. `make demo` plays them with machineguard.")
	default:
		d.say("All five healed, and the hung host was kept. " +
			"Once the cloud proved an instance gone or off, its pod and volume were released; " +
			"Kubernetes alone holds such a volume for over 6 minutes. " +
			"`make demo GUARD=off` plays the same without machineguard, and `make sandbox` lets you break things by hand.")
	}
	return nil
}
