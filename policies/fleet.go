package policies

import (
	"cmp"
	"slices"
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
	// NodeChecked is true if a medik8s NodeHealthCheck that is at work selects its Nodes.
	NodeChecked bool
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
	groups []group
	// labels indexes the groups, and templates the templates that are not among them.
	labels, templates labelIndex
	hasControlPlane   bool
	// controlPlane holds the control plane's groups that have Machines, or are about to.
	controlPlane       []int
	controlPlaneShares []controlPlaneShare
	// nodeChecks names the medik8s NodeHealthChecks.
	nodeChecks []string

	checks []*storedCheck
	// scopes holds those of the stored checks, and scopesOf the same by group.
	scopes   map[string]*scope
	scopesOf [][]*scope
	watchers map[trigger][]*storedCheck
}

type pool struct {
	name                   string
	replicas, autoscaleMax int
	provisioned            int
	firstGroup, endGroup   int
	nodeChecked            bool
}

type group struct {
	Group
	pool int
}

type storedCheck struct {
	*HealthCheck
	selected selected
}

// NewFleet indexes the pools and the checks that are already stored.
func NewFleet(pools []Pool, checks []*HealthCheck) *Fleet {
	f := &Fleet{labels: newLabelIndex(), templates: newLabelIndex(), scopes: map[string]*scope{}, watchers: map[trigger][]*storedCheck{}}
	for _, p := range pools {
		f.addPool(p)
	}
	f.scopesOf = make([][]*scope, len(f.groups))
	for _, h := range slices.SortedStableFunc(slices.Values(checks), func(a, b *HealthCheck) int { return cmp.Compare(a.name, b.name) }) {
		f.addCheck(h)
	}
	return f
}

// WithNodeHealthChecks returns the fleet of a cluster that also has these medik8s NodeHealthChecks.
func (f *Fleet) WithNodeHealthChecks(names ...string) *Fleet {
	with := *f
	with.nodeChecks = names
	return &with
}

func (f *Fleet) addPool(p Pool) {
	added := pool{name: p.Name, replicas: max(p.Replicas, 0), autoscaleMax: p.AutoscaleMax, firstGroup: len(f.groups), nodeChecked: p.NodeChecked}
	groups := p.Machines
	switch {
	case p.Name == "":
	case len(groups) == 0:
		groups = []Group{{Labels: p.Template.Labels, ControlPlane: p.Template.ControlPlane}}
	default:
		f.templates.add(p.Template.Labels)
	}
	for _, g := range groups {
		if g.Provisioned {
			added.provisioned += g.Count
		}
		f.hasControlPlane = f.hasControlPlane || g.ControlPlane
		if g.ControlPlane && (g.Count > 0 || p.Replicas > 0) {
			f.controlPlane = append(f.controlPlane, len(f.groups))
		}
		f.labels.add(g.Labels)
		f.groups = append(f.groups, group{g, len(f.pools)})
	}
	added.endGroup = len(f.groups)
	f.pools = append(f.pools, added)
}

func (f *Fleet) addCheck(h *HealthCheck) {
	c := &storedCheck{h, f.selectedBy(h)}
	s := c.selected.scope
	if f.scopes[s.key] == nil {
		f.scopes[s.key], s.watchers = s, map[trigger][]*storedCheck{}
		for _, g := range s.groups {
			f.scopesOf[g] = append(f.scopesOf[g], s)
		}
	}

	for _, t := range h.triggers() {
		s.watchers[t], f.watchers[t] = append(s.watchers[t], c), append(f.watchers[t], c)
	}
	f.checks = append(f.checks, c)
	f.addControlPlaneShare(c)
}

// ReachesControlPlane reports whether a check selects any control-plane Machine, or the template of one.
func (f *Fleet) ReachesControlPlane(h *HealthCheck) bool {
	for g := range f.selectedBy(h).all() {
		if f.groups[g].ControlPlane {
			return true
		}
	}
	return false
}

// reach is how much of the fleet a check governs.
type reach struct {
	// size is 0 when it is unknown. maxSize is what the autoscaler may make of it.
	size, maxSize int
	controlPlane  int
}

func (r reach) plus(o reach) reach {
	return reach{r.size + o.size, r.maxSize + o.maxSize, r.controlPlane + o.controlPlane}
}

func (r reach) minus(o reach) reach { return r.plus(reach{-o.size, -o.maxSize, -o.controlPlane}) }

// measure takes the scope's size, and corrects it for each pool of which something is left out.
func (f *Fleet) measure(s selected) reach {
	total := s.scope.reach
	for p := range f.byPool(s.except) {
		total = total.minus(f.measurePool(p, p.among(s.scope.groups))).plus(f.measurePool(p, s.in(p)))
	}
	return total
}

// measurePool sizes some of a pool's groups.
func (f *Fleet) measurePool(p pool, groups []int) reach {
	if len(groups) == 0 {
		return reach{}
	}
	var matched, provisioned, controlPlane int
	template := false
	for _, i := range groups {
		g := &f.groups[i]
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
	return reach{size, maxSize, controlPlane}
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
