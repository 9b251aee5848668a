package decide

import (
	"cmp"
	"time"

	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

// Facts are what the cluster's objects say about one object in trouble: a MachineFacts or a NodeFacts.
// They are never changed once gathered.
type Facts interface {
	// Subject is the object that the verdict is about.
	Subject() fleet.Ref
	// Instance is the one that all evidence must be about.
	Instance() string
	// Objects are the Machine and the Node that an action would be done to. Either may be nil.
	Objects() (*fleet.Machine, *fleet.Node)
	// Needs says what else must be observed.
	Needs() Needs
	// LooksLost is the state that repair.delay times.
	LooksLost(o Observation, now time.Time) bool
	// Weigh judges the evidence about the instance.
	Weigh(heard evidence.Heard, now time.Time) *evidence.Case
	// Decide gives the verdict.
	Decide(o Observation, now time.Time) Verdict
}

// Surroundings are the facts that a Machine and a Node both have.
type Surroundings struct {
	// Config is that of a Machine with these Labels.
	Config config.Config
	Labels map[string]string
	// NoPolicy is true while the GuardPolicy is missing. Config is then that of the last one.
	NoPolicy bool
	// Set is nil if no MachineSet controls the Machine.
	Set *fleet.MachineSet
	// Unreadable names a related object that cannot be decoded, and says why.
	Unreadable string
	// Stalled names the kinds whose watches are stalled.
	Stalled []string
	evidence.Known
}

// surroundingsOf goes by the set's labels if the Machine's are not known.
func surroundingsOf(f *fleet.Fleet, set *fleet.MachineSet, labels map[string]string, zone, instance string) Surroundings {
	if labels == nil && set != nil {
		labels = f.LabelsOf(set)
	}
	noPolicy := f.Policy() == nil && (f.DeletedPolicy() != nil || !f.State().PolicyMissingSince.IsZero())
	return Surroundings{
		Config: f.Config().For(labels), Labels: labels, NoPolicy: noPolicy, Set: set,
		Stalled: f.Stalled(), Known: evidence.KnownOf(f, zone, instance),
	}
}

func unreadableSet(f *fleet.Fleet, name string) string {
	if why := f.Sets.Unreadable(name); why != "" {
		return "MachineSet " + name + " cannot be read: " + why
	}
	return ""
}

// surroundingsOfMachine notes an unreadable set or Node, because either could hold a hands-off or show life.
func surroundingsOfMachine(f *fleet.Fleet, m *fleet.Machine) Surroundings {
	s := surroundingsOf(f, f.SetOf(m), m.Labels, m.Zone(), m.Instance())
	s.Unreadable = unreadableSet(f, m.Set)
	if name := cmp.Or(m.NodeRef, m.Name); f.Nodes.Unreadable(name) != "" {
		s.Unreadable = "Node " + name + " cannot be read: " + f.Nodes.Unreadable(name)
	}
	return s
}

// situation is what the guards that Machines and Nodes share work from.
type situation struct {
	*Surroundings
	Observation
	now time.Time
	// machine is noMachine for an orphan whose Machine is gone.
	machine *fleet.Machine
	// node is nil if no Node has the instance's id.
	node     *fleet.Node
	evidence *evidence.Case
	// approved is true while we work out what an approval would lead to.
	approved bool
}

var noMachine = &fleet.Machine{}
