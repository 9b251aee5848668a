//go:build nodes

package install

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
)

func (s *Site) statusNamesAWrongBundle(t *testing.T) {
	other, _, err := cert.GenerateSelfSignedCertKey("other", nil, nil)
	must(t, err)
	// With its annotation, the injector would mend the bundle at once.
	s.oc(t, "annotate", "validatingwebhookconfiguration", name, "cert-manager.io/inject-ca-from-")
	for bundle, want := range map[string]string{
		string(other): "the CA bundle did not sign the serving certificate",
		"garbage":     "has a CA bundle that cannot be read",
	} {
		value, err := json.Marshal([]byte(bundle))
		must(t, err)
		s.oc(t, "patch", "validatingwebhookconfiguration", name, "--type=json", "-p",
			fmt.Sprintf(`[{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": %s}]`, value))
		s.waitForStatus(t, want, "MachineHealthChecks cannot be created or edited")
	}
	mustShell(t, s.Cluster, deploy)
	s.waitUntilHealthy(t)
}

func (s *Site) statusNamesABrokenCertificate(t *testing.T) {
	s.oc(t, "delete", "-n", name, "issuer/machineguard-ca", "secret/"+servingSecret)
	s.waitForStatus(t, "Issuer machineguard/machineguard-ca does not exist", "Certificate machineguard/"+servingSecret+" is not ready")
	must(t, s.deniesUnsafe(t.Context()))

	mustShell(t, s.Cluster, deploy)
	s.waitUntilHealthy(t)
	s.waitUntilServed(t, s.bundle(t))
}

// outageLocksNobodyOut is the invariant about machineguard being down.
func (s *Site) outageLocksNobodyOut(t *testing.T) {
	ctx := t.Context()
	pods := s.waitUntilHealthy(t)
	for _, pod := range pods {
		s.oc(t, "set", "image", "-n", name, "pod/"+pod.Name, "*="+sandbox.WorkloadImage)
	}
	s.waitForStatus(t, "0 of 2 replicas ready", "CrashLoopBackOff", "no ready endpoint", "because no replica is ready")

	refused := func(stdin string, args ...string) {
		t.Helper()
		if result := s.OC(ctx, stdin, args...); !strings.Contains(result.Stderr, "failed calling webhook") {
			t.Errorf("oc %s did not fail closed: %+v", args, result)
		}
	}
	refused(healthCheck("new", "40%", 10), "apply", "-f", "-")
	refused(healthCheck("earlier", "100%", 10), "apply", "-f", "-")
	refused("", "annotate", "machinehealthcheck", "earlier", v1alpha1.AnnotationWaive+"=overlap")
	const alertSeries = `apiserver_admission_webhook_rejection_count{error_type="calling_webhook_error",name="validate-machinehealthcheck.machineguard.io"`
	if !strings.Contains(s.oc(t, "get", "--raw", "/metrics"), alertSeries) {
		t.Errorf("the API server has no series %s", alertSeries)
	}

	oc(t, s.Cluster, healthCheck("earlier", "1", 10), "apply", "-f", "-")
	for _, check := range []string{"earlier", "without-spec"} {
		s.oc(t, "annotate", "machinehealthcheck", check, "cluster.x-k8s.io/paused=")
		s.oc(t, "label", "machinehealthcheck", check, "team=a")
		s.oc(t, "annotate", "machinehealthcheck", check, "cluster.x-k8s.io/paused-")
		s.oc(t, "delete", "machinehealthcheck", check, "--cascade=foreground", "--timeout=3m")
	}

	const operator = "openshift-cluster-version"
	s.oc(t, "create", "clusterrolebinding", operator, "--clusterrole=cluster-admin", "--serviceaccount="+operator+":default")
	for _, minutes := range []int{10, 20} {
		oc(t, s.Cluster, healthCheck("payload", "100%", minutes), "apply", "-f", "-", "--as=system:serviceaccount:"+operator+":default")
	}
	s.oc(t, "delete", "machinehealthcheck", "payload")

	for _, replicas := range []string{"3", "2"} {
		s.oc(t, "scale", "machineset", "workers", "--replicas="+replicas)
		_, err := s.WaitForPool(ctx, "workers")
		must(t, err)
	}
	must(t, s.Client.Create(ctx, sandbox.Pool{Name: "during-the-outage"}.MachineSet()))

	// An upgrade drains the control plane, so the budget must let broken pods go.
	for _, pod := range pods {
		must(t, s.Client.SubResource("eviction").Create(ctx, &pod, &policyv1.Eviction{}))
	}
	s.waitUntilHealthy(t)
}

// waitUntilUnguarded waits until an unsafe check is admitted, and sees that Machines are left as they are.
func (s *Site) waitUntilUnguarded(t *testing.T) {
	t.Helper()
	eventually(t, "admission to be off", func() error {
		return s.OC(t.Context(), healthCheck("unsafe", "40%", 10), "create", "--dry-run=server", "-f", "-").Err()
	})
	eventually(t, "the pods to be gone", func() error {
		if pods := s.oc(t, "get", "pods", "-n", name, "-o", "name"); pods != "" {
			return fmt.Errorf("there are %s", pods)
		}
		return nil
	})
	machine := sandbox.Pool{Name: "unguarded"}.Machine()
	must(t, s.Client.Create(t.Context(), machine, client.DryRunAll))
	if len(machine.Annotations) > 0 {
		t.Errorf("a new Machine got %v", machine.Annotations)
	}
}

func (s *Site) emergencyCommandTurnsItOff(t *testing.T) {
	mustShell(t, s.Cluster, documented(t, "Turn it off"))
	s.waitUntilUnguarded(t)
	mustShell(t, s.Cluster, deploy)
	s.waitUntilHealthy(t)
	s.checkPolicyIsKept(t)
}

func (s *Site) undeployLeavesNothing(t *testing.T) {
	oc(t, s.Cluster, "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: machineguard-state}", "apply", "-f", "-")
	records := filepath.Join(t.TempDir(), "records.yaml")
	mustShell(t, s.Cluster, strings.Replace(documented(t, "Uninstall"), "machineguard-records.yaml", records, 1))
	if saved, err := os.ReadFile(records); !strings.Contains(string(saved), "kind: Rejection") {
		t.Errorf("the records were not saved (%v):\n%s", err, saved)
	}
	s.waitUntilUnguarded(t)
	kinds := strings.Fields(s.oc(t, "api-resources", "--verbs=list,delete", "-o", "name"))
	for line := range strings.Lines(s.oc(t, "get", strings.Join(kinds, ","), "--all-namespaces", "-o", "name")) {
		// Events expire by themselves, and the API server drops a CRD's APIService in its own time.
		if strings.Contains(line, name) && !strings.HasPrefix(line, "event") && !strings.HasPrefix(line, "apiservice") {
			t.Errorf("left behind: %s", line)
		}
	}
	_, err := s.PoolWhole(t.Context(), "workers")
	must(t, err)
	s.waitForStatus(t, "machineguard: not installed")
	mustShell(t, s.Cluster, "make undeploy")
}
