package status

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// generatedName matches a name that the API server made from a MachineSet's.
var generatedName = regexp.MustCompile(`^(.+)-[bcdfghjklmnpqrstvwxz2456789]{5}$`)

// reregistered explains a Node that no Machine has or awaits, and whose instance seems to have outlived its Machine. A kubelet
// that restarts registers a new Node object, which has no link to any Machine. It has no cause if nothing points to that.
func (b *builder) reregistered(n *fleet.Node) symptom {
	if n.Machine != "" || !b.knowsAll(fleet.KindMachine) || b.machineExists(n.Name) {
		return symptom{}
	}
	var s symptom
	registered := "Node " + n.Name + " was registered at " + text.Time(n.Created)
	switch r, pool := b.lastRepairBefore(n), b.poolNamedIn(n.Name); {
	case r != nil && b.scope.has(r.Spec.Machine.Name, r.Spec.Pool.Name, n.Name):
		s.cause = Reregistered
		s = s.saying(remark{key: "again", text: registered + "; by Repair " + r.Name + " it was that of Machine " + r.Spec.Machine.Name +
			", which is gone"})
	case pool != "" && n.Ready().Status == corev1.ConditionTrue && b.scope.has("", pool, n.Name):
		s.cause = NoMachine
		s = s.saying(remark{key: "named", text: registered + ", and is named like a Machine of MachineSet " + pool +
			"; its instance may have outlived that Machine's deletion"})
	default:
		return symptom{}
	}
	s = s.saying(b.sayReady(n)...).saying(sayProviderID(n.ProviderID))
	s.command = describeNode(n.Name)
	s.next = []remark{fact("no Machine will repair or delete its instance: drain the Node, remove the instance yourself, and delete the Node")}
	if n.Cordoned {
		return s
	}
	cordon, uncordon := cordonCommands(n.Name)
	return s.offering(Remedy{
		Kind: CordonNode, Object: n.Name, Purpose: "To keep new pods off it", Commands: []string{cordon}, Undo: uncordon, UndoWhen: undoIfMistaken,
	})
}

func (b *builder) machineExists(name string) bool {
	return b.fleet.Machines.Get(name) != nil || b.fleet.Machines.Unreadable(name) != ""
}

// lastRepairBefore returns the newest Repair, from before the Node object was made, of a Machine that is gone and that had its
// instance; or nil. A new Node has no providerID until the cloud node controller finds its instance, so then the name must do.
func (b *builder) lastRepairBefore(n *fleet.Node) *fleet.Repair {
	var found []*fleet.Repair
	for r := range b.fleet.Repairs.All() {
		same := r.Spec.Node.Name == n.Name
		if n.ProviderID != "" {
			same = r.Instance() == fleet.InstanceID(n.ProviderID)
		}
		if same && r.Spec.Machine.Name != "" && !b.machineExists(r.Spec.Machine.Name) && !n.Created.Before(r.Created) {
			found = append(found, r)
		}
	}
	if len(found) == 0 {
		return nil
	}
	return slices.MaxFunc(found, fleet.Older)
}

// poolNamedIn returns the MachineSet after which a Node is named, or "". Most providers name a host after its Machine.
func (b *builder) poolNamedIn(node string) string {
	host, _, _ := strings.Cut(node, ".")
	if match := generatedName.FindStringSubmatch(host); match != nil && b.fleet.Sets.Get(match[1]) != nil {
		return match[1]
	}
	return ""
}
