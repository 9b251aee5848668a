package status

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// nodeWords are what a Node says of its trouble.
type nodeWords struct {
	// ready is the Ready condition, unless it is True.
	ready corev1.NodeCondition
	// pressures are the other conditions that mean trouble.
	pressures []corev1.NodeCondition
	// taints are the keys of those that keep pods away, and that were meant to be lifted.
	taints []string
	// evicting is true if it has the out-of-service taint with the effect that evicts pods.
	evicting bool
	// cordoned is when it was cordoned, and scaledDown when the autoscaler began to remove it. Either may be unknown.
	cordoned, scaledDown time.Time
	// degraded is why the machine config operator has given up on it, and updateDrains is true until that has drained it.
	degraded     string
	updateDrains bool
}

const taintScaleDown = "ToBeDeletedByClusterAutoscaler"

// troubleConditions are the kubelet's, the node problem detector's, and that of a spot instance that is being reclaimed.
var troubleConditions = []corev1.NodeConditionType{
	corev1.NodeDiskPressure, corev1.NodeMemoryPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable,
	"KernelDeadlock", "ReadonlyFilesystem", "Terminating",
}

// isStartupTaint knows the taints that a new Node has until a controller or an agent has set it up.
func isStartupTaint(key string) bool {
	return key == "node.cloudprovider.kubernetes.io/uninitialized" || strings.HasSuffix(key, "/agent-not-ready")
}

// isStatusTaint knows the taints that follow the Ready condition, a moment later.
func isStatusTaint(key string) bool {
	return key == corev1.TaintNodeNotReady || key == corev1.TaintNodeUnreachable || key == "node.cloudprovider.kubernetes.io/shutdown"
}

// isTemporary is false for a taint that reserves the Node, as for infra pods.
func isTemporary(t corev1.Taint) bool {
	remediation := t.Key == corev1.TaintNodeOutOfService || strings.Contains(t.Key, "medik8s.io/")
	drain := t.Key == taintScaleDown || t.Key == "kubevirt.io/drain"
	return t.Effect != corev1.TaintEffectPreferNoSchedule && (remediation || drain || isStartupTaint(t.Key) || isStatusTaint(t.Key))
}

func (w nodeWords) scalingDown() bool { return slices.Contains(w.taints, taintScaleDown) }

func wordsOfNode(n *corev1.Node) (words nodeWords) {
	for _, c := range n.Status.Conditions {
		if c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue {
			words.ready = c
		} else if c.Status == corev1.ConditionTrue && slices.Contains(troubleConditions, c.Type) {
			words.pressures = append(words.pressures, c)
		}
	}
	for _, t := range n.Spec.Taints {
		if isTemporary(t) && !slices.Contains(words.taints, t.Key) {
			words.taints = append(words.taints, t.Key)
		}
		words.evicting = words.evicting || t.MatchTaint(&outOfService)
		if t.Key == corev1.TaintNodeUnschedulable && t.TimeAdded != nil {
			words.cordoned = t.TimeAdded.Time
		}
		if seconds, err := strconv.ParseInt(t.Value, 10, 64); t.Key == taintScaleDown && err == nil {
			words.scaledDown = time.Unix(seconds, 0)
		}
	}
	said := func(key string) string { return n.Annotations["machineconfiguration.openshift.io/"+key] }
	if state := said("state"); state == "Degraded" || state == "Unreconcilable" {
		words.degraded = state + ": " + quote(said("reason"))
	}
	words.updateDrains = strings.HasPrefix(said("desiredDrain"), "drain-") && said("desiredDrain") != said("lastAppliedDrain")
	if said("desiredDrain") == "" {
		// An older operator does not say which step it is at.
		words.updateDrains = n.Spec.Unschedulable && said("currentConfig") != said("desiredConfig")
	}
	return words
}
