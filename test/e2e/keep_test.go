package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/test/sandbox"
)

// lockedOut is a cloud that refuses the provider's calls about some instances.
type lockedOut struct {
	sandbox.Cloud
	instances sync.Map
}

func (l *lockedOut) Get(ctx context.Context, providerID string) (sandbox.Instance, error) {
	if _, locked := l.instances.Load(providerID); locked {
		return sandbox.Instance{}, errors.New("cannot complete login")
	}
	return l.Cloud.Get(ctx, providerID)
}

func TestWhatMayBeAliveIsKept(t *testing.T) {
	r := privateRepairRig(t, sandbox.Options{})
	cloud := &lockedOut{Cloud: r.Sim}
	r.SetProviderCloud(cloud)
	policy := quickPolicy()
	policy.Admission.MinConditionTimeout, policy.Admission.MaxUnhealthyPercent = "1s", new(int32(100))
	policy.Repair.RebootGrace, policy.Repair.Storm.Percent = "", new(int32(90))
	r.guard(policy, alone)
	var zone, maintained []machinev1.Machine
	r.together(map[string]func(repairRig){
		"a zone":              func(r repairRig) { zone = r.testZoneCutOff() },
		"a zone that returns": repairRig.testZoneReturns,
		"maintenance":         func(r repairRig) { maintained = r.testMaintenance() },
		"a quorum":            repairRig.testQuorum,
		"local data":          repairRig.testLocalData,
		"a blind provider":    func(r repairRig) { r.testProviderLockedOut(cloud) },
		"a refusal, a hang":   repairRig.testStandIn,
	})

	policy.Repair.Mode = v1alpha1.RepairObserve
	r.must(r.SetPolicy(t.Context(), policy))
	time.Sleep(time.Second)
	for _, m := range append(zone, maintained...) {
		r.must(r.Touch(t.Context(), m.Name))
	}
	time.Sleep(settleTime)
	r.running(append(zone, maintained...)...)
}

// running goes by the cloud.
func (r repairRig) running(machines ...machinev1.Machine) {
	r.t.Helper()
	for _, m := range machines {
		if _, err := r.Sim.Get(r.t.Context(), *m.Spec.ProviderID); err != nil {
			r.t.Errorf("the instance of %s: %v", m.Name, err)
		}
	}
}

func (r repairRig) poolWithCheck(pool sandbox.Pool, maxUnhealthy string) []machinev1.Machine {
	r.t.Helper()
	machines := r.pool(pool)
	r.must(r.Client.Create(r.t.Context(), sandbox.HealthCheck(pool.Name, maxUnhealthy, checkTimeout)))
	return machines
}

func (r repairRig) cutOffAndDelete(machines ...machinev1.Machine) {
	r.t.Helper()
	for _, m := range machines {
		r.must(r.StopKubelet(m.Name))
	}
	for _, m := range machines {
		r.must(r.WaitForNode(r.t.Context(), m.Name, corev1.ConditionUnknown))
	}
	for _, m := range machines {
		r.must(r.Client.Delete(r.t.Context(), &m))
	}
}

func (r repairRig) testZoneCutOff() []machinev1.Machine {
	machines := r.poolWithCheck(sandbox.Pool{Name: "zone", Replicas: 3}, "3")
	for _, m := range machines {
		r.must(r.StopKubelet(m.Name))
	}
	for _, m := range machines {
		r.event(m.Name, "MachineDeletionFailed")
	}
	r.mentions(r.held("zone", decide.HealthCheckRefused), "points at the network", v1alpha1.AnnotationApprove)
	r.oc("annotate", "machine", machines[0].Name, v1alpha1.AnnotationApprove+"=it is dead")
	r.executed(machines[0].Name, v1alpha1.ActionHealthCheckDelete)
	r.running(machines[1:]...)
	return machines[1:]
}

func (r repairRig) testZoneReturns() {
	machines := r.poolWithCheck(sandbox.Pool{Name: "returns", Replicas: 6}, "6")
	for _, m := range machines {
		r.must(r.StopKubelet(m.Name))
	}
	for _, m := range machines {
		r.event(m.Name, "MachineDeletionFailed")
	}
	for _, m := range machines {
		r.must(r.StartKubelet(m.Name))
	}
	_, err := r.WaitForPool(r.t.Context(), "returns")
	r.must(err)
	time.Sleep(settleTime)
	r.running(machines...)
}

func (r repairRig) testMaintenance() []machinev1.Machine {
	until := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	machines := r.poolWithCheck(sandbox.Pool{Name: "window", SetAnnotations: map[string]string{v1alpha1.AnnotationHandsOffUntil: until}}, "1")
	r.must(r.SwitchOff(r.t.Context(), machines[0].Name))
	r.event(machines[0].Name, "MachineDeletionFailed")
	r.statusNames(machines[0].Name, decide.RuleInMaintenance, until)
	return machines
}

