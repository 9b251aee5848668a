package status

import (
	"fmt"
	"slices"
	"time"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

// symptom is one cause as it shows on one object. Those of a cause and a zone make an incident.
type symptom struct {
	cause Cause
	// zone is set only for an outage.
	zone string
	// The object is the first of these that is set. object is "<kind> <name>".
	machine            *fleet.Machine
	node, pool, object string
	controlPlane       bool

	facts, next []remark
	// obstacles are the facts that keep a deletion from going on.
	obstacles []remark
	command   string
	remedies  []Remedy
	// serious makes a warning of a cause that is otherwise a notice.
	serious bool
}

// remark is a line about one object. Of those with one key, the earliest stands for all.
type remark struct {
	key, text string
	at        time.Time
	// hold is the reason of the hold that it tells of, if any.
	hold decide.Reason
}

func fact(text string) remark { return remark{key: text, text: text} }

func (s symptom) saying(facts ...remark) symptom {
	s.facts = slices.Concat(s.facts, facts)
	return s
}

// symptoms finds all that is wrong in the scope.
func (b *builder) symptoms() []symptom {
	found := b.loneNodes()
	for _, m := range b.machinesInScope() {
		for _, s := range b.symptomsOf(m) {
			s.machine, s.node, s.controlPlane = m, b.nodeName(m), m.ControlPlane
			found = append(found, s)
		}
	}
	found = append(found, b.unexplained(found)...)
	for i, s := range found {
		found[i] = b.withStuck(b.withTaint(b.withNext(s)))
	}
	return slices.Concat(found, b.strangers(found), b.clusterSymptoms(), b.pausedChecks(), b.policySymptoms())
}

// unexplained makes a symptom of each verdict that no other symptom accounts for.
func (b *builder) unexplained(known []symptom) (found []symptom) {
	explained := map[[2]string]bool{}
	for _, s := range known {
		explained[[2]string{fleet.KindNode, s.node}] = true
		if s.machine != nil {
			explained[[2]string{fleet.KindMachine, s.machine.Name}] = true
		}
	}
	for _, t := range b.troubled {
		if explained[[2]string{t.Kind, t.Name}] {
			continue
		}
		s := symptom{cause: Cause(t.Reason)}
		switch m := b.fleet.Machines.Get(t.Name); {
		case t.Kind == fleet.KindMachine && m != nil:
			s.machine, s.command = m, b.describeMachine(m.Name)
		case t.Reason == decide.ReplacementLoop:
			s.pool, s.command = t.Name, b.providerLog()
		default:
			s.object, s.next = t.Kind+" "+t.Name, b.sayVerdict(t, "machineguard")
		}
		found = append(found, s)
	}
	return found
}

// clusterSymptoms are those of no one Machine or Node.
func (b *builder) clusterSymptoms() (found []symptom) {
	if b.controllersDown {
		found = append(found, symptom{cause: ControllersDown, object: "Deployment " + stockControllers, command: b.oc("get", "pods")}.
			saying(fact("it has no ready pod")))
	}
	for _, name := range b.undecodable {
		edit := b.oc("edit", "machinehealthcheck.machine.openshift.io/"+name)
		found = append(found, symptom{cause: UndecodableMHC, object: "MachineHealthCheck " + name, command: edit})
	}
	for _, set := range b.fleet.Sets.Sorted() {
		if lacking := b.lacking(set); lacking > 0 && b.scope.has("", set.Name, "") {
			s := symptom{cause: PoolShort, pool: set.Name, command: b.oc("describe", "machineset.machine.openshift.io/"+set.Name)}.
				saying(fact(fmt.Sprintf("%d of its %d Machines have not been created", lacking, set.Replicas)))
			if set.Paused || set.Foreign {
				s = s.saying(fact("it is paused, or under the Cluster API's authority"))
			}
			if e := b.event(fleet.KindMachineSet, set.Meta, "ReconcileError", "FailedCreate"); e != nil {
				s = s.saying(b.sayEvent(e))
			} else if !set.Paused && !set.Foreign {
				s.command = b.oc("logs", "deployment/"+stockControllers, "-c", "machineset-controller", "--tail=50")
			}
			found = append(found, s)
		}
	}
	return found
}

// lacking counts the Machines that a set has yet to create. One that cannot be read may be any set's.
func (s *Snapshot) lacking(set *fleet.MachineSet) int {
	if set.Deleting || !s.knowsAll(fleet.KindMachine) {
		return 0
	}
	return set.Replicas - assess.PoolOf(s.fleet, set).Kept - (s.Machines() - s.fleet.Machines.Len())
}
