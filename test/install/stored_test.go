//go:build nodes

package install

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
)

// handover is a cluster in which the released binary runs first, and today's after it.
type handover struct {
	*sandbox.Cluster
	t     *testing.T
	cloud *cloudapi.API

	// stormy are cut off together. The provider wrongly fails misreported. The other two lose their instances.
	stormy                        []machinev1.Machine
	misreported, approved, proved machinev1.Machine
}

// What commit a6943e9 stored is in testdata, and in TestWhatTheReleasedVersionStoredIsWholeAndInForce in test/e2e.
func TestUpgradeKeepsWhatWasStored(t *testing.T) {
	t.Parallel()
	c := sandbox.StartForTest(t, sandbox.Options{NodeGrace: sandbox.ShortNodeGrace, NoNodeCleanup: true, Workers: 4})
	cloud, err := cloudapi.Serve(c, sandbox.OpenStack, 1)
	must(t, err)
	h := &handover{Cluster: c, t: t, cloud: cloud}

	checkout := checkOutReleased(t, c)
	mustShell(t, c, "make -C "+checkout+" build")
	old := h.start(checkout, filepath.Join(checkout, "bin/machineguard"))
	applyFiles(t, c, "testdata/a8b0b1a/guardpolicy.yaml")
	h.causeRecords()
	oldLine := h.auditedRefusal(old)
	must(t, old.Terminate())
	const list = "guardpolicies,repairs,rejections,historyentries"
	oldRecords, oldState := oc(t, c, "", "get", list, "-o", "json"), h.state()
	for _, field := range []string{"pools", "approval", "pods", "volumes", "lastRequestUID", "began"} {
		if !strings.Contains(oldRecords, `"`+field+`":`) {
			t.Fatalf("no record has the field %s:\n%s", field, oldRecords)
		}
	}

	// The API server drops the fields that a new CRD does not know.
	must(t, c.InstallWithoutWebhooks(t.Context()))
	h.eraseTheSigns()
	keepsFields(t, oldRecords, oc(t, c, "", "get", list, "-o", "json"))

	today := h.start(repo(t, ""), "")
	h.stateIsRewrittenWhole(oldState)
	h.approve(h.proved)
	h.nothingElseIsDestroyed()
	// Only now are the holds sure to be today's leader's.
	h.held("Storm", h.stormy...)
	h.held("InstanceExists", h.misreported)

	firstLine, err := os.ReadFile("testdata/a6943e9/audit-line.json")
	must(t, err)
	line := h.auditedRefusal(today)
	keepsFields(t, string(firstLine), line, "time", "requestUID")
	keepsFields(t, oldLine, line, "time", "requestUID")
	history := c.Machineguard(t.Context(), "", "history")
	for _, phrase := range []string{"zone stormy", "ReleaseWorkload", "the test approves", "never-remediates"} {
		if !strings.Contains(history.Stdout, phrase) {
			t.Errorf("the history lacks %q: %+v", phrase, history)
		}
	}
}

// start applies a checkout's CRDs and roles, and runs a binary with cloud credentials. The empty one is today's.
func (h *handover) start(checkout, binary string) *sandbox.Replica {
	t, ctx := h.t, h.t.Context()
	mustShell(t, h.Cluster, "cd "+checkout+"/manifests; oc apply --server-side --force-conflicts -k crds; "+
		"for file in base/{namespace,serviceaccount,rbac,rolebindings} parts/cloud/release-role; do "+
		"oc apply --server-side --force-conflicts -f $file.yaml; done; oc wait --for=condition=Established crds --all")
	replica, err := h.StartReplica(ctx, sandbox.ReplicaOptions{Binary: binary, Args: h.cloud.Args})
	must(t, err)
	webhooks, err := h.WebhookConfigurations("https://" + h.WebhookAddress())
	must(t, err)
	must(t, h.Apply(ctx, webhooks...))
	must(t, h.WaitForWebhooks(ctx))
	return replica
}

func (h *handover) pool(name string, replicas int32) []machinev1.Machine {
	machines, err := h.AddPool(h.t.Context(), sandbox.Pool{Name: name, Replicas: replicas})
	must(h.t, err)
	return machines
}

// causeRecords leaves a release, an approved deletion, a proof, a contradiction and a storm.
func (h *handover) causeRecords() {
	t, ctx := h.t, h.t.Context()
	h.pool("workers", 2)
	h.pool("steady", 8)
	observed := h.pool("observed", 2)
	h.stormy, h.misreported = h.pool("stormy", 3), h.pool("misreported", 1)[0]
	h.approved, h.proved = observed[0], observed[1]
	pod, err := h.AddStatefulSet(ctx, sandbox.Workload{Name: "database", Pool: "steady", Volume: true})
	must(t, err)

	for _, machine := range []string{pod.Spec.NodeName, h.approved.Name, h.proved.Name} {
		must(t, h.DeleteInstance(ctx, machine))
	}
	for _, m := range h.stormy {
		must(t, h.StopKubelet(m.Name))
	}
	h.Misreport(h.misreported.Name, true)
	must(t, h.Touch(ctx, h.misreported.Name))

	h.held("Storm", h.stormy...)
	h.held("ObserveMode", h.approved, h.proved)
	h.approve(h.approved)
	must(t, h.WaitUntilGone(ctx, &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: pod.Spec.NodeName}}))
	eventually(t, "the state and the history to be stored", func() error {
		stored := h.state() + oc(t, h.Cluster, "", "get", "historyentries", "-o", "json")
		for _, phrase := range []string{`"storms"`, `"proof"`, `"contradiction"`, `"type": "Storm"`} {
			if !strings.Contains(stored, phrase) {
				return fmt.Errorf("there is no %s in %s", phrase, stored)
			}
		}
		return nil
	})
}

