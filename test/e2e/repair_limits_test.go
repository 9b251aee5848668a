package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/test/sandbox"
)

func TestBackoffSurvivesKillsAndEndsWhenCapacityReturns(t *testing.T) {
	r := privateRepairRig(t, sandbox.Options{})
	policy := quickPolicy()
	policy.Repair.Backoff = v1alpha1.BackoffPolicy{Initial: "10s", Max: "1m"}
	r.guard(policy, sandbox.ReplicaOptions{})
	r.replica(sandbox.ReplicaOptions{})
	pool := sandbox.Pool{Name: "full", Replicas: 1}
	r.Sim.SetCapacity(pool.Name, false)
	r.must(r.Client.Create(t.Context(), pool.MachineSet()))

	deletions := func(want int) (done []v1alpha1.Repair) {
		sandbox.Eventually(t, fmt.Sprint(want, " deletions"), func() error {
			done = slices.DeleteFunc(r.repairs(pool.Name), func(repair v1alpha1.Repair) bool { return repair.Status.ExecutedAt == nil })
			if len(done) < want || len(r.Sim.Records(pool.Name)) <= want {
				return fmt.Errorf("there are %d", len(done))
			}
			return nil
		})
		return done
	}
	killLeader := func() {
		leader, err := r.WaitForLeader(t.Context())
		r.must(err)
		leader.Kill()
	}
	// The waits that follow the kills are longer than a change of leader takes.
	deletions(3)
	killLeader()
	deletions(4)
	killLeader()
	r.replica(sandbox.ReplicaOptions{})
	r.Sim.SetCapacity(pool.Name, true)
	_, err := r.WaitForPool(t.Context(), pool.Name)
	r.must(err)

	done := deletions(5)
	if len(done) != 5 {
		t.Fatalf("there were %d deletions, want 5", len(done))
	}
	for i, least := range []time.Duration{10 * time.Second, 20 * time.Second, 40 * time.Second, time.Minute} {
		before, after := done[i], done[i+1]
		gap := after.Status.ExecutedAt.Sub(before.Status.ExecutedAt.Time)
		t.Logf("step %d came after %s", after.Spec.BackoffStep, gap.Round(time.Millisecond))
		if gap < least || int(after.Spec.BackoffStep) != i+1 {
			t.Errorf("want step %d after at least %s", i+1, least)
		}
	}
}

func TestNothingIsForcedInAnUnreachableZone(t *testing.T) {
	r := privateRepairRig(t, sandbox.Options{})
	dark, lit := r.pool(sandbox.Pool{Name: "dark", Replicas: 3}), r.pool(sandbox.Pool{Name: "lit", Replicas: 7})
	draining, failed, silent := dark[0], dark[1], dark[2]
	_, err := r.AddPod(t.Context(), sandbox.Workload{Name: "vm", Node: draining.Name, VM: true, ToleratesLostNode: true})
	r.must(err)
	guard := r.guard(quickPolicy(), sandbox.ReplicaOptions{})
	for _, m := range dark {
		r.must(r.StopKubelet(m.Name))
	}
	for _, m := range dark {
		r.must(r.WaitForNode(t.Context(), m.Name, corev1.ConditionUnknown))
	}
	r.must(r.Client.Delete(t.Context(), &draining))
	r.lose(failed.Name)
	r.must(r.DeleteInstance(t.Context(), lit[0].Name))
	for _, m := range dark {
		r.mentions(r.held(m.Name, decide.Storm), "zone dark")
	}
	r.replaced(lit[0])
	r.leftAlone(20*time.Second+settleTime, draining.Name, failed.Name, silent.Name)
	metrics, err := guard.Metrics(t.Context())
	r.must(err)
	if held, healed := metrics.Sum("machineguard_holds", "reason=Storm"), metrics.Sum("machineguard_time_to_heal_seconds"); held != 3 || healed != 1 {
		t.Errorf("the metrics show %v held by the storm and %v healed", held, healed)
	}

	ended := time.Now()
	r.must(r.StartKubelet(silent.Name))
	if waited := r.executed(draining.Name, v1alpha1.ActionSkipDrain).Status.ExecutedAt.Sub(ended); waited < 20*time.Second {
		t.Errorf("the drain got only %s of its 20s after the storm", waited)
	}
	r.replaced(failed)
}

