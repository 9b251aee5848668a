package install

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/text"
)

func (in *inspection) readDeployment(ctx context.Context) (*appsv1.Deployment, presence) {
	var d appsv1.Deployment
	key := client.ObjectKey{Namespace: name, Name: name}
	return &d, in.read("Deployment "+key.String(), in.client.Get(ctx, key, &d))
}

func (in *inspection) checkReplicas(ctx context.Context, d *appsv1.Deployment) {
	key, want, ready := client.ObjectKeyFromObject(d), ptr.Deref(d.Spec.Replicas, 1), d.Status.ReadyReplicas
	switch {
	case want == 0:
		in.problem("Deployment %s is scaled to 0, so nothing is repaired", key)
		return
	case ready < want:
		in.problem("Deployment %s has %d of %d replicas ready", key, ready, want)
	default:
		in.good = append(in.good, text.Count(int(ready), "replica")+" ready")
	}
	stalled := false
	for _, c := range d.Status.Conditions {
		if c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue ||
			c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse {
			in.problem("Deployment %s cannot roll out: %s", key, c.Message)
			stalled = true
		}
	}
	if ready >= want && !stalled {
		return
	}
	var pods corev1.PodList
	in.read("the pods", in.client.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabels(d.Spec.Template.Labels)))
	for i := range pods.Items {
		if fault := podFault(&pods.Items[i]); fault != "" {
			in.problem("Pod %s %s", client.ObjectKeyFromObject(&pods.Items[i]), fault)
		}
	}
}

// podFault says what keeps a pod from being ready, or nothing.
func podFault(pod *corev1.Pod) string {
	if pod.DeletionTimestamp != nil {
		return ""
	}
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "cannot be scheduled: " + c.Message
		}
	}
	for _, c := range pod.Status.ContainerStatuses {
		switch waiting := c.State.Waiting; {
		case waiting != nil && waiting.Message != "":
			return fmt.Sprintf("is in %s: %s", waiting.Reason, waiting.Message)
		case waiting != nil:
			return fmt.Sprintf("is in %s: see its events; it cannot start before the certificate's Secret exists", waiting.Reason)
		case !c.Ready:
			return "is not ready: see its log"
		}
	}
	return ""
}

func (in *inspection) checkService(ctx context.Context, key client.ObjectKey) {
	if in.read("Service "+key.String(), in.client.Get(ctx, key, &corev1.Service{})) == absent {
		in.problem("Service %s does not exist: apply the manifests again", key)
		return
	}
	var list discoveryv1.EndpointSliceList
	err := in.client.List(ctx, &list, client.InNamespace(key.Namespace), client.MatchingLabels{discoveryv1.LabelServiceName: key.Name})
	if in.read("the endpoints of Service "+key.String(), err) != found {
		return
	}
	for _, slice := range list.Items {
		for _, endpoint := range slice.Endpoints {
			if ptr.Deref(endpoint.Conditions.Ready, true) {
				return
			}
		}
	}
	in.problem("Service %s has no ready endpoint", key)
}
