//go:build nodes

package nodes

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
)

// fenceTheDatabase is the part of a policy's spec, as YAML, that has the database's pool fenced.
const fenceTheDatabase = "pools: [{name: " + name + ", selector: {matchLabels: {" + sandbox.PoolLabel + ": " + name + "}}, " +
	"repair: {fenceAfter: 30s}}]"

func testAFrozenHostIsFenced(t *testing.T, c *sandbox.Cluster, cloud *cloudapi.API, pod *corev1.Pod) {
	before, err := c.Node(t.Context(), pod.Spec.NodeName)
	must(t, err)
	must(t, c.Hang(before.Name, true))
	moved := movesAway(t, c, before.Name)
	isBroughtBack(t, c, cloud, before)
	waitForWriters(t, c, name, before.Name, moved)
}

// The pod writes until the power is cut. The partition outlasts the boot, so the new guest finds the old pod's files
// and cannot ask whether that pod is still its own.
func testAPartitionedHostIsFenced(t *testing.T, c *sandbox.Cluster, cloud *cloudapi.API, pod *corev1.Pod) {
	before, err := c.Node(t.Context(), pod.Spec.NodeName)
	must(t, err)
	must(t, c.Partition(before.Name, true))
	keepsWriting(t, c)
	moved := movesAway(t, c, before.Name)
	eventually(t, "the new guest's kubelet to run", func() error {
		if switches := cloud.Switches(before.Spec.ProviderID); switches.Starts == 0 {
			return fmt.Errorf("the cloud has had the requests %+v", switches)
		}
		_, err := c.OnNode(before.Name, `kill -0 "$(</run/kubelet.pid)"`)
		return err
	})
	node, err := c.Node(t.Context(), before.Name)
	must(t, err)
	if !outOfService(node) {
		t.Error("the taint came off before the Node was back")
	}

	must(t, c.Partition(before.Name, false))
	isBroughtBack(t, c, cloud, before)
	waitForWriters(t, c, name, before.Name, moved)
}

func outOfService(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}

// movesAway waits until the database writes from another Node, and returns that one.
func movesAway(t *testing.T, c *sandbox.Cluster, from string) (to string) {
	t.Helper()
	eventually(t, "the database to run elsewhere", func() error {
		pod, err := c.RunningPod(t.Context(), name)
		if err != nil {
			return err
		}
		if to = pod.Spec.NodeName; to == from {
			return errors.New("it is still on " + from)
		}
		return nil
	})
	waitForWriters(t, c, name, from, to)
	return to
}

// isBroughtBack checks that the same instance was stopped once, was started once, and runs pods again.
func isBroughtBack(t *testing.T, c *sandbox.Cluster, cloud *cloudapi.API, before *corev1.Node) {
	t.Helper()
	ctx := t.Context()
	eventually(t, "the Node to be back", func() error {
		node, err := c.Node(ctx, before.Name)
		must(t, err)
		rebooted := node.Status.NodeInfo.BootID != before.Status.NodeInfo.BootID
		if !rebooted || outOfService(node) || sandbox.NodeReady(node) != corev1.ConditionTrue {
			return fmt.Errorf("rebooted is %t, Ready is %s and the taints are %v", rebooted, sandbox.NodeReady(node), node.Spec.Taints)
		}
		return nil
	})
	const probe = "probe"
	_, err := c.AddPod(ctx, sandbox.Workload{Name: probe, Node: before.Name, Volume: true})
	must(t, err)
	waitForWriters(t, c, probe, before.Name)

	if switches := cloud.Switches(before.Spec.ProviderID); switches != (cloudapi.Switches{Stops: 1, Starts: 1}) {
		t.Errorf("the cloud had the requests %+v, want one stop and one start", switches)
	}
	if _, err := c.Sim.Get(ctx, before.Spec.ProviderID); err != nil || len(c.Sim.Records(name)) != 2 {
		t.Errorf("the instance was replaced: %+v", c.Sim.Records(name))
	}
	if disk := c.Disk(name); len(disk.PulledFrom) > 0 {
		t.Errorf("the disk was pulled from a running guest: %+v", disk)
	}
	eventually(t, "the fence to be recorded as over", func() error {
		repairs, err := c.Repairs(ctx, name)
		fences := slices.DeleteFunc(repairs, func(r v1alpha1.Repair) bool { return r.Spec.Action != v1alpha1.ActionFence })
		if len(fences) != 1 || fences[0].Status.Fence.Step != v1alpha1.FenceBack {
			return errors.Join(err, fmt.Errorf("the fences are %+v", fences))
		}
		return nil
	})
}
