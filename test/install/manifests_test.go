package install

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/test/sandbox"
)

func kustomizationOf(overlay string, components ...string) string {
	text := "resources: [../machineguard/manifests/overlays/" + overlay + "]\ncomponents:\n"
	for _, component := range components {
		text += "- ../machineguard/manifests/components/" + component + "\n"
	}
	return text
}

func render(t *testing.T, c *sandbox.Cluster, kustomization string) string {
	t.Helper()
	return oc(t, c, "", "kustomize", besideACheckout(t, kustomization))
}

// besideACheckout puts a kustomization where the manual does, and returns its folder.
func besideACheckout(t *testing.T, kustomization string) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "machineguard/manifests"), os.DirFS(repo(t, "manifests"))))
	must(t, os.Mkdir(filepath.Join(dir, "mine"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "mine/kustomization.yaml"), []byte(kustomization), 0o600))
	return filepath.Join(dir, "mine")
}

func folders(t *testing.T, parent string) []string {
	t.Helper()
	entries, err := os.ReadDir(repo(t, "manifests/"+parent))
	must(t, err)
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func TestEveryVariantIsValid(t *testing.T) {
	t.Parallel()
	c := sandbox.StartForTest(t, sandbox.Options{NoControllers: true})
	addPlatform(t, c)
	applyFiles(t, c, repo(t, "manifests/base/namespace.yaml"))

	variants := map[string]string{"the manual's example": documented(t, "Your own kustomization")}
	for _, overlay := range folders(t, "overlays") {
		variants[overlay] = kustomizationOf(overlay)
		for _, component := range folders(t, "components") {
			components := []string{component}
			if component == "fencing" {
				components = []string{"aws", "fencing"}
			}
			variants[overlay+" with "+component] = kustomizationOf(overlay, components...)
		}
	}
	strictly := []string{"apply", "--server-side", "--force-conflicts", "--dry-run=server", "--validate=strict", "-f", "-"}
	for variant, kustomization := range variants {
		t.Run(variant, func(t *testing.T) {
			manifest := render(t, c, kustomization)
			oc(t, c, manifest, strictly...)
			kinds := map[string]int{}
			for _, object := range decode(t, manifest) {
				kinds[object.GetKind()]++
				checkObject(t, c, object)
			}
			// The reader's role is aggregated, not bound.
			if kinds["Deployment"] != 1 || kinds["ClusterRole"] != kinds["ClusterRoleBinding"]+1 || kinds["Role"] != kinds["RoleBinding"] {
				t.Errorf("rendered %v", kinds)
			}
		})
	}

	t.Run("a misspelt field is caught", func(t *testing.T) {
		manifest := render(t, c, variants["the manual's example"])
		if strings.Contains(manifest, "registry.invalid") {
			t.Error("the manual's example does not set the image")
		}
		fields := []string{"readOnlyRootFilesystem", "renewBefore", "serverName", "serviceAccountNames"}
		for _, field := range fields {
			manifest = strings.ReplaceAll(manifest, field+":", field+"x:")
		}
		result := c.OC(t.Context(), manifest, strictly...)
		for _, field := range fields {
			if !strings.Contains(result.Stderr, field+"x") {
				t.Errorf("%sx passed: %s", field, result.Stderr)
			}
		}
	})
}

func checkObject(t *testing.T, c *sandbox.Cluster, object *unstructured.Unstructured) {
	t.Helper()
	namespaced, err := c.Client.IsObjectNamespaced(object)
	if err != nil || namespaced != (object.GetNamespace() != "") {
		t.Errorf("%s %s has the namespace %q (%v)", object.GetKind(), object.GetName(), object.GetNamespace(), err)
	}
	switch object.GetKind() {
	case "Deployment":
		checkPod(t, c, convert[appsv1.Deployment](t, object).Spec.Template)
	case "Role", "ClusterRole":
		for _, rule := range convert[rbacv1.Role](t, object).Rules {
			for _, word := range slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs, rule.NonResourceURLs) {
				if strings.Contains(word, "*") || slices.Contains([]string{"secrets", "escalate", "bind", "impersonate"}, word) {
					t.Errorf("%s %s/%s grants %s", object.GetKind(), object.GetNamespace(), object.GetName(), word)
				}
			}
		}
	case "ValidatingWebhookConfiguration", "MutatingWebhookConfiguration":
		if annotations := object.GetAnnotations(); len(annotations) != 2 || annotations["argocd.argoproj.io/sync-wave"] != "1" {
			t.Errorf("%s needs one injector and the wave after the pods', and has %v", object.GetKind(), annotations)
		}
	case "CredentialsRequest":
		if object.GetNamespace() == operatorNamespace {
			t.Error("a request in the operator's namespace can block upgrades")
		}
	}
}

func checkPod(t *testing.T, c *sandbox.Cluster, template corev1.PodTemplateSpec) {
	t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: name}, Spec: template.Spec}
	must(t, c.Client.Create(t.Context(), pod.DeepCopy(), client.DryRunAll))

	// What restricted-v2 asks beyond the restricted level, and our own promises.
	container := pod.Spec.Containers[0]
	if p := pod.Spec.SecurityContext; p.RunAsUser != nil || p.FSGroup != nil || p.SELinuxOptions != nil || container.SecurityContext.RunAsUser != nil {
		t.Error("the pod fixes an identity that OpenShift assigns")
	}
	if !*container.SecurityContext.ReadOnlyRootFilesystem || len(container.Resources.Requests) != 2 {
		t.Error("the container needs a read-only root and both requests")
	}

	container.SecurityContext.Capabilities = nil
	if err := c.Client.Create(t.Context(), pod, client.DryRunAll); err == nil || !strings.Contains(err.Error(), `PodSecurity "restricted`) {
		t.Errorf("the namespace does not enforce the restricted level: %v", err)
	}
}
