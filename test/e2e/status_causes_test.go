package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/status"
	"github.com/machineguard/machineguard/test/sandbox"
)

func TestStatusNamesTheCause(t *testing.T) {
	r := privateRepairRig(t, sandbox.Options{})
	policy := quickPolicy()
	policy.Repair.Mode, policy.Repair.Storm.MinNodes = v1alpha1.RepairObserve, new(int32(1000))
	replica := r.unguardedReplica(policy)
	r.SetProviderCloud(faultyCloud{r.Sim})
	// The rows lose up to eleven workers. Were that half of the cluster, status would tell of one outage and not of their causes.
	r.pool(sandbox.Pool{Name: "steady", Replicas: 10})

	rows := maps.Clone(stuckStates)
	maps.Copy(rows, stockForecasts())
	maps.Copy(rows, pastedRemedies)
	r.together(rows)
	r.together(map[string]func(repairRig){"from files": statusFromFiles, "read-only staff": statusForReaders})

	r.must(replica.Terminate())
	r.must(r.Install(t.Context()))
	r.statusNames("stopped", "NO REPLICA LEADS", "machineguard has no leader, so it does nothing")
}

var stuckStates = map[string]func(repairRig){
	"InstanceExists=Unknown": func(r repairRig) {
		m := r.pool(sandbox.Pool{Name: "blind"})[0]
		r.must(r.Sim.SetState(*m.Spec.ProviderID, "REBOOT"))
		r.must(r.Touch(r.t.Context(), m.Name))
		r.statusNames(m.Name, "The provider cannot look instances up", `secret \"cloud-credentials\" not found`)
	},
	"a create error": func(r repairRig) {
		r.providerEvent(r.unjoined("quota", machinev1.PhaseProvisioning), "FailedCreate", "Quota exceeded for cores")
		r.statusNames("quota", "cannot create the instance", "Quota exceeded for cores", "no providerID")
	},
	"a delete error": func(r repairRig) {
		m := r.pool(sandbox.Pool{Name: "locked"})[0]
		r.must(r.Client.Delete(r.t.Context(), &m))
		r.providerEvent(&m, "FailedDelete", "Instance is locked")
		r.statusNames(m.Name, "cannot delete the instance", "Instance is locked", *m.Spec.ProviderID)
	},
	"Ready=False for days": func(r repairRig) {
		name, since := r.pool(sandbox.Pool{Name: "unready"})[0].Name, time.Now().Add(-73*time.Hour).UTC().Format(time.RFC3339)
		r.must(r.SetKubeletReady(name, false))
		r.must(r.WaitForNode(r.t.Context(), name, corev1.ConditionFalse))
		r.oc("patch", "node", name, "--subresource=status", "-p",
			fmt.Sprintf(`{"status": {"conditions": [{"type": "Ready", "lastTransitionTime": %q, "reason": "KubeletNotReady", "message": "PLEG is not healthy"}]}}`, since))
		r.statusNames(name, "Ready=False since "+since+" (3 days)", `KubeletNotReady: "PLEG is not healthy"`)
	},
	"a stopped instance": func(r repairRig) {
		m := r.pool(sandbox.Pool{Name: "stopped", Platform: sandbox.AWS})[0]
		r.must(r.Sim.SetState(*m.Spec.ProviderID, sandbox.StateStopped))
		r.statusNames(m.Name, "Instance is stopped", *m.Spec.ProviderID, "Ready=Unknown")
	},
	"a pending CSR": func(r repairRig) {
		r.kubeletCSR("csr-abcde", r.unjoined("unapproved", machinev1.PhaseProvisioned).Name)
		r.statusNames("unapproved", "CSR csr-abcde", "$ oc adm certificate approve csr-abcde")
	},
	"a drain on a live Node": func(r repairRig) {
		m := r.pool(sandbox.Pool{Name: "draining"})[0]
		r.guardedPod("db", m.Name)
		r.guardedPod("cache", m.Name)
		r.oc("create", "poddisruptionbudget", "again", "-n", "default", "--selector=app=cache", "--max-unavailable=1")
		r.must(r.Client.Delete(r.t.Context(), &m))
		r.statusNames(m.Name, "Drain is blocked", "default/db-0", "disruption budget default/db allows no disruption",
			"more than one disruption budget selects pod default/cache-0 (default/again and default/cache)", "StatefulSet default/db")
	},
	"a pod and a volume on a dead Node, in Observe mode": func(r repairRig) {
		name := r.pool(sandbox.Pool{Name: "dead"})[0].Name
		pod, err := r.AddStatefulSet(r.t.Context(), sandbox.Workload{Name: "queue", Node: name})
		r.must(err)
		r.volumeAttachment("csi-queue", name)
		r.must(r.StopKubelet(name))
		r.must(r.Client.Delete(r.t.Context(), pod))
		r.statusNames(name, "pod default/queue-0 (terminating)", "VolumeAttachment csi-queue (volume pv-csi-queue)", "out-of-service",
			"in Observe mode machineguard sends no recheck", "machineguard.io/recheck=")
	},
	"a pod and a volume on a deleted Node": func(r repairRig) {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "left", Finalizers: []string{"example.com/keep"}},
			Spec:       sandbox.Workload{Name: "left", Node: "deleted-node"}.Template().Spec,
		}
		r.must(r.Client.Create(r.t.Context(), pod))
		r.must(r.Client.Delete(r.t.Context(), pod))
		r.volumeAttachment("csi-left", "deleted-node")
		r.statusNames("deleted-node", "stuck on a deleted Node", "default/left (terminating, with the finalizer example.com/keep)", "csi-left", "6m later")
	},
	"a down Node without a Machine": func(r repairRig) {
		r.must(r.Client.Create(r.t.Context(), &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "stray"},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: metav1.Now()}}},
		}))
		r.statusNames("stray", "Node is down and linked to no Machine: Node stray")
	},
	"a hold does not hide its problem": func(r repairRig) {
		name := r.pool(sandbox.Pool{Name: "kept", Annotations: map[string]string{v1alpha1.AnnotationHandsOff: ""}})[0].Name
		r.lose(name)
		r.statusNames(name, "the instance is missing", "held (HandsOff)")
	},
}