// eraseTheSigns leaves the ConfigMap as the only witness. Without it there would be no storm and no proof, and the
// misreported Machine would look lost.
func (h *handover) eraseTheSigns() {
	t, ctx := h.t, h.t.Context()
	must(t, h.Scale(ctx, "stormy", 9))
	eventually(t, "the new Machines to dilute the storm", func() error {
		if nodes := oc(t, h.Cluster, "", "get", "nodes", "-l", sandbox.NodePoolLabel+"=stormy"); strings.Count(nodes, " Ready") != 6 {
			return errors.New(nodes)
		}
		return nil
	})
	h.cloud.Tell(cloudapi.NeverHeardOf, *h.proved.Spec.ProviderID)
	h.cloud.Tell(cloudapi.NeverHeardOf, *h.misreported.Spec.ProviderID)
	must(t, h.StopKubelet(h.misreported.Name))
	must(t, h.Client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: h.misreported.Name}}))
}

// held waits until the leader reports a hold on each Machine.
func (h *handover) held(reason string, machines ...machinev1.Machine) {
	h.t.Helper()
	eventually(h.t, "the hold "+reason, func() error {
		policy, err := h.Policy(h.t.Context())
		for _, m := range machines {
			if !slices.ContainsFunc(policy.Status.Holds, func(hold v1alpha1.Hold) bool { return hold.Name == m.Name && hold.Reason == reason }) {
				return errors.Join(err, fmt.Errorf("%s lacks it in %+v", m.Name, policy.Status.Holds))
			}
		}
		return nil
	})
}

// approve lifts Observe mode, and nothing else. Without proof the deletion would still wait for an hour.
func (h *handover) approve(m machinev1.Machine) {
	must(h.t, h.Annotate(h.t.Context(), &m, v1alpha1.AnnotationApprove, "the test approves"))
	must(h.t, h.WaitUntilGone(h.t.Context(), &m))
}

func (h *handover) state() string {
	return oc(h.t, h.Cluster, "", "get", "configmap", "machineguard-state", "-o", `jsonpath={.data.state\.json}`)
}

// stateIsRewrittenWhole adds to the policy, of which the state keeps a copy, so that today's leader must write it.
func (h *handover) stateIsRewrittenWhole(old string) {
	oc(h.t, h.Cluster, "", "patch", "guardpolicy", "cluster", "--type=merge", "-p", `{"spec": {"repair": {"maxPerHour": 59}}}`)
	eventually(h.t, "the state to be written again", func() error {
		if state := h.state(); !strings.Contains(state, `"maxPerHour":59`) {
			return errors.New(state)
		}
		return nil
	})
	keepsFields(h.t, old, h.state())
}

func (h *handover) nothingElseIsDestroyed() {
	sandbox.Consistently(h.t, 20*time.Second, "the live instances to be kept", func() error {
		for _, m := range append(h.stormy, h.misreported) {
			now, err := h.Machine(h.t.Context(), m.Name)
			_, cloudErr := h.Sim.Get(h.t.Context(), *m.Spec.ProviderID)
			if err != nil || cloudErr != nil || now.DeletionTimestamp != nil {
				return errors.Join(fmt.Errorf("%s was deleted", m.Name), err, cloudErr)
			}
		}
		return nil
	})
}

// auditedRefusal applies an unsafe health check, and returns its audit line.
func (h *handover) auditedRefusal(replica *sandbox.Replica) (line string) {
	if result := h.OC(h.t.Context(), healthCheck("unsafe", "40%", 10), "create", "-f", "-"); result.Err() == nil {
		h.t.Fatal("an unsafe check was admitted")
	}
	eventually(h.t, "the audit line", func() error {
		for _, line = range replica.AuditLines() {
			if strings.Contains(line, `"name":"unsafe"`) {
				return nil
			}
		}
		return errors.New("there is none")
	})
	return line
}

// keepsFields fails unless all that is in the old JSON is in the new, which may have more. Some strings may differ.
func keepsFields(t *testing.T, oldJSON, newJSON string, mayDiffer ...string) {
	t.Helper()
	var old, now map[string]any
	must(t, errors.Join(json.Unmarshal([]byte(oldJSON), &old), json.Unmarshal([]byte(newJSON), &now)))
	for _, field := range mayDiffer {
		if value, isString := now[field].(string); isString {
			old[field] = value
		}
	}
	if !equality.Semantic.DeepDerivative(old, now) {
		t.Errorf("something is lost or changed. It was:\n%s\nIt is:\n%s", oldJSON, newJSON)
	}
}
