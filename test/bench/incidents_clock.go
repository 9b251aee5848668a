package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/machineguard/machineguard/internal/history"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/incident"
)

const (
	// clocksAgreeWithin is a Lease's period: the history counts from the last renewal, and the benchmark from the fault.
	clocksAgreeWithin = 10 * time.Second
	// historyPatience outlasts the leader's longest wait between two reads of the pods.
	historyPatience = 2 * time.Minute
)

// clocks are the two times of one run until its workload ran again. Either is never if it has none.
type clocks struct {
	name      string
	own, told time.Duration
	// neverJoined is true if the victim had no Node, and so stranded nothing.
	neverJoined bool
}

func (c clocks) agree() bool {
	switch {
	case c.neverJoined:
		return c.told == never
	case c.own == never:
		return true // The run was given up, and the history goes on.
	}
	return c.told != never && (c.told-c.own).Abs() <= clocksAgreeWithin
}

// readClocks asks machineguard history, as a user would.
func readClocks(ctx context.Context, c *sandbox.Cluster, run *incident.Run) (clocks, error) {
	found := clocks{name: run.Name, own: reached(run, incident.WorkloadRuns), told: never}
	found.neverJoined = run.Instance().State == sandbox.StateError
	for end := time.Now().Add(historyPatience); ; {
		result := c.Machineguard(ctx, "", "history", "default/"+run.Name, "-o", "json")
		var timeline history.Timeline
		if err := errors.Join(result.Err(), json.Unmarshal([]byte(result.Stdout), &timeline)); err != nil {
			return found, fmt.Errorf("reading the history of %s: %w", run.Name, err)
		}
		if i := slices.IndexFunc(timeline.Events, func(e history.Event) bool { return e.SecondsToRunning != nil }); i >= 0 {
			found.told = time.Duration(*timeline.Events[i].SecondsToRunning) * time.Second
		}
		if found.told != never || found.own == never || found.neverJoined || time.Now().After(end) {
			return found, nil
		}
		if err := pause(ctx, 5*time.Second); err != nil {
			return found, err
		}
	}
}

func printClocks(arms []*incidentArm) {
	t := newTable("Until the workload runs again, by two clocks",
		"Run", "Arm", "The benchmark's, from the fault", "secondsToRunning", "Difference")
	defer t.print()
	show := func(d time.Duration) string {
		if d == never {
			return "-"
		}
		return fmt.Sprintf("%.1f s", d.Seconds())
	}
	for _, arm := range arms {
		for _, c := range arm.clocks {
			difference := never
			if c.own != never && c.told != never {
				difference = c.told - c.own
			}
			t.add(c.name, arm.name, show(c.own), show(c.told), show(difference))
		}
	}
}

func (a *incidentArm) judgeClocks() (failures error) {
	for _, c := range a.clocks {
		if !c.agree() {
			failures = errors.Join(failures, fmt.Errorf("%s in the arm %q: secondsToRunning is not within %s of the benchmark's clock",
				c.name, a.name, clocksAgreeWithin))
		}
	}
	return failures
}
