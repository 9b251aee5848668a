package admit

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

func nodeCheck(t *testing.T, selector, phase string) *fleet.NodeCheck {
	t.Helper()
	var in unstructured.Unstructured
	if err := in.UnmarshalJSON([]byte(`{"kind":"NodeHealthCheck","metadata":{"name":"nhc"},"spec":{"selector":` + selector + `},"status":{"phase":"` + phase + `"}}`)); err != nil {
		t.Fatal(err)
	}
	return fleet.NewNodeCheck(&in)
}

func TestANodeHealthCheckCoversAPoolWhileItWorks(t *testing.T) {
	const workers = `{"matchExpressions":[{"key":"node-role.kubernetes.io/worker","operator":"Exists"}]}`
	node := func(more ...string) *fleet.Node {
		labels := map[string]string{"node-role.kubernetes.io/worker": "", "kubernetes.io/hostname": "m", "x/disk": "ssd"}
		for pair := range slices.Chunk(more, 2) {
			labels[pair[0]] = pair[1]
		}
		return &fleet.Node{Meta: fleet.Meta{Name: "m"}, ProviderID: "fake:///m", Labels: fleet.NewNodeLabels(labels)}
	}
	stored := func(condition string) func(*fleet.Fleet) {
		return func(f *fleet.Fleet) {
			f.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: "mhc"},
				Check: policies.Parse([]byte(`{"spec":{"selector":{"matchLabels":{"pool":"b"}},"unhealthyConditions":[{"type":"` + condition + `"}]}}`))})
		}
	}
	nothing := func(*fleet.Fleet) {}
	for _, c := range []struct {
		name, selector, phase string
		change                func(*fleet.Fleet)
		covered               bool
	}{
		{"workers", workers, "Enabled", nothing, true},
		{"every Node", `{}`, "", nothing, true},
		{"by host name and value", `{"matchLabels":{"kubernetes.io/hostname":"m","x/disk":"ssd"}}`, "", nothing, true},
		{"the end of a key", `{"matchLabels":{"disk":"ssd"}}`, "", nothing, false},
		{"an invalid selector", `{"matchExpressions":[{"key":"a","operator":"Near"}]}`, "", nothing, false},
		{"paused", workers, "Paused", nothing, true},
		{"disabled", workers, "Disabled", nothing, false},
		{"beside the spot check", workers, "", stored("Terminating"), true},
		{"switched off by a check", workers, "", stored("Ready"), false},
		{"an excluded Node", workers, "", func(f *fleet.Fleet) { f.Nodes.Put(node("remediation.medik8s.io/exclude-from-remediation", "true")) }, false},
		{"no Nodes yet", workers, "", func(f *fleet.Fleet) { f.Nodes.Delete("m", "") }, true},
		{"deleted", workers, "", func(f *fleet.Fleet) { f.NodeChecks.Delete("nhc", "") }, false},
	} {
		f, set, m := fleet.New(), admissionSet(), admissionMachine("m", "a", "a")
		set.UID, m.SetUID = "a", "a"
		f.Sets.Put(set)
		f.Machines.Put(m)
		f.Nodes.Put(node())
		f.NodeChecks.Put(nodeCheck(t, c.selector, c.phase))
		Rules(f) // The change must make it forget them.
		c.change(f)
		if uncovered := slices.Contains(rulesFound(f), "MachineSet uncovered-pool"); uncovered == c.covered {
			t.Errorf("%s: got %q", c.name, rulesFound(f))
		}
		if n := f.Nodes.Get("m"); (assess.NodeCheckOf(f, n) != nil) != (c.covered && n != nil) {
			t.Errorf("%s: the Node has the check %v", c.name, assess.NodeCheckOf(f, n))
		}
	}
}

func rulesFound(f *fleet.Fleet) (found []string) {
	for _, x := range Findings(f) {
		found = append(found, x.Kind+" "+x.Rule)
	}
	return found
}

func TestAStrayAnnotationCallsForANewScan(t *testing.T) {
	f, typo := fleet.New(), map[string]string{"machineguard.io/handsoff": ""}
	annotate := func(annotations map[string]string) {
		m := admissionMachine("m", "a", "")
		m.Annotations = annotations
		f.Machines.Put(m)
	}
	annotate(nil)
	for _, step := range []struct {
		change func()
		want   []string
	}{
		{func() { annotate(map[string]string{"machineguard.io/recheck": "1"}) }, nil},
		{func() { annotate(typo) }, []string{"Machine stray-annotation"}},
		{func() { annotate(nil) }, nil},
		{func() {
			f.Nodes.Put(&fleet.Node{Meta: fleet.Meta{Name: "n"}, Strays: config.StrayAnnotations(fleet.KindNode, typo)})
		}, []string{"Node stray-annotation"}},
		{func() { f.Nodes.Delete("n", "") }, nil},
	} {
		before, _ := Rules(f)
		step.change()
		if after, _ := Rules(f); after == before || !slices.Equal(rulesFound(f), step.want) {
			t.Errorf("want %q: got %q, and a new scan: %v", step.want, rulesFound(f), after != before)
		}
	}
}
