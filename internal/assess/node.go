// Package assess answers what the fleet's facts alone can tell: which Node is a Machine's, whether it is in trouble,
// whether its pool is whole, whether that is an outage, and what the stock health check will do about it.
package assess

import (
	"iter"
	"slices"

	"github.com/machineguard/machineguard/internal/fleet"
)

// ownNode picks among the Nodes of an instance: a reachable one, or else the one that is named.
func ownNode(nodes iter.Seq[*fleet.Node], named string) (best *fleet.Node) {
	for n := range nodes {
		if best == nil || best.Unreachable() && (!n.Unreachable() || n.Name == named) || !n.Unreachable() && n.Name == named {
			best = n
		}
	}
	return best
}

// OwnNode returns the Node with the Machine's instance id, or nil. Actions rest on no other.
func OwnNode(f *fleet.Fleet, m *fleet.Machine) *fleet.Node {
	return ownNode(f.NodesOf(fleet.InstanceID(m.ProviderID)), m.NodeRef)
}

// LinkedNode also follows a link by address, as on a platform without instance ids.
func LinkedNode(f *fleet.Fleet, m *fleet.Machine) *fleet.Node {
	if n := OwnNode(f, m); n != nil {
		return n
	}
	if n := f.Nodes.Get(m.NodeRef); n != nil && (n.ProviderID == "" || m.ProviderID == "") {
		return n
	}
	return nil
}

// ObjectsOf returns the Machine and the Node of what Machine.Instance names. Either may be nil.
func ObjectsOf(f *fleet.Fleet, instance string) (*fleet.Machine, *fleet.Node) {
	return f.MachineWith(instance), ownNode(f.NodesOf(instance), "")
}

// nodesByAddress is wanted only while a Machine has no nodeRef, so a fleet at rest does not pay for it.
var nodesByAddress = fleet.Derive(func(f *fleet.Fleet) map[string][]string {
	names := map[string][]string{}
	for n := range f.Nodes.All() {
		for _, address := range n.Addresses {
			names[address] = append(names[address], n.Name)
		}
	}
	return names
}, fleet.KindNode)

// Candidates returns the Nodes that may be the Machine's: by its id, by its nodeRef or, without one, by a name or an address.
func Candidates(f *fleet.Fleet, m *fleet.Machine) []*fleet.Node {
	names := []string{m.NodeRef}
	if m.NodeRef == "" {
		for _, address := range append([]string{m.Name}, m.Addresses...) {
			names = append(append(names, address), nodesByAddress.Of(f)[address]...)
		}
	}
	found := slices.Collect(f.NodesOf(fleet.InstanceID(m.ProviderID)))
	for _, name := range names {
		if n := f.Nodes.Get(name); n != nil && !slices.Contains(found, n) {
			found = append(found, n)
		}
	}
	return found
}

// SortNodes picks the Machine's own Node from candidates, which may be nil. The namesake is one that may be the
// Machine's by name or address, but that does not have its instance id.
func SortNodes(m *fleet.Machine, candidates ...*fleet.Node) (own, namesake *fleet.Node) {
	var sameID []*fleet.Node
	for _, n := range candidates {
		switch {
		case n == nil:
		case n.ProviderID != "" && fleet.InstanceID(n.ProviderID) == fleet.InstanceID(m.ProviderID):
			sameID = append(sameID, n)
		case sharesName(m, n) && (namesake == nil || n.Name < namesake.Name):
			namesake = n
		}
	}
	if len(sameID) > 0 && m.NodeRef == "" {
		namesake = nil
	}
	return ownNode(slices.Values(sameID), m.NodeRef), namesake
}

func sharesName(m *fleet.Machine, n *fleet.Node) bool {
	if m.NodeRef != "" {
		return n.Name == m.NodeRef
	}
	isMachines := func(address string) bool { return address == m.Name || slices.Contains(m.Addresses, address) }
	return isMachines(n.Name) || slices.ContainsFunc(n.Addresses, isMachines)
}
