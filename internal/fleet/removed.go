package fleet

import "slices"

// removedKept bounds the Machines that are remembered on a replica that does not lead, and so forgets none.
const removedKept = 1000

// RemovedMachine returns the last version of the Machine that had a Node of this name, if we saw that Machine go; or nil.
// Its instance may be proved gone only afterwards.
func (f *Fleet) RemovedMachine(node string) *Machine {
	if i := slices.IndexFunc(f.removed, func(m *Machine) bool { return m.NodeRef == node }); i >= 0 {
		return f.removed[i]
	}
	return nil
}

// RemovedMachines returns them all, oldest first. The slice is shared.
func (f *Fleet) RemovedMachines() []*Machine { return f.removed }

// ForgetRemoved is for a removed Machine that has left nothing behind.
func (f *Fleet) ForgetRemoved(m *Machine) {
	f.removed = slices.DeleteFunc(f.removed, func(other *Machine) bool { return other == m })
}

func (f *Fleet) rememberRemoved(m, current *Machine) {
	if current != nil || m.NodeRef == "" || m.ProviderID == "" {
		return
	}
	if n := f.Nodes.Get(m.NodeRef); n == nil || InstanceID(n.ProviderID) == m.Instance() {
		f.ForgetRemoved(f.RemovedMachine(m.NodeRef))
		f.removed = append(f.removed[max(len(f.removed)+1-removedKept, 0):], m)
	}
}

// Once another instance has its Node's name, the pods on a Node of that name are the new one's.
func (f *Fleet) forgetRemovedIfNameIsTaken(old, n *Node) {
	if n == nil || old != nil && old.UID == n.UID {
		return
	}
	if m := f.RemovedMachine(n.Name); m != nil && InstanceID(n.ProviderID) != m.Instance() {
		f.ForgetRemoved(m)
	}
}

type nodeOwner struct{ node, instance string }

// LastOwnedByAnother reports whether we saw a Node of this name deleted that was not the instance's. What is left under
// the name is then another's.
func (f *Fleet) LastOwnedByAnother(node, instance string) bool {
	return slices.ContainsFunc(f.lastOwners, func(o nodeOwner) bool { return o.node == node && o.instance != instance })
}

func (f *Fleet) rememberOwner(n, current *Node) {
	if current == nil {
		f.lastOwners = slices.DeleteFunc(f.lastOwners, func(o nodeOwner) bool { return o.node == n.Name })
		f.lastOwners = append(f.lastOwners[max(len(f.lastOwners)+1-removedKept, 0):], nodeOwner{n.Name, InstanceID(n.ProviderID)})
	}
}
