package cluster

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestBlockers(t *testing.T) {
	pod := func(name, node, owner string) client.Object {
		return &corev1.Pod{Spec: corev1.PodSpec{NodeName: node}, ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, Labels: map[string]string{"app": name},
			OwnerReferences: []metav1.OwnerReference{{Kind: owner, Controller: new(true)}},
		}}
	}
	budget := func(namespace, app string, allowed int32) client.Object {
		return &policyv1.PodDisruptionBudget{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: app},
			Spec:       policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}}},
			Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: allowed},
		}
	}
	second, lenient := budget("shop", "twice", 1), budget("shop", "unready", 0).(*policyv1.PodDisruptionBudget)
	second.SetName("again")
	lenient.Spec.UnhealthyPodEvictionPolicy = new(policyv1.AlwaysAllow)
	api := withPods(
		pod("db", "a", "StatefulSet"), pod("web", "a", "ReplicaSet"), pod("logs", "a", "DaemonSet"), pod("vm", "b", "VirtualMachineInstance"),
		budget("shop", "db", 0), budget("shop", "web", 1), budget("other", "vm", 0),
		pod("twice", "d", "ReplicaSet"), budget("shop", "twice", 1), second, pod("unready", "e", "ReplicaSet"), lenient,
	).Build()
	for node, want := range map[string]string{
		"a": "it waits for pod shop/db, shop/web; disruption budget shop/db allows no disruption",
		"b": "it waits for pod shop/vm, which no disruption budget blocks",
		"c": "no pod is left on it",
		"d": "it waits for pod shop/twice; more than one disruption budget selects pod shop/twice (shop/again and shop/twice), so it can never be evicted",
		"e": "it waits for pod shop/unready, which no disruption budget blocks",
	} {
		if got := New(api, "").DrainBlockers(t.Context(), node); got != want {
			t.Errorf("Node %s: got %q, want %q", node, got, want)
		}
	}
}
