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

// cohorts remembers where each Machine belongs. Facts never change, so after a change only new ones have their
// labels read, which is most of what the first request after it would otherwise wait for.
type cohorts struct {
	seed  maphash.Seed
	all   []*cohort
	byKey map[cohortKey][]*cohort
	of    map[*Machine]*cohort
}

// count returns the cohorts of the Machines that are not being deleted. They are valid until the next call.
func (x *cohorts) count(f *Fleet) []*cohort {
	// Starting afresh lets go of the facts that have been replaced.
	if x.of == nil || len(x.of) > f.Machines.Len()*5/4 {
		*x = cohorts{seed: maphash.MakeSeed(), byKey: map[cohortKey][]*cohort{}, of: make(map[*Machine]*cohort, f.Machines.Len())}
	}
	for _, c := range x.all {
		c.Count = 0
	}
	byNode := map[*Machine]bool{}
	for _, n := range f.Nodes.rows {
		if n.ControlPlane {
			byNode[f.MachineOf(n)] = true
		}
	}
	for _, m := range f.Machines.rows {
		if m.Deleting() {
			continue
		}
		c, controlPlane := x.of[m], m.ControlPlane || byNode[m]
		if c == nil || c.ControlPlane != controlPlane {
			c = x.find(m, controlPlane)
			x.of[m] = c
		}
		c.Count++
	}
	return slices.DeleteFunc(slices.Clone(x.all), func(c *cohort) bool { return c.Count == 0 })
}

func (x *cohorts) find(m *Machine, controlPlane bool) *cohort {
	key := cohortKey{set: m.Set, controlPlane: controlPlane, provisioned: m.ProviderID != ""}
	// A sum does not depend on the order in which the map is walked.
	for _, value := range m.Labels {
		key.labels += maphash.String(x.seed, value)
	}
	for _, c := range x.byKey[key] {
		if maps.Equal(c.Labels, m.Labels) {
			return c
		}
	}
	c := &cohort{policies.Group{Labels: m.Labels, ControlPlane: controlPlane, Provisioned: key.provisioned}, m.Set}
	x.byKey[key], x.all = append(x.byKey[key], c), append(x.all, c)
	return c
}
