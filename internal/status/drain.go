package status

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/cluster"
	"github.com/machineguard/machineguard/internal/fleet"
)

// podsLeaveWithin outlasts the usual pod's grace period, and the start of its successor.
const podsLeaveWithin = 5 * time.Minute

func podsOn(node string) string {
	return command("oc", "get", "pods", "-A", "--field-selector", "spec.nodeName="+node)
}

func (b *builder) blockersOf(pods []corev1.Pod) cluster.Blockers {
	blockers := cluster.BlockersOf(pods, b.budgets)
	blockers.Shown = b.limit(blockers.Shown)
	return blockers
}

// drain explains the drain of a Machine that is being deleted.
func (b *builder) drain(m *fleet.Machine, n *fleet.Node, slow bool) symptom {
	// On an unreachable Node the stock drain passes over the pods that are terminating.
	pods := slices.DeleteFunc(slices.Clone(b.pods[n.Name]), func(pod corev1.Pod) bool {
		return n.Unreachable() && pod.DeletionTimestamp != nil
	})
	blockers := b.blockersOf(pods)
	s := symptom{cause: Draining, command: podsOn(n.Name), obstacles: []remark{fact(b.describe(blockers))}}
	if len(pods) == 0 && len(b.pods[n.Name]) > 0 {
		s.cause = NodeDown
		s.obstacles = []remark{fact("its drain does not wait for the terminating pods of an unreachable Node")}
	}
	if blockers.Refused() {
		s.cause, s.command = DrainBlocked, "oc get poddisruptionbudgets -A"
		return s
	}
	retry := b.event(fleet.KindMachine, m.Meta, "DrainRequeued")
	if retry != nil {
		s.obstacles = append(s.obstacles, b.sayEvent(retry))
	}
	// Each try lasts 20 s, which is less than a pod has to stop.
	stopping := retry != nil && strings.Contains(retry.Message, "error when waiting for pod") && !strings.Contains(retry.Message, "evicting")
	stalled := retry != nil && (!stopping || b.time.Sub(m.Deleted) > podsLeaveWithin)
	if stalled || slow || n.Ready().Status != corev1.ConditionTrue && len(pods) > 0 {
		s.cause = DrainBlocked
	}
	evicted := len(pods) > 0 && !slices.ContainsFunc(pods, func(pod corev1.Pod) bool { return pod.DeletionTimestamp == nil })
	if (stalled || slow) && !stopping && !evicted {
		s.command = b.providerLog()
		s.obstacles = append(s.obstacles, fact("if a webhook such as KubeVirt's refuses an eviction, only the controller's log says why"))
	}
	return s
}

// cordon explains a Ready Node that is cordoned, or that the machine config operator or the autoscaler is draining.
func (b *builder) cordon(n *fleet.Node) symptom {
	words, blockers := b.nodeWords[n.Name], b.blockersOf(b.pods[n.Name])
	s := symptom{cause: Cordoned, command: describeNode(n.Name)}
	since := words.cordoned
	switch {
	case words.updateDrains:
		s = s.saying(fact("the machine config operator is draining it for a new machine config"))
	case words.scalingDown():
		s.cause, since = Draining, words.scaledDown
		s = s.saying(fact("the autoscaler is draining it to remove it"))
	case n.Updating:
		s = s.saying(fact("it is getting a new machine config"))
	}
	if !since.IsZero() {
		s = s.saying(remark{key: "cordoned", at: since, text: "it has taken no new pods " + b.since(since)})
	}
	drains, lasted := words.updateDrains || words.scalingDown(), b.time.Sub(since)
	if !drains && !n.Updating {
		cordon, uncordon := cordonCommands(n.Name)
		s = s.offering(Remedy{
			Kind: UncordonNode, Object: n.Name, Purpose: "To let it take pods again, once nobody is working on it",
			Commands: []string{uncordon}, Undo: cordon, UndoWhen: undoIfMistaken,
		})
	}
	switch {
	case !drains && blockers.Refused():
		return s.saying(fact("if it is being drained, " + b.describe(blockers)))
	case !drains:
		return s
	case blockers.Refused() && lasted > podsLeaveWithin:
		s.cause, s.command = DrainBlocked, "oc get poddisruptionbudgets -A"
	case words.updateDrains && !since.IsZero() && lasted > slowAfter:
		s.cause = DrainBlocked
		s.command = "oc -n openshift-machine-config-operator logs deployment/machine-config-controller -c machine-config-controller --tail=50"
	}
	return s.saying(fact(b.describe(blockers)))
}
