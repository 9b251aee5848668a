package check

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

const namespace = "openshift-machine-api"

// healthCheck has its maxUnhealthy on line 9.
func healthCheck(name, pool, maxUnhealthy string) string {
	return fmt.Sprintf(`apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
metadata: {name: %s}
spec:
  selector: {matchLabels: {pool: %s}}
  unhealthyConditions:
  - {type: Ready, status: "False", timeout: 5m}
  - {type: Ready, status: Unknown, timeout: 5m}
  maxUnhealthy: %s
`, name, pool, maxUnhealthy)
}

func machineSet(name, replicas string) string {
	return fmt.Sprintf(`apiVersion: machine.openshift.io/v1beta1
kind: MachineSet
metadata: {name: %[1]s}
spec:
  replicas: %[2]s
  selector: {matchLabels: {pool: %[1]s}}
  template: {metadata: {labels: {pool: %[1]s, machine.openshift.io/cluster-api-cluster: c}}}
`, name, replicas)
}

func guardPolicy(admission string) string {
	return "apiVersion: machineguard.io/v1alpha1\nkind: GuardPolicy\nmetadata: {name: cluster}\nspec: {admission: {" + admission + "}}\n"
}

func machineAutoscaler(maxReplicas string) string {
	return "apiVersion: autoscaling.openshift.io/v1beta1\nkind: MachineAutoscaler\nspec: {maxReplicas: " + maxReplicas + ", scaleTargetRef: {name: a}}\n"
}

const master = "apiVersion: machine.openshift.io/v1beta1\nkind: Machine\nmetadata: {name: m, labels: {machine.openshift.io/cluster-api-machine-role: master}}\n"

const nodeCheck = "apiVersion: remediation.medik8s.io/v1alpha1\nkind: NodeHealthCheck\nmetadata: {name: fence}\n"

// withPools has its first entry on line 6.
func withPools(selected ...string) string {
	policy := "apiVersion: machineguard.io/v1alpha1\nkind: GuardPolicy\nmetadata: {name: cluster}\nspec:\n  pools:\n"
	for i, pool := range selected {
		policy += fmt.Sprintf("  - {name: e%d, selector: {matchLabels: {pool: %s}}}\n", i, pool)
	}
	return policy
}

var onMasters = strings.Replace(healthCheck("h", "master", "2"), "pool", "machine.openshift.io/cluster-api-machine-role", 1)

func shift(by int, document string) string {
	margin := strings.Repeat(" ", by)
	return margin + strings.ReplaceAll(strings.TrimSuffix(document, "\n"), "\n", "\n"+margin) + "\n"
}

func paths(paths ...string) Input { return Input{Paths: paths, Namespace: namespace} }

