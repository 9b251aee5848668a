package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
)

// releaseRig is a cluster whose machineguard has credentials for its simulated cloud.
type releaseRig struct {
	repairRig
	platform sandbox.Platform
	cloud    *cloudapi.API
}

// newReleaseRig has no cloud node controller, so that a test, and not the machine's speed, decides whether a Node is
// still there when the proof comes.
func newReleaseRig(t *testing.T, platform sandbox.Platform) releaseRig {
	return newReleaseRigWithGrace(t, platform, sandbox.ShortNodeGrace)
}

func newReleaseRigWithGrace(t *testing.T, platform sandbox.Platform, nodeGrace time.Duration) releaseRig {
	t.Parallel()
	c := privateCluster(t, sandbox.Options{
		NodeGrace: nodeGrace, AttachmentCheck: sandbox.ShortAttachmentCheck, NoNodeCleanup: true, Workers: 8,
		APIAudit: true, APIAuditUser: sandbox.GuardUser,
	})
	api, err := cloudapi.Serve(c, platform, 1)
	sandbox.Must(t, err)
	return releaseRig{repairRig{c, t}, platform, api}
}

// releasePolicy is quickPolicy with no storms, which would hold what the tests expect other things to hold.
func releasePolicy() v1alpha1.GuardPolicySpec {
	policy := quickPolicy()
	policy.Repair.Storm.MinNodes = new(int32(1000))
	return policy
}

// removePoolEntry leaves the rest of the policy alone, which other subtests may be changing.
func (r releaseRig) removePoolEntry(name string) {
	r.t.Helper()
	sandbox.Eventually(r.t, "the policy to lose the entry "+name, func() error {
		policy, err := r.Policy(r.t.Context())
		r.must(err)
		policy.Spec.Pools = slices.DeleteFunc(policy.Spec.Pools, func(entry v1alpha1.PoolPolicy) bool { return entry.Name == name })
		return r.Client.Update(r.t.Context(), policy)
	})
}

// scenarios runs subtests at once, each with its name for its pool and workload.
func (r releaseRig) scenarios(subtests map[string]func(releaseRig, string)) {
	var running sync.WaitGroup
	for name, subtest := range subtests {
		running.Go(func() {
			r.t.Run(name, func(t *testing.T) { subtest(releaseRig{repairRig{r.Cluster, t}, r.platform, r.cloud}, name) })
		})
	}
	running.Wait()
}

// tenant is a StatefulSet with a volume, as it first ran.
type tenant struct {
	name       string
	pod        *corev1.Pod
	machine    machinev1.Machine
	instance   string
	attachment string
	// tainted is whether its Node has ever had the out-of-service taint.
	tainted *atomic.Bool
}

// tenant starts a workload in a new pool of two.
func (r releaseRig) tenant(w sandbox.Workload) tenant {
	r.t.Helper()
	r.pool(sandbox.Pool{Name: w.Name, Replicas: 2, Platform: r.platform})
	w.Pool = w.Name
	return r.moveIn(w)
}

// moveIn starts a workload in a pool that exists.
func (r releaseRig) moveIn(w sandbox.Workload) tenant {
	r.t.Helper()
	w.Volume = true
	pod, err := r.AddStatefulSet(r.t.Context(), w)
	r.must(err)
	attachments, err := r.Attachments(r.t.Context(), w.Name)
	if err != nil || len(attachments) != 1 {
		r.t.Fatalf("a running pod has the attachments %+v: %v", attachments, err)
	}
	m := r.machine(pod.Spec.NodeName)
	return tenant{w.Name, pod, *m, *m.Spec.ProviderID, attachments[0].Name, r.watchTaint(m.Name)}
}

func outOfService(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == corev1.TaintNodeOutOfService && t.Value == "nodeshutdown" && t.Effect == corev1.TaintEffectNoSchedule
	})
}

