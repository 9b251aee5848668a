// Package install tests the shipped manifests on the sandbox, as an administrator would use them. The tests with the
// tag "nodes" run the image on real Nodes. Other packages do that with a Site.
package install

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/machineguard/machineguard/test/certmanager"
	"github.com/machineguard/machineguard/test/sandbox"
)

const (
	name        = "machineguard"
	cloudSecret = "machineguard-cloud-credentials"
	// operatorNamespace is the Cloud Credential Operator's.
	operatorNamespace = "openshift-cloud-credential-operator"
	// Only this module's CRDs are used, so it is pinned here and not in go.mod.
	prometheusOperator = "github.com/prometheus-operator/prometheus-operator@v0.92.1"
)

var (
	must       = sandbox.Must
	eventually = sandbox.Eventually
)

func repo(t *testing.T, path string) string {
	t.Helper()
	root, err := sandbox.Root()
	must(t, err)
	return filepath.Join(root, path)
}

// oc returns the output of a command that must succeed.
func oc(t *testing.T, c *sandbox.Cluster, stdin string, args ...string) string {
	t.Helper()
	result := c.OC(t.Context(), stdin, args...)
	if err := result.Err(); err != nil {
		t.Fatalf("oc %s: %v", strings.Join(args, " "), err)
	}
	return result.Stdout
}

// shell runs commands in the checkout, with the sandbox's oc and kubeconfig.
func shell(t *testing.T, c *sandbox.Cluster, commands string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "bash", "-euc", commands)
	cmd.Dir = repo(t, "")
	cmd.Env = append(os.Environ(), "KUBECONFIG="+c.Kubeconfig, "KUBECACHEDIR="+filepath.Join(c.Dir, "oc-cache"),
		"PATH="+c.ProgramDir()+":"+os.Getenv("PATH"), "OC=oc", "MAKEFLAGS=", "HELM_CACHE_HOME="+filepath.Join(c.Dir, "helm"))
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func mustShell(t *testing.T, c *sandbox.Cluster, commands string) string {
	t.Helper()
	out, err := shell(t, c, commands)
	if err != nil {
		t.Fatalf("%s: %v\n%s", commands, err, out)
	}
	return out
}

// refuses runs commands that must fail, and say why.
func refuses(t *testing.T, c *sandbox.Cluster, commands, why string) {
	t.Helper()
	if out, err := shell(t, c, commands); err == nil || !strings.Contains(out, why) {
		t.Errorf("%s: %v, want %q in:\n%s", commands, err, why, out)
	}
}

// documented returns the first code block under a heading of the pages on installing and on stopping.
func documented(t *testing.T, heading string) string {
	t.Helper()
	installing, err := os.ReadFile(repo(t, "docs/install.md"))
	must(t, err)
	stopping, err := os.ReadFile(repo(t, "docs/stopping.md"))
	must(t, err)
	_, section, _ := strings.Cut(string(installing)+string(stopping), "## "+heading+"\n")
	parts := strings.SplitN(section, "```", 3)
	if len(parts) != 3 {
		t.Fatalf("the manual has no code under %q", heading)
	}
	indent := parts[0][strings.LastIndex(parts[0], "\n"):]
	_, code, _ := strings.Cut(strings.ReplaceAll(parts[1], indent, "\n"), "\n")
	return code
}

// healthCheck is for the pool of two workers. It is safe with a maxUnhealthy of 1, and not with 40%.
func healthCheck(check, maxUnhealthy string, minutes int) string {
	return fmt.Sprintf(`
apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
metadata: {name: %s, namespace: openshift-machine-api}
spec:
  selector: {matchLabels: {machine.openshift.io/cluster-api-machineset: workers}}
  maxUnhealthy: %s
  unhealthyConditions: [{type: Ready, status: Unknown, timeout: %dm}]
`, check, maxUnhealthy, minutes)
}

func decode(t *testing.T, manifest string) []*unstructured.Unstructured {
	t.Helper()
	objects, err := sandbox.Decode([]byte(manifest))
	must(t, err)
	return objects
}

func convert[T any](t *testing.T, object *unstructured.Unstructured) *T {
	t.Helper()
	typed := new(T)
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed))
	return typed
}

func moduleFiles(t *testing.T, module string, patterns ...string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", "mod", "download", "-json", module).Output()
	if err != nil {
		t.Fatalf("downloading %s: %v\n%s", module, err, out)
	}
	var download struct{ Dir string }
	must(t, json.Unmarshal(out, &download))
	var paths []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(filepath.Join(download.Dir, pattern))
		if len(matches) == 0 {
			t.Fatalf("%s has no %s", module, pattern)
		}
		paths = append(paths, matches...)
	}
	return paths
}

func applyFiles(t *testing.T, c *sandbox.Cluster, paths ...string) {
	t.Helper()
	objects, err := sandbox.ReadManifests(paths...)
	must(t, err)
	must(t, c.Apply(t.Context(), objects...))
}

// addPlatform adds the APIs and namespaces of the operators that the overlays and components rely on.
func addPlatform(t *testing.T, c *sandbox.Cluster) {
	t.Helper()
	applyFiles(t, c, moduleFiles(t, certmanager.Module, certmanager.CRDs+"/*.yaml")...)
	const crds = "example/prometheus-operator-crd/"
	applyFiles(t, c, moduleFiles(t, prometheusOperator, crds+"*_servicemonitors.yaml", crds+"*_prometheusrules.yaml")...)
	applyFiles(t, c, repo(t, "test/install/testdata/credentialsrequest-crd.yaml"))
	for _, namespace := range []string{operatorNamespace, "openshift-monitoring", "openshift-config", "openshift-config-managed"} {
		must(t, c.Client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}))
	}
}
