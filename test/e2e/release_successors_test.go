package e2e

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
)

// A StatefulSet's next pod has the name of the last, so whatever deletes by name can hit it.
func (r releaseRig) testSuccessorsAreLeftAlone(name string) {
	const pods = 80
	ctx, m := r.t.Context(), r.pool(sandbox.Pool{Name: name, Platform: r.platform})[0]
	set := sandbox.Workload{Name: name, Pool: name}.StatefulSet()
	set.Spec.Replicas, set.Spec.PodManagementPolicy = new(int32(pods)), appsv1.ParallelPodManagement
	r.must(r.Client.Create(ctx, set))
	allRun := func(where func(node string) bool) func() error {
		return func() error {
			found, err := r.Pods(ctx, name)
			found = slices.DeleteFunc(found, func(pod corev1.Pod) bool { return !sandbox.PodReady(&pod) || !where(pod.Spec.NodeName) })
			if err == nil && len(found) != pods {
				return fmt.Errorf("%d of %d do", len(found), pods)
			}
			return err
		}
	}
	sandbox.Eventually(r.t, "the pods to run", allRun(func(node string) bool { return node == m.Name }))
	changes, err := r.Client.Watch(ctx, &corev1.PodList{}, client.MatchingLabels{"app": name})
	r.must(err)
	created := make(chan int, 1)
	go func() {
		count := -pods // The watch begins with those that exist.
		for event := range changes.ResultChan() {
			if event.Type == watch.Added {
				count++
			}
		}
		created <- count
	}()

	r.must(r.DeleteInstance(ctx, m.Name))
	r.executed(m.Name, v1alpha1.ActionReleaseWorkload)
	sandbox.Eventually(r.t, "the pods to run elsewhere", allRun(func(node string) bool { return node != m.Name }))
	changes.Stop()
	if count := <-created; count != pods {
		r.t.Errorf("%d pods were made again, want %d", count, pods)
	}
}
