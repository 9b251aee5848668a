package suggest

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/machineguard/machineguard/internal/check"
)

const namespace = "openshift-machine-api"

type pool struct {
	name, selector, labels, provider, annotations string
	replicas                                      int
}

func named(name string, replicas int) pool {
	own := fmt.Sprintf("%s: %q", labelSet, name)
	return pool{name: name, replicas: replicas, selector: "matchLabels: {" + own + "}", labels: own + ", " + labelRole + ": worker"}
}

func object(kind, metadata, spec string) string {
	return fmt.Sprintf("---\napiVersion: machine.openshift.io/v1beta1\nkind: %s\nmetadata: {%s}\nspec: {%s}\n", kind, metadata, spec)
}

func (p pool) String() string {
	return object("MachineSet", fmt.Sprintf("name: %q, annotations: {%s}", p.name, p.annotations), fmt.Sprintf(
		"replicas: %d, selector: {%s}, template: {metadata: {labels: {%s}}, spec: {providerSpec: {value: {%s}}}}", p.replicas, p.selector, p.labels, p.provider))
}

func existing(name, selector, condition string) string {
	return object("MachineHealthCheck", fmt.Sprintf("name: %q", name), "maxUnhealthy: 1, selector: {"+selector+"}, unhealthyConditions: [{"+condition+", timeout: 2h}], nodeStartupTimeout: 2h")
}

func input(text string) check.Input {
	return check.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text), Namespace: namespace, Strict: true}
}

func suggestFor(t rapid.TB, fleet string) (all []Suggestion, printed string) {
	clusters, doubts, err := check.Read(input(fleet))
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if all, err = For(clusters[0], namespace); err != nil || Write(&out, all, doubts) != nil {
		t.Fatal(err)
	}
	return all, out.String()
}

func pick[T any](t *rapid.T, name string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, name)
}

// drawFleet returns a fleet that passes by itself, and the sizes that each pool may have.
func drawFleet(t *rapid.T) (fleet string, pools []pool, sizes map[string][]int) {
	sizes = map[string][]int{}
	fleet = fmt.Sprintf("apiVersion: machineguard.io/v1alpha1\nkind: GuardPolicy\nmetadata: {name: cluster}\n"+
		"spec: {admission: {maxUnhealthyPercent: %d, minConditionTimeout: %s, minNodeStartupTimeout: %s}}\n",
		pick(t, "percent", 50, 1, 10, 34, 100), pick(t, "condition", "1m", "0s", "90m"), pick(t, "startup", "5m", "2h"))
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "a-2", "no", "010", "1e3", "b.c"}), 1, 5, rapid.ID).Draw(t, "names") {
		p := named(name, pick(t, "replicas", 0, 1, 2, 3, 5, 10, 200))
		p.provider = pick(t, "provider", "", "kind: AWSMachineProviderConfig, instanceType: m5.metal", "kind: VSphereMachineProviderSpec", "kind: 7")
		sizes[name] = []int{p.replicas}
		switch pick(t, "shape", "usual", "usual", "autoscaled", "autoscaled", "annotated", "covered", "spot", "own labels", "shared labels", "masters", "no labels") {
		case "autoscaled":
			least, most := pick(t, "min", 0, 1, 2, 3, 10), pick(t, "max", 10, 11, 300)
			fleet += fmt.Sprintf("---\napiVersion: autoscaling.openshift.io/v1beta1\nkind: MachineAutoscaler\nspec: {minReplicas: %d, maxReplicas: %d, scaleTargetRef: {name: %q}}\n", least, most, name)
			sizes[name] = append(sizes[name], least, least+1, most)
		case "annotated":
			const prefix = "machine.openshift.io/cluster-api-autoscaler-node-group-"
			p.annotations, sizes[name] = prefix+`min-size: "1", `+prefix+`max-size: "20"`, append(sizes[name], 1, 2, 20)
		case "covered":
			fleet += existing("of-"+name, p.selector, "type: Ready, status: Unknown")
		case "spot":
			fleet += existing(name, p.selector, `type: Terminating, status: "True"`)
		case "own labels":
			p.selector, p.labels = fmt.Sprintf("matchExpressions: [{key: team, operator: In, values: [%q, x]}]", name), fmt.Sprintf("team: %q", name)
		case "shared labels":
			p.selector, p.labels = "matchLabels: {machine.openshift.io/cluster-api-cluster: c}", "machine.openshift.io/cluster-api-cluster: c"
		case "masters":
			p.labels = strings.Replace(p.labels, "worker", "master", 1)
		case "no labels":
			p.selector, p.labels = "", ""
		}
		pools = append(pools, p)
	}
	return fleet, pools, sizes
}

