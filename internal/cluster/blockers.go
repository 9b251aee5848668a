package cluster

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/text"
)

const namesShown = 5

// DrainBlockers names the pods that a Node's drain waits for, and the budgets that protect them. An error is part of the answer.
func (c *Client) DrainBlockers(ctx context.Context, node string) string {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var pods corev1.PodList
	if err := c.api.List(ctx, &pods, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return "listing its pods failed: " + text.Error(err)
	}
	left := slices.DeleteFunc(pods.Items, NotDrained)
	var budgets []policyv1.PodDisruptionBudget
	listed := map[string]bool{}
	for i := range left {
		namespace := left[i].Namespace
		if listed[namespace] {
			continue
		}
		listed[namespace] = true
		var list policyv1.PodDisruptionBudgetList
		if err := c.api.List(ctx, &list, client.InNamespace(namespace)); err != nil {
			return BlockersOf(left, budgets).Found() + "; listing their budgets failed: " + text.Error(err)
		}
		budgets = append(budgets, list.Items...)
	}
	return BlockersOf(left, budgets).String()
}

// NotDrained picks the pods that a drain does not wait for.
func NotDrained(pod corev1.Pod) bool {
	owner := metav1.GetControllerOf(&pod)
	_, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return mirror || owner != nil && owner.Kind == "DaemonSet"
}

// Blockers are what a drain waits for.
type Blockers struct {
	// Pods has those first whose eviction is refused.
	Pods []string
	// Exhausted are the budgets that allow no disruption.
	Exhausted []string
	// Overlaps describe the pods with several budgets, which the API server never evicts, whatever those allow.
	Overlaps []string
	// Shown caps each list in a message.
	Shown int
}

// BlockersOf judges the pods as the API server judges an eviction.
func BlockersOf(pods []corev1.Pod, budgets []policyv1.PodDisruptionBudget) Blockers {
	b := Blockers{Shown: namesShown}
	var others []string
	for i := range pods {
		pod := &pods[i]
		var names []string
		guarding := budgetsOf(pod, budgets)
		for _, budget := range guarding {
			names = append(names, budget.Namespace+"/"+budget.Name)
		}
		switch {
		case len(guarding) > 1:
			b.Overlaps = append(b.Overlaps, PodName(pod)+" ("+strings.Join(names, " and ")+")")
		case len(guarding) == 1 && refuses(guarding[0], pod):
			b.Exhausted = append(b.Exhausted, names[0])
		default:
			others = append(others, PodName(pod))
			continue
		}
		b.Pods = append(b.Pods, PodName(pod))
	}
	slices.Sort(b.Exhausted)
	b.Pods, b.Exhausted = append(b.Pods, others...), slices.Compact(b.Exhausted)
	return b
}

// Refused reports whether budgets refuse an eviction.
func (b Blockers) Refused() bool { return len(b.Exhausted)+len(b.Overlaps) > 0 }

// Found describes the blockers without claiming that there are no others.
func (b Blockers) Found() string {
	found := "it waits for pod " + text.List(b.Pods, b.Shown)
	if len(b.Exhausted) > 0 {
		found += "; disruption budget " + text.List(b.Exhausted, b.Shown) + " allows no disruption"
	}
	if len(b.Overlaps) > 0 {
		found += "; more than one disruption budget selects pod " + text.List(b.Overlaps, b.Shown) + ", so it can never be evicted"
	}
	return found
}

// String describes the blockers when all pods and budgets are known.
func (b Blockers) String() string {
	switch {
	case len(b.Pods) == 0:
		return "no pod is left on it"
	case !b.Refused():
		return b.Found() + ", which no disruption budget blocks"
	}
	return b.Found()
}

// PodName names a pod, and says if it is terminating.
func PodName(pod *corev1.Pod) string {
	name := pod.Namespace + "/" + pod.Name
	switch {
	case pod.DeletionTimestamp == nil:
		return name
	case len(pod.Finalizers) > 0:
		return name + " (terminating, with the finalizer " + text.List(pod.Finalizers, 2) + ")"
	}
	return name + " (terminating)"
}

// budgetsOf returns the budgets that an eviction consults. It consults none for a pod that is not running.
func budgetsOf(pod *corev1.Pod, budgets []policyv1.PodDisruptionBudget) (found []*policyv1.PodDisruptionBudget) {
	if pod.DeletionTimestamp != nil ||
		slices.Contains([]corev1.PodPhase{corev1.PodPending, corev1.PodSucceeded, corev1.PodFailed}, pod.Status.Phase) {
		return nil
	}
	for i := range budgets {
		if budgets[i].Namespace != pod.Namespace {
			continue
		}
		if selector, err := metav1.LabelSelectorAsSelector(budgets[i].Spec.Selector); err == nil && selector.Matches(labels.Set(pod.Labels)) {
			found = append(found, &budgets[i])
		}
	}
	return found
}

func refuses(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	ready := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	policy, s := budget.Spec.UnhealthyPodEvictionPolicy, budget.Status
	mayGoUnready := policy != nil && *policy == policyv1.AlwaysAllow || s.DesiredHealthy > 0 && s.CurrentHealthy >= s.DesiredHealthy
	return s.DisruptionsAllowed <= 0 && (ready || !mayGoUnready)
}
