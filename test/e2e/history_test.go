package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/history"
	"github.com/machineguard/machineguard/test/sandbox"
)

func (r repairRig) historyText(args ...string) string {
	r.t.Helper()
	result := r.Machineguard(r.t.Context(), "", append([]string{"history"}, args...)...)
	r.must(result.Err())
	return result.Stdout
}

// historyWith waits for a history that has the phrases.
func (r repairRig) historyWith(phrases []string, args ...string) (told string) {
	r.t.Helper()
	sandbox.Eventually(r.t, fmt.Sprintf("a history with %q", phrases), func() error {
		result := r.Machineguard(r.t.Context(), "", append([]string{"history"}, args...)...)
		if told = result.Stdout; slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(told, p) }) {
			time.Sleep(time.Second)
			return errors.Join(result.Err(), errors.New(told))
		}
		return result.Err()
	})
	return told
}

// guardWrites leaves out the leader's Lease.
func (r repairRig) guardWrites(since time.Time) (writes []string) {
	r.t.Helper()
	events, err := r.APIAuditEvents()
	r.must(err)
	for _, e := range events {
		if e.User.Username == sandbox.GuardUser && e.RequestReceivedTimestamp.After(since) &&
			!slices.Contains([]string{"get", "list", "watch"}, e.Verb) && e.ObjectRef.Resource != "leases" {
			writes = append(writes, e.Verb+" "+e.RequestURI)
		}
	}
	return writes
}

func (r repairRig) readNoPods() {
	r.t.Helper()
	events, err := r.APIAuditEvents()
	r.must(err)
	for _, e := range events {
		if e.User.Username == sandbox.GuardUser && e.ObjectRef != nil && e.ObjectRef.Resource == "pods" {
			r.t.Errorf("a healthy fleet cost a %s of %s", e.Verb, e.RequestURI)
		}
	}
}

func TestHistoryTellsAnOutageAndAWaiverAfterARestart(t *testing.T) {
	r := privateRepairRig(t, sandbox.Options{APIAudit: true})
	replicas := []*sandbox.Replica{r.guard(quickPolicy(), sandbox.ReplicaOptions{}), r.replica(sandbox.ReplicaOptions{})}
	r.historyWith([]string{"GuardPolicy found"})

	// A fleet that only grows and shrinks is no story, and one at rest costs nothing.
	start := time.Now()
	zone := r.pool(sandbox.Pool{Name: "east", Replicas: 4})
	r.pool(sandbox.Pool{Name: "west", Replicas: 8})
	r.must(r.Scale(t.Context(), "west", 7))
	sandbox.Eventually(t, "the scale-down", func() error {
		left, err := r.Machines(t.Context(), "west")
		if err == nil && len(left) != 7 {
			return fmt.Errorf("%d Machines", len(left))
		}
		return err
	})
	time.Sleep(3 * time.Second)
	rest := time.Now()
	time.Sleep(7 * time.Second)
	if all := strings.Join(r.guardWrites(start), "\n"); strings.Contains(all, "historyentries") || len(r.guardWrites(rest)) > 0 {
		t.Errorf("a healthy fleet cost these writes, %d of them at rest:\n%s", len(r.guardWrites(rest)), all)
	}
	r.readNoPods()

	for _, m := range zone {
		r.must(r.StopKubelet(m.Name))
	}
	waiver := `annotations: {machineguard.io/waive: never-remediates, machineguard.io/waive-reason: "OPS-7 \u202e\u009b"}`
	r.must(r.OC(t.Context(), admissionCheck("lenient", "west", "10%", "annotations: {}", waiver), "create", "-f", "-", "--as=ann", "--as-group=system:masters").Err())
	if r.OC(t.Context(), admissionCheck("unsafe", "east", "10%"), "create", "-f", "-").Err() == nil {
		t.Fatal("an unsafe check was admitted")
	}
	r.historyWith([]string{"zone east lost 4 Machines", "Storm on 4 Machines", "not whole yet"})

	// The follower goes first, so that it does not take over.
	slices.Reverse(replicas)
	for _, replica := range replicas {
		r.must(replica.Terminate())
	}
	// With no replica to answer the webhook, people can still step in.
	r.oc("annotate", "--dry-run=server", "machine", zone[0].Name, v1alpha1.AnnotationApprove+"=it is dead")
	r.oc("adm", "taint", "--dry-run=server", "node", zone[0].Name, "node.kubernetes.io/out-of-service=nodeshutdown:NoExecute")
	r.oc("patch", "guardpolicy", "cluster", "--type=merge", "-p", `{"spec": {"repair": {"maxInFlight": 7}}}`)
	replicas = []*sandbox.Replica{r.replica(sandbox.ReplicaOptions{}), r.replica(sandbox.ReplicaOptions{})}
	sandbox.Eventually(t, "the new leader to hold them all", func() error {
		if held := strings.Count(replicas[0].Logs()+replicas[1].Logs(), `"reason":"Storm"`); held < len(zone) {
			return fmt.Errorf("it holds %d", held)
		}
		return nil
	})
	r.historyWith([]string{"GuardPolicy changed, written with kubectl-patch (found by a new leader)", "spec.repair.maxInFlight: unset -> 7"})
	time.Sleep(2 * time.Second) // The history looks once a second.
	back := time.Now().Truncate(time.Second)
	for _, m := range zone {
		r.must(r.StartKubelet(m.Name))
	}

	var timeline history.Timeline
	sandbox.Eventually(t, "everything to end", func() error {
		time.Sleep(time.Second)
		timeline = history.Timeline{}
		r.must(json.Unmarshal([]byte(r.historyText("east", "-o", "json")), &timeline))
		if slices.ContainsFunc(timeline.Events, func(e history.Event) bool { return e.Standing }) {
			return errors.New(timeline.Text())
		}
		return nil
	})
	r.tellsOneOutage(timeline, back, len(zone))

	told := r.historyText("--since", "1h")
	t.Logf("history\n%s", told)
	r.mentions(told, "MachineHealthCheck lenient by ann (CREATE, never-remediates)", `reason for the waiver: OPS-7 \u202e\u009b`, "MachineHealthCheck unsafe by", "pool east, ")
	if strings.Count(told, "\n") > 25 || strings.Contains(told, "pool west") {
		t.Error("it is too long, or tells of the healthy pool")
	}
	r.mentions(r.historyText("lenient", "-o", "json"), `OPS-7 \u202e\u009b`)
	if rejections := r.OC(t.Context(), "", "get", "rejections").Stdout; !strings.Contains(rejections, "unsafe") || strings.Contains(rejections, "lenient") {
		t.Errorf("want the denial alone:\n%s", rejections)
	}
	r.historyForReaders()

	// As in an upgrade that brought the image alone.
	r.oc("delete", "crd", "historyentries.machineguard.io")
	r.must(r.OC(t.Context(), admissionCheck("later", "east", "10%", "annotations: {}", waiver), "create", "-f", "-").Err())
	r.executed(r.withoutCapacity(sandbox.Pool{Name: "full"}), v1alpha1.ActionDeleteMachine)
	r.historyWith([]string{"DeleteMachine (InstanceError)", "Note: faults, holds"})
}

