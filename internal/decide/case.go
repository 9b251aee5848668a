package decide

import (
	"fmt"
	"strings"
	"time"

	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
)

// Case is all that bears on one Machine, or on one Node that may be an orphan.
type Case struct {
	Config config.Config
	// Machine is nil only for an orphan whose Machine is gone.
	Machine *fleet.Machine
	// Node has the Machine's instance id.
	Node *fleet.Node
	// Namesake is a Node that the Machine names, but that does not have its instance id.
	Namesake *fleet.Node
	Set      *fleet.MachineSet
	Checks   []*fleet.HealthCheck
	// Storm describes the storm that the object is in, if any.
	Storm   string
	History History

	// Orphan is true when the subject is the Node.
	Orphan bool
	// FormerMachine names the Machine that an orphan had.
	FormerMachine string
	// Records are the Repairs of an orphan's instance.
	Records []*fleet.Repair

	Memory
}

// Decide gives the verdict.
func (c *Case) Decide(now time.Time) Verdict {
	switch {
	case c.Orphan:
		return c.observed(c.orphan(now))
	case c.Machine.Deleting():
		return c.observed(c.recordMisreport(c.finalize(now), now))
	default:
		return c.observed(c.recordMisreport(c.replace(now), now))
	}
}

// Subject is the object that the verdict is about.
func (c *Case) Subject() fleet.Meta {
	if c.Orphan {
		return c.Node.Meta
	}
	return c.Machine.Meta
}

// TroubledMachines names the Machines that have a case.
func TroubledMachines(f *fleet.Fleet) []string {
	var names []string
	for m := range f.Machines.All() {
		if troubled(f, m) {
			names = append(names, m.Name)
		}
	}
	return names
}

// troubled is a quick test that passes over the Machines about which Decide has nothing to say.
func troubled(f *fleet.Fleet, m *fleet.Machine) bool {
	n := f.NodeOf(m)
	return n == nil || n.Unreachable() || m.Deleting() || m.Failed() || m.NodeRef != "" && m.NodeRef != n.Name ||
		len(config.MalformedAnnotations(m.Annotations)) > 0
}

// MachineCase gathers the case of the named Machine, or returns nil if it is gone or untroubled.
func MachineCase(f *fleet.Fleet, name string) *Case {
	m := f.Machines.Get(name)
	if m == nil || !troubled(f, m) {
		return nil
	}
	c := machineFacts(f, m)
	c.Node = f.NodeOf(m)
	c.Link(f.Nodes.Get(NamedNode(m)))
	if !m.Deleting() {
		c.History = HistoryOf(f, m.SetUID)
	}
	return c
}

func machineFacts(f *fleet.Fleet, m *fleet.Machine) *Case {
	return &Case{Config: f.Config(), Machine: m, Set: f.SetOf(m), Checks: f.Covering(m.Labels), Storm: StormIn(f, m.Zone())}
}

// NamedNode is the Node that a Machine points at by name alone, if any.
func NamedNode(m *fleet.Machine) string {
	if m.NodeRef == "" && m.ProviderID == "" {
		return m.Name // With no id to tell by, a Node of its name may well be its own.
	}
	return m.NodeRef
}

// Link files a Node, which may be nil, as the Machine's own or as a namesake. Of two own Nodes a reachable one wins.
func (c *Case) Link(n *fleet.Node) {
	switch {
	case n == nil:
	case n.ProviderID != "" && fleet.InstanceID(n.ProviderID) == fleet.InstanceID(c.Machine.ProviderID):
		if c.Node == nil || c.Node.Unreachable() && !n.Unreachable() {
			c.Node = n
		}
	case n.Name == NamedNode(c.Machine):
		c.Namesake = n
	}
}

// PossibleOrphans names the Nodes that may have a case.
func PossibleOrphans(f *fleet.Fleet) []string {
	var names []string
	for n := range f.Nodes.All() {
		if mayBeOrphan(f, n) {
			names = append(names, n.Name)
		}
	}
	return names
}

func mayBeOrphan(f *fleet.Fleet, n *fleet.Node) bool {
	if m := f.MachineOf(n); m != nil {
		return m.Deleting() && n.Unreachable()
	}
	return n.Machine != "" || n.Unreachable()
}

// OrphanCase gathers the case of a Node whose Machine is gone or going. It returns nil for any other Node.
func OrphanCase(f *fleet.Fleet, namespace, name string) *Case {
	n := f.Nodes.Get(name)
	if n == nil || !mayBeOrphan(f, n) {
		return nil
	}
	if m := f.MachineOf(n); m != nil {
		c := machineFacts(f, m)
		c.Orphan, c.Node, c.FormerMachine = true, n, m.Name
		return c
	}
	c := &Case{Config: f.Config(), Orphan: true, Node: n, Storm: StormIn(f, n.Zone)}
	for r := range f.Repairs.All() {
		if n.ProviderID != "" && fleet.InstanceID(r.Spec.ProviderID) == fleet.InstanceID(n.ProviderID) {
			c.Records = append(c.Records, r)
			c.FormerMachine = r.Spec.Machine.Name
			c.Set = f.Sets.Get(r.Spec.Pool.Name)
		}
	}
	if n.Machine != "" {
		former, ours := strings.CutPrefix(n.Machine, namespace+"/")
		if !ours {
			return nil
		}
		c.FormerMachine = former
	}
	// A Machine of that name with another id has a verdict of its own.
	if c.FormerMachine == "" || f.Machines.Get(c.FormerMachine) != nil {
		return nil
	}
	return c
}

// StormIn describes the storm in a zone or in the whole cluster, or returns "".
// It counts every Node with Ready=Unknown, unconfirmed ones too: counting too many only makes us hold.
func StormIn(f *fleet.Fleet, zone string) string {
	limits, census := f.Config().Repair, f.Census()
	describe := func(where string, t fleet.Tally) string {
		if t.Lost < limits.StormMinNodes || t.Lost*100 <= limits.StormPercent*t.Joined {
			return ""
		}
		return fmt.Sprintf("%d of the %d workers of %s have a Node that is down or missing", t.Lost, t.Joined, where)
	}
	if storm := describe("the cluster", census.Cluster); storm != "" {
		return storm
	}
	return describe("zone "+zone, census.Zones[zone])
}

func (c *Case) neverJoined() bool {
	return c.Machine != nil && c.Machine.NodeRef == "" && c.Node == nil
}
