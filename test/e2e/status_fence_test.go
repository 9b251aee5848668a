package e2e

import (
	"regexp"
	"testing"

	"github.com/machineguard/machineguard/test/sandbox"
)

func TestStatusAndHistoryFollowAFence(t *testing.T) {
	r := newReleaseRig(t, sandbox.OpenStack)
	policy := releasePolicy()
	policy.Repair.FenceAfter, policy.Repair.RebootGrace = "30s", "10m"
	r.guard(policy, sandbox.ReplicaOptions{Args: r.cloud.Args})
	w := r.tenant(sandbox.Workload{Name: "fenced"})
	host := w.machine.Name

	r.must(r.Sim.SetHypervisorReachable(w.instance, false))
	r.must(r.Hang(host, true))
	r.statusNames(host, "Being fenced", "released only once the instance is confirmed off", "os_shutdown_timeout")
	r.must(r.Sim.SetHypervisorReachable(w.instance, true))

	told := r.historyWith([]string{"its Node is back"}, host)
	t.Logf("history\n%s", told)
	inOrder := regexp.MustCompile(`(?s)Fence \(NodeSilent\).*says that its instance is off.*ReleaseWorkload \(InstanceOff\).*switched on`)
	if !inOrder.MatchString(told) || regexp.MustCompile(`delete|not set by machineguard`).MatchString(told) {
		t.Error("the history does not tell a fence")
	}
	r.statusNames(host, "is not lost, and its Node is Ready", "Executed, Back")
}
