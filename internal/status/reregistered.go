package status

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// generatedName matches a name that the API server made from a MachineSet's.
var generatedName = regexp.MustCompile(`^(.+)-[bcdfghjklmnpqrstvwxz2456789]{5}$`)

// goneMachine is the Machine that a Node's instance used to have.
type goneMachine struct {
	name, pool string
	// record is the object that says so.
	record string
}

// readRegistrations asks the history, because a Machine that a person deleted leaves no Repair. Only a live Node with no
// Machine makes that worth a read.
func (s *Snapshot) readRegistrations(ctx context.Context) {
	s.registrations = map[string]goneMachine{}
	unowned := func(n *fleet.Node) bool { return n.Machine == "" && s.fleet.MachineOf(n) == nil && !n.Unreachable() }
	if !slices.ContainsFunc(s.fleet.Nodes.Sorted(), unowned) {
		return
	}
	eachPage(ctx, s, kindHistory, func(page *v1alpha1.HistoryEntryList) {
		for _, e := range page.Items {
			for _, o := range e.Spec.Objects {
				// The time tells this Node from an earlier one of its name.
				if n := s.fleet.Nodes.Get(o.Node); n != nil && e.Spec.Began.Time.Equal(n.Created) {
					s.registrations[n.Name] = goneMachine{o.Name, strings.Join(e.Spec.Pools, ","), kindHistory + " " + e.Name}
				}
			}
		}
	}, client.InNamespace(s.source.Namespace), client.MatchingLabels{v1alpha1.LabelType: string(v1alpha1.EntryRegistration)})
}

// reregistered explains a Node that no Machine has or awaits, and whose instance seems to have outlived its Machine. A kubelet
// that restarts registers a new Node object, which has no link to any Machine. It has no cause if nothing points to that.
func (b *builder) reregistered(n *fleet.Node) symptom {
	if n.Machine != "" || !b.knowsAll(fleet.KindMachine) || b.machineExists(n.Name) {
		return symptom{}
	}
	var s symptom
	registered := "Node " + n.Name + " was registered at " + text.Time(n.Created)
	switch gone, pool := cmp.Or(b.registrations[n.Name], b.repairedBefore(n)), b.poolNamedIn(n.Name); {
	case gone.name != "" && b.scope.has(gone.name, gone.pool, n.Name):
		s.cause = Reregistered
		said := registered + "; by " + gone.record + " it belonged to Machine " + gone.name + ", which is gone"
		s = s.saying(remark{key: "again", text: said})
	case pool != "" && n.Ready().Status == corev1.ConditionTrue && b.scope.has("", pool, n.Name):
		s.cause = NoMachine
		s = s.saying(remark{key: "named", text: registered + ", and is named like a Machine of MachineSet " + pool +
			"; its instance may have outlived that Machine's deletion"})
	default:
		return symptom{}
	}
	s = s.saying(b.sayReady(n)...).saying(sayProviderID(n.ProviderID))
	s.command = describeNode(n.Name)
	s.next = []remark{fact("no Machine will delete its instance: drain the Node, remove the instance yourself, and delete the Node")}
	if n.Cordoned {
		return s
	}
	cordon, uncordon := cordonCommands(n.Name)
	return s.offering(Remedy{
		Kind: CordonNode, Object: n.Name, Purpose: "To keep new pods off it",
		Commands: []string{cordon}, Undo: uncordon, UndoWhen: undoIfMistaken,
	})
}

func (b *builder) machineExists(name string) bool {
	return b.fleet.Machines.Get(name) != nil || b.fleet.Machines.Unreadable(name) != ""
}

// repairedBefore goes by the newest Repair of the Node's instance from before the Node object was made. A new Node has no
// providerID until the cloud node controller finds its instance, so then the name must do.
func (b *builder) repairedBefore(n *fleet.Node) goneMachine {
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
		return goneMachine{}
	}
	last := slices.MaxFunc(found, fleet.Older)
	return goneMachine{last.Spec.Machine.Name, last.Spec.Pool.Name, fleet.KindRepair + " " + last.Name}
}

// poolNamedIn returns the MachineSet after which a Node is named, or "". Most providers name a host after its Machine.
func (b *builder) poolNamedIn(node string) string {
	host, _, _ := strings.Cut(node, ".")
	if match := generatedName.FindStringSubmatch(host); match != nil && b.fleet.Sets.Get(match[1]) != nil {
		return match[1]
	}
	return ""
}
