package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/evidence"
)

func TestEachCloudHasAPackageARowAndAComponent(t *testing.T) {
	names := evidence.Clouds()
	if len(cloudKinds) != len(names)+1 {
		t.Errorf("--cloud has %d values, and the table of platforms has %v", len(cloudKinds), names)
	}
	for _, name := range names {
		kind, known := cloudKinds[name]
		component, err := os.ReadFile("../../manifests/components/" + name + "/kustomization.yaml")
		if !known || err != nil || !strings.Contains(string(component), "--cloud="+name+"}") {
			t.Errorf("%s needs a line in cloudKinds, and a component that passes the flag: %v", name, err)
		}
		if strings.Contains(string(component), "parts/credentials") != kind.needsCredentials {
			t.Errorf("the flag and the component of %s differ on whether it needs credentials", name)
		}
	}
}
