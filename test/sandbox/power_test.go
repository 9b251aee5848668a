package sandbox

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func bootID(t *testing.T, c *Cluster, name string) string {
	t.Helper()
	node, err := c.Node(t.Context(), name)
	Must(t, err)
	return node.Status.NodeInfo.BootID
}

func hasBootedSince(t *testing.T, c *Cluster, name, before string) func() error {
	return func() error {
		if now := bootID(t, c, name); before == "" || now == before {
			return fmt.Errorf("the boot id was %q, and is %q", before, now)
		}
		return nil
	}
}

func testALateStopEndsAHang(t *testing.T, c *Cluster, pool string) {
	_, home, _ := withDisk(t, c, pool)
	id, firstBoot := *home.Spec.ProviderID, bootID(t, c, home.Name)
	instanceIs := func(state string, underWay Switch) func() error {
		return func() error {
			for _, r := range c.Sim.Records(pool) {
				if r.ProviderID == id && r.State == state && r.UnderWay() == underWay {
					return nil
				}
			}
			return fmt.Errorf("the instances are %+v", c.Sim.Records(pool))
		}
	}
	Must(t, errors.Join(c.Hang(home.Name, true), c.Sim.SetHypervisorReachable(id, false), c.RequestSwitch(id, SwitchStop)))
	Must(t, c.WaitForNode(t.Context(), home.Name, corev1.ConditionUnknown))
	Must(t, instanceIs(StateActive, SwitchStop)())
	if err := c.RequestSwitch(id, SwitchStart); !errors.Is(err, ErrWrongState) {
		t.Errorf("a start during a stop got %v", err)
	}

	Must(t, c.Sim.SetHypervisorReachable(id, true))
	Eventually(t, "the stop to land", instanceIs(StateShutoff, ""))
	Must(t, c.RequestSwitch(id, SwitchStart))
	Eventually(t, "the start to land", instanceIs(StateActive, ""))
	Eventually(t, "a new boot id", hasBootedSince(t, c, home.Name, firstBoot))
	Eventually(t, "its pod to run again", runsOn(t, c, pool, home))
}

// A guest that boots with no way to the API server runs nothing, so its disk can be taken without harm.
func testAPartitionOutlastsABoot(t *testing.T, c *Cluster, pool string) {
	ctx := t.Context()
	_, home, spare := withDisk(t, c, pool)
	firstBoot := bootID(t, c, home.Name)
	Must(t, errors.Join(c.Partition(home.Name, true), c.SwitchOff(ctx, home.Name), c.Boot(ctx, home.Name)))
	Must(t, c.WaitForNode(ctx, home.Name, corev1.ConditionUnknown))
	Must(t, c.OC(ctx, "", "patch", "node", home.Name, "-p", outOfService).Err())
	Eventually(t, "the pod to move", runsOn(t, c, pool, spare))
	if disk := c.Disk(pool); len(disk.PulledFrom) > 0 {
		t.Errorf("the guest mounted its disk again: %+v", disk)
	}

	Must(t, c.Partition(home.Name, false))
	Eventually(t, "a new boot id", hasBootedSince(t, c, home.Name, firstBoot))
}
