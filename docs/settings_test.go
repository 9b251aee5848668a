package docs_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cli"
	"github.com/machineguard/machineguard/internal/config"
)

const (
	policyOfPools = "apiVersion: machineguard.io/v1alpha1\nkind: GuardPolicy\nmetadata: {name: cluster}\nspec:\n  pools:\n  "
	labelledPool  = `{apiVersion: machine.openshift.io/v1beta1, kind: MachineSet, metadata: {namespace: openshift-machine-api, name: pool},
  spec: {replicas: 3, selector: {matchLabels: %[1]s}, template: {metadata: {labels: %[1]s}}}}`
)

func TestEachPoolsExamplePassesStrictlyAndDoesWhatThePageSays(t *testing.T) {
	const set = "machine.openshift.io/cluster-api-machineset"
	page := read(t, "settings.md")
	for _, tc := range []struct {
		heading, label, value string
		holds                 func(config.Drain, config.Repair) bool
	}{
		{"Stateless", set, "web", func(_ config.Drain, r config.Repair) bool {
			return !r.Fences() && r.MaxInFlight > config.Default().Repair.MaxInFlight
		}},
		{"Database", set, "db", func(d config.Drain, r config.Repair) bool {
			waits := d.For(nil).Unreachable.Never && r.HealthCheckDeletes == v1alpha1.DeletesRefuse
			return waits && r.Fences() && r.MaxInFlight == 1 && r.RebootGrace == 30*time.Minute
		}},
		{"KubeVirt", set, "kubevirt", func(d config.Drain, r config.Repair) bool {
			return r.Fences() && d.For(nil).Live.Duration == 4*time.Hour
		}},
		{"Spot", "machine.openshift.io/interruptible-instance", "", func(d config.Drain, r config.Repair) bool {
			return !r.Fences() && d.For(nil).Unreachable.Duration == time.Minute
		}},
		{"Bare metal", set, "metal", func(_ config.Drain, r config.Repair) bool { return r.Fences() && r.RebootGrace == 45*time.Minute }},
	} {
		t.Run(tc.heading, func(t *testing.T) {
			_, section, _ := strings.Cut(page, "\n## "+tc.heading+"\n")
			file := policyOfPools + strings.ReplaceAll(blocks(section)[0], "\n", "\n  ")
			labels := map[string]string{tc.label: tc.value}
			encoded, err := json.Marshal(labels)
			if err != nil {
				t.Fatal(err)
			}
			var output bytes.Buffer
			input := strings.NewReader(file + "\n---\n" + fmt.Sprintf(labelledPool, encoded))
			if code := cli.Main([]string{"machineguard", "check", "--strict", "-"}, input, &output, &output); code != 0 {
				t.Errorf("check exits %d: %s", code, &output)
			}
			var policy v1alpha1.GuardPolicy
			if err := yaml.UnmarshalStrict([]byte(file), &policy); err != nil {
				t.Fatal(err)
			}
			if got := config.Resolve(policy.Spec).For(labels); got.Pool == "" || !tc.holds(got.Drain, got.Repair) {
				t.Errorf("the pool gets %+v and %+v", got.Drain, got.Repair)
			}
		})
	}
}
