package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/test/sandbox"
)

// paste runs the commands that status prints before its "Why:", or else its first, and returns them.
func (r repairRig) paste(screen string) (pasted []string) {
	r.t.Helper()
	for line := range strings.Lines(screen) {
		if strings.HasPrefix(line, "  Why:") && len(pasted) > 0 {
			break
		}
		if typed, isCommand := strings.CutPrefix(line, "  $ oc "); isCommand {
			typed, _, _ = strings.Cut(typed, "#")
			r.oc(strings.Fields(typed)...)
			pasted = append(pasted, strings.TrimSpace(typed))
		}
	}
	return pasted
}

// movedFrom waits until a workload runs on another Node, and has its disk there.
func (r repairRig) movedFrom(node, workload string) {
	r.t.Helper()
	sandbox.Eventually(r.t, workload+" to run elsewhere", func() error {
		pod, err := r.RunningPod(r.t.Context(), workload)
		if err != nil {
			return err
		}
		if disk := r.Disk(workload); pod.Spec.NodeName == node || disk.Holder != *r.machine(pod.Spec.NodeName).Spec.ProviderID {
			return fmt.Errorf("it is on %s, and its disk is %+v", pod.Spec.NodeName, disk)
		}
		return nil
	})
}

func TestTheTaintThatStatusPrintsMovesTheWorkloadAndIsUndone(t *testing.T) {
	r := privateRepairRig(t, sandbox.Options{AttachmentCheck: sandbox.ShortAttachmentCheck})
	r.guard(quickPolicy(), sandbox.ReplicaOptions{})
	host := r.pool(sandbox.Pool{Name: "hung"})[0].Name
	workloads := []sandbox.Workload{
		{Name: "usual"}, {Name: "patient", ToleratesLostNode: true}, {Name: "stubborn", ToleratesEverything: true},
	}
	for _, w := range workloads {
		w.Pool, w.Volume = "hung", true
		_, err := r.AddStatefulSet(t.Context(), w)
		r.must(err)
	}
	r.must(r.Scale(t.Context(), "hung", 2))
	_, err := r.WaitForPool(t.Context(), "hung")
	r.must(err)

	r.must(r.SwitchOff(t.Context(), host))
	r.must(r.WaitForNode(t.Context(), host, corev1.ConditionUnknown))
	screen := r.statusText()
	t.Logf("status\n%s", screen)
	if pasted := r.paste(screen); len(pasted) != 2 || !strings.HasPrefix(pasted[0], "adm taint node "+host) {
		t.Fatalf("the commands were %q", pasted)
	}
	for _, w := range workloads {
		r.movedFrom(host, w.Name)
	}
	r.historyWith([]string{"out-of-service on Node " + host + ", not set by machineguard; not ended"}, host)

	r.must(r.Boot(t.Context(), host))
	r.must(r.WaitForNode(t.Context(), host, corev1.ConditionTrue))
	r.statusNames(host, "Node is back, but still has the out-of-service taint")
	r.paste(r.statusText())
	r.statusNames(host, "is not lost, and its Node is Ready")
	t.Logf("history\n%s", r.historyWith([]string{"the taint was removed"}, host))
	if repairs := r.repairs(host); len(repairs) > 0 || r.machine(host).DeletionTimestamp != nil {
		t.Errorf("machineguard acted on the taint: %+v", repairs)
	}
}
