package status

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/machineguard/machineguard/internal/cluster"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

// outOfService is the taint that a person sets. Kubernetes force-deletes only the pods that are terminating already, so
// NoSchedule would free none that still tolerates its lost Node.
var outOfService = corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: corev1.TaintEffectNoExecute}

const offerCondition = "only once the host is really off, or its pods run twice and can corrupt their volumes"

// TaintOffer is how a person can move the workload of a Node that is down.
type TaintOffer struct {
	Node      string   `json:"node"`
	Condition string   `json:"condition"`
	Commands  []string `json:"commands"`
	// Undo is for when the host is back.
	Undo string `json:"undo"`
}

func setTaint(node string) string {
	return command("oc", "adm", "taint", "node", node, outOfService.ToString())
}

func removeTaint(node string) string {
	return command("oc", "adm", "taint", "node", node, outOfService.Key+"-")
}

// taintedByHand is false for our own taint, and for that of a remediator that is at work: each is removed by its owner.
func (b *builder) taintedByHand(n *fleet.Node) bool {
	return n.OutOfService && !n.Released && !b.remediated(n)
}

func (b *builder) remediated(n *fleet.Node) bool {
	m := b.fleet.MachineOf(n)
	return b.remediators[n.Name] != "" || m != nil && m.Remediating ||
		slices.ContainsFunc(b.nodeWords[n.Name].taints, func(key string) bool { return strings.Contains(key, "medik8s.io/") })
}

// stillTainted explains a Node that has returned. Its kubelet need not be Ready, as the taint can keep its network away.
func stillTainted(n *fleet.Node) symptom {
	// A Node says Ready for a while after its host was switched off.
	r := Remedy{
		Kind: RemoveTaint, Object: n.Name, Purpose: "To let it take workload again, if its host is running",
		Commands: []string{removeTaint(n.Name)}, Undo: setTaint(n.Name), UndoWhen: "If the host is off after all",
	}
	return symptom{cause: StillTainted}.curedBy(r).
		saying(fact("machineguard did not set the taint, and leaves it alone; until it is removed, the Node takes no workload"))
}

// withTaint adds what a person can do about the workload of a Node that is down.
func (b *builder) withTaint(s symptom) symptom {
	n := b.fleet.Nodes.Get(s.node)
	if n == nil || !b.isDown(n) {
		return s
	}
	if b.taintedByHand(n) {
		s.next = append(s.next, remark{key: "untaint", text: "when its host is back, remove the taint: " + removeTaint(n.Name)})
	}
	commands := b.commandsToMove(n)
	switch {
	case len(commands) == 0, s.controlPlane, n.ControlPlane, n.Released, b.remediated(n), b.fenceWillMove(s.machine):
	case b.ownHost(s.machine).cycledByAnother():
		// They may switch it on at any moment.
	case s.cause == Outage && b.scope.machine == "":
		// First, so that it is not the line that is cut.
		s.next = slices.Insert(s.next, min(1, len(s.next)), fact("hosts that fall silent together are often only cut off, so do not taint "+
			"them out-of-service; for one that is really off, machineguard status NODE has the command"))
	default:
		s = s.offering(Remedy{
			Kind: TaintNode, Object: n.Name, Purpose: "To move its workload, " + offerCondition,
			Commands: commands, Undo: removeTaint(n.Name), UndoWhen: "When the host is back",
		})
		if s.cause == NodeDown {
			s.next = append(s.next, b.sayFenceAfter(s.machine)...)
		}
	}
	return s
}

// isDown is false for a Node that is Ready=Unknown although its Lease was seen to move.
func (b *builder) isDown(n *fleet.Node) bool {
	for _, s := range b.subjectsByNode[n.Name] {
		if decide.Weigh(s.facts, s.observed, b.now()).Life() == evidence.Alive {
			return false
		}
	}
	return n.Unreachable()
}

// commandsToMove is empty if no workload waits on the Node, or if all has been done that frees it.
func (b *builder) commandsToMove(n *fleet.Node) (commands []string) {
	pods := b.pods[n.Name]
	if len(cluster.Releasable(pods))+len(b.attachments[n.Name]) > 0 && !b.nodeWords[n.Name].evicting {
		commands = append(commands, setTaint(n.Name))
	}
	if slices.ContainsFunc(pods, outlastsTheTaint) {
		commands = append(commands, deletePodsOn(n.Name))
	}
	return commands
}

// deletePodsOn goes by Node and not by name, since a StatefulSet's next pod has the same name.
func deletePodsOn(node string) string {
	return command("oc", "delete", "pods", "-A", "--field-selector", "spec.nodeName="+node, "--wait=false")
}

func outlastsTheTaint(pod corev1.Pod) bool {
	tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(klog.Logger{}, &outOfService, false) }
	running := len(cluster.Releasable([]corev1.Pod{pod})) > 0 && pod.DeletionTimestamp == nil
	return running && slices.ContainsFunc(pod.Spec.Tolerations, tolerates)
}

// liftScaleDown removes the autoscaler's taint, whose value is when it was set.
func liftScaleDown(node string, since time.Time) Remedy {
	taint := corev1.Taint{Key: taintScaleDown, Value: strconv.FormatInt(max(since.Unix(), 0), 10), Effect: corev1.TaintEffectNoSchedule}
	return Remedy{
		Kind: RemoveTaint, Object: node, Purpose: "To let it take pods again",
		Commands: []string{command("oc", "adm", "taint", "node", node, taintScaleDown+"-")},
		Undo:     command("oc", "adm", "taint", "node", node, taint.ToString()), UndoWhen: undoIfMistaken,
	}
}
