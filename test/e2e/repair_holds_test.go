package e2e

import (
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/test/sandbox"
)

func TestLostMachinesThatAreLeftAlone(t *testing.T) {
	t.Parallel()
	lone := func(p sandbox.Pool) func(repairRig) string {
		return func(r repairRig) string {
			m, err := r.AddMachine(r.t.Context(), p)
			r.must(err)
			return m.Name
		}
	}
	pooled := func(p sandbox.Pool) func(repairRig) string {
		return func(r repairRig) string { return r.pool(p)[0].Name }
	}
	hooks := machinev1.LifecycleHooks{PreDrain: []machinev1.LifecycleHook{{Name: "Quorum", Owner: "etcd"}}}
	for reason, create := range map[decide.Reason]func(repairRig) string{
		decide.ControlPlane: pooled(sandbox.Pool{Name: "held-master", Role: sandbox.Master}),
		decide.PreDrainHook: pooled(sandbox.Pool{Name: "held-hook", Hooks: hooks}),
		decide.NoMachineSet: lone(sandbox.Pool{Name: "held-lone"}),
		decide.HandsOff:     pooled(sandbox.Pool{Name: "held-hands-off", SetAnnotations: map[string]string{v1alpha1.AnnotationHandsOff: ""}}),
	} {
		t.Run(string(reason), func(t *testing.T) {
			r := sharedRepairRig(t)
			name := create(r)
			r.lose(name)
			r.must(r.WaitUntilGone(t.Context(), nodeNamed(name)))
			r.held(name, reason)
			r.leftAlone(settleTime, name)
			r.statusSays(name, reason)
		})
	}
}

func nodeNamed(name string) *corev1.Node {
	node := &corev1.Node{}
	node.Name = name
	return node
}

func TestAHookKeepsTheDrainOfADeadNodeFromBeingSkipped(t *testing.T) {
	r := sharedRepairRig(t)
	m := r.pool(sandbox.Pool{Name: "hooked-drain", Hooks: machinev1.LifecycleHooks{PreDrain: []machinev1.LifecycleHook{{Name: "Backup", Owner: "backup-operator"}}}})[0]
	_, err := r.AddPod(t.Context(), sandbox.Workload{Name: "hooked-drain", Node: m.Name, VM: true, ToleratesLostNode: true})
	r.must(err)
	r.must(r.StopKubelet(m.Name))
	r.must(r.Client.Delete(t.Context(), &m))
	r.must(r.WaitForNode(t.Context(), m.Name, corev1.ConditionUnknown))
	r.held(m.Name, decide.PreDrainHook)
	r.leftAlone(20*time.Second+settleTime, m.Name)

	released := time.Now()
	r.oc("patch", "machine", m.Name, "--type=json", "-p", `[{"op": "remove", "path": "/spec/lifecycleHooks"}]`)
	// The stock controller's timestamps drop the fraction of a second.
	if waited := r.executed(m.Name, v1alpha1.ActionSkipDrain).Status.ExecutedAt.Sub(released); waited < 19*time.Second {
		t.Errorf("the drain got only %s of its 20s after the hook went", waited)
	}
}

func TestALiveDrainIsReportedAndCutShortOnlyOnRequest(t *testing.T) {
	r := sharedRepairRig(t)
	m := r.pool(sandbox.Pool{Name: "budgeted", Annotations: map[string]string{v1alpha1.AnnotationDrainTimeout: "5s"}})[0]
	pod, err := r.AddStatefulSet(t.Context(), sandbox.Workload{Name: "budgeted", Pool: "budgeted"})
	r.must(err)
	r.must(r.AddPDB(t.Context(), "budgeted"))
	r.must(r.Client.Delete(t.Context(), &m))
	r.mentions(r.held(m.Name, decide.DrainOverdue), "pod default/"+pod.Name, "budget default/budgeted")
	r.leftAlone(20*time.Second+settleTime, m.Name)
	r.statusSays(m.Name, decide.DrainOverdue)

	r.oc("annotate", "machine", m.Name, v1alpha1.AnnotationDrainTimeoutAction+"=Force")
	if reason := r.executed(m.Name, v1alpha1.ActionSkipDrain).Spec.Reason; reason != string(decide.DrainForced) {
		t.Errorf("skipped for %s", reason)
	}
	r.must(r.WaitUntilGone(t.Context(), &m))
}

func TestAPausedHealthCheckHoldsUntilItIsResumed(t *testing.T) {
	r := sharedRepairRig(t)
	m := r.pool(sandbox.Pool{Name: "paused"})[0]
	check := sandbox.HealthCheck("paused", "1", 5*time.Minute)
	check.Annotations = map[string]string{"cluster.x-k8s.io/paused": ""}
	r.must(r.Client.Create(t.Context(), check))
	r.lose(m.Name)
	r.held(m.Name, decide.HealthCheckPaused)
	r.leftAlone(settleTime, m.Name)
	// Deleted rather than resumed, so that the repair is ours and not the stock controller's.
	r.must(r.Client.Delete(t.Context(), check))
	r.replaced(m)
}

func TestTheAutoscalerGetsToSeeAFailure(t *testing.T) {
	r := sharedRepairRig(t)
	const prefix = "machine.openshift.io/cluster-api-autoscaler-node-group-"
	pool := sandbox.Pool{Name: "autoscaled", Replicas: 1, SetAnnotations: map[string]string{prefix + "min-size": "0", prefix + "max-size": "3"}}
	r.Sim.SetCapacity(pool.Name, false)
	name := r.firstMachine(pool)
	r.held(name, decide.Autoscaler)
	r.leftAlone(settleTime, name)
}

func TestAReusedNodeNameHolds(t *testing.T) {
	r := sharedRepairRig(t)
	m := r.pool(sandbox.Pool{Name: "reused", SetAnnotations: map[string]string{v1alpha1.AnnotationHandsOff: ""}})[0]
	r.lose(m.Name)
	r.must(r.WaitUntilGone(t.Context(), nodeNamed(m.Name)))
	stranger := nodeNamed(m.Name)
	stranger.Spec.ProviderID = "openstack:///a-stranger"
	stranger.Annotations = map[string]string{"example.com/owner": "someone else"}
	r.must(r.Client.Create(t.Context(), stranger))
	r.oc("annotate", "machineset", "reused", v1alpha1.AnnotationHandsOff+"-")
	r.mentions(r.held(m.Name, decide.NodeNameReused), "a-stranger")
	r.leftAlone(settleTime, m.Name)
}
