package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/history"
	"github.com/machineguard/machineguard/test/sandbox"
)

// night is a cluster in which each fault has a pool, and a workload of the same name.
type night struct {
	releaseRig
	guard *sandbox.Replica
}

// The faults overlap. Afterwards the test asks only `history`, and compares that with what it did and saw.
func TestTheHistoryAloneTellsANightOfFaults(t *testing.T) {
	r := newReleaseRig(t, sandbox.OpenStack)
	policy := releasePolicy()
	policy.Repair.RebootGrace = "1h"
	policy.Pools = []v1alpha1.PoolPolicy{
		poolEntry("fenced", v1alpha1.PoolRepairPolicy{FenceAfter: "30s"}, "hung"),
		poolEntry("watched", v1alpha1.PoolRepairPolicy{Mode: v1alpha1.RepairObserve}, "deleted", "cut-off"),
	}
	guard := r.guard(policy, sandbox.ReplicaOptions{Args: slices.Concat(alone.Args, r.cloud.Args)})
	// On a busy machine the shipped second could pass, and the user would go unrecorded.
	r.oc("patch", "validatingwebhookconfiguration", "machineguard", "-p",
		`{"webhooks": [{"name": "validate-annotations.machineguard.io", "timeoutSeconds": 20}]}`)
	faults := map[string]func(night, tenant){
		"hung": night.hangAndBeFenced, "deleted": night.loseAndApprove, "cut-off": night.cutOffAndReturn, "off": night.switchOffAndTaint,
	}
	tenants := map[string]tenant{}
	for name := range faults {
		tenants[name] = r.tenant(sandbox.Workload{Name: name, VM: true, ToleratesLostNode: true})
	}
	n := night{r, guard}
	r.mentions(n.as("eve", "annotate", "--dry-run=server", "machine", tenants["off"].machine.Name, v1alpha1.AnnotationApprove+"=REASON"),
		"Warning: the reason of this approval is the placeholder REASON", "Warning: this approval lifts nothing")

	subtests := map[string]func(releaseRig, string){}
	for name, fault := range faults {
		subtests[name] = func(r releaseRig, name string) { fault(night{r, guard}, tenants[name]) }
	}
	began := time.Now()
	r.scenarios(subtests)
	if t.Failed() {
		return
	}
	n.as("dave", "patch", "guardpolicy", "cluster", "--type=merge", "-p", `{"spec": {"repair": {"maxInFlight": 7}}}`)
	n.audited("dave", v1alpha1.InterventionPolicy)
	n.gauge("machineguard_stranded_pods", 0)

	told := r.historyWith([]string{
		"StatefulSet default/hung", "Fence (NodeSilent)", "Node back after", `approved: "the host burnt", by ann`,
		"MachineHealthCheck off is paused; ended", "bob resumed MachineHealthCheck off", "by carol", "GuardPolicy changed by dave",
	})
	var summary history.Summary
	sandbox.Eventually(t, "the end of each workload's downtime", func() error {
		summary = history.Summary{}
		r.must(json.Unmarshal([]byte(r.historyText("--summary", "-o", "json")), &summary))
		if len(summary.Workloads) != len(faults) || slices.ContainsFunc(summary.Workloads, func(d history.Downtime) bool { return d.StillDown }) {
			time.Sleep(time.Second)
			return fmt.Errorf("got %+v", summary.Workloads)
		}
		return nil
	})
	t.Logf("history\n%s\n%s", told, r.historyText("--summary"))
	for _, d := range summary.Workloads {
		n.isTimedByItsPod(d, began)
	}
	n.sumsUp(summary, tenants)
	if about := r.historyText("default/hung"); !strings.Contains(about, "ReleaseWorkload") || strings.Contains(about, "pool deleted") {
		t.Errorf("the history of a workload:\n%s", about)
	}
	if about := r.historyText("ann"); !strings.Contains(about, "DeleteMachine") || strings.Contains(about, "carol") {
		t.Errorf("the history of a user:\n%s", about)
	}
}

func (n night) hangAndBeFenced(w tenant) {
	n.must(n.Hang(w.machine.Name, true))
	n.movedFrom(w.machine.Name, w.name)
	n.fenceReaches(w, v1alpha1.FenceBack)
}

func (n night) loseAndApprove(w tenant) {
	const approval = v1alpha1.AnnotationApprove + "=the host burnt"
	n.must(n.DeleteInstance(n.t.Context(), w.machine.Name))
	n.held(w.machine.Name, decide.ObserveMode)
	n.gauge("machineguard_stranded_pods", 1, "pool="+w.name)
	n.observed(w, v1alpha1.ActionDeleteMachine)
	n.observed(w, v1alpha1.ActionReleaseWorkload)
	n.as("ann", "annotate", "node", w.machine.Name, approval)
	n.movedFrom(w.machine.Name, w.name)
	if said := n.as("ann", "annotate", "machine", w.machine.Name, approval); said != "" {
		n.t.Errorf("an approval that lifts a hold draws %q", said)
	}
	n.executed(w.machine.Name, v1alpha1.ActionDeleteMachine)
	n.audited("ann", v1alpha1.InterventionApproved)
}

