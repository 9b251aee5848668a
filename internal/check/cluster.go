package check

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machineguard/machineguard/internal/fleet"
)

// maxPatches bounds the work for one object, which is judged anew after each patch.
const maxPatches = 50

const (
	labelRole = "machine.openshift.io/cluster-api-machine-role"
	labelZone = "machine.openshift.io/zone"
)

// Cluster is a fleet as it would be once one cluster's files are applied.
type Cluster struct {
	Basis
	Fleet *fleet.Fleet
	// Pools has the MachineSets, by name.
	Pools map[string]Pool

	// objects are the group's, with each patch replaced by what it makes.
	objects []*object
	// before is what each patched object replaces.
	before map[*object]*object
	// unsized holds the sets whose size is unknown, and unlabelled is true if any set's labels are.
	unsized    []*fleet.MachineSet
	unlabelled bool
}

func assemble(g group, in Input, report *Report) *Cluster {
	c := &Cluster{Fleet: fleet.New(), Pools: map[string]Pool{}, objects: slices.Clone(g.objects), before: map[*object]*object{}}
	c.Basis = Basis{Kustomization: g.kustomization, Cluster: in.Cluster != nil, Policy: "the default policy"}
	if in.Cluster != nil {
		c.copyFrom(in.Cluster)
		maps.Copy(c.Pools, in.Pools)
	}
	final := c.settle(in, report)
	for _, o := range final {
		c.put(o)
	}
	for _, o := range final {
		if set := c.Fleet.Sets.Get(o.id); o.scaling != nil && set != nil {
			scaled, pool := *set, c.Pools[o.id]
			scaled.AutoscaleMax, pool.AutoscaleMin = o.scaling.max, o.scaling.min
			c.Pools[o.id] = pool
			c.Fleet.Sets.Put(&scaled)
			if o.hidden.size {
				c.unsized = append(c.unsized, set)
			}
		}
	}
	c.MachineSets, c.Machines = c.Fleet.Sets.Len(), c.Fleet.Machines.Len()
	if in.Cluster == nil {
		c.assumeMasters(final)
	}
	return c
}

func (c *Cluster) copyFrom(live *fleet.Fleet) {
	copyTable(&c.Fleet.Machines, &live.Machines)
	copyTable(&c.Fleet.Nodes, &live.Nodes)
	copyTable(&c.Fleet.Sets, &live.Sets)
	copyTable(&c.Fleet.Checks, &live.Checks)
	copyTable(&c.Fleet.NodeChecks, &live.NodeChecks)
	copyTable(&c.Fleet.Policies, &live.Policies)
	if live.Policies.Len() > 0 {
		c.Policy = "the cluster's GuardPolicy"
	}
}

func copyTable[T fleet.Fact](to, from *fleet.Table[T]) {
	for row := range from.All() {
		to.Put(row)
	}
}

// settle returns one object for each name, with its patches applied. It goes by file and line, so that the order of
// the arguments changes nothing.
func (c *Cluster) settle(in Input, report *Report) (final []*object) {
	order := make([]int, len(c.objects))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(c.objects[i].File, c.objects[j].File) })
	position := map[key]int{}
	for _, i := range order {
		o := c.objects[i]
		switch at, taken := position[o.key()]; {
		case o.id == "" || o.patch != nil:
		case !taken:
			position[o.key()], final = len(final), append(final, o)
		case o.differs(final[at]) && (!o.Conditional || !final[at].Conditional):
			report.unreadable(o.File, o.Line, fmt.Sprintf("has a %s that differs from the one at %s:%d; name only one, or one cluster's files at a time",
				o.describe(), final[at].File, final[at].Line))
		}
	}
	patches := map[key]int{}
	for _, i := range order {
		o := c.objects[i]
		if o.patch == nil {
			continue
		}
		if patches[o.key()]++; patches[o.key()] > maxPatches {
			report.unreadable(o.File, 0, fmt.Sprintf("has over %d patches of the %s", maxPatches, o.describe()))
			c.objects[i] = &object{}
			continue
		}
		at, found := position[key{o.Kind, o.id, false}]
		var target *object
		if found {
			target = final[at]
		} else {
			target = o.storedTarget(in, report)
		}
		patched := o.applyTo(target, in.Namespace)
		c.objects[i], c.before[patched] = patched, target
		switch {
		case patched.id == "" || patched.hidden.target:
		case found:
			final[at] = patched
		default:
			position[patched.key()], final = len(final), append(final, patched)
		}
	}
	return final
}

