package e2e

import (
	"context"
	"fmt"
	"slices"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	toolswatch "k8s.io/client-go/tools/watch"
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
	created := r.watchCreations(name)

	r.must(r.DeleteInstance(ctx, m.Name))
	r.executed(m.Name, v1alpha1.ActionReleaseWorkload)
	r.removePoolEntry(name)
	sandbox.Eventually(r.t, "the pods to run elsewhere", allRun(func(node string) bool { return node != m.Name }))
	successors, err := r.Pods(ctx, name)
	r.must(err)
	// A watch keeps the order, so once it has told of these it has told of every pod before them.
	sandbox.Eventually(r.t, "the watch to catch up", func() error {
		seen := created()
		if i := slices.IndexFunc(successors, func(pod corev1.Pod) bool { return !slices.Contains(seen, pod.UID) }); i >= 0 {
			return fmt.Errorf("it has not told of %s", successors[i].Name)
		}
		return nil
	})
	if count := len(created()); count != pods {
		r.t.Errorf("%d pods were made again, want %d", count, pods)
	}
}

// watchCreations follows the pods that a workload gets from now on. A busy API server ends a watch, so it is resumed.
func (r releaseRig) watchCreations(workload string) (created func() []types.UID) {
	r.t.Helper()
	selector := client.MatchingLabels{"app": workload}
	var existing corev1.PodList
	r.must(r.Client.List(r.t.Context(), &existing, selector))
	changes, err := toolswatch.NewRetryWatcherWithContext(r.t.Context(), existing.ResourceVersion, &cache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, from metav1.ListOptions) (watch.Interface, error) {
			return r.Client.Watch(ctx, &corev1.PodList{}, selector, &client.ListOptions{Raw: &from})
		},
	})
	r.must(err)
	var mu sync.Mutex
	var uids []types.UID
	go func() {
		for event := range changes.ResultChan() {
			if event.Type == watch.Added {
				mu.Lock()
				uids = append(uids, event.Object.(*corev1.Pod).UID)
				mu.Unlock()
			}
		}
	}()
	return func() []types.UID {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(uids)
	}
}