// lasting are the causes that the rows leave behind.
var lasting = []status.Cause{
	status.ProviderBlind, status.CreateError, status.DeleteError, status.NodeNotReady, status.InstanceStopped, status.PendingCSR,
	status.DrainBlocked, status.NodeDown, status.Stranded, status.UnlinkedNode, status.InstanceMissing,
}

func (r repairRig) findsTheLastingCauses(report status.Report) {
	r.t.Helper()
	for _, cause := range lasting {
		if !slices.ContainsFunc(report.Incidents, func(in status.Incident) bool { return in.Cause == cause }) {
			r.t.Errorf("no %s in %+v", cause, report.Incidents)
		}
	}
}

func statusFromFiles(r repairRig) {
	dir := r.t.TempDir()
	for i, kinds := range []string{"machines,machinesets,machinehealthchecks,guardpolicies,repairs", "nodes,leases,csr", "pods,pdb,volumeattachments,events,configmaps"} {
		result := r.OC(r.t.Context(), "", "get", kinds, "-A", "-o", "yaml")
		r.must(result.Err())
		r.must(os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".yaml")), []byte(result.Stdout), 0o600))
	}
	report := r.status("--from", dir)
	r.findsTheLastingCauses(report)
	if !report.FromFiles || report.Installation.Leader == "" || report.RepairMode != v1alpha1.RepairObserve {
		r.t.Errorf("got %+v", report)
	}
	r.mentions(unwrapped(r.statusText("--from", dir, "dead")), "As of ", "held (NotKnownLost)", "default/queue-0")
}

// statusForReaders stands in for OpenShift's cluster-reader with a role that can read all but machineguard's kinds.
func statusForReaders(r repairRig) {
	config, err := clientcmd.LoadFromFile(r.Kubeconfig)
	r.must(err)
	for _, user := range config.AuthInfos {
		user.Impersonate = "reader"
	}
	kubeconfig := filepath.Join(r.t.TempDir(), "kubeconfig")
	r.must(clientcmd.WriteToFile(*config, kubeconfig))
	grant := func(role, unread string) (report status.Report) {
		r.oc("create", "clusterrolebinding", role, "--clusterrole", role, "--user=reader")
		sandbox.Eventually(r.t, "the grant of "+role, func() error {
			if err := r.OC(r.t.Context(), "", "get", "machines", "--as=reader").Err(); err != nil {
				return err
			}
			report = r.status("--no-wait", "--kubeconfig", kubeconfig)
			var kinds []string
			for _, gap := range report.Unread {
				kinds = append(kinds, gap.Kind)
			}
			if !regexp.MustCompile(unread).MatchString(strings.Join(kinds, " ")) {
				return fmt.Errorf("it cannot read %v", kinds)
			}
			return nil
		})
		return report
	}

	r.oc("create", "clusterrole", "machines", "--verb=list", "--resource=machines")
	if report := grant("machines", "Node"); len(report.Troubled) > 0 || slices.ContainsFunc(report.Incidents, func(in status.Incident) bool { return in.Cause == status.NodeMissing }) {
		r.t.Errorf("Nodes that cannot be read count as missing: %+v", report)
	}
	r.oc("create", "clusterrole", "stock-reader", "--verb=get,list",
		"--resource=machinesets,machinehealthchecks,nodes,leases,csr,pods,pdb,volumeattachments,persistentvolumes,events,configmaps,deployments,clusterversions")
	r.findsTheLastingCauses(grant("stock-reader", "^GuardPolicy Repair$"))
	r.mentions(unwrapped(r.statusText("--kubeconfig", kubeconfig)),
		"Not read: GuardPolicy (verdicts use the copy in ConfigMap machineguard-state)", "not permitted")

	root, err := sandbox.Root()
	r.must(err)
	r.oc("apply", "-f", filepath.Join(root, "manifests/base/reader.yaml"))
	aggregated := r.OC(r.t.Context(), "", "get", "clusterroles", "-l", "rbac.authorization.k8s.io/aggregate-to-cluster-reader=true", "-o", "name")
	r.mentions(aggregated.Stdout, "machineguard-reader")
	if report := grant("machineguard-reader", "^$"); report.RepairMode != v1alpha1.RepairObserve {
		r.t.Errorf("with the shipped role: %+v", report)
	}
}
