package admit

import (
	"hash/maphash"
	"maps"
	"slices"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

// labelGroup is the Machines of one owner that the rules cannot tell apart.
type labelGroup struct {
	policies.Group
	set string
}

type labelGroupKey struct {
	set                       string
	labels                    uint64
	controlPlane, provisioned bool
}

// labelGroups are kept apart from the rules' fleet, being the costly part of it.
var labelGroups = fleet.Derive(groupByLabels, fleet.KindMachine, fleet.KindNode)

// groupByLabels groups the Machines that are not being deleted.
func groupByLabels(f *fleet.Fleet) []*labelGroup {
	byNode := map[*fleet.Machine]bool{}
	for n := range f.Nodes.All() {
		if n.ControlPlane {
			byNode[f.MachineOf(n)] = true
		}
	}
	seed := maphash.MakeSeed()
	byKey := map[labelGroupKey][]*labelGroup{}
	var all []*labelGroup
	for m := range f.Machines.All() {
		if m.Deleting() {
			continue
		}
		key := labelGroupKey{set: m.Set, controlPlane: m.ControlPlane || byNode[m], provisioned: m.ProviderID != ""}
		// A sum does not depend on the order in which the map is walked.
		for _, value := range m.Labels {
			key.labels += maphash.String(seed, value)
		}
		alike := byKey[key]
		if i := slices.IndexFunc(alike, func(g *labelGroup) bool { return maps.Equal(g.Labels, m.Labels) }); i >= 0 {
			alike[i].Count++
			continue
		}
		g := &labelGroup{policies.Group{Labels: m.Labels, Count: 1, ControlPlane: key.controlPlane, Provisioned: key.provisioned}, m.Set}
		byKey[key], all = append(alike, g), append(all, g)
	}
	return all
}
