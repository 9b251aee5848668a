package install

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/test/sandbox"
)

// helm returns the path of a major version of Helm.
func helm(t *testing.T, major string) string {
	t.Helper()
	find := exec.CommandContext(t.Context(), repo(t, "manifests/helm.sh"), major)
	find.Stderr = os.Stderr
	path, err := find.Output()
	must(t, err)
	return strings.TrimSpace(string(path))
}

func TestTheChartEqualsTheKustomizeOutput(t *testing.T) {
	t.Parallel()
	c := sandbox.StartForTest(t, sandbox.Options{NoControllers: true})
	template := helm(t, "4") + " template manifests/chart --set image=registry.invalid/machineguard "
	byName := func(manifest string) map[string]*unstructured.Unstructured {
		objects := map[string]*unstructured.Unstructured{}
		for _, object := range decode(t, manifest) {
			unstructured.RemoveNestedField(object.Object, "metadata", "annotations", "helm.sh/resource-policy")
			objects[object.GetKind()+" "+client.ObjectKeyFromObject(object).String()] = object
		}
		return objects
	}
	for _, v := range []struct{ values, overlay, components string }{
		{"cloud=none", "cert-manager", ""},
		{"certificates=service-ca", "service-ca", ""},
		{"cloud=aws,monitoring=platform", "cert-manager", "aws monitoring"},
		{"cloud=openstack,monitoring=user-workload", "cert-manager", "openstack user-monitoring"},
		{"certificates=service-ca,cloud=aws,monitoring=user-workload", "service-ca", "aws user-monitoring-service-ca"},
		{"certificates=service-ca,cloud=openstack,monitoring=platform", "service-ca", "openstack monitoring-service-ca"},
	} {
		kustomization := "resources: [../machineguard/manifests/overlays/" + v.overlay + "]\ncomponents:\n"
		for _, component := range strings.Fields(v.components) {
			kustomization += "- ../machineguard/manifests/components/" + component + "\n"
		}
		chart := byName(mustShell(t, c, template+"--set policy=null,"+v.values))
		if diff := cmp.Diff(byName(render(t, c, kustomization)), chart); diff != "" {
			t.Errorf("with %s, run `make generate` (-kustomize +chart):\n%s", v.values, diff)
		}
	}

	mustShell(t, c, helm(t, "4")+" lint --strict manifests/chart --set image=a")
	for values, why := range map[string]string{
		"image=":                    "set image",
		"certificates=acme":         "cert-manager",
		"cloud=azure":               "openstack",
		"monitor=platform":          "'monitor' not allowed",
		"policy.repair.mode=Off":    "Observe",
		"policy.repair.mod=Observe": "'mod' not allowed",
	} {
		refuses(t, c, template+"--set "+values, why)
	}
}
