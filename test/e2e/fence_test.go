package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
)

// Kubernetes never misses the Node here, so the Lease is all there is to go by, and the release gets no help.
// The process that takes over from a killed one has not seen the Lease stand still.
func TestTheFastFailoverExampleFencesOnAWSBeforeKubernetesNotices(t *testing.T) {
	r := newReleaseRigWithGrace(t, sandbox.AWS, time.Hour)
	w := r.tenant(sandbox.Workload{Name: "kubevirt", VM: true, ToleratesLostNode: true})
	r.must(r.AddPDB(t.Context(), w.name))
	opts := sandbox.ReplicaOptions{Args: slices.Concat(alone.Args, r.cloud.Args)}
	first := r.guard(v1alpha1.GuardPolicySpec{}, opts)
	r.must(r.ApplyFastFailover(t.Context(), w.name))

	r.must(errors.Join(r.Sim.SetHypervisorReachable(w.instance, false), r.Hang(w.machine.Name, true)))
	r.fenceReaches(w, v1alpha1.FenceSwitchingOff)
	first.Kill()
	r.must(r.Sim.SetHypervisorReachable(w.instance, true))
	r.replica(opts)

	r.released(w)
	r.broughtBack(w)
}

// These cases can share a cluster because each Node is Ready=Unknown before its fence is due.
func TestFencingOnOpenStack(t *testing.T) {
	r := newReleaseRig(t, sandbox.OpenStack)
	policy := fencePolicy()
	policy.Admission.MinConditionTimeout = "1s"
	r.guard(policy, sandbox.ReplicaOptions{Args: r.cloud.Args})
	r.scenarios(map[string]func(releaseRig, string){
		"refused":      releaseRig.testARefusedStop,
		"late":         releaseRig.testAStopThatLandsAfterTheNodeReturned,
		"deleting":     releaseRig.testFencingADeletingMachine,
		"health-check": releaseRig.testAHealthCheckWaitsForTheFence,
	})
}

func (r releaseRig) testARefusedStop(name string) {
	w := r.tenant(sandbox.Workload{Name: name})
	r.cloud.Refuse(cloudapi.Forbidden, w.instance)
	r.must(r.Partition(w.machine.Name, true))

	r.mentions(r.held(w.machine.Name, decide.ActionFailed), "403", "nothing is released")
	r.notReleased(w)

	r.cloud.Refuse(cloudapi.NoRefusal, w.instance)
	r.released(w)
	r.fenceReaches(w, v1alpha1.FenceBooting)
	r.must(r.Partition(w.machine.Name, false))
	r.broughtBack(w)
}

func (r releaseRig) testAStopThatLandsAfterTheNodeReturned(name string) {
	w := r.tenant(sandbox.Workload{Name: name})
	r.must(errors.Join(r.Sim.SetHypervisorReachable(w.instance, false), r.Partition(w.machine.Name, true)))
	r.fenceReaches(w, v1alpha1.FenceSwitchingOff)
	r.notReleased(w)

	r.must(r.Partition(w.machine.Name, false))
	r.must(r.WaitForNode(r.t.Context(), w.machine.Name, corev1.ConditionTrue))
	r.held(w.machine.Name, decide.FenceUnconfirmed)
	if w.tainted.Load() {
		r.t.Error("its Node was tainted before the stop landed")
	}

	r.must(r.Sim.SetHypervisorReachable(w.instance, true))
	r.broughtBack(w)
}

// The drain cannot evict this VM, and its timeout is an hour away. Once the VM is released, the drain may end before it is skipped.
func (r releaseRig) testFencingADeletingMachine(name string) {
	w := r.tenant(sandbox.Workload{Name: name, VM: true, ToleratesLostNode: true})
	r.must(r.Hang(w.machine.Name, true))
	r.must(r.Client.Delete(r.t.Context(), &w.machine))

	r.released(w)
	r.must(r.WaitUntilGone(r.t.Context(), &w.machine))
	if switches := r.cloud.Switches(w.instance); switches != (cloudapi.Switches{Stops: 1}) {
		r.t.Fatalf("the cloud had the requests %+v, want one stop", switches)
	}
	if instance := r.instance(w); instance.State != sandbox.StateShutoff || instance.Deleted.Before(instance.Operations[0].Done) {
		r.t.Errorf("the instance was not deleted while it was off: %+v", instance)
	}
	r.neverRanTwice(w)
}

// The partition outlasts the boot, which keeps the fence open for as long as the test needs.
func (r releaseRig) testAHealthCheckWaitsForTheFence(name string) {
	ctx, w := r.t.Context(), r.tenant(sandbox.Workload{Name: name})
	r.must(r.Partition(w.machine.Name, true))
	r.released(w)
	r.fenceReaches(w, v1alpha1.FenceBooting)

	r.must(r.Client.Create(ctx, sandbox.HealthCheck(name, "1", checkTimeout)))
	sandbox.Eventually(r.t, "the health check to be refused", func() error {
		events, err := r.Events(ctx, w.machine.Name)
		r.must(err)
		refused := func(e corev1.Event) bool {
			return e.Reason == "MachineDeletionFailed" && strings.Contains(e.Message, decide.RuleWhileFenced)
		}
		if !slices.ContainsFunc(events, refused) {
			return fmt.Errorf("none of %d Events names the rule, and the instance is %+v", len(events), r.instance(w))
		}
		return nil
	})

	r.must(r.Partition(w.machine.Name, false))
	r.broughtBack(w)
}
