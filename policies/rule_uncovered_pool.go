package policies

import (
	"cmp"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
)

const uncoveredPool = "uncovered-pool"

// uncoveredPools finds the MachineSets of which no check selects any Machine. No request is ever judged by it.
func uncoveredPools(f *Fleet, p Policy) []v1alpha1.ScanFinding {
	action := cmp.Or(p.Rules[uncoveredPool], warn)
	if action == v1alpha1.RuleIgnore {
		return nil
	}
	covered := f.covered(func(c *storedCheck) bool { return !c.onlyTermination() })
	selected := f.covered(func(*storedCheck) bool { return true })
	advice := "add a check that selects them, such as the one that `machineguard suggest` prints"
	if len(f.nodeChecks) > 0 {
		advice = "have a NodeHealthCheck select their Nodes, which works only while no MachineHealthCheck switches it off"
	}
	var found []v1alpha1.ScanFinding
	for i, pool := range f.pools {
		if pool.name == "" || covered[i] || pool.nodeChecked {
			continue
		}
		none := "no MachineHealthCheck"
		if selected[i] {
			none += " but one for spot termination"
		}
		found = append(found, v1alpha1.ScanFinding{Kind: "MachineSet", Name: pool.name, Finding: v1alpha1.Finding{
			Rule: uncoveredPool, Action: action, Field: "spec.template.metadata.labels",
			Message: none + " selects the Machines of " + text.Quote(pool.name) +
				", so no health check replaces one whose Node stays unhealthy; " + advice,
		}})
	}
	return found
}

// covered says, for each pool, whether a check that counts selects any of its Machines.
func (f *Fleet) covered(counts func(*storedCheck) bool) []bool {
	checks := map[*scope]int{}
	exceptions := make([]int, len(f.groups))
	for _, c := range f.checks {
		if counts(c) {
			checks[c.selected.scope]++
			for _, g := range c.selected.except {
				exceptions[g]++
			}
		}
	}
	covered := make([]bool, len(f.pools))
	for i, g := range f.groups {
		inScope := 0
		for _, s := range f.scopesOf[i] {
			inScope += checks[s]
		}
		covered[g.pool] = covered[g.pool] || inScope > exceptions[i]
	}
	return covered
}

// onlyTermination is true of a check like the one that OpenShift ships for spot Machines. It never notices an unhealthy Node.
func (h *HealthCheck) onlyTermination() bool {
	return h.Watches(typeTerminating, statusTrue) && len(h.triggers()) == 1
}
