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
	return describeBlockers(c.podsToDrain(ctx, node))
}

func describeBlockers(pods []corev1.Pod, budgets []policyv1.PodDisruptionBudget, err error) string {
	switch {
	case err == nil:
		return BlockersOf(pods, budgets).String()
	case len(pods) == 0:
		return text.Error(err)
	}
	return BlockersOf(pods, budgets).Found() + "; " + text.Error(err)
}

// podsToDrain also returns the budgets of their namespaces. After an error it returns what it has.
func (c *Client) podsToDrain(ctx context.Context, node string) (_ []corev1.Pod, budgets []policyv1.PodDisruptionBudget, _ error) {
	var pods corev1.PodList
	if err := list(ctx, c.api, &pods, client.MatchingFields{"spec.nodeName": node}); err != nil {
		return nil, nil, wrap(err, "listing its pods failed")
	}
	left := slices.DeleteFunc(pods.Items, NotDrained)
	listed := map[string]bool{}
	for i := range left {
		namespace := left[i].Namespace
		if listed[namespace] {
			continue
		}
		listed[namespace] = true
		var found policyv1.PodDisruptionBudgetList
		if err := list(ctx, c.api, &found, client.InNamespace(namespace)); err != nil {
			return left, budgets, wrap(err, "listing their budgets failed")
		}
		budgets = append(budgets, found.Items...)
	}
	return left, budgets, nil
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
		if selects(&budgets[i], pod) {
			found = append(found, &budgets[i])
		}
	}
	return found
}

func selects(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	selector, err := metav1.LabelSelectorAsSelector(budget.Spec.Selector)
	return budget.Namespace == pod.Namespace && err == nil && selector.Matches(labels.Set(pod.Labels))
}

func isReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func refuses(budget *policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	policy, s := budget.Spec.UnhealthyPodEvictionPolicy, budget.Status
	mayGoUnready := policy != nil && *policy == policyv1.AlwaysAllow || s.DesiredHealthy > 0 && s.CurrentHealthy >= s.DesiredHealthy
	return s.DisruptionsAllowed <= 0 && (isReady(pod) || !mayGoUnready)
}