func (r repairRig) testQuorum() {
	ctx, machines := r.t.Context(), r.pool(sandbox.Pool{Name: "quorum", Replicas: 3})
	set := sandbox.Workload{Name: "quorum", Pool: "quorum", ToleratesLostNode: true}.StatefulSet()
	set.Spec.Replicas, set.Spec.PodManagementPolicy = new(int32(3)), appsv1.ParallelPodManagement
	apart := []corev1.PodAffinityTerm{{LabelSelector: set.Spec.Selector, TopologyKey: corev1.LabelHostname}}
	set.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: apart}}
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: set.Namespace, Name: set.Name}}
	budget.Spec.Selector, budget.Spec.MinAvailable = set.Spec.Selector, new(intstr.FromInt32(2))
	r.must(errors.Join(r.Client.Create(ctx, set), r.Client.Create(ctx, budget)))
	ready := func() int {
		pods, err := r.Pods(ctx, set.Name)
		r.must(err)
		return len(slices.DeleteFunc(pods, func(p corev1.Pod) bool { return !sandbox.PodReady(&p) }))
	}
	sandbox.Eventually(r.t, "three members", func() error {
		if n := ready(); n != 3 {
			return fmt.Errorf("%d are Ready", n)
		}
		return nil
	})

	r.cutOffAndDelete(machines[:2]...)
	sandbox.Eventually(r.t, "both to go, one after the other", func() error {
		left := slices.DeleteFunc(slices.Clone(machines[:2]), func(m machinev1.Machine) bool {
			_, err := r.Sim.Get(ctx, *m.Spec.ProviderID)
			return err != nil
		})
		if len(left) > 0 {
			return fmt.Errorf("%d are left", len(left))
		}
		if ready() < 2 {
			r.t.Fatal("the second was destroyed before the first had a Ready successor")
		}
		return nil
	})
}

func (r repairRig) testLocalData() {
	ctx, m := r.t.Context(), r.pool(sandbox.Pool{Name: "local"})[0]
	here := []corev1.NodeSelectorRequirement{{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{m.Name}}}
	volume := &corev1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: "local"}}
	unpinned := client.MergeFrom(volume.DeepCopy())
	volume.Spec.NodeAffinity = &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: here}}}}
	r.must(r.AddVolume(ctx, volume.Name))
	r.must(r.Client.Patch(ctx, volume, unpinned))
	_, err := r.AddStatefulSet(ctx, sandbox.Workload{Name: "local", Pool: "local", Volume: true, ToleratesLostNode: true})
	r.must(errors.Join(err, r.AddPDB(ctx, "local")))

	r.cutOffAndDelete(m)
	r.mentions(r.held(m.Name, decide.LocalData), "PersistentVolume local of pod default/local-0", v1alpha1.AnnotationApprove)
	r.statusSays(m.Name, decide.LocalData)
	r.running(m)
	r.oc("annotate", "machine", m.Name, v1alpha1.AnnotationApprove+"=it has a backup")
	if record := r.executed(m.Name, v1alpha1.ActionSkipDrain); len(record.Spec.Overrides) != 1 {
		r.t.Errorf("the Repair has the overrides %v", record.Spec.Overrides)
	}
}

func (r repairRig) testProviderLockedOut(cloud *lockedOut) {
	ctx, machines := r.t.Context(), r.pool(sandbox.Pool{Name: "locked", Replicas: 2})
	m, other := machines[0], machines[1]
	_, err := r.AddStatefulSet(ctx, sandbox.Workload{Name: "locked", Node: m.Name, VM: true, ToleratesLostNode: true})
	r.must(err)
	r.must(r.Annotate(ctx, &m, v1alpha1.AnnotationUnreachableDrainTimeout, "never"))
	r.cutOffAndDelete(m)
	sandbox.Eventually(r.t, "its replacement", func() error {
		all, err := r.Machines(ctx, "locked")
		if len(all) < 3 || slices.ContainsFunc(all, func(m machinev1.Machine) bool { return m.Status.NodeRef == nil }) {
			return errors.Join(err, errors.New("it has not joined"))
		}
		return nil
	})

	cloud.instances.Store(*other.Spec.ProviderID, true)
	r.must(r.Touch(ctx, other.Name))
	r.oc("wait", "machine/"+other.Name, "--for=condition=InstanceExists=Unknown", "--timeout=3m")
	r.must(r.Annotate(ctx, &m, v1alpha1.AnnotationUnreachableDrainTimeout, "1s"))
	r.mentions(r.held(m.Name, decide.ProviderNotCredible), "cannot reach the cloud", other.Name)
	r.must(r.StartKubelet(m.Name))
	r.must(r.WaitForNode(ctx, m.Name, corev1.ConditionTrue))
	cloud.instances.Clear()
	r.must(r.Touch(ctx, other.Name))
	r.leftAlone(settleTime, m.Name)
	r.running(m)
}

func (r repairRig) testStandIn() {
	machines := r.poolWithCheck(sandbox.Pool{Name: "one", Replicas: 2}, "1")
	misreported, hung := machines[0], machines[1]
	r.refused(misreported)
	r.must(r.StopKubelet(hung.Name))
	if record := r.executed(hung.Name, v1alpha1.ActionDeleteMachine); record.Spec.Reason != string(decide.HealthCheck) {
		r.t.Errorf("it was deleted for %s", record.Spec.Reason)
	}
	r.must(r.WaitUntilGone(r.t.Context(), &hung))
	r.mentions(r.held("one", decide.HealthCheckRefused), misreported.Name)
	r.running(misreported)
}
