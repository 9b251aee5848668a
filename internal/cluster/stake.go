package cluster

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/fleet"
)

// Stake reads what would be lost with a Node's instance.
func (c *Client) Stake(ctx context.Context, node string) (stake fleet.Stake, err error) {
	pods, budgets, err := c.podsToDrain(ctx, node)
	stake.Blockers = describeBlockers(pods, budgets, err)
	if err != nil {
		return stake, err
	}
	pods = slices.DeleteFunc(pods, finished)
	for i := range budgets {
		if !protectsAny(&budgets[i], pods, budgets) {
			continue
		}
		budget, err := c.withMembers(ctx, &budgets[i])
		if err != nil {
			return stake, err
		}
		stake.Budgets = append(stake.Budgets, budget)
	}
	stake.LocalData, err = c.localData(ctx, node, pods)
	return stake, err
}

func finished(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

func ownedBy(pod *corev1.Pod, kind string) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.Kind == kind
}

// isMember counts a terminating pod too, unless its ReplicaSet has replaced it. Kubernetes marks every pod of a silent
// Node so after 5 minutes, and a quorum's member comes back all the same if its Node does.
func isMember(pod *corev1.Pod) bool {
	return !finished(*pod) && (pod.DeletionTimestamp == nil || !ownedBy(pod, "ReplicaSet"))
}

// protectsAny also counts a pod that another budget selects too: the API server never evicts it, whatever they allow.
// And a StatefulSet's pod that a spent budget lets go only because it is not Ready would return with its Node.
func protectsAny(budget *policyv1.PodDisruptionBudget, pods []corev1.Pod, all []policyv1.PodDisruptionBudget) bool {
	return slices.ContainsFunc(pods, func(pod corev1.Pod) bool {
		overlaps := func(other policyv1.PodDisruptionBudget) bool {
			return other.Name != budget.Name && selects(&other, &pod)
		}
		mayReturn := budget.Status.DisruptionsAllowed <= 0 && ownedBy(&pod, "StatefulSet")
		return isMember(&pod) && selects(budget, &pod) && (refuses(budget, &pod) || mayReturn || slices.ContainsFunc(all, overlaps))
	})
}

func (c *Client) withMembers(ctx context.Context, in *policyv1.PodDisruptionBudget) (fleet.Budget, error) {
	budget := fleet.Budget{Name: in.Namespace + "/" + in.Name, Expected: int(in.Status.ExpectedPods)}
	selector, err := metav1.LabelSelectorAsSelector(in.Spec.Selector)
	if err == nil {
		err = EachPage(ctx, c.api, func(page *corev1.PodList) {
			for i := range page.Items {
				if pod := &page.Items[i]; isMember(pod) {
					budget.Members = append(budget.Members, memberOf(pod))
				}
			}
		}, client.InNamespace(in.Namespace), client.MatchingLabelsSelector{Selector: selector})
	}
	return budget, wrap(err, "listing the pods of PodDisruptionBudget "+budget.Name)
}

func memberOf(pod *corev1.Pod) fleet.Member {
	return fleet.Member{
		Name: pod.Namespace + "/" + pod.Name, Node: pod.Spec.NodeName, Created: pod.CreationTimestamp.Time,
		Ready: isReady(pod) && pod.DeletionTimestamp == nil, KeepsName: ownedBy(pod, "StatefulSet"),
	}
}