// cutOffAndReturn is the case that Observe mode is for: the skip would have destroyed a host that came back.
func (n night) cutOffAndReturn(w tenant) {
	ctx := n.t.Context()
	n.must(n.Partition(w.machine.Name, true))
	n.must(n.WaitForNode(ctx, w.machine.Name, corev1.ConditionUnknown))
	n.must(n.Client.Delete(ctx, &w.machine))
	n.gauge("machineguard_down_machines", 1, "pool="+w.name, "state=draining")
	n.observed(w, v1alpha1.ActionSkipDrain)
	n.must(n.Partition(w.machine.Name, false))
	n.must(n.WaitForNode(ctx, w.machine.Name, corev1.ConditionTrue))
	sandbox.Eventually(n.t, "the workload to run", func() error {
		_, err := n.RunningPod(ctx, w.name)
		return err
	})
	n.gauge("machineguard_down_machines", 0, "pool="+w.name, "state=draining")
}

func (n night) switchOffAndTaint(w tenant) {
	ctx := n.t.Context()
	n.must(n.SwitchOff(ctx, w.machine.Name))
	n.must(n.Client.Create(ctx, sandbox.HealthCheck(w.name, "1", time.Hour)))
	n.as("bob", "annotate", "machinehealthcheck", w.name, "cluster.x-k8s.io/paused=")
	n.must(n.WaitForNode(ctx, w.machine.Name, corev1.ConditionUnknown))
	n.gauge("machineguard_stranded_pods", 1, "pool="+w.name)
	n.as("carol", "adm", "taint", "node", w.machine.Name, corev1.TaintNodeOutOfService+"=nodeshutdown:NoExecute")
	n.movedFrom(w.machine.Name, w.name)
	n.as("bob", "annotate", "machinehealthcheck", w.name, "cluster.x-k8s.io/paused-")
}

// as runs oc as a user, and returns its warnings.
func (n night) as(user string, args ...string) string {
	n.t.Helper()
	result := n.OC(n.t.Context(), "", append(args, "--as="+user, "--as-group=system:masters")...)
	n.must(result.Err())
	return result.Stderr
}

func (n night) gauge(name string, want float64, labels ...string) {
	n.t.Helper()
	sandbox.Eventually(n.t, fmt.Sprint(name, labels, " to be ", want), func() error {
		metrics, err := n.guard.Metrics(n.t.Context())
		if got := metrics.Sum(name, labels...); err == nil && (got != want || metrics[name] == nil) {
			return fmt.Errorf("it is %v", got)
		}
		return err
	})
}

// observed waits for an Observed Repair, and for the history, which looks once a second, to have seen it.
func (n night) observed(w tenant, action v1alpha1.RepairAction) {
	n.t.Helper()
	sandbox.Eventually(n.t, "an observed "+string(action), func() error {
		repairs := n.repairs(w.machine.Name)
		if !slices.ContainsFunc(repairs, func(r v1alpha1.Repair) bool {
			return r.Spec.Action == action && r.Status.Outcome == v1alpha1.OutcomeObserved && time.Since(r.CreationTimestamp.Time) > 5*time.Second
		}) {
			return fmt.Errorf("the Repairs are %+v", repairs)
		}
		return nil
	})
}

func (n night) audited(user, verdict string) {
	n.t.Helper()
	sandbox.Eventually(n.t, "an audit line of "+user, func() error {
		lines := n.guard.AuditLines()
		for _, line := range lines {
			var record audit.Record
			n.must(json.Unmarshal([]byte(line), &record))
			if record.User == user && string(record.Verdict) == verdict {
				return nil
			}
		}
		return fmt.Errorf("the lines are %q", lines)
	})
}

// isTimedByItsPod compares with timestamps, and not with when the test looked, so that a slow machine changes nothing.
func (n night) isTimedByItsPod(d history.Downtime, fault time.Time) {
	n.t.Helper()
	pod, err := n.RunningPod(n.t.Context(), d.Name)
	n.must(err)
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	ready, end := pod.Status.Conditions[i].LastTransitionTime.Time, d.First.Add(time.Duration(d.SecondsDown)*time.Second)
	// A Lease that had been still for longer would have made its Node Ready=Unknown.
	beginsRight := d.First.After(fault.Add(-sandbox.ShortNodeGrace)) && d.First.Before(fault.Add(sandbox.ShortNodeGrace/2))
	if d.AtLeast || d.Times != 1 || !beginsRight || end.Before(ready) || end.After(ready.Add(sandbox.ShortNodeGrace/2)) {
		n.t.Errorf("the fault was at %s and the pod Ready at %s, but the history has %+v", fault, ready, d)
	}
}

func (n night) sumsUp(summary history.Summary, tenants map[string]tenant) {
	n.t.Helper()
	var got []string
	for _, c := range slices.Concat(summary.Actions, summary.People) {
		got = append(got, c.Of+" "+c.What+" "+strings.Join(c.Objects, " "))
	}
	for _, o := range summary.Observed {
		got = append(got, fmt.Sprint(o.Action, " of ", o.Name, ", then ", o.Next))
	}
	all, host := strings.Join(got, "\n"), func(pool string) string { return tenants[pool].machine.Name }
	n.mentions(all,
		"Fence Executed "+host("hung"), "DeleteMachine Executed "+host("deleted"),
		"SkipDrain of "+host("cut-off")+", then NodeReturned", "DeleteMachine of "+host("deleted")+", then Done",
		"ann approved "+host("deleted"), "bob paused off", "carol tainted "+host("off"), "dave policy-changed cluster")
	if strings.Contains(all, "eve ") || strings.Contains(all, "(unknown) paused") {
		n.t.Errorf("it counts a dry run, or misses a user:\n%s", all)
	}
}
