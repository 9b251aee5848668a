package fleet

import (
	"hash/maphash"
	"maps"
	"slices"

	"github.com/machineguard/machineguard/policies"
)

// cohort is the Machines of one owner that the rules cannot tell apart.
type cohort struct {
	policies.Group
	set string
}

type cohortKey struct {
	set                       string
	labels                    uint64
	controlPlane, provisioned bool
}

// groupMachines returns the cohorts of the Machines that are not being deleted.
func (f *Fleet) groupMachines() []*cohort {
	byNode := map[*Machine]bool{}
	for n := range f.Nodes.All() {
		if n.ControlPlane {
			byNode[f.MachineOf(n)] = true
		}
	}
	seed := maphash.MakeSeed()
	byKey := map[cohortKey][]*cohort{}
	var all []*cohort
	for m := range f.Machines.All() {
		if m.Deleting() {
			continue
		}
		key := cohortKey{set: m.Set, controlPlane: m.ControlPlane || byNode[m], provisioned: m.ProviderID != ""}
		// A sum does not depend on the order in which the map is walked.
		for _, value := range m.Labels {
			key.labels += maphash.String(seed, value)
		}
		alike := byKey[key]
		if i := slices.IndexFunc(alike, func(c *cohort) bool { return maps.Equal(c.Labels, m.Labels) }); i >= 0 {
			alike[i].Count++
			continue
		}
		c := &cohort{policies.Group{Labels: m.Labels, Count: 1, ControlPlane: key.controlPlane, Provisioned: key.provisioned}, m.Set}
		byKey[key], all = append(alike, c), append(all, c)
	}
	return all
}
