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
	// Evidence is what the fleet holds on the instance.
	Evidence() evidence.Known
	// Objects are the Machine and the Node that an action would be done to. Either may be nil.
	Objects() (*fleet.Machine, *fleet.Node)
	// Needs says what else must be observed.
	Needs() Needs
	// LooksLost is the state that repair.delay times.
	LooksLost(weighed *evidence.Case) bool
	// Decide gives the verdict.
	Decide(o Observation, now time.Time) Verdict
}

// CommonFacts are the facts that a Machine and a Node both have.
type CommonFacts struct {
	// Config is that of a Machine with these Labels.
	Config config.Config
	Labels map[string]string
	// NoPolicy is true while the GuardPolicy is missing. Config is then that of the last one.
	NoPolicy bool
	// FirstRollout is true while a person wants machineguard only to watch.
	FirstRollout bool
	// Set is nil if no MachineSet controls the Machine.
	Set *fleet.MachineSet
	// Unreadable names a related object that cannot be decoded, and says why.
	Unreadable string
	// Stalled names the kinds whose watches are stalled.
	Stalled []string
	evidence.Known
}

// commonFactsOf goes by the set's labels if the Machine's are not known.
func commonFactsOf(f *fleet.Fleet, set *fleet.MachineSet, labels map[string]string, zone, instance string) CommonFacts {
	if labels == nil && set != nil {
		labels = f.LabelsOf(set)
	}
	noPolicy := f.Policy() == nil && (f.DeletedPolicy() != nil || !f.State().PolicyMissingSince.IsZero())
	return CommonFacts{
		Config: f.Config().For(labels), Labels: labels, NoPolicy: noPolicy, FirstRollout: firstRollout(f), Set: set,
		Stalled: f.Stalled(), Known: evidence.KnownOf(f, zone, instance),
	}
}

// Evidence implements Facts.
func (s *CommonFacts) Evidence() evidence.Known { return s.Known }

// Weigh judges the evidence about an object's instance.
func Weigh(f Facts, o Observation, now time.Time) *evidence.Case {
	m, n := f.Objects()
	return f.Evidence().Weigh(o.Heard, m, n, now)
}

func unreadableSet(f *fleet.Fleet, name string) string {
	if why := f.Sets.Unreadable(name); why != "" {
		return "MachineSet " + name + " cannot be read: " + why
	}
	return ""
}

// commonFactsOfMachine notes an unreadable set or Node, because either could hold a hands-off or show life.
func commonFactsOfMachine(f *fleet.Fleet, m *fleet.Machine) CommonFacts {
	s := commonFactsOf(f, f.SetOf(m), m.Labels, m.Zone(), m.Instance())
	s.Unreadable = unreadableSet(f, m.Set)
	if name := cmp.Or(m.NodeRef, m.Name); f.Nodes.Unreadable(name) != "" {
		s.Unreadable = "Node " + name + " cannot be read: " + f.Nodes.Unreadable(name)
	}
	return s
}

// situation is what the guards that Machines and Nodes share work from.
type situation struct {
	*CommonFacts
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

func newSituation(f Facts, common *CommonFacts, o Observation, now time.Time) situation {
	m, n := f.Objects()
	return situation{CommonFacts: common, Observation: o, now: now, machine: cmp.Or(m, noMachine), node: n, evidence: Weigh(f, o, now)}
}

// Needs says what must be observed besides the Node's Lease. The zero value needs nothing.
type Needs struct {
	// Cloud has no providerID if there is nothing to ask. It is not asked before CloudFrom.
	Cloud     evidence.Question
	CloudFrom time.Time
	// Workload names the Node whose pods and volumes are wanted once there is proof.
	Workload string
	// Fenced has them read without proof, and the attachments too. They are read often until WorkloadOftenUntil.
	Fenced             bool
	WorkloadOftenUntil time.Time
	// CloudIfWorkload has them read first, and the cloud asked only if there are any. An orderly deletion leaves none.
	CloudIfWorkload bool
	// UpgradeState asks whether the cluster is upgrading.
	UpgradeState bool
	// ProvisionTime asks how long the autoscaler waits for a new Node. It is wanted only if the Machine looks lost.
	ProvisionTime bool
	// Stake names the Node whose pods, budgets and volumes are wanted just before an action that destroys its instance.
	Stake string
	// BlockersFrom is when the drain is overdue if the Node is alive, and its pods are wanted; zero if never.
	BlockersFrom time.Time
}

// Observation is what live reads, the cloud and the passing of time add to the Facts.
type Observation struct {
	// FirstSeen is when the trouble was first seen.
	FirstSeen time.Time
	// LostSince is since when the object has looked lost without a break.
	LostSince time.Time
	// OneLook is true when the object has not been watched over time, as with the status command.
	OneLook bool
	// NoCloud is true if there is none to ask.
	NoCloud bool
	Heard   evidence.Heard
	// ProvisionTime is the autoscaler's, or 0 for its default.
	ProvisionTime time.Duration
	// Upgrading is true while the cluster upgrades.
	Upgrading bool
	// Blockers names the pods and budgets in the way of a drain.
	Blockers string
	// Stake is empty until an action has been about to be done. StakeError is the error of its last read.
	Stake      fleet.Stake
	StakeError string
	// Workload is what is left on a dead Node, and Forbidden what we lack the permission to do about it.
	Workload  fleet.Workload
	Forbidden []string
	// ReadError is the error of a live read that the verdict depends on.
	ReadError string
}
