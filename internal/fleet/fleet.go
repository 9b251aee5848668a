// Package fleet is a small indexed view of the Machines, Nodes, MachineSets, health checks and records of a cluster.
package fleet

import (
	"iter"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
)

// Fleet holds the facts. Any number of readers may share one, but not with a writer: see View.
type Fleet struct {
	Machines Table[*Machine]
	Nodes    Table[*Node]
	Sets     Table[*MachineSet]
	Checks   Table[*HealthCheck]
	Repairs  Table[*Repair]
	Policies Table[*Policy]
	States   Table[*StoredState]
	// NodeChecks is empty without medik8s.
	NodeChecks Table[*NodeCheck]

	nodesByInstance    index[*Node]
	machinesByInstance index[*Machine]
	machinesBySet      index[*Machine]
	machinesByNode     index[*Machine]
	repairsByPool      index[*Repair]
	repairsByInstance  index[*Repair]

	// changes counts all that could alter a decision, and revisions counts them by kind.
	changes   uint64
	revisions map[string]uint64
	// memos holds the value of each Derived.
	memos sync.Map

	// arrivals is keyed by Machine.Instance, and is nil before DateBy.
	arrivals     map[string]map[int64]time.Time
	clock        clock.PassiveClock
	watchedSince time.Time

	stateUnsaved  string
	ownState      *State
	deletedPolicy *Policy
	stalled       []string
	removed       []*Machine
	// lastOwners has, oldest first, the instance of each Node that we saw deleted.
	lastOwners []nodeOwner
	// refusals has this replica's last refusal of each Machine's deletion.
	refusals map[types.UID]Refusal
	// late is keyed by the name of a Node.
	late            map[string]LateLease
	lateness        map[string]Lateness
	leasesForbidden bool
	// reserved holds the records that a worker is busy with, by name.
	reserved map[string]*Repair
}

// New returns an empty Fleet.
func New() *Fleet {
	f := &Fleet{revisions: map[string]uint64{}, reserved: map[string]*Repair{}, refusals: map[types.UID]Refusal{}}
	f.nodesByInstance = indexBy(func(n *Node) string { return InstanceID(n.ProviderID) })
	f.machinesByInstance = indexBy((*Machine).Instance)
	f.machinesBySet = indexBy(func(m *Machine) string { return string(m.SetUID) })
	f.machinesByNode = indexBy(func(m *Machine) string { return m.NodeRef })
	f.repairsByInstance = indexBy((*Repair).Instance)
	f.repairsByPool = indexBy(func(r *Repair) string { return string(r.Spec.Pool.UID) })

	f.Machines.join(f, KindMachine, f.machinesByInstance.move, f.machinesBySet.move, f.machinesByNode.move,
		f.rememberRemoved, dateChanges(f, f.machinesByInstance.key))
	f.Nodes.join(f, KindNode, f.nodesByInstance.move, f.forgetRemovedIfNameIsTaken, f.rememberOwner,
		dateChanges(f, f.nodesByInstance.key))
	f.Repairs.join(f, KindRepair, f.repairsByPool.move, f.repairsByInstance.move)
	f.Policies.join(f, KindPolicy, f.rememberDeletedPolicy)
	f.Sets.join(f, KindMachineSet)
	f.Checks.join(f, KindHealthCheck)
	f.NodeChecks.join(f, KindNodeCheck)
	f.States.join(f, KindState)
	return f
}

func (f *Fleet) changed(kind string) {
	f.changes++
	f.revisions[kind]++
}

// NodesOf returns the Nodes of what Machine.Instance names. There are two if its kubelet came back under a new name.
func (f *Fleet) NodesOf(instance string) iter.Seq[*Node] {
	return f.nodesByInstance.find(instance, &f.Nodes)
}

// MachineOf returns the Machine with the Node's instance id, or nil.
func (f *Fleet) MachineOf(n *Node) *Machine { return f.MachineWith(InstanceID(n.ProviderID)) }

// MachineWith returns the Machine of what Machine.Instance names, or nil.
func (f *Fleet) MachineWith(instance string) *Machine {
	if names := f.machinesByInstance.names[instance]; len(names) > 0 {
		return f.Machines.Get(names[0])
	}
	return nil
}

// SetOf returns the MachineSet that controls a Machine, or nil.
func (f *Fleet) SetOf(m *Machine) *MachineSet {
	if s := f.Sets.Get(m.Set); s != nil && s.UID == m.SetUID {
		return s
	}
	return nil
}

// MachinesOf returns the Machines that a MachineSet controls.
func (f *Fleet) MachinesOf(set types.UID) iter.Seq[*Machine] {
	return f.machinesBySet.find(string(set), &f.Machines)
}

// MachinesAt returns the Machines whose nodeRef has this name.
func (f *Fleet) MachinesAt(node string) []*Machine {
	return byName(slices.Collect(f.machinesByNode.find(node, &f.Machines)))
}

// Covering returns the health checks that select these labels, by name.
func (f *Fleet) Covering(labels map[string]string) []*HealthCheck {
	var found []*HealthCheck
	for h := range f.Checks.All() {
		if h.Check.Selects(labels) {
			found = append(found, h)
		}
	}
	return byName(found)
}

// Ref names an object with its UID, if it exists. "oc describe" finds its Events by that.
func (f *Fleet) Ref(kind, name string) Ref {
	uidOf := map[string]func(string) types.UID{
		KindMachine: f.Machines.uid, KindMachineSet: f.Sets.uid, KindNode: f.Nodes.uid, KindHealthCheck: f.Checks.uid, KindPolicy: f.Policies.uid,
	}
	return Ref{kind, Meta{Name: name, UID: uidOf[kind](name)}}
}