// inFolder makes the files in a new working directory.
func inFolder(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for path, content := range files {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func join(documents ...string) string { return strings.Join(documents, "---\n") }

func indent(document string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  ") + "\n"
}

func toJSON(document string) string {
	converted, _ := yaml.YAMLToJSON([]byte(document))
	return string(converted) + "\n"
}

func piped(input string) Input {
	return Input{Paths: []string{"-"}, Stdin: strings.NewReader(input), Namespace: namespace}
}

// expect looks for parts of the text output. One that starts with "!" must be absent.
func expect(t *testing.T, in Input, code int, parts ...string) {
	t.Helper()
	report := Run(in)
	var out strings.Builder
	if err := report.WriteText(&out); err != nil {
		t.Fatal(err)
	}
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(out.String(), part) == absent {
			t.Errorf("%q should be absent: %v", part, absent)
		}
	}
	if report.ExitCode != code || t.Failed() {
		t.Errorf("exit %d, want %d:\n%s", report.ExitCode, code, &out)
	}
}

var (
	safe, tight, pair = healthCheck("h", "a", "1"), healthCheck("h", "a", "40%"), machineSet("a", "2")
	retyped           = func(from, to string) string { return strings.Replace(safe, from, to, 1) }
)

type checkCase struct {
	input string
	code  int
	parts []string
}

var cases = map[string]checkCase{
	"clean":               {join(safe, pair), 0, []string{"<stdin>:1: admit: MachineHealthCheck h", "0 warnings", "1 MachineSet and 0 Machines, plus three assumed masters"}},
	"denied":              {join(tight, pair), 1, []string{`<stdin>:9: deny: MachineHealthCheck h: spec.maxUnhealthy: "40%"`, "(never-remediates)"}},
	"no fleet":            {tight, 0, []string{"Pool sizes are unknown", "!matches-nothing"}},
	"matches nothing":     {join(safe, machineSet("b", "2")), 0, []string{"<stdin>:5: warning", "(matches-nothing)"}},
	"assumed masters":     {strings.Replace(healthCheck("h", "c", "2"), "pool", "machine.openshift.io/cluster-api-cluster", 1), 1, []string{"control-plane-quorum"}},
	"overlap":             {join(safe, healthCheck("i", "a", "1"), pair), 0, []string{`with "i"`, `with "h"`}},
	"the same twice":      {join(safe, safe, pair), 0, []string{"2 admitted", "!overlap"}},
	"a set twice":         {join(tight, pair, machineSet("a", "6")), 2, []string{"<stdin>:19: error: has a MachineSet named a that differs from the one at <stdin>:11"}},
	"a check twice":       {join(safe, tight), 2, []string{"has a MachineHealthCheck named h that differs"}},
	"an autoscaler twice": {join(safe, pair, machineAutoscaler("2"), machineAutoscaler("9")), 2, []string{"has a MachineAutoscaler for a that differs"}},
	"one saved master":    {join(onMasters, master), 1, []string{"2 of the 3 control-plane", "1 Machine, plus assumed masters to make three"}},
	"a dump's null":       {join(safe, strings.Replace(pair, "metadata: {labels", "spec: {metadata: {creationTimestamp: null}}, metadata: {creationTimestamp: null, labels", 1)), 0, []string{"0 warnings"}},
	"a misspelt policy":   {strings.Replace(guardPolicy(""), "admission", "repairs", 1), 1, []string{"<stdin>:4: invalid", "did you mean repair?"}},
	"misspelt annotations": {strings.Replace(pair, "name: a", "name: a, annotations: {machineguard.io/handsoff: x, machineguard.io/drain-timeout: 1h, machineguard.io/skip: x}", 1),
		0, []string{"did you mean machineguard.io/hands-off?", "under spec.template.metadata", `"machineguard.io/skip" is not an annotation`, "3 warnings"}},
	"our notes on a Machine": {join(safe, strings.Replace(master, "name: m", "name: m, annotations: {machineguard.io/recheck: x}", 1)), 0, []string{"!annotation"}},
	"default replicas":       {join(tight, machineSet("a", "")), 1, []string{"never-remediates"}},
	"autoscaler":             {join(tight, pair, machineAutoscaler("9")), 0, []string{"never-remediates"}},
	"malformed annotation":   {strings.Replace(pair, "metadata: {labels", "metadata: {annotations: {machineguard.io/drain-timeout: soon}, labels", 1), 1, []string{`<stdin>:7: deny: MachineSet a`, `"soon"`}},
	"the same in warn mode": {join(strings.Replace(pair, "metadata: {labels", "metadata: {annotations: {machineguard.io/drain-timeout: soon}, labels", 1), guardPolicy("mode: Warn")),
		0, []string{`<stdin>:7: warning: MachineSet a`, `"soon"`}},
	"warn mode":          {join(tight, pair, guardPolicy("mode: Warn")), 0, []string{"would be denied in Enforce mode", "the GuardPolicy in <stdin>"}},
	"fix mode":           {join(tight, pair, guardPolicy("mode: Fix")), 0, []string{"changed to 1 by Fix mode"}},
	"a policy alone":     {guardPolicy("mode: Fix"), 0, []string{"No MachineHealthCheck was judged"}},
	"an invalid policy":  {join(safe, guardPolicy("mode: Off")), 1, []string{"invalid: GuardPolicy cluster"}},
	"two policies":       {join(safe, guardPolicy("mode: Fix"), guardPolicy("mode: Warn")), 2, []string{"name only one"}},
	"a misspelt limit":   {retyped("maxUnhealthy", "maxUnhealty"), 1, []string{"did you mean maxUnhealthy?", "the default when omitted"}},
	"a misspelt timeout": {safe + "  nodeStartupTimout: 20m\n", 0, []string{"<stdin>:10: warning", "did you mean nodeStartupTimeout?"}},

	"a typed default": {limit("100%"), 1, []string{`"100%" is above`, "!omitted"}},
	"a typed startup": {join(safe+"  nodeStartupTimeout: 10m\n", guardPolicy("minNodeStartupTimeout: 20m")),
		1, []string{`"10m" is under`}},
	"an unused entry":      {join(withPools("a", "b"), pair), 0, []string{"<stdin>:7: warning", "e1 matches no Machine", "1 warning"}},
	"a hidden entry":       {join(withPools("a", "a"), pair), 0, []string{"e1 governs nothing", "(unused-pool-entry)", "1 warning"}},
	"entries and no fleet": {withPools("b"), 0, []string{"0 warnings"}},
	"a NodeHealthCheck":    {join(safe, nodeCheck), 0, []string{"(disables-node-health-check)"}},

	"list":            {"apiVersion: v1\nitems:\n" + indent(tight) + indent(pair) + "kind: List\n", 1, []string{"<stdin>:11: deny"}},
	"typed list":      {"apiVersion: machine.openshift.io/v1beta1\nkind: MachineHealthCheckList\nitems:\n" + indent(strings.SplitN(safe, "\n", 3)[2]), 0, []string{"1 admitted"}},
	"JSON stream":     {toJSON(pair) + toJSON(tight), 1, []string{"<stdin>:2: deny"}},
	"bare list":       {indent(safe), 1, []string{"bare list"}},
	"no separator":    {safe + "apiVersion: v1\nkind: ConfigMap\n", 1, []string{`put "---" between documents`}},
	"others":          {join("", "# nothing\n", "kind: ConfigMap\n", "kind: ConfigMap\n", "a: b\n", safe), 0, []string{"skipped: 2 x ConfigMap (<stdin>)", "1 x document that is not"}},
	"unknown wrapper": {"kind: Bundle\nobjects:\n" + indent(safe), 2, []string{"<stdin>:3: warning: MachineHealthCheck h: is inside a Bundle", "nothing was judged"}},
	"as text":         {join(safe, "kind: ConfigMap\ndata:\n  a: |\n"+shift(4, tight)), 0, []string{"<stdin>:13: warning", "is text inside a ConfigMap"}},
	"a playbook":      {join(safe, "- k8s:\n    definition:\n"+shift(6, tight)), 0, []string{"<stdin>:13: warning", "!bare list"}},
	"other namespace": {retyped("name: h", "name: h, namespace: default"), 2, []string{`"default" is not the Machines' namespace`, "nothing was judged"}},
	"Cluster API":     {retyped("machine.openshift.io", "cluster.x-k8s.io"), 2, []string{"MachineHealthCheck of the Cluster API", "nothing was judged"}},
	"obsolete group":  {retyped("machine.openshift.io/v1beta1", "healthchecking.openshift.io/v1alpha1"), 1, []string{"obsolete API group", "use machine.openshift.io/v1beta1"}},
	"wrong version":   {retyped("v1beta1", "v1"), 1, []string{"does not serve this kind"}},
	"no version":      {retyped("apiVersion", "apiversion"), 1, []string{"apiVersion: is required"}},
	"misspelt kind":   {retyped("HealthCheck", "Healthcheck"), 1, []string{"<stdin>:2: invalid", "use MachineHealthCheck"}},
	"capital Kind":    {retyped("kind", "Kind"), 1, []string{"did you mean kind?"}},
	"no kind":         {retyped("kind", "#"), 1, []string{"kind: is required"}},
	"one broken":      {join("a: [\n", tight, pair), 2, []string{"error: is not valid YAML", "<stdin>:11: deny"}},
	"empty":           {"", 2, []string{"nothing was judged"}},
	"only a fleet":    {pair, 2, []string{"nothing was judged", "writes checks for its 1 MachineSet"}},
	"escapes":         {safe + `  "\e[2Jx\ny": 1`, 0, []string{`\x1b[2Jx\ny`, "!\x1b"}},
}

func TestVerdicts(t *testing.T) {
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { expect(t, piped(c.input), c.code, c.parts...) })
	}
}

