package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
)

func TestAWorkloadIsReleasedOnlyOnProof(t *testing.T) {
	r := newReleaseRig(t, sandbox.OpenStack)
	policy := releasePolicy()
	policy.Pools = []v1alpha1.PoolPolicy{{
		Name:     "never",
		Selector: v1alpha1.PoolSelector{MatchLabels: map[string]v1alpha1.LabelValue{sandbox.PoolLabel: "never"}},
		Repair:   v1alpha1.PoolRepairPolicy{Release: v1alpha1.ReleaseNever},
	}}
	// On a slow machine the stock drain of a deleted Machine would overtake these releases, and it evicts pods by name.
	policy.Pools = append(policy.Pools,
		poolEntry("successors", v1alpha1.PoolRepairPolicy{Delay: "1h"}, "successors"),
		poolEntry("proved", v1alpha1.PoolRepairPolicy{Delay: "1h"}, "proved"))
	r.guard(policy, sandbox.ReplicaOptions{Args: r.cloud.Args})
	r.scenarios(map[string]func(releaseRig, string){
		"proved":          releaseRig.testReleaseOnProof,
		"hands-off":       releaseRig.testReleaseAfterHandsOffAndTheNode,
		"stuck-drain":     releaseRig.testReleaseAfterAStuckDrain,
		"person":          releaseRig.testReleaseAfterAPersonsDeletion,
		"taint-withdrawn": releaseRig.testTaintIsWithdrawn,
		"partitioned":     releaseRig.testPartitionedInstance,
		"stopped":         releaseRig.testStoppedInstance,
		"bare-404":        releaseRig.testBareNotFound,
		"lease-moves":     releaseRig.testMovingLease,
		"name-reused":     releaseRig.testNewNodeWithTheOldName,
		"never":           releaseRig.testReleaseNever,
		"successors":      releaseRig.testSuccessorsAreLeftAlone,
	})
}

func (r releaseRig) testReleaseOnProof(name string) {
	ctx, w := r.t.Context(), r.tenant(sandbox.Workload{Name: name})
	// These tolerate every taint, so that Kubernetes leaves them alone and whatever happens to them is machineguard's doing.
	bystander := func(kind string) *corev1.Pod {
		return sandbox.Workload{Name: name + "-" + kind, Node: w.machine.Name, ToleratesEverything: true}.Pod()
	}
	static, finalized, template := bystander("static"), bystander("finalized"), bystander("daemon")
	static.Annotations = map[string]string{corev1.MirrorPodAnnotationKey: "simulated"}
	finalized.Finalizers = []string{"example.com/backup"}
	for _, object := range []client.Object{static, finalized, &appsv1.DaemonSet{ObjectMeta: template.ObjectMeta, Spec: appsv1.DaemonSetSpec{
		Selector: &metav1.LabelSelector{MatchLabels: template.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: template.Spec},
	}}} {
		r.must(r.Client.Create(ctx, object))
	}
	var daemon *corev1.Pod
	sandbox.Eventually(r.t, "the DaemonSet's pod", func() (err error) {
		daemon, err = r.RunningPod(ctx, template.Name)
		return err
	})

	r.must(r.DeleteInstance(ctx, w.machine.Name))
	repair := r.released(w)
	if !w.tainted.Load() {
		r.t.Error("the Node never had the taint")
	}
	for _, pod := range []*corev1.Pod{static, daemon} {
		if writes := r.writes("pods", pod.Name); len(writes) > 0 || slices.Contains(repair.Spec.Pods, "default/"+pod.Name) {
			r.t.Errorf("%s was released: %+v, %+v", pod.Name, repair.Spec, writes)
		}
	}
	r.removePoolEntry(name)
	r.replaced(w.machine)
	// A pod that a finalizer keeps would keep its volumes too, unless it has finished.
	r.writesOnce("pods", finalized.Name, "delete", "patch status")
	r.must(r.Client.Get(ctx, client.ObjectKeyFromObject(finalized), finalized))
	if finalized.DeletionTimestamp == nil || len(finalized.Finalizers) != 1 {
		r.t.Errorf("want the pod deleted and its finalizer kept, got %+v", finalized.ObjectMeta)
	}
	if finalized.Status.Phase != corev1.PodFailed {
		r.t.Errorf("the pod that its finalizer keeps is %s, want Failed", finalized.Status.Phase)
	}
}

func (r releaseRig) testReleaseAfterHandsOffAndTheNode(name string) {
	ctx, w := r.t.Context(), r.tenant(sandbox.Workload{Name: name})
	r.must(r.Annotate(ctx, &w.machine, v1alpha1.AnnotationHandsOff, ""))
	r.lose(w.machine.Name)
	r.must(r.WaitForNode(ctx, w.machine.Name, corev1.ConditionUnknown))
	r.notReleased(w)

	// As the cloud node controller would. A taint can then no longer free the volume.
	r.must(r.Client.Delete(ctx, nodeNamed(w.machine.Name)))
	r.oc("annotate", "machine", w.machine.Name, v1alpha1.AnnotationHandsOff+"-")
	repair := r.released(w)
	r.deletes("volumeattachments", w.attachment)
	if !slices.Equal(repair.Spec.Volumes, []string{"default/" + name}) {
		r.t.Errorf("the Repair does not name the volume once: %v", repair.Spec.Volumes)
	}
}

func (r releaseRig) testReleaseAfterAStuckDrain(name string) {
	w := r.tenant(sandbox.Workload{Name: name, VM: true, ToleratesLostNode: true})
	r.must(r.StopKubelet(w.machine.Name))
	r.must(r.Client.Delete(r.t.Context(), &w.machine))
	r.executed(w.machine.Name, v1alpha1.ActionSkipDrain)
	r.released(w)
}

// The person skips the drain too, so the Machine and its Node are gone before machineguard has seen any trouble.
func (r releaseRig) testReleaseAfterAPersonsDeletion(name string) {
	w := r.tenant(sandbox.Workload{Name: name})
	r.must(r.Annotate(r.t.Context(), &w.machine, excludeDraining, ""))
	r.oc("delete", "machine", w.machine.Name)
	r.released(w)
	r.deletes("volumeattachments", w.attachment)
}

// The Machine has no set, so that it is not replaced and its Node is there to come back.
func (r releaseRig) testTaintIsWithdrawn(name string) {
	ctx := r.t.Context()
	m, err := r.AddMachine(ctx, sandbox.Pool{Name: name})
	r.must(err)
	marked := func(want bool) func() error {
		return func() error {
			node, err := r.Node(ctx, name)
			if err == nil && (outOfService(node) != want || metav1.HasAnnotation(node.ObjectMeta, v1alpha1.AnnotationReleased) != want) {
				return fmt.Errorf("the Node has %v and %v", node.Spec.Taints, node.Annotations)
			}
			return err
		}
	}
	r.cloud.Tell(cloudapi.Deleted, *m.Spec.ProviderID)
	r.must(r.StopKubelet(name))
	sandbox.Eventually(r.t, "the taint", marked(true))
	r.must(r.StartKubelet(name))
	sandbox.Eventually(r.t, "the taint to be withdrawn", marked(false))
	_, err = r.AddStatefulSet(ctx, sandbox.Workload{Name: name, Pool: name})
	r.must(err)
	sandbox.Consistently(r.t, 5*time.Second, "it to stay off", marked(false))
}
