package status

import (
	"fmt"
	"slices"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

// scope is what was asked about. The zero value is the whole cluster. A Node's scope includes its Machine.
type scope struct{ machine, pool, node string }

func (c scope) whole() bool { return c == scope{} }

// has takes the names of one object's Machine, pool and Node, any of which may be empty.
func (c scope) has(machine, pool, node string) bool {
	return c.whole() || machine != "" && machine == c.machine || pool != "" && pool == c.pool || node != "" && node == c.node
}

// scopeOf prefers a Machine, even one that is gone, to a pool of the same name, and that to a Node.
func (s *Snapshot) scopeOf(name string) scope {
	f := s.fleet
	switch {
	case name == "":
		return scope{}
	case f.Machines.Get(name) != nil || f.Machines.Unreadable(name) != "" || s.remembersMachine(name):
		return scope{machine: name}
	case f.Sets.Get(name) != nil || f.Sets.Unreadable(name) != "":
		return scope{pool: name}
	}
	for _, m := range f.Machines.Sorted() {
		if n := assess.LinkedNode(s.fleet, m); n != nil && n.Name == name || n == nil && m.NodeRef == name {
			return scope{machine: m.Name, node: name}
		} else if m.Set == name {
			return scope{pool: name}
		}
	}
	return scope{node: name}
}

func (s *Snapshot) remembersMachine(name string) bool {
	for r := range s.fleet.Repairs.All() {
		if r.Spec.Machine.Name == name {
			return true
		}
	}
	for _, node := range decide.TroubledNodes(s.fleet, s.now()) {
		if facts := decide.GatherNode(s.fleet, s.source.Namespace, node, s.now()); facts != nil && facts.MachineName == name {
			return true
		}
	}
	return false
}

// checkScope comes after the details, because a deleted Node is known only by what it left behind.
func (s *Snapshot) checkScope() error {
	name := s.scope.node
	switch {
	case name == "" || s.scope.machine != "" || len(s.pods[name])+len(s.attachments[name]) > 0:
	case !s.knowsNodes():
		return fmt.Errorf("there is no Machine %q, no Repair of one and no pool of that name, and Nodes cannot be read", name)
	case s.nodeGone(name):
		return fmt.Errorf("there is no Machine %q, no Repair of one, and no pool or Node of that name", name)
	}
	return nil
}

func (s *Snapshot) machinesInScope() (found []*fleet.Machine) {
	for _, m := range s.fleet.Machines.Sorted() {
		if s.scope.has(m.Name, m.Set, "") {
			found = append(found, m)
		}
	}
	return found
}

func (s *Snapshot) checksInScope() (found []*fleet.HealthCheck) {
	machines := s.machinesInScope()
	for _, h := range s.fleet.Checks.Sorted() {
		if s.scope.whole() || slices.ContainsFunc(machines, func(m *fleet.Machine) bool { return h.Check.Selects(m.Labels) }) {
			found = append(found, h)
		}
	}
	return found
}

// deletedNodeInScope also goes by the Repairs, which may be all that still ties a Node's name to its Machine and its pool.
func (s *Snapshot) deletedNodeInScope(node string) bool {
	if s.scope.has(node, "", node) {
		return true
	}
	for r := range s.fleet.Repairs.All() {
		if r.Spec.Node.Name == node && s.scope.has(r.Spec.Machine.Name, r.Spec.Pool.Name, "") {
			return true
		}
	}
	return false
}
