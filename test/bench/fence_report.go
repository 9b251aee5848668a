package main

import (
	"fmt"
	"time"

	"github.com/machineguard/machineguard/test/sandbox/incident"
)

func printFences(arms []*incidentArm, limit time.Duration) {
	t := newTable("A host hangs, at default timers: median (fastest to slowest)", "Arm", "Tolerations", "Switched off",
		"Workload runs again", "Times faster than stock", "The same instance serves again, after that", "Instances kept")
	defer t.print()
	// stock is the median of the stock controllers alone under the default tolerations, which come first.
	stock := never
	for _, arm := range arms {
		for _, i := range arm.plays {
			times := timeFences(arm.runs[i.Name])
			median := times.running.quantile(0.5)
			tolerations := "default"
			faster := "-"
			switch {
			case i.ToleratesLostNode:
				tolerations = "for ever"
			case !arm.guarded:
				stock = median
			case stock != never && median != never:
				faster = ratio(stock, median)
			}
			t.add(arm.name, tolerations, times.off.spread(limit), times.running.spread(limit), faster, times.back.spread(limit),
				fmt.Sprintf("%d of %d", times.kept, len(times.running)))
		}
	}
}

// fenceTimes has off and back only for the runs in which the instance was switched off.
type fenceTimes struct {
	off, running, back samples
	kept               int
}

func timeFences(runs []*incident.Run) fenceTimes {
	var times fenceTimes
	for _, run := range runs {
		running := reached(run, incident.WorkloadRuns)
		times.running = append(times.running, running)
		if _, destroyed := run.InstanceEnded(); !destroyed {
			times.kept++
		}
		off, fenced := run.Reached(incident.SwitchedOff)
		if !fenced {
			continue
		}
		back := reached(run, incident.HostBack)
		if back != never && running != never {
			back -= running
		}
		times.off = append(times.off, off)
		times.back = append(times.back, back)
	}
	return times
}
