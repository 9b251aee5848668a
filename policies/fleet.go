package policies

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/selection"
)

// Pool is a MachineSet with its Machines or, without a name, the Machines that have no MachineSet.
type Pool struct {
	Name string
	// Replicas is the desired size. AutoscaleMax is the most that an autoscaler may ask for, or 0.
	Replicas, AutoscaleMax int
	// Template describes the Machines that the set makes. Its Count is not read.
	Template Group
	// Machines leaves out those that are being deleted.
	Machines []Group
}

// Group stands for Machines that no selector can tell apart.
type Group struct {
	Labels       map[string]string
	Count        int
	ControlPlane bool
	// Provisioned is true once the provider has added its own labels, such as the instance type and the zone.
	Provisioned bool
}

// Fleet is what checks are judged against. It never changes once made, and may be shared.
type Fleet struct {
	pools []pool
	// groups holds each pool's Machines, or its template while it has none, pool after pool.
	groups  []group
	byLabel map[label][]int
	// templates holds the templates that are not in groups.
	templates       []map[string]string
	hasControlPlane bool

	checks []storedCheck
	rivals rivals
}

type pool struct {
	name                   string
	replicas, autoscaleMax int
	provisioned            int
}

type group struct {
	Group
	pool int
}

type label struct{ key, value string }

type storedCheck struct {
	*HealthCheck
	// groups are the indexes of the groups that it selects.
	groups []int
}

// NewFleet indexes the pools and the checks that are already stored.
func NewFleet(pools []Pool, checks []*HealthCheck) *Fleet {
	f := &Fleet{byLabel: map[label][]int{}}
	for _, p := range pools {
		f.addPool(p)
	}
	for _, h := range checks {
		f.checks = append(f.checks, storedCheck{h, f.selectedBy(h)})
	}
	slices.SortStableFunc(f.checks, func(a, b storedCheck) int { return cmp.Compare(a.name, b.name) })
	f.rivals = indexRivals(f.checks, len(f.groups))
	return f
}

func (f *Fleet) addPool(p Pool) {
	added := pool{name: p.Name, replicas: max(p.Replicas, 0), autoscaleMax: p.AutoscaleMax}
	groups := p.Machines
	switch {
	case p.Name == "":
	case len(groups) == 0:
		groups = []Group{{Labels: p.Template.Labels, ControlPlane: p.Template.ControlPlane}}
	default:
		f.templates = append(f.templates, p.Template.Labels)
	}
	for _, g := range groups {
		if g.Provisioned {
			added.provisioned += g.Count
		}
		f.hasControlPlane = f.hasControlPlane || g.ControlPlane
		for key, value := range g.Labels {
			f.byLabel[label{key, value}] = append(f.byLabel[label{key, value}], len(f.groups))
		}
		f.groups = append(f.groups, group{g, len(f.pools)})
	}
	f.pools = append(f.pools, added)
}

// selectedBy returns the indexes of the groups that a check selects, in order.
func (f *Fleet) selectedBy(h *HealthCheck) []int {
	return slices.DeleteFunc(f.candidates(h), func(i int) bool { return !h.Selects(f.groups[i].Labels) })
}

// candidates narrows the search by the rarest label that the selector demands, as most checks name a single pool.
func (f *Fleet) candidates(h *HealthCheck) []int {
	var rarest [][]int
	fewest := len(f.groups)
	for _, r := range h.selector {
		if r.Operator() != selection.In {
			continue
		}
		lists, total := [][]int{}, 0
		for _, value := range r.ValuesUnsorted() {
			list := f.byLabel[label{r.Key(), value}]
			lists, total = append(lists, list), total+len(list)
		}
		if total < fewest {
			rarest, fewest = lists, total
		}
	}
	if rarest == nil {
		all := make([]int, len(f.groups))
		for i := range all {
			all[i] = i
		}
		return all
	}
	found := slices.Concat(rarest...)
	slices.Sort(found)
	return slices.Compact(found)
}

// reach is how much of the fleet a check governs.
type reach struct {
	// size is 0 when it is unknown. maxSize is what the autoscaler may make of it.
	size, maxSize int
	controlPlane  int
}

// measure sizes a selection, pool by pool.
func (f *Fleet) measure(groups []int) reach {
	var total reach
	for len(groups) > 0 {
		index := f.groups[groups[0]].pool
		p := f.pools[index]
		var matched, provisioned, controlPlane int
		template := false
		for ; len(groups) > 0 && f.groups[groups[0]].pool == index; groups = groups[1:] {
			g := &f.groups[groups[0]]
			matched += g.Count
			if g.Provisioned {
				provisioned += g.Count
			}
			if g.ControlPlane {
				controlPlane += g.Count
				template = template || g.Count == 0
			}
		}
		size, maxSize := p.share(matched, p.provisioned-provisioned)
		if template || controlPlane > 0 && controlPlane == matched {
			controlPlane = max(controlPlane, size)
		}
		total = reach{total.size + size, total.maxSize + maxSize, total.controlPlane + controlPlane}
	}
	return total
}

// share is what a pool adds to a check's size. A set counts with its desired replicas, less the Machines that
// have all their labels and still do not match: the stock controller will never count those.
func (p pool) share(matched, excluded int) (size, maxSize int) {
	switch {
	case p.name == "":
		return matched, matched
	case excluded > 0:
		size = max(p.replicas-excluded, min(matched, p.replicas))
		return size, size
	}
	return p.replicas, max(p.replicas, p.autoscaleMax)
}
