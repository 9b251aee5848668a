package assess

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const kindVM = "VirtualMachineInstance"

// Workload is what people call a pod by: its Deployment, its other controller, or else the pod itself.
type Workload struct{ Kind, Namespace, Name string }

func (w Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// WorkloadOf is the same for a pod and its successors.
func WorkloadOf(pod *corev1.Pod) Workload {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return Workload{"Pod", pod.Namespace, pod.Name}
	}
	deployment, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if hashed && owner.Kind == "ReplicaSet" {
		return Workload{"Deployment", pod.Namespace, deployment}
	}
	return Workload{owner.Kind, pod.Namespace, owner.Name}
}

// Stranded reports whether a pod, whose Node is down or gone, keeps a successor from starting elsewhere.
// Any claim counts, since a pod does not say whether two Nodes can attach its volume.
func Stranded(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	switch {
	case pod.Status.Phase == corev1.PodSucceeded, pod.Status.Phase == corev1.PodFailed:
		return false
	case owner == nil:
		return hasClaim(pod) // Nothing makes it again, but its volume is stuck.
	case owner.Kind == "DaemonSet", owner.Kind == "Node", owner.Kind == "Pod":
		return false // It belongs to this Node, or only serves another pod on it.
	}
	return OneAtATime(pod) || hasClaim(pod) || neverEvicted(pod)
}

// OneAtATime reports whether a pod's successor is made only once the pod is gone, and not when it begins to terminate.
func OneAtATime(pod *corev1.Pod) bool { return KeepsName(pod) || WorkloadOf(pod).Kind == kindVM }

// KeepsName reports whether a pod's successor has the same name.
func KeepsName(pod *corev1.Pod) bool {
	return pod.GenerateName == "" || WorkloadOf(pod).Kind == "StatefulSet"
}

func hasClaim(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

// neverEvicted goes by the first toleration that matches, as Kubernetes does.
func neverEvicted(pod *corev1.Pod) bool {
	i := slices.IndexFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == corev1.TaintNodeUnreachable) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoExecute) &&
			(t.Operator == corev1.TolerationOpExists || t.Value == "")
	})
	return pod.DeletionTimestamp == nil && i >= 0 && pod.Spec.Tolerations[i].TolerationSeconds == nil
}
