package admit

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/history"
	"github.com/machineguard/machineguard/internal/text"
)

const annotationPaused = "cluster.x-k8s.io/paused"

// Intervention is one way in which a request steps in. Only admission learns who sent it.
type Intervention struct {
	Reason string
	// Approval is cut as a Repair's is.
	Approval string
	Changes  []string
}

// ByAnnotation finds those among the annotations that are read on a Machine, Node, MachineSet or health check.
func ByAnnotation(kind string, old, current map[string]string) (found []Intervention) {
	differs := func(key string) bool { return has(old, key) != has(current, key) || old[key] != current[key] }
	if kind == fleet.KindHealthCheck {
		switch was, is := has(old, annotationPaused), has(current, annotationPaused); {
		case is && !was:
			return []Intervention{{Reason: v1alpha1.InterventionPaused}}
		case was && !is:
			return []Intervention{{Reason: v1alpha1.InterventionResumed}}
		}
		return nil
	}
	if key := v1alpha1.AnnotationApprove; kind != fleet.KindMachineSet && has(current, key) && differs(key) {
		found = append(found, Intervention{Reason: v1alpha1.InterventionApproved, Approval: text.Clip(current[key], 1024)})
	}
	var changes []string
	for _, key := range []string{v1alpha1.AnnotationHandsOff, v1alpha1.AnnotationHandsOffUntil} {
		if differs(key) {
			changes = append(changes, fmt.Sprintf("%s: %s -> %s", key, valueOf(old, key), valueOf(current, key)))
		}
	}
	if len(changes) > 0 {
		found = append(found, Intervention{Reason: v1alpha1.InterventionHandsOff, Changes: changes})
	}
	return found
}

func has(annotations map[string]string, key string) bool {
	_, set := annotations[key]
	return set
}

func valueOf(annotations map[string]string, key string) string {
	if !has(annotations, key) {
		return "unset"
	}
	return text.Quote(annotations[key])
}

// ByTaint counts a Node's out-of-service taints, because a person can add theirs beside ours.
func ByTaint(old, current []corev1.Taint) []Intervention {
	count := func(taints []corev1.Taint) int {
		return len(slices.DeleteFunc(slices.Clone(taints), func(t corev1.Taint) bool { return t.Key != corev1.TaintNodeOutOfService }))
	}
	switch was, is := count(old), count(current); {
	case is > was:
		return []Intervention{{Reason: v1alpha1.InterventionTainted}}
	case is < was:
		return []Intervention{{Reason: v1alpha1.InterventionUntainted}}
	}
	return nil
}

// ByPolicy takes nil for a policy that is being created or deleted.
func ByPolicy(old, current *v1alpha1.GuardPolicy) []Intervention {
	change := Intervention{Reason: v1alpha1.InterventionPolicy}
	if current != nil {
		change.Changes = history.PolicyChanges(old, current)
	}
	if old != nil && current != nil && len(change.Changes) == 0 {
		return nil
	}
	return []Intervention{change}
}
