//go:build clouds

package clouds

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/test/sandbox"
)

// It stops the compute service, so it is not parallel.
func TestNovaDeleteWhileTheHostIsDownIsNoProofAndReleasesNothing(t *testing.T) {
	ctx, admin, demo, r := t.Context(), loginAs(t, "admin"), loginAs(t, "demo"), cloudOf(t, cloudsYAML("demo"))
	const name = "stranded"
	c, _, machines := guarded(t, demo, sandbox.Pool{Name: name, Replicas: 1, Platform: sandbox.OpenStack},
		writeSecret(t, t.TempDir(), "clouds.yaml", cloudsYAML("demo")))
	id := *machines[0].Spec.ProviderID
	stack(t, "kill-compute")
	defer func() {
		stack(t, "start-compute")
		admin.awaitCompute(t, "up")
	}()
	_, err := c.AddStatefulSet(ctx, sandbox.Workload{Name: name, Pool: name, Volume: true})
	sandbox.Must(t, err)
	admin.awaitCompute(t, "down")
	expect(t, r, id, cloud.Exists, "ACTIVE")
	sandbox.Must(t, demo.Delete(ctx, id))
	expect(t, r, id, cloud.Unproven, "no compute host confirmed it")

	sandbox.Eventually(t, "machineguard to hear that from Nova", func() error {
		policy, err := c.Policy(ctx)
		if !slices.ContainsFunc(policy.Status.Holds, func(h v1alpha1.Hold) bool { return h.Reason == string(decide.InstanceUnproven) }) {
			return errors.Join(fmt.Errorf("the holds are %+v", policy.Status.Holds), err)
		}
		return nil
	})
	sandbox.Consistently(t, evidence.LeaseWindow+5*time.Second, "the disk to stay", func() error {
		if disk := c.Disk(name); disk.Holder != id {
			return fmt.Errorf("it is %+v", disk)
		}
		return nil
	})
	for _, resource := range []string{"repairs", "nodes", "pods", "volumeattachments"} {
		if writes, err := c.GuardWrites(resource); err != nil || len(writes) > 0 {
			t.Errorf("machineguard wrote %s: %v, %v", resource, writes, err)
		}
	}
}