func TestObserveModeAndOrphans(t *testing.T) {
	r := privateRepairRig(t, sandbox.Options{NoNodeCleanup: true})
	policy := quickPolicy()
	policy.Repair.Mode, policy.Repair.OrphanNodeAfter, policy.Repair.Storm.MinNodes = v1alpha1.RepairObserve, "20s", new(int32(100))
	watched, orphaned, leaked := r.pool(sandbox.Pool{Name: "watched"})[0], r.pool(sandbox.Pool{Name: "orphaned"})[0], r.pool(sandbox.Pool{Name: "leaked"})[0]
	r.guard(policy, sandbox.ReplicaOptions{})
	r.must(r.StopKubelet(leaked.Name))
	r.together(map[string]func(repairRig){
		"watched":  func(r repairRig) { r.lose(watched.Name); r.held(watched.Name, decide.ObserveMode) },
		"orphaned": func(r repairRig) { r.lose(orphaned.Name); r.held(orphaned.Name, decide.ObserveMode) },
	})
	r.leftAlone(settleTime, watched.Name, orphaned.Name, leaked.Name)
	if repairs := r.repairs(watched.Name); len(repairs) != 1 || repairs[0].Spec.Action != v1alpha1.ActionDeleteMachine {
		t.Errorf("observed %+v", repairs)
	}
	if value, nudged := r.machine(leaked.Name).Annotations[v1alpha1.AnnotationRecheck]; nudged {
		t.Errorf("Observe mode set recheck to %s", value)
	}

	// Someone removes two Machines by force, which leaves their Nodes. Of one, a Repair knows that the instance is gone.
	for _, name := range []string{orphaned.Name, leaked.Name} {
		r.oc("patch", "machine", name, "--type=merge", "-p", `{"spec": {"lifecycleHooks": {"preTerminate": [{"name": "Stall", "owner": "test"}]}}}`)
		r.oc("delete", "machine", name, "--wait=false")
		r.oc("patch", "machine", name, "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	}
	policy.Repair.Mode = v1alpha1.RepairAct
	r.must(r.SetPolicy(t.Context(), policy))
	r.replaced(watched)
	r.executed(orphaned.Name, v1alpha1.ActionDeleteNode)
	r.must(r.WaitUntilGone(t.Context(), nodeNamed(orphaned.Name)))
	r.held(leaked.Name, decide.OrphanUnproven)
	sandbox.Consistently(t, settleTime, "the Node of a leaked instance stays", func() error {
		_, err := r.Node(t.Context(), leaked.Name)
		return err
	})
}

func TestAProviderThatLosesEveryInstanceCostsNoMachine(t *testing.T) {
	r := privateRepairRig(t, sandbox.Options{})
	machines := r.pool(sandbox.Pool{Name: "healthy", Replicas: 6})
	r.guard(quickPolicy(), sandbox.ReplicaOptions{})
	r.MisreportAll(true)
	// A Node that is not Ready is still alive.
	r.must(r.SetKubeletReady(machines[0].Name, false))
	var names []string
	for _, m := range machines {
		r.must(r.Touch(t.Context(), m.Name))
		r.held(m.Name, decide.NodeAlive)
		names = append(names, m.Name)
	}
	r.must(r.WaitForNode(t.Context(), names[0], corev1.ConditionFalse))
	r.leftAlone(evidence.LeaseWindow+settleTime, names...)

	// Once the misreport is on record, neither a reboot nor the loss of its Node makes a Machine look dead.
	name := names[1]
	r.held(name, decide.Misreported)
	r.annotated(name, v1alpha1.AnnotationMisreported, true)
	r.must(r.StopKubelet(name))
	r.must(r.WaitForNode(t.Context(), name, corev1.ConditionUnknown))
	r.statusSays(name, decide.Misreported)
	r.oc("delete", "node", name)
	r.leftAlone(settleTime, names...)
	r.kept(machines...)
}