func TestAgainstACluster(t *testing.T) {
	live := func(input string) Input {
		in := piped(input)
		in.Cluster = fleet.New()
		in.Cluster.Sets.Put(&fleet.MachineSet{Meta: fleet.Meta{Name: "a", ResourceVersion: "9"}, Replicas: 2, TemplateLabels: map[string]string{"pool": "a"}})
		in.Cluster.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: "old"}, Check: policies.Parse([]byte(toJSON(healthCheck("old", "a", "40%"))))})
		return in
	}
	expect(t, live(tight), 1, "never-remediates", `with "old"`, "the cluster's 1 MachineSet")
	expect(t, live(healthCheck("old", "a", "40%")), 0, "would be denied if it were new")
	expect(t, live(join(tight, strings.Replace(machineSet("a", "6"), "name: a", `name: a, resourceVersion: "1"`, 1))), 0)
	expect(t, live(join(tight, machineSet("a", ""))), 1, "the 2 Machines")

	const stuck = `leaves MachineHealthCheck "old" unable to act`
	expect(t, live(machineSet("a", "1")), 0, "<stdin>:5: warning: MachineSet a: spec.replicas: 1 "+stuck)
	expect(t, live(machineSet("a", "3")), 0, "admit: MachineSet a", "0 warnings")
	expect(t, live(pair), 0, "0 warnings")
}

