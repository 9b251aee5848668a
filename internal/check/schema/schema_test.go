package schema

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/machineguard/machineguard/internal/check/document"
)

func apply(t *testing.T, kind, input string) Result {
	t.Helper()
	for part := range document.Split([]byte(input)) {
		nodes, err := part.Parse()
		if err != nil {
			t.Fatal(err)
		}
		return Apply(kind, nodes[0])
	}
	panic("Split yields at least one part")
}

func TestPruningAndDefaults(t *testing.T) {
	for input, want := range map[string]string{
		"spec:":    ``,
		"spec: {}": `,"spec":{"maxUnhealthy":"100%","nodeStartupTimeout":"10m"}`,
		"spec: {maxUnhealthy: ~, selector: {matchLabels: {a: ~}}, extra: 1}\nstatus: {currentHealthy: x}": `,"spec":{"maxUnhealthy":"100%","nodeStartupTimeout":"10m","selector":{"matchLabels":{}}}`,
		"spec: {maxUnhealthy: 2.0, nodeStartupTimeout: 1h 30m}":                                           `,"spec":{"maxUnhealthy":2,"nodeStartupTimeout":"1h 30m"}`,
	} {
		if got := apply(t, "MachineHealthCheck", "metadata: {name: a}\n"+input); string(got.JSON) != `{"metadata":{"name":"a"}`+want+`}` {
			t.Errorf("%s: %s, %+v", input, got.JSON, got.Problems)
		}
	}
}

func TestProblems(t *testing.T) {
	const check, policy = "MachineHealthCheck", "GuardPolicy"
	for _, c := range []struct{ kind, input, want string }{
		{check, "spec:\n unhealthyConditions:\n - type: Ready\n   status: False", `5 spec.unhealthyConditions[0].status: unquoted False is a boolean, but it must be a string; use quotes: "False"`},
		{check, "spec:\n maxUnhealthy: 1\n maxUnhealthy: 2", "4 spec.maxUnhealthy: duplicate key, first on line 3"},
		{check, "spec:\n maxUnhealty: 1", "3 spec.maxUnhealty: unknown field, which the cluster drops; did you mean maxUnhealthy?"},
		{check, "Spec: {}", "2 Spec: unknown field, which the cluster drops; did you mean spec?"},
		{check, "spec:\n matchLabels: {}", "3 spec.matchLabels: unknown field, which the cluster drops; check its indentation"},
		{check, "spec: {maxUnhealthy: [1]}", "2 spec.maxUnhealthy: is a list, but it must be a whole number or a string"},
		{check, "spec: {maxUnhealthy: 1.5}", "2 spec.maxUnhealthy: 1.5 is a number, but it must be a whole number"},
		{check, "spec: {maxUnhealthy: 101%}", `2 spec.maxUnhealthy: "101%" is not a count or a percentage`},
		{check, "spec: {nodeStartupTimeout: 0}", `2 spec.nodeStartupTimeout: unquoted 0 is a number, but it must be a string; use quotes: "0"`},
		{check, "spec: {nodeStartupTimeout: 600}", `2 spec.nodeStartupTimeout: 600 is not a duration`},
		{check, "spec:\n unhealthyConditions:\n - {}\n - timeout: 1d", `5 spec.unhealthyConditions[1].timeout: "1d" is not a duration`},
		{check, "spec: {unhealthyConditions: []}", "2 spec.unhealthyConditions: should have at least 1 items"},
		{check, "spec: {unhealthyConditions: [~]}", "2 spec.unhealthyConditions[0]: is empty, but it must be a map"},
		{check, "spec:\n selector:\n  matchExpressions:\n  - key: a", "5 spec.selector.matchExpressions[0].operator: is required"},
		{check, "metadata: {name: Workers}", `1 metadata.name: "Workers" is refused: a lowercase RFC 1123 subdomain`},
		{check, "metadata: {generateName: a}", "1 metadata.name: is required"},
		{check, "metadata: {name: a, labels: {b: 1}}", "1 metadata.labels.b: unquoted 1 is a number"},
		{"MachineSet", "spec: {replica: 2, template: {spec: {providerSpec: {value: {any: thing}}}}}", "2 spec.replica: unknown field, which the cluster drops; did you mean replicas?"},
		{policy, "spec: {admission: {mode: enforce}}", `2 spec.admission.mode: "enforce" should be one of [Enforce Fix Warn]`},
		{policy, "spec: {admission: {mode: off}}", `2 spec.admission.mode: unquoted off is a boolean`},
		{policy, "spec: {admission: {maxUnhealthyPercent: 0}}", "2 spec.admission.maxUnhealthyPercent: should be greater than or equal to 1"},
		{"MachineSet", "spec: {replicas: 3000000000}", "2 spec.replicas: "},
		{policy, "metadata: {name: mine}", "1 metadata.name: " + ruleName},
		{policy, "spec: {admission: {rules: {hasty: Warn}}}", "2 spec.admission.rules.hasty: " + ruleIDs},
		{policy, "spec: {repair: {backoff: {initial: 0s}}}", "2 spec.repair.backoff: " + ruleBackoffZero},
		{policy, "spec: {repair: {backoff: {max: 30s}}}", "2 spec.repair.backoff: " + ruleBackoffOrder},
		{policy, "spec: {repair: {joinTimeout: 0s}}", "2 spec.repair.joinTimeout: " + ruleJoinZero},
		{policy, "spec: {repair: {fenceAfter: 29999ms}}", "2 spec.repair.fenceAfter: " + ruleFenceAfter},
		{policy, "spec: {pools: [{name: a, selector: {}, repair: {fenceAfter: 0s}}]}", "2 spec.pools[0].repair.fenceAfter: " + ruleFenceAfter},
		{policy, "spec: {pools: [{name: a, selector: {}, repair: {joinTimeout: 0m}}]}", "2 spec.pools[0].repair.joinTimeout: " + ruleJoinZero},
		{policy, "spec: {pools: [{name: a, selector: {}, repair: {backoff: {initial: 3h}}}]}", "2 spec.pools[0].repair.backoff: " + ruleBackoffOrder},
		{policy, "spec:\n pools:\n - {name: a, selector: {}}\n - {name: a, selector: {}}", "5 spec.pools[1].name: " + rulePoolNames},
		{policy, "spec: {pools: [{name: a, selector: {matchExpressions: [{key: k, operator: In}]}}]}", "2 spec.pools[0].selector.matchExpressions[0]: " + rulePoolValues},
		{policy, "spec: {pools: [{name: a, selector: {matchExpressions: [{key: k, operator: Exists, values: [v]}]}}]}", "2 spec.pools[0].selector.matchExpressions[0]: " + rulePoolValues},
	} {
		if !strings.HasPrefix(c.input, "metadata") {
			c.input = "metadata: {name: cluster}\n" + c.input
		}
		got := apply(t, c.kind, c.input)
		if len(got.Problems) != 1 {
			t.Errorf("%s: %+v", c.input, got.Problems)
			continue
		}
		p := got.Problems[0]
		if line := fmt.Sprintf("%d %s: %s", p.Line, p.Field, p.Message); !strings.HasPrefix(line, c.want) || (got.JSON != nil) != strings.Contains(c.want, "unknown field") {
			t.Errorf("%s (valid: %v)\n got %s\nwant %s", c.input, got.JSON != nil, line, c.want)
		}
	}
}

