package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/test/sandbox"
)

// admissionRig is an API server with machineguard and no controllers, so that only admission touches what is stored.
// It has the MachineSets "two" and "ten", of those sizes.
type admissionRig struct {
	*sandbox.Cluster
	guard    *sandbox.Replica
	policies int
}

func newAdmissionRig(t *testing.T, opts sandbox.ReplicaOptions) *admissionRig {
	t.Helper()
	r := &admissionRig{Cluster: privateCluster(t, sandbox.Options{NoControllers: true, APIAudit: true})}
	for name, replicas := range map[string]int32{"two": 2, "ten": 10} {
		sandbox.Must(t, r.Client.Create(t.Context(), sandbox.Pool{Name: name, Replicas: replicas}.MachineSet()))
	}
	var err error
	r.guard, err = r.Guard(t.Context(), v1alpha1.GuardPolicySpec{}, opts)
	sandbox.Must(t, err)
	return r
}

// run is a subtest that starts with no checks and under its own policy.
func (r *admissionRig) run(t *testing.T, name string, policy v1alpha1.AdmissionPolicy, test func(t *testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		r.admits(t, "", "delete", "machinehealthchecks", "--all")
		// A drain timeout of its own shows when the replica has this policy.
		r.policies++
		mark := fmt.Sprint(r.policies, "m")
		sandbox.Must(t, r.SetPolicy(t.Context(), v1alpha1.GuardPolicySpec{Admission: policy, Drain: v1alpha1.DrainPolicy{Timeout: v1alpha1.Timeout(mark)}}))
		sandbox.Eventually(t, "the policy", func() error {
			m := sandbox.Pool{Name: "probe"}.Machine()
			if err := r.Client.Create(t.Context(), m, client.DryRunAll); err != nil || m.Annotations[v1alpha1.AnnotationDrainTimeout] != mark {
				return fmt.Errorf("a new Machine gets %v (%w)", m.Annotations, err)
			}
			return nil
		})
		test(t)
	})
}

// admits returns what oc printed on standard error, which is where warnings go.
func (r *admissionRig) admits(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	result := r.OC(t.Context(), stdin, args...)
	sandbox.Must(t, result.Err())
	return result.Stderr
}

func (r *admissionRig) refuses(t *testing.T, cause, stdin string, args ...string) string {
	t.Helper()
	result := r.OC(t.Context(), stdin, args...)
	if result.ExitCode != 1 || !strings.Contains(result.Stderr, cause) {
		t.Fatalf("oc %v: want a refusal that says %q, got %+v", args, cause, result)
	}
	return result.Stderr
}

// expectStored compares the spec of a stored object with that of a manifest.
func (r *admissionRig) expectStored(t *testing.T, object, manifest string) {
	t.Helper()
	var got, want map[string]any
	result := r.OC(t.Context(), "", "get", object, "-o", "json")
	sandbox.Must(t, result.Err())
	sandbox.Must(t, yaml.Unmarshal([]byte(result.Stdout), &got))
	sandbox.Must(t, yaml.Unmarshal([]byte(manifest), &want))
	if diff := cmp.Diff(want["spec"], got["spec"]); diff != "" {
		t.Errorf("spec of %s, -want +stored:\n%s", object, diff)
	}
}

// audited waits for the audit line with a verdict on an object.
func (r *admissionRig) audited(t *testing.T, name, verdict string) (found audit.Record) {
	t.Helper()
	sandbox.Eventually(t, "an audit line", func() error {
		for _, line := range r.guard.AuditLines() {
			var record audit.Record
			sandbox.Must(t, json.Unmarshal([]byte(line), &record))
			if record.Object.Name == name && string(record.Verdict) == verdict {
				found = record
				return nil
			}
		}
		return fmt.Errorf("none says that %s was %s", name, verdict)
	})
	return found
}

func (r *admissionRig) rejectionsOf(t *testing.T, name string) []v1alpha1.Rejection {
	t.Helper()
	var list v1alpha1.RejectionList
	sandbox.Must(t, r.Client.List(t.Context(), &list))
	return slices.DeleteFunc(list.Items, func(x v1alpha1.Rejection) bool { return x.Spec.Name != name })
}

func (r *admissionRig) waitForRejection(t *testing.T, name string, count int64) {
	t.Helper()
	sandbox.Eventually(t, "the Rejection", func() error {
		if got := r.rejectionsOf(t, name); len(got) != 1 || got[0].Status.Count != count {
			return fmt.Errorf("want one with the count %d, got %+v", count, got)
		}
		return nil
	})
}

// admissionCheck is a check as a person types it. edits are old and new text in turn.
func admissionCheck(name, pool, maxUnhealthy string, edits ...string) string {
	return strings.NewReplacer(edits...).Replace(fmt.Sprintf(`apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
metadata:
  name: %s
  annotations: {}
spec:
  selector:
    matchLabels: {%s: %s}
  unhealthyConditions:
  - {type: Ready, status: "False", timeout: 300s}
  - {type: Ready, status: Unknown, timeout: 0.1h}
  maxUnhealthy: %s
  nodeStartupTimeout: 900s
`, name, sandbox.PoolLabel, pool, maxUnhealthy))
}

func expectSaid(t *testing.T, output string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(output, phrase) {
			t.Errorf("%q is missing from:\n%s", phrase, output)
		}
	}
}

// waitForScan waits until the status, an Event and the metric all have a finding, and returns its message.
func waitForScan(t *testing.T, c *sandbox.Cluster, guard *sandbox.Replica, name, rule string) (message string) {
	t.Helper()
	sandbox.Eventually(t, rule+" on "+name, func() error {
		policy, err := c.Policy(t.Context())
		sandbox.Must(t, err)
		i := slices.IndexFunc(policy.Status.Findings, func(f v1alpha1.ScanFinding) bool { return f.Name == name && f.Rule == rule })
		if i < 0 {
			return fmt.Errorf("the status has %+v", policy.Status.Findings)
		}
		message = policy.Status.Findings[i].Message
		metrics, err := guard.Metrics(t.Context())
		if err != nil || metrics.Sum("machineguard_findings", "rule="+rule) < 1 {
			return fmt.Errorf("the metric is 0 (%w)", err)
		}
		events, err := c.Events(t.Context(), name)
		sandbox.Must(t, err)
		for _, e := range events {
			if strings.HasSuffix(e.Message, "("+rule+")") && e.InvolvedObject.UID != "" {
				return nil
			}
		}
		return fmt.Errorf("none of %d Events has it", len(events))
	})
	return message
}