func (r repairRig) tellsOneOutage(timeline history.Timeline, back time.Time, size int) {
	r.t.Helper()
	found := map[v1alpha1.EntryType][]history.Event{}
	for _, e := range timeline.Events {
		// Before the storm has enough members, and after, a Machine may be held for another reason.
		if e.Type != v1alpha1.EntryHold || e.Reason == string(decide.Storm) {
			found[e.Type] = append(found[e.Type], e)
		}
	}
	for _, lasting := range []v1alpha1.EntryType{v1alpha1.EntryFault, v1alpha1.EntryStorm, v1alpha1.EntryHold} {
		if got := found[lasting]; len(got) != 1 || got[0].Times != 1 || got[0].ObjectCount != size || got[0].Ended.Before(back) || got[0].EndUnseen {
			r.t.Fatalf("want one %s of %d Machines until after %s:\n%s", lasting, size, back, timeline.Text())
		}
	}
	fault, whole := found[v1alpha1.EntryFault][0], found[history.EventWhole]
	if silent, returned := found[v1alpha1.EntrySilence], found[history.EventReturned]; len(silent) != size || len(returned) != size {
		r.t.Errorf("want each Node to fall silent and to return once:\n%s", timeline.Text())
	}
	if len(found) != 6 || len(whole) != 1 || *whole[0].SecondsToWhole != int64(fault.Ended.Sub(fault.Time).Seconds()) {
		r.t.Errorf("want the pool whole, and nothing else:\n%s", timeline.Text())
	}
}

func (r repairRig) historyForReaders() {
	config, err := clientcmd.LoadFromFile(r.Kubeconfig)
	r.must(err)
	for _, user := range config.AuthInfos {
		user.Impersonate = "staff"
	}
	kubeconfig := filepath.Join(r.t.TempDir(), "kubeconfig")
	r.must(clientcmd.WriteToFile(*config, kubeconfig))
	if result := r.Machineguard(r.t.Context(), "", "history", "--kubeconfig", kubeconfig); result.ExitCode != 2 || !strings.Contains(result.Stderr, "forbidden") {
		r.t.Errorf("with no role: %+v", result)
	}
	r.oc("create", "clusterrole", "rejections", "--verb=list", "--resource=rejections")
	r.oc("create", "clusterrolebinding", "rejections", "--clusterrole=rejections", "--user=staff")
	r.historyWith([]string{"MachineHealthCheck unsafe", "Note: faults, holds", "Note: actions are missing"}, "--kubeconfig", kubeconfig)

	root, err := sandbox.Root()
	r.must(err)
	r.oc("apply", "-f", filepath.Join(root, "manifests/base/reader.yaml"))
	r.oc("create", "clusterrolebinding", "reader", "--clusterrole=machineguard-reader", "--user=staff")
	if told := r.historyWith([]string{"zone east"}, "--kubeconfig", kubeconfig); strings.Contains(told, "Note:") {
		r.t.Errorf("with the shipped role:\n%s", told)
	}
}
