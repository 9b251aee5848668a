package install

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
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

// An installation is the same choice made twice: as the chart's values, and as an overlay with components.
type installation struct {
	values     string
	overlay    string
	components []string
}

// everyInstallation does not come from chartgen, which builds only some combinations and takes the rest to follow.
func everyInstallation() []installation {
	clouds := map[string][]string{
		"cloud=none":                   nil,
		"cloud=aws":                    {"aws"},
		"cloud=openstack":              {"openstack"},
		"cloud=aws,fencing=true":       {"aws", "fencing"},
		"cloud=openstack,fencing=true": {"openstack", "fencing"},
		"cloud=vsphere":                {"vsphere"},
		"cloud=vsphere,fencing=true":   {"vsphere", "fencing"},
		"cloud=baremetal":              {"baremetal"},
		"cloud=baremetal,fencing=true": {"baremetal", "fencing"},
	}
	var all []installation
	for _, rest := range []installation{
		{"monitoring=none", "cert-manager", nil},
		{"monitoring=platform", "cert-manager", []string{"monitoring"}},
		{"monitoring=user-workload", "cert-manager", []string{"user-monitoring"}},
		{"certificates=service-ca", "service-ca", nil},
		{"certificates=service-ca,monitoring=platform", "service-ca", []string{"monitoring-service-ca"}},
		{"certificates=service-ca,monitoring=user-workload", "service-ca", []string{"user-monitoring-service-ca"}},
	} {
		for values, components := range clouds {
			all = append(all, installation{values + "," + rest.values, rest.overlay, slices.Concat(components, rest.components)})
		}
	}
	return all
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
	untested := sets.New(slices.Concat(folders(t, "overlays"), folders(t, "components"))...)
	everyObject := sets.New[string]()
	// The last is what `helm upgrade --reuse-values` takes from a release that had no fencing.
	for _, i := range append(everyInstallation(), installation{"cloud=aws,fencing=null", "cert-manager", []string{"aws"}}) {
		chart := byName(mustShell(t, c, template+"--set policy=null,"+i.values))
		if diff := cmp.Diff(byName(render(t, c, kustomizationOf(i.overlay, i.components...))), chart); diff != "" {
			t.Errorf("with %s, run `make generate` (-kustomize +chart):\n%s", i.values, diff)
		}
		untested.Delete(i.overlay).Delete(i.components...)
		everyObject = everyObject.Union(sets.KeySet(chart))
	}
	if len(untested) > 0 {
		t.Errorf("no values were tried for %v", sets.List(untested))
	}
	written := strings.Count(mustShell(t, c, "cat manifests/chart/templates/generated/*"), "\n---\n")
	if written != len(everyObject) {
		t.Errorf("the templates hold %d objects: each of the %d should be written once", written, len(everyObject))
	}

	mustShell(t, c, helm(t, "4")+" lint --strict manifests/chart --set image=a")
	for values, why := range map[string]string{
		"image=":                    "set image",
		"certificates=acme":         "cert-manager",
		"cloud=azure":               "openstack",
		"fencing=true":              "fencing needs a cloud",
		"cloud=aws,fencing=yes":     "want boolean",
		"monitor=platform":          "'monitor' not allowed",
		"policy.repair.mode=Off":    "Observe",
		"policy.repair.mod=Observe": "'mod' not allowed",
	} {
		refuses(t, c, template+"--set "+values, why)
	}
}
