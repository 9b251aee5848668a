package e2e

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
)

// fencePolicy fences every pool. No fenced host is given up on, and no drain times out, however slow the machine is.
func fencePolicy() v1alpha1.GuardPolicySpec {
	policy := releasePolicy()
	policy.Repair.FenceAfter = "30s"
	policy.Repair.RebootGrace = "1h"
	policy.Drain.UnreachableTimeout = "1h"
	return policy
}

// instance returns the cloud's truth about the workload's first instance.
func (r releaseRig) instance(w tenant) sandbox.Record {
	records := r.Sim.Records(w.name)
	return records[slices.IndexFunc(records, func(record sandbox.Record) bool { return record.ProviderID == w.instance })]
}

func (r releaseRig) fences(w tenant) []v1alpha1.Repair {
	r.t.Helper()
	return slices.DeleteFunc(r.repairs(w.name), func(repair v1alpha1.Repair) bool { return repair.Spec.Action != v1alpha1.ActionFence })
}

// fenceReaches waits for a step, and fails if there is more than one Fence.
func (r releaseRig) fenceReaches(w tenant, step v1alpha1.FenceStep) v1alpha1.Repair {
	r.t.Helper()
	var fences []v1alpha1.Repair
	sandbox.Eventually(r.t, "the fence to reach "+string(step), func() error {
		fences = r.fences(w)
		if len(fences) > 1 {
			r.t.Fatalf("there are %d fences: %+v", len(fences), fences)
		}
		if len(fences) == 0 || fences[0].Status.Fence.Step != step {
			return fmt.Errorf("the fences are %+v, and the instance is %+v", fences, r.instance(w))
		}
		return nil
	})
	return fences[0]
}

// broughtBack checks that the same instance was stopped once, was started once, and serves again.
func (r releaseRig) broughtBack(w tenant) {
	r.t.Helper()
	ctx := r.t.Context()
	fence := r.fenceReaches(w, v1alpha1.FenceBack)
	_, err := r.WaitForPool(ctx, w.name)
	r.must(err)
	if switches := r.cloud.Switches(w.instance); switches.Stops != 1 || switches.Starts != 1 {
		r.t.Fatalf("the cloud had the requests %+v, want one stop and one start", switches)
	}
	if instance, all := r.instance(w), r.Sim.Records(w.name); !instance.Deleted.IsZero() || len(all) != 2 {
		r.t.Errorf("the instance was replaced: %+v", all)
	}
	node, err := r.Node(ctx, w.machine.Name)
	r.must(err)
	if before := fence.Spec.Silence.BootID; outOfService(node) || before == "" || node.Status.NodeInfo.BootID == before {
		r.t.Errorf("the Node has the taints %v and the boot id %q, which was %q", node.Spec.Taints, node.Status.NodeInfo.BootID, before)
	}
	probe := sandbox.Workload{Name: w.name + "-probe"}.Pod()
	probe.Spec.NodeSelector = map[string]string{corev1.LabelHostname: node.Name}
	r.must(r.Client.Create(ctx, probe))
	sandbox.Eventually(r.t, "the scheduler to use the Node again", func() error {
		r.must(r.Client.Get(ctx, client.ObjectKeyFromObject(probe), probe))
		if !sandbox.PodReady(probe) {
			return fmt.Errorf("a new pod has the status %+v", probe.Status)
		}
		return nil
	})
	r.neverRanTwice(w)
}

// neverRanTwice waits for the workload to run. It fails if its pod or its disk was taken while the old guest could use them.
func (r releaseRig) neverRanTwice(w tenant) {
	r.t.Helper()
	sandbox.Eventually(r.t, "the workload to run", func() error {
		_, err := r.RunningPod(r.t.Context(), w.name)
		return err
	})
	if disk := r.Disk(w.name); len(disk.PulledFrom) > 0 {
		r.t.Errorf("the disk was pulled from a running guest: %+v", disk)
	}
	operations := r.instance(w).Operations
	off, on := operations[0].Done, time.Now()
	if len(operations) > 1 {
		on = operations[1].Taken
	}
	for _, e := range slices.Concat(r.writes("pods", w.pod.Name), r.writes("volumeattachments", w.attachment)) {
		if at := e.RequestReceivedTimestamp.Time; off.IsZero() || at.Before(off) || at.After(on) {
			r.t.Errorf("machineguard did a %s of %s at %s, and the instance had the operations %+v", e.Verb, e.RequestURI, at, operations)
		}
	}
}