func TestFenceAfterMayBeNeverOrTheMinimum(t *testing.T) {
	for _, value := range []string{"never", "30s", "0.5m", "1h"} {
		got := apply(t, "GuardPolicy", "metadata: {name: cluster}\nspec: {repair: {fenceAfter: "+value+"}}")
		if len(got.Problems) > 0 {
			t.Errorf("%s: %+v", value, got.Problems)
		}
	}
}

func TestUnknownFieldsDoNotCrowdOutARefusal(t *testing.T) {
	var input strings.Builder
	for i := range 2 * maxProblems {
		fmt.Fprintf(&input, "extra%d: 1\n", i)
	}
	got := apply(t, "MachineHealthCheck", input.String())
	if len(got.Problems) != maxProblems+1 || got.Problems[maxProblems].Field != "metadata.name" || got.JSON != nil {
		t.Errorf("%+v", got.Problems)
	}
}

// A CEL rule that is added to the CRD needs its twin in validatePolicy.
func TestEveryCELRuleHasATwin(t *testing.T) {
	var messages []string
	var walk func(spec.Schema)
	walk = func(s spec.Schema) {
		var rules []struct{ Message string }
		if err := s.Extensions.GetObject("x-kubernetes-validations", &rules); err != nil {
			t.Fatal(err)
		}
		for _, rule := range rules {
			messages = append(messages, rule.Message)
		}
		for _, property := range s.Properties {
			walk(property)
		}
		if s.Items != nil {
			walk(*s.Items.Schema)
		}
	}
	for _, s := range schemas() {
		walk(s)
	}
	slices.Sort(messages)
	timers := []string{ruleBackoffZero, ruleBackoffOrder, ruleJoinZero, ruleFenceAfter}
	if want := slices.Sorted(slices.Values(slices.Concat([]string{ruleName, ruleIDs, rulePoolNames, rulePoolValues}, timers, timers))); !slices.Equal(messages, want) {
		t.Errorf("the CRDs have %q\nvalidatePolicy has %q", messages, want)
	}
}