func (o *object) describe() string {
	if o.scaling != nil {
		return o.Kind + " for " + o.id
	}
	return o.Kind + " named " + o.Name
}

func (c *Cluster) put(o *object) {
	switch {
	case o.check != nil:
		c.Fleet.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: o.id}, Check: o.check})
	case o.machine != nil:
		c.Fleet.Machines.Put(o.machine)
	case o.policy != nil:
		c.Fleet.Policies.Put(o.policy)
		c.Policy = "the GuardPolicy in " + o.File
	case o.set != nil:
		c.putSet(o)
	case o.Kind == kindNodeCheck && c.Fleet.NodeChecks.Get(o.id) == nil:
		c.Fleet.NodeChecks.Put(&fleet.NodeCheck{Meta: fleet.Meta{Name: o.id}, Selector: labels.Nothing()})
	}
}

func (c *Cluster) putSet(o *object) {
	set, pool, old := *o.set, o.pool, c.Fleet.Sets.Get(o.id)
	// Its Machines are found by its UID, which a file lacks.
	if old != nil {
		set.UID = old.UID
	}
	// Applying a set leaves alone what the autoscaler wrote on it.
	if old != nil && set.AutoscaleMax == 0 {
		set.AutoscaleMax, pool.AutoscaleMin = old.AutoscaleMax, c.Pools[o.id].AutoscaleMin
	}
	if old != nil && !o.sized {
		set.Replicas = old.Replicas
	}
	if o.hidden.size {
		c.unsized = append(c.unsized, &set)
	}
	c.unlabelled = c.unlabelled || o.hidden.labels
	pool.Templated = o.hidden.name || o.hidden.size || o.hidden.labels
	c.Pools[o.id] = pool
	c.Fleet.Sets.Put(&set)
}

// assumeMasters makes up the three Machines that the installer makes, as Git seldom has any and a dump may have only
// some. They take the cluster's id, because a selector with that label alone reaches them.
func (c *Cluster) assumeMasters(objects []*object) {
	var cluster string
	var saved *fleet.Machine
	for _, o := range objects {
		switch {
		case o.set != nil && o.set.ControlPlane:
			return
		case o.machine != nil && o.machine.ControlPlane && !o.machine.Deleting():
			saved = o.machine
			c.savedMasters++
		case cluster != "":
		case o.set != nil:
			cluster = o.set.TemplateLabels[machinev1.MachineClusterIDLabel]
		case o.machine != nil:
			cluster = o.machine.Labels[machinev1.MachineClusterIDLabel]
		case o.check != nil && !c.known():
			cluster = o.node.Get("spec", "selector", "matchLabels").Word(machinev1.MachineClusterIDLabel)
		}
	}
	labels := map[string]string{
		machinev1.MachineClusterIDLabel: cluster,
		labelRole:                       "master",
		"machine.openshift.io/cluster-api-machine-type": "master",
	}
	if saved != nil {
		// The others are like it, but in other zones.
		maps.Copy(labels, saved.Labels)
		delete(labels, labelZone)
	}
	zones := masterZones(objects, labels)
	for i := c.savedMasters; i < 3; i++ {
		c.AssumedMasters = true
		labels := maps.Clone(labels)
		if len(zones) > 0 {
			labels[labelZone], zones = zones[0], zones[1:]
		}
		c.Fleet.Machines.Put(&fleet.Machine{Meta: fleet.Meta{Name: fmt.Sprint("assumed master ", i)}, Labels: labels, ControlPlane: true})
	}
}

// masterZones returns the zones in which checks ask for a master and the files show none.
func masterZones(objects []*object, master map[string]string) (zones []string) {
	for _, o := range objects {
		if o.check == nil {
			continue
		}
		asked := o.node.Get("spec", "selector", "matchLabels")
		zone, there := asked.Word(labelZone), maps.Clone(master)
		there[labelZone] = zone
		if zone == "" || asked.Word(labelRole) != master[labelRole] || !o.check.Selects(there) || slices.Contains(zones, zone) {
			continue
		}
		if !slices.ContainsFunc(objects, func(x *object) bool { return x.machine != nil && x.machine.ControlPlane && x.machine.Zone() == zone }) {
			zones = append(zones, zone)
		}
	}
	return zones
}
