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
	covered := make([]bool, len(f.pools))
	for i, g := range f.groups {
		covered[g.pool] = covered[g.pool] || len(f.rivals.byGroup[i]) > 0
	}
	var found []v1alpha1.ScanFinding
	for i, pool := range f.pools {
		if pool.name == "" || covered[i] {
			continue
		}
		found = append(found, v1alpha1.ScanFinding{Kind: "MachineSet", Name: pool.name, Finding: v1alpha1.Finding{
			Rule: uncoveredPool, Action: action, Field: "spec.template.metadata.labels",
			Message: "no MachineHealthCheck selects the Machines of " + text.Quote(pool.name) +
				", so one whose Node stays unhealthy is not replaced while its instance exists; add a check that selects them",
		}})
	}
	return found
}
