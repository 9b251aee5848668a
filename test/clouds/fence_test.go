//go:build clouds

package clouds

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/instanceactions"
	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/aws"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/test/sandbox"
)

// fencedPool names both the pool and its workload.
const fencedPool = "fenced"

// fencedHost is the one of a fenced pool's two Machines that runs the workload, which has a volume.
type fencedHost struct {
	*sandbox.Cluster
	t                *testing.T
	name, providerID string
}

func startFenced(t *testing.T, backing sandbox.Cloud, pool sandbox.Pool, credentials string) fencedHost {
	t.Helper()
	ctx := t.Context()
	pool.Name, pool.Replicas = fencedPool, 2
	c, _, _ := guarded(t, backing, pool, credentials)
	sandbox.Must(t, c.SetPolicy(ctx, v1alpha1.GuardPolicySpec{Repair: v1alpha1.RepairPolicy{FenceAfter: "30s"}}))
	pod, err := c.AddStatefulSet(ctx, sandbox.Workload{Name: fencedPool, Pool: fencedPool, Volume: true})
	sandbox.Must(t, err)
	machine, err := c.Machine(ctx, pod.Spec.NodeName)
	sandbox.Must(t, err)
	return fencedHost{Cluster: c, t: t, name: machine.Name, providerID: *machine.Spec.ProviderID}
}

// awaitStep also requires that there is only one fence.
func (h fencedHost) awaitStep(step v1alpha1.FenceStep) {
	h.t.Helper()
	sandbox.Eventually(h.t, "one fence, at the step "+string(step), func() error {
		repairs, err := h.Repairs(h.t.Context(), h.name)
		var fences []v1alpha1.RepairStatus
		for _, r := range repairs {
			if r.Spec.Action == v1alpha1.ActionFence {
				fences = append(fences, r.Status)
			}
		}
		if len(fences) != 1 || fences[0].Fence.Step != step {
			return errors.Join(fmt.Errorf("the fences are %+v", fences), err)
		}
		return nil
	})
}

func (h fencedHost) nothingReleased() error {
	if disk := h.Disk(fencedPool); disk.Holder != h.providerID {
		return fmt.Errorf("the disk is %+v", disk)
	}
	for _, resource := range []string{"nodes", "pods", "volumeattachments"} {
		if writes, err := h.GuardWrites(resource); err != nil || len(writes) > 0 {
			return errors.Join(fmt.Errorf("machineguard wrote %d %s", len(writes), resource), err)
		}
	}
	return nil
}

// awaitBack waits until the same instance serves again, untainted, and the workload runs.
func (h fencedHost) awaitBack(s powerSwitch) *corev1.Pod {
	h.t.Helper()
	t, ctx := h.t, h.t.Context()
	h.awaitStep(v1alpha1.FenceBack)
	sandbox.Must(t, s.reads(cloud.PowerOn, ""))
	sandbox.Must(t, h.WaitForNode(ctx, h.name, corev1.ConditionTrue))
	node, err := h.Node(ctx, h.name)
	sandbox.Must(t, err)
	if slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == corev1.TaintNodeOutOfService }) {
		t.Errorf("the taints are %v", node.Spec.Taints)
	}
	var pod *corev1.Pod
	sandbox.Eventually(t, "the workload to run", func() (err error) {
		pod, err = h.RunningPod(ctx, fencedPool)
		return err
	})
	if disk := h.Disk(fencedPool); len(disk.PulledFrom) > 0 {
		t.Errorf("the disk was taken from a running guest: %+v", disk)
	}
	return pod
}

func TestFencesOnEC2(t *testing.T) {
	t.Parallel()
	h := startFenced(t, newMoto(), sandbox.Pool{Zone: awsZone, Platform: sandbox.AWS}, staticKeys(t))
	sandbox.Must(t, h.Hang(h.name, true))
	if pod := h.awaitBack(switchOf(t, aws.New(staticKeys(t)), h.providerID)); pod.Spec.NodeName == h.name {
		t.Error("the workload has not moved")
	}
}

// It stops the compute service, so it is not parallel.
func TestNovaFenceWhoseStopLandsLate(t *testing.T) {
	for name, nodeReturns := range map[string]bool{"still-hung": false, "node-returned": true} {
		t.Run(name, func(t *testing.T) {
			ctx, demo := t.Context(), loginAs(t, "demo")
			h := startFenced(t, demo, sandbox.Pool{Platform: sandbox.OpenStack}, writeSecret(t, t.TempDir(), "clouds.yaml", cloudsYAML("demo")))
			s := switchOf(t, cloudOf(t, cloudsYAML("demo")), h.providerID)
			sandbox.Must(t, h.Hang(h.name, true))
			restore := loseCompute(t)
			h.awaitStep(v1alpha1.FenceSwitchingOff)
			sandbox.Must(t, s.reads(cloud.PowerGoingOff, "ACTIVE"))
			sandbox.Consistently(t, 20*time.Second, "nothing to be released", h.nothingReleased)

			if nodeReturns {
				sandbox.Must(t, h.Hang(h.name, false))
				sandbox.Must(t, h.WaitForNode(ctx, h.name, corev1.ConditionTrue))
				h.awaitHold(decide.FenceUnconfirmed)
			}
			sandbox.Must(t, h.nothingReleased())

			restore()
			if pod := h.awaitBack(s); !nodeReturns && pod.Spec.NodeName == h.name {
				t.Error("the workload has not moved")
			}
			if got := demo.actions(t, h.providerID); !slices.Equal(got, []string{"start", "stop", "create"}) {
				t.Errorf("Nova's actions are %q", got)
			}
		})
	}
}

func (h fencedHost) awaitHold(reason decide.Reason) {
	h.t.Helper()
	sandbox.Eventually(h.t, "the hold "+string(reason), func() error {
		policy, err := h.Policy(h.t.Context())
		if err != nil {
			return err
		}
		i := slices.IndexFunc(policy.Status.Holds, func(hold v1alpha1.Hold) bool { return hold.Reason == string(reason) })
		if i < 0 {
			return fmt.Errorf("the holds are %+v", policy.Status.Holds)
		}
		h.t.Log(policy.Status.Holds[i].Message)
		return nil
	})
}

// actions returns what was asked of a server, the newest first.
func (n *nova) actions(t *testing.T, providerID string) (names []string) {
	t.Helper()
	pages, err := instanceactions.List(n.client, serverID(providerID), nil).AllPages(t.Context())
	sandbox.Must(t, err)
	actions, err := instanceactions.ExtractInstanceActions(pages)
	sandbox.Must(t, err)
	for _, a := range actions {
		names = append(names, a.Action)
	}
	return names
}
