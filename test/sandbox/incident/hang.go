package incident

import (
	"context"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
)

// HungHost is the incident for a pool with repair.fenceAfter. Its VM has a volume, a budget and the default tolerations.
// Its health check waits the usual 5 minutes whatever SetUp is given, since a shortened one would race the fence.
func HungHost() Incident {
	return Incident{
		Name:  "hung-host",
		Story: "A host hangs under a KubeVirt VM that has a PodDisruptionBudget and the default tolerations.",
		Why: "The health check destroys the instance after 5 minutes. The pod's toleration ends then too, so the drain passes, " +
			"but Kubernetes holds the volume for over 6 minutes more.",
		Platform: sandbox.OpenStack, Action: v1alpha1.ActionFence,
		MaxUnhealthy: "1", Volume: true,
		replicas: 2, vm: true, budget: true, checkTimeout: 5 * time.Minute,
		cause: underWorkload(func(_ context.Context, c *sandbox.Cluster, name string) error { return c.Hang(name, true) }),
		stuck: func(_ *machinev1.Machine, node string) bool { return node == nodeUnknown },
	}
}

// lookAtFence takes the switches from the cloud's own record, and not from machineguard's.
func (r *Run) lookAtFence(ctx context.Context) error {
	if r.Action != v1alpha1.ActionFence {
		return nil
	}
	for _, operation := range r.Instance().Operations {
		switch {
		case operation.Done.IsZero():
		case operation.Switch == sandbox.SwitchStop:
			r.note(SwitchedOff, operation.Done, "the cloud has switched the instance off")
		default:
			r.note(SwitchedOn, operation.Done, "the cloud has switched it on again")
		}
	}
	if _, on := r.Reached(SwitchedOn); !on {
		return nil
	}
	node, err := r.cluster.Node(ctx, r.Victim)
	if err == nil && sandbox.NodeReady(node) == corev1.ConditionTrue && len(node.Spec.Taints) == 0 && !node.Spec.Unschedulable {
		r.note(HostBack, time.Now(), "Node %s is Ready and untainted, on the same instance", r.Victim)
	}
	return client.IgnoreNotFound(err)
}
