package report

import (
	"cmp"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
)

// noPool is the label of a Node or Machine without a MachineSet, and can be no MachineSet's name.
const noPool = "(none)"

// poolGauge holds the values that a gauge by pool has. A series falls to 0, which ends its alert at once, and goes with
// its MachineSet.
type poolGauge map[string]int

// set takes the values of any labels that follow the pool.
func (shown *poolGauge) set(f *fleet.Fleet, gauge *prometheus.GaugeVec, counts map[string]int, more ...string) {
	labels := func(pool string) []string { return append([]string{cmp.Or(pool, noPool)}, more...) }
	for pool, was := range *shown {
		if _, counted := counts[pool]; !counted && was == 0 && pool != "" && f.Sets.Get(pool) == nil {
			gauge.DeleteLabelValues(labels(pool)...)
		} else if !counted {
			counts[pool] = 0
		}
	}
	for pool, count := range counts {
		if was, known := (*shown)[pool]; !known || was != count {
			gauge.WithLabelValues(labels(pool)...).Set(float64(count))
		}
	}
	*shown = counts
}

// downGauges show the storms, and the pools whose dead Machines are in one or are draining.
type downGauges struct{ storm, draining poolGauge }

// set returns the names of all the dead Machines that are draining.
func (g *downGauges) set(f *fleet.Fleet) (deadDrains []string) {
	storms, members := 0, map[string]bool{}
	for _, storm := range evidence.Storms(f) {
		if !storm.Ended.IsZero() {
			continue
		}
		storms++
		for instance := range storm.Members {
			members[instance] = true
		}
	}
	inStorm, draining := map[string]int{}, map[string]int{}
	for m := range f.Machines.All() {
		drains := assess.DrainsDead(f, m)
		if drains {
			deadDrains = append(deadDrains, m.Name)
		}
		switch {
		case storms > 0 && members[m.Instance()]:
			inStorm[m.Set]++
		case drains:
			draining[m.Set]++
		}
	}
	metrics.Storms.Set(float64(storms))
	g.storm.set(f, metrics.DownMachines, inStorm, "storm")
	g.draining.set(f, metrics.DownMachines, draining, "draining")
	return deadDrains
}
