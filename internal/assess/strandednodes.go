package assess

import (
	"time"

	"github.com/machineguard/machineguard/internal/fleet"
)

// Sign is what shows that a Node is silent.
type Sign int

// The signs.
const (
	// LeaseLate may pass before anything comes of it.
	LeaseLate Sign = iota
	NodeUnreachable
	// NodeMissing also shows for a moment when the watch of Machines runs ahead of that of Nodes.
	NodeMissing
	// NothingNew strands no pod: the Node was drained before it went, or still has our taint from an earlier sign.
	NothingNew
)

// SilentNode is one whose pods may be stranded.
type SilentNode struct {
	Sign Sign
	// Since is zero if nothing says when the sign came.
	Since time.Time
	// Machine is nil if it has none, and may be gone.
	Machine  *fleet.Machine
	Instance string
}

// SilentNodes finds them, by name. It is for reports: a decision needs a Lease that was seen to stand still.
func SilentNodes(f *fleet.Fleet) map[string]SilentNode {
	found := map[string]SilentNode{}
	for n := range f.Nodes.All() {
		late := f.Late(n.Name).Since
		s := SilentNode{Sign: NothingNew}
		switch {
		case n.Unreachable():
			s.Sign, s.Since = NodeUnreachable, n.Ready().Since
		case !late.IsZero():
			s.Sign, s.Since = LeaseLate, late
		case !n.Released:
			continue
		}
		s.Machine, s.Instance = LastMachineOf(f, n), fleet.InstanceID(n.ProviderID)
		if drained(s.Machine) && (s.Sign == LeaseLate || !s.Since.Before(s.Machine.DrainedSince)) {
			s.Sign = NothingNew
		}
		found[n.Name] = s
	}
	for m := range f.Machines.All() {
		if m.NodeRef == "" || f.Nodes.Get(m.NodeRef) != nil || f.Nodes.Unreadable(m.NodeRef) != "" {
			continue
		}
		s := SilentNode{Sign: NodeMissing, Machine: m, Instance: m.Instance()}
		if drained(m) {
			s.Sign = NothingNew
		}
		found[m.NodeRef] = s
	}
	return found
}

// LastMachineOf returns the Machine that a Node has, or had until a moment ago, or nil.
func LastMachineOf(f *fleet.Fleet, n *fleet.Node) *fleet.Machine {
	if m := f.MachineOf(n); m != nil {
		return m
	}
	for _, m := range f.MachinesAt(n.Name) {
		if LinkedNode(f, m) == n {
			return m
		}
	}
	return f.RemovedMachine(n.Name)
}

// drained is false for a drain that was skipped.
func drained(m *fleet.Machine) bool { return m != nil && !m.DrainedSince.IsZero() && !m.DrainExcluded }

// DrainsDead reports whether a Machine's deletion waits for the drain of a Node that is unreachable or missing.
func DrainsDead(f *fleet.Fleet, m *fleet.Machine) bool {
	if !m.Deleting() || m.NodeRef == "" || !m.DrainedSince.IsZero() {
		return false
	}
	n := LinkedNode(f, m)
	return n == nil || n.Unreachable()
}
