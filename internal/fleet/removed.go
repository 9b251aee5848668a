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