func TestFolders(t *testing.T) {
	inFolder(t, map[string]string{
		"in/a/b/check.YML": tight, "in/set.json": toJSON(pair), "in/pod.log": "x", "in/chart.yaml": "a: {{ b }}", "in/.git/x.yaml": safe, "plain": safe,
	})
	if err := os.Symlink("..", "in/a/loop"); err != nil {
		t.Fatal(err)
	}
	expect(t, paths("in", "in/a/b/check.YML"), 1, "in/a/b/check.YML:9: deny", "0 admitted, 1 denied", "(in/pod.log)", "nothing of the Machine API in it (in/chart.yaml)")
	expect(t, paths("plain"), 0, "plain:1: admit")
	expect(t, paths("plain", "in/chart.yaml"), 2, "in/chart.yaml:1: error")
	expect(t, paths("plain", "absent"), 2, "absent: error: no such file")

	// These files are sparse, and are refused unread.
	if err := os.Truncate("plain", document.MaxFileBytes+1); err != nil {
		t.Fatal(err)
	}
	expect(t, paths("plain"), 2, "over the limit of 128 MiB")
	for i := range document.MaxTotalBytes/document.MaxFileBytes + 1 {
		name := fmt.Sprintf("in/%d.yaml", i)
		if os.WriteFile(name, nil, 0o600) != nil || os.Truncate(name, document.MaxFileBytes) != nil {
			t.Fatal("cannot make", name)
		}
	}
	expect(t, paths("in"), 2, "over the limit of 8 GiB")
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestEndlessInputIsRefused(t *testing.T) {
	expect(t, Input{Paths: []string{"-"}, Stdin: endless{}}, 2, "over the limit of 128 MiB")
}

func TestJSONOutput(t *testing.T) {
	report := Run(piped(join(tight, pair, "kind: Pod\n")))
	report.Results[0].Findings[0].Message = "m"
	var out, got bytes.Buffer
	if report.WriteJSON(&out) != nil || json.Compact(&got, out.Bytes()) != nil {
		t.Fatal(out.String())
	}
	const want = `{"results":[{"file":"<stdin>","line":1,"kind":"MachineHealthCheck","name":"h","verdict":"deny","findings":[` +
		`{"line":9,"severity":"deny","rule":"never-remediates","outcome":"denied","field":"spec.maxUnhealthy","message":"m"}]}],` +
		`"errors":[],"skipped":[{"what":"Pod","count":1,"files":["<stdin>"]}],` +
		`"basis":{"cluster":false,"machineSets":1,"machines":0,"assumedMasters":true,"policy":"the default policy"},"exitCode":1}`
	if got.String() != want {
		t.Errorf("\n got %s\nwant %s", &got, want)
	}
}

func BenchmarkRun(b *testing.B) {
	for name, document := range map[string]func(i int) string{
		"one-pool": func(i int) string { return healthCheck(fmt.Sprint("h", i), "a", "1") },
		"overlapping": func(i int) string {
			pool := fmt.Sprint("p", i/2)
			if i%2 == 0 {
				return strings.Replace(healthCheck(pool, pool, "1"), "matchLabels: {pool: "+pool+"}", "matchExpressions: [{key: pool, operator: NotIn, values: ["+pool+"]}]", 1)
			}
			return machineSet(pool, "2")
		},
		"many-pools": func(i int) string {
			if pool := fmt.Sprint("p", i/2); i%2 == 0 {
				return healthCheck(pool, pool, "40%")
			}
			return machineSet(fmt.Sprint("p", i/2), "2")
		},
	} {
		for _, n := range []int{1000, 10000} {
			documents := []string{pair}
			for i := range n {
				documents = append(documents, document(i))
			}
			input := join(documents...)
			b.Run(fmt.Sprint(name, "/", n), func(b *testing.B) {
				for b.Loop() {
					if err := Run(piped(input)).WriteText(io.Discard); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