func TestWhatIsSuggestedPassesAStrictCheckAtEverySize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		fleet, pools, sizes := drawFleet(t)
		describe := func() (all string) {
			for _, p := range pools {
				all += p.String()
			}
			return fleet + all
		}
		all, printed := suggestFor(t, describe())
		for _, s := range all {
			if s.check != nil && s.check.Selects(map[string]string{labelSet: s.Pool, labelRole: "master", "team": s.Pool}) {
				t.Fatalf("it selects a master:\n%s", s.YAML)
			}
		}
		again, _ := suggestFor(t, describe()+"---\n"+printed)
		for _, p := range pools {
			for _, s := range again {
				if s.Pool == p.name && strings.Contains(p.labels, "worker") {
					t.Fatalf("%s is left without a check:\n%s", p.name, printed)
				}
			}
		}
		for round := range 4 {
			for i, p := range pools {
				pools[i].replicas = sizes[p.name][round%len(sizes[p.name])]
			}
			if report := check.Run(input(describe() + "---\n" + printed)); report.ExitCode != check.ExitClean {
				t.Fatalf("%+v %+v\n%s%s", report.Results, report.Errors, describe(), printed)
			}
		}
	})
}

func TestSuggestions(t *testing.T) {
	on := func(provider string) string {
		p := named("a", 3)
		p.provider = provider
		return p.String()
	}
	a := named("a", 3)
	for _, c := range []struct{ fleet, want string }{
		{named("a", 2).String(), "maxUnhealthy: 1\n"},
		{a.String(), `maxUnhealthy: "40%"`},
		{a.String() + "---\napiVersion: autoscaling.openshift.io/v1beta1\nkind: MachineAutoscaler\nspec: {minReplicas: 1, maxReplicas: 12, scaleTargetRef: {name: a}}", "maxUnhealthy: 2\n"},
		{on("kind: AWSMachineProviderConfig, instanceType: m6i.large"), "nodeStartupTimeout: 25m"},
		{on("kind: AWSMachineProviderConfig, instanceType: c5n.metal"), "nodeStartupTimeout: 40m"},
		{on("kind: OpenstackProviderSpec"), "nodeStartupTimeout: 30m"},
		{a.String() + existing("a", a.selector, "type: Ready, status: Unknown"), "# Every MachineSet has a health check."},
		{a.String() + existing("a", "matchLabels: {b: c}", "type: Ready, status: Unknown"), `name: "a-2"`},
		{a.String() + existing("a", a.selector, "type: Ready, status: False"), "# Not taken into account (machineguard check says why): <stdin>:7: MachineHealthCheck a"},
		{strings.Replace(a.String(), "worker", "master", 1), "# No check for MachineSet a: it makes control-plane Machines"},
		{a.String() + object("Machine", "name: m, labels: {"+a.labels+", node-role.kubernetes.io/master: ''}", ""), "its labels are on control-plane Machines too"},
	} {
		if _, printed := suggestFor(t, c.fleet); !strings.Contains(printed, c.want) {
			t.Errorf("want %q in:\n%s", c.want, printed)
		}
	}
}

func TestNoCheckIsSuggestedThatWouldSwitchOffANodeHealthCheck(t *testing.T) {
	const nodeCheck = "---\napiVersion: remediation.medik8s.io/v1alpha1\nkind: NodeHealthCheck\nmetadata: {name: fence}\n"
	all, printed := suggestFor(t, named("a", 3).String()+nodeCheck)
	if len(all) != 1 || all[0].YAML != "" || !strings.Contains(printed, "switches off every NodeHealthCheck (fence)") {
		t.Error(printed)
	}
}