// watchTaint sees even a taint that lasts only a moment, as on a Node that is then deleted.
func (r releaseRig) watchTaint(name string) *atomic.Bool {
	r.t.Helper()
	watch, err := r.Client.Watch(r.t.Context(), &corev1.NodeList{}, client.MatchingFields{metav1.ObjectNameField: name},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	r.must(err)
	var seen atomic.Bool
	var watching sync.WaitGroup
	r.t.Cleanup(watching.Wait)
	watching.Go(func() {
		for event := range watch.ResultChan() {
			if node, ok := event.Object.(*corev1.Node); ok && outOfService(node) {
				seen.Store(true)
			}
		}
		if r.t.Context().Err() == nil {
			r.t.Errorf("the watch of Node %s ended, so it may have missed a taint", name)
		}
	})
	return &seen
}

// writes returns machineguard's attempts to change an object, from the API server's log.
func (r releaseRig) writes(resource, name string) []auditv1.Event {
	r.t.Helper()
	writes, err := r.GuardWrites(resource)
	r.must(err)
	return writes[name]
}

// deletes fails unless machineguard deleted an object exactly once, and changed it in no other way.
func (r releaseRig) deletes(resource, name string) {
	r.t.Helper()
	r.writesOnce(resource, name, "delete")
}

// writesOnce fails unless each of these writes to an object succeeded exactly once, and machineguard tried no other.
// A write is a verb and any subresource, as in "patch status".
func (r releaseRig) writesOnce(resource, name string, want ...string) {
	r.t.Helper()
	succeeded := map[string]int{}
	for _, e := range r.writes(resource, name) {
		write := strings.TrimSpace(e.Verb + " " + e.ObjectRef.Subresource)
		if !slices.Contains(want, write) {
			r.t.Errorf("machineguard did a %s of %s %s", write, resource, name)
		} else if e.ResponseStatus != nil && e.ResponseStatus.Code < http.StatusMultipleChoices {
			succeeded[write]++
		}
	}
	for _, write := range want {
		if succeeded[write] != 1 {
			r.t.Errorf("machineguard did a %s of %s %s %d times, want once", write, resource, name, succeeded[write])
		}
	}
}

func (r releaseRig) releases(pool string) []v1alpha1.Repair {
	r.t.Helper()
	return slices.DeleteFunc(r.repairs(pool), func(repair v1alpha1.Repair) bool { return repair.Spec.Action != v1alpha1.ActionReleaseWorkload })
}

// released waits until the workload runs elsewhere with its disk, and checks that this was machineguard's doing.
func (r releaseRig) released(w tenant) v1alpha1.Repair {
	r.t.Helper()
	repair := r.executed(w.machine.Name, v1alpha1.ActionReleaseWorkload)
	sandbox.Eventually(r.t, "the workload to run elsewhere", func() error {
		pod, err := r.RunningPod(r.t.Context(), w.name)
		if err == nil && pod.Spec.NodeName == w.machine.Name {
			return fmt.Errorf("it is still on %s", pod.Spec.NodeName)
		}
		if err == nil && r.Disk(w.name).Holder != *r.machine(pod.Spec.NodeName).Spec.ProviderID {
			return fmt.Errorf("it runs on %s, but its disk is %+v", pod.Spec.NodeName, r.Disk(w.name))
		}
		return err
	})
	if disk := r.Disk(w.name); len(disk.PulledFrom) > 0 {
		r.t.Errorf("the disk was pulled from a running guest: %+v", disk)
	}
	r.deletes("pods", w.pod.Name)
	executed := slices.DeleteFunc(r.releases(w.name), func(repair v1alpha1.Repair) bool { return repair.Status.Outcome != v1alpha1.OutcomeExecuted })
	if len(executed) != 1 || !slices.Contains(repair.Spec.Pods, "default/"+w.pod.Name) || !slices.Contains(repair.Spec.Volumes, "default/"+w.name) {
		r.t.Errorf("want one release that names the pod and its claim, got %+v", executed)
	}
	return repair
}

// asked waits until machineguard has had the cloud's answer about the instance.
func (r releaseRig) asked(w tenant) {
	r.t.Helper()
	sandbox.Eventually(r.t, "machineguard to ask the cloud", func() error {
		if r.cloud.Lookups(w.instance) == 0 {
			return fmt.Errorf("it has not asked about %s", w.instance)
		}
		return nil
	})
}

// notReleased fails if, in the time that a release would take, anything of the workload's is touched.
func (r releaseRig) notReleased(w tenant) {
	r.t.Helper()
	sandbox.Consistently(r.t, evidence.LeaseWindow+settleTime, "the disk to stay, and no taint", func() error {
		if disk := r.Disk(w.name); disk.Holder != w.instance || w.tainted.Load() {
			return fmt.Errorf("the disk is %+v, and tainted is %t", disk, w.tainted.Load())
		}
		return nil
	})
	for _, e := range slices.Concat(r.writes("pods", w.pod.Name), r.writes("volumeattachments", w.attachment)) {
		r.t.Errorf("machineguard did a %s of %s", e.Verb, e.RequestURI)
	}
	for _, repair := range r.releases(w.name) {
		if repair.Status.Outcome != v1alpha1.OutcomeObserved {
			r.t.Errorf("there is a release: %+v", repair)
		}
	}
}
