package check

import (
	"fmt"
	"strings"
	"testing"
)

// Each of these starts its first object on line 6, so that a check has its maxUnhealthy on line 14.

func configurationPolicy(action, compliance, object string) string {
	return "kind: ConfigurationPolicy\nspec:\n  object-templates:\n  - complianceType: " + compliance + "\n    objectDefinition:\n" +
		shift(6, object) + "  remediationAction: " + action + "\n"
}

func manifestWork(cluster string, objects ...string) string {
	return "kind: ManifestWork\nmetadata: {namespace: " + cluster + "}\nspec:\n  workload:\n    manifests:\n" + shift(4, entries(objects))
}

func syncSet(objects ...string) string {
	return "kind: SelectorSyncSet\nspec:\n  enableResourceTemplates: true\n  clusterDeploymentSelector: {}\n  resources:\n" + shift(2, entries(objects))
}

func template(parameters string, objects ...string) string {
	return "apiVersion: template.openshift.io/v1\nkind: Template\nmetadata: {name: t}\nparameters: [" + parameters + "]\nobjects:\n" + entries(objects)
}

func raw(object string) string {
	return "kind: ConfigurationPolicy\nspec:\n  object-templates-raw: |\n    - complianceType: musthave\n      objectDefinition:\n" + shift(8, object)
}

func entries(objects []string) (list string) {
	for _, object := range objects {
		list += indent(object)
	}
	return list
}

// hivePatch names its target on line 4, and has the patch on line 8.
func hivePatch(kind, name, patch string) string {
	patchType := "merge"
	if strings.HasPrefix(patch, "[") {
		patchType = "json"
	}
	return "kind: SyncSet\nspec:\n  patches:\n  - apiVersion: machine.openshift.io/v1beta1\n" +
		fmt.Sprintf("    kind: %s\n    name: %s\n    patch: |\n%s    patchType: %s\n", kind, name, shift(6, patch), patchType)
}

// generator has its patch on line 6.
func generator(patch string) string {
	return "kind: PolicyGenerator\npolicies:\n- manifests:\n  - path: h.yaml\n    patches:\n" + shift(4, indent(patch))
}

func setGenerator(patch string) string {
	return strings.Replace(generator(patch), "h.yaml", "machineset.yaml", 1)
}

func musthave(spec string) string {
	return configurationPolicy("inform", "musthave", strings.Replace(bare, "maxUnhealthy: 40%", spec, 1))
}

const diskCondition = `unhealthyConditions: [{type: DiskFailing, status: "True", timeout: 9m}]`

func limit(value string) string { return healthCheck("h", "a", value) }

const (
	unjudged = "has a template expression"
	bare     = "apiVersion: machine.openshift.io/v1beta1\nkind: MachineHealthCheck\nmetadata: {name: h}\nspec: {maxUnhealthy: 40%}\n"
)

var wrappedCases = map[string]checkCase{
	"ConfigurationPolicy": {join(configurationPolicy("inform", "mustonlyhave", tight), pair), 1, []string{"<stdin>:14: deny", "never-remediates", "!skipped"}},
	"Policy":              {"kind: Policy\nspec:\n  policy-templates:\n  - objectDefinition:\n" + shift(6, raw(limit("100%"))), 1, []string{"<stdin>:18: deny"}},
	"ManifestWork":        {manifestWork("c", tight, pair), 1, []string{"<stdin>:14: deny"}},
	"a set and a policy":  {join(tight, syncSet(pair, guardPolicy("mode: Warn"))), 0, []string{"would be denied in Enforce mode"}},
	"a wrapper's wrapper": {template("{name: MAX, value: 100%}", syncSet(limit(`"${MAX}"`))), 1, []string{"<stdin>:19: deny", `"100%"`}},
	"a list inside":       {manifestWork("c", "kind: List\nitems:\n"+indent(limit("100%"))), 1, []string{"<stdin>:16: deny"}},
	"invalid inside":      {syncSet(retyped(`"False"`, "False")), 1, []string{"<stdin>:12: invalid"}},
	"a misspelt wrapper":  {join(safe, strings.Replace(syncSet(tight), "resources", "resource", 1)), 0, []string{"<stdin>:16: warning", "is inside a SelectorSyncSet"}},
	"a hiding duplicate":  {syncSet(limit("100%")) + "  resources:\n" + shift(2, indent(safe)), 1, []string{"duplicate key"}},
	"mustnothave":         {configurationPolicy("enforce", "MustNotHave", limit("100%")), 0, []string{"<stdin>:6: warning", "is to be removed", "!deny"}},
	"a removed set":       {join(tight, configurationPolicy("enforce", "mustnothave", pair)), 0, []string{"MachineSet that is to be removed"}},

	"musthave creates":    {configurationPolicy("enforce", "musthave", bare), 1, []string{"selects-everything"}},
	"musthave informs":    {configurationPolicy("inform", "musthave", bare), 0, []string{"only the fields that the patch sets", "1 warning"}},
	"musthave changes":    {join(configurationPolicy("enforce", "musthave", bare), safe, pair), 1, []string{"<stdin>:9: deny", "never-remediates", "!selects-everything"}},
	"musthave, looked up": {configurationPolicy("enforce", "musthave", strings.Replace(bare, "name: h", `name: "{{ .name }}"`, 1)), 0, []string{"1 warning"}},
	"too many patches":    {safe + strings.Repeat("---\n"+hivePatch("MachineHealthCheck", "h", "{}"), maxPatches+1), 2, []string{"has over 50 patches"}},
	"two clusters":        {join(manifestWork("x", tight, pair), manifestWork("y", tight, machineSet("a", "6"))), 1, []string{"1 admitted, 1 denied", "2 separate clusters", "!error"}},
	"one cluster twice":   {join(manifestWork("x", safe), manifestWork("x", tight)), 2, []string{"differs from the one at <stdin>:6"}},
	"wrapped and plain":   {join(manifestWork("x", safe), tight), 2, []string{"differs from the one at <stdin>:6"}},

	"musthave adds":            {join(musthave(diskCondition), safe), 0, []string{"0 warnings"}},
	"musthave keeps a trigger": {join(musthave(diskCondition+", maxUnhealthy: 100%"), safe), 1, []string{"no-short-circuit"}},
	"musthave adds to the unseen": {musthave(`unhealthyConditions: [{type: Ready, status: "False", timeout: 9m}]`),
		0, []string{"1 warning"}},
	"musthave with a selector adds": {join(musthave("selector: {matchLabels: {pool: a}}, "+diskCondition), safe), 0, []string{"0 warnings"}},
	"musthave with a selector keeps a trigger": {
		join(musthave("selector: {matchLabels: {pool: a}}, maxUnhealthy: 100%, "+diskCondition), safe), 1, []string{"no-short-circuit"}},
	"a whole musthave alone": {join(configurationPolicy("inform", "musthave", tight), pair), 1, []string{"<stdin>:14: deny", "0 warnings"}},
	"a generator resizes a set": {join(setGenerator("{metadata: {name: a}, spec: {replicas: 2}}"), tight, machineSet("a", "6")),
		1, []string{"the 2 Machines"}},
	"a generator resizes some set": {join(setGenerator("spec: {replicas: 2}"), tight, machineSet("a", "6")),
		0, []string{"<stdin>:6: warning", "a patch with no kind"}},
	"a generator resizes something else": {join(generator("spec: {replicas: 2}"), safe), 0, []string{"0 warnings"}},
	"Hive's default patch type": {join(strings.Replace(hivePatch("MachineHealthCheck", "h", "{}"), "patchType: merge", "", 1), safe),
		0, []string{"<stdin>:4: warning", "set patchType"}},
	"a bare raw template": {strings.TrimPrefix(raw(limit("100%")), "kind: ConfigurationPolicy\nspec:\n"),
		1, []string{"<stdin>:12: deny"}},
	"a generator's patch":       {generator("spec: {maxUnhealthy: 100%}"), 1, []string{"<stdin>:6: deny", "no-short-circuit"}},
	"a generator's target":      {join(generator(bare), safe, pair), 1, []string{"<stdin>:9: deny", "never-remediates"}},
	"a generator's other patch": {join(generator("data: {a: b}"), safe), 0, []string{"0 warnings"}},
	"a wide patch alone": {hivePatch("MachineHealthCheck", "h", `{"spec": {"maxUnhealthy": "100%"}}`),
		1, []string{"<stdin>:8: deny", "1 warning"}},
	"an unknown set": {join(safe, syncSet(machineSet("'{{ .a }}'", "'{{ .b }}'"))),
		0, []string{"1 warning", "!admit: MachineSet"}},

	"a number parameter":    {template(`{name: N, value: "2"}`, tight, machineSet("a", `"${{N}}"`)), 1, []string{"the 2 Machines"}},
	"a string for a number": {template(`{name: N, value: "2"}`, safe, machineSet("a", `"${N}"`)), 1, []string{`"2" is a string`}},
	"no default":            {template("{name: MAX, required: true}", limit(`"${MAX}"`)), 0, []string{"<stdin>:14: warning", "spec.maxUnhealthy: " + unjudged, "1 warning"}},
	"undeclared":            {template("", limit(`"${MAX}"`)), 1, []string{`"${MAX}" is not a count`}},
	"a dropped namespace":   {template("", retyped("name: h", "name: h, namespace: other")), 0, []string{"0 warnings"}},
	"an unknown size":       {template("{name: N}", tight, machineSet("a", `"${{N}}"`)), 0, []string{"spec.replicas: " + unjudged, "!never-remediates"}},

	"an unknown limit":     {syncSet(strings.Replace(limit(`'{{ fromCDLabel "x" }}'`), "5m", "5s", 1)), 1, []string{"<stdin>:12: deny", "<stdin>:14: warning", "!no-short-circuit"}},
	"no templates there":   {manifestWork("c", limit(`"{{ x }}"`)), 1, []string{"is not a count"}},
	"an unknown pool":      {join(raw(healthCheck("h", "{{ .pool }}", "40%")), pair), 0, []string{"<stdin>:10: warning", "1 warning"}},
	"a role beside it":     {raw(strings.Replace(onMasters, "master}", "master, c: {{hub .ManagedClusterName hub}}}", 1)), 1, []string{"control-plane-quorum"}},
	"an unknown timeout":   {raw(strings.ReplaceAll(limit("100%"), "5m", "{{ $.x }}m")), 1, []string{"<stdin>:14: deny", "!hasty", "2 warnings"}},
	"an unknown status":    {raw(retyped("Unknown", "{{ .x }}")), 0, []string{"1 warning", "!misses-dead-nodes"}},
	"a timeout beside it":  {raw(retyped("Unknown, timeout: 5m", "{{ .x }}, timeout: 5s")), 1, []string{"<stdin>:13: deny", "hasty-timeout"}},
	"an unknown block":     {raw(retyped("{matchLabels: {pool: a}}", "\n    {{- .s | toYaml | nindent 12 }}")), 0, []string{"spec.selector: " + unjudged, "1 warning"}},
	"unknown entries":      {raw(retyped("  maxUnhealthy: 1", "  {{ .more }}\n  maxUnhealthy: 100%")), 1, []string{"spec.unhealthyConditions[2]: " + unjudged, "<stdin>:15: deny"}},
	"unknown fields":       {raw(strings.Replace(bare, " {maxUnhealthy: 40%}", "\n  {{ .more }}\n  nodeStartupTimeout: 1s", 1)), 1, []string{"1 warning", "hasty-startup", "!selects-everything", "!no-short-circuit"}},
	"an unknown kind":      {join(safe, raw(retyped("MachineHealthCheck", "{{ .kind }}"))), 0, []string{"comes from a template expression"}},
	"every branch":         {raw(retyped("  maxUnhealthy: 1", "  {{- if .a }}\n  maxUnhealthy: 1\n  {{- else if .b }}\n  maxUnhealthy: 100%\n  {{- else }}\n  maxUnhealthy: 2\n  {{- end }}")), 1, []string{"<stdin>:17: deny", "0 admitted, 1 denied", "!error"}},
	"the hub in an if":     {raw("{{ if eq {{hub .x hub}} 1 }}{{ skipObject }}{{ end }}\n" + limit("100%")), 1, []string{"<stdin>:15: deny", "0 warnings"}},
	"two ifs":              {raw(retyped("  maxUnhealthy: 1", "  {{ if .a }}\n  maxUnhealthy: 1\n  {{ end }}{{ if .b }}\n  maxUnhealthy: 2\n  {{ end }}")), 0, []string{unjudged, "!duplicate"}},
	"comments and setting": {raw("{{- /* a\nb */}}\n{{- $x := 1 }}\n" + limit("100%")), 1, []string{"<stdin>:17: deny", "0 warnings"}},
	"a broken template":    {join(safe, raw(limit("{{ if }}"))), 0, []string{"<stdin>:13: warning", "is not a valid template"}},
	"a definition":         {join(safe, raw(`{{ define "x" }}`+tight+"{{ end }}")), 0, []string{`inside a "define"`}},
	"broken YAML":          {raw(limit("[")), 2, []string{"<stdin>:3: error", "is not valid YAML"}},

	"a patch alone":        {hivePatch("MachineHealthCheck", "h", `{"spec": {"maxUnhealthy": 1}}`), 0, []string{"<stdin>:4: warning", "1 warning"}},
	"a bad patch alone":    {hivePatch("MachineHealthCheck", "h", "spec:\n  nodeStartupTimeout: 1s"), 1, []string{"<stdin>:9: deny", "!selects-everything", "!no-short-circuit"}},
	"a null selector":      {hivePatch("MachineHealthCheck", "h", `{"spec": {"selector": null}}`), 1, []string{"selects-everything"}},
	"operations alone":     {hivePatch("MachineHealthCheck", "h", `[{"op": "add", "path": "/spec/unhealthyConditions/-", "value": {"type": "Ready", "status": "True", "timeout": "9m"}}]`), 1, []string{"<stdin>:8: deny", "healthy-condition"}},
	"a patch on its check": {join(hivePatch("MachineHealthCheck", "h", `[{"op": "replace", "path": "/spec/unhealthyConditions/1/timeout", "value": "5s"}]`), safe), 1, []string{"<stdin>:8: deny", `"5s" on Ready=Unknown`, "0 warnings"}},
	"a removal":            {join(hivePatch("MachineHealthCheck", "h", `[{"op": "remove", "path": "/spec/maxUnhealthy"}]`), safe), 1, []string{"the default when omitted"}},
	"no such place":        {join(hivePatch("MachineHealthCheck", "h", `[{"op": "remove", "path": "/spec/x/y"}]`), safe), 1, []string{`cannot remove "/spec/x/y"`}},
	"a patch on a set":     {join(hivePatch("MachineSet", "a", `{"spec": {"replicas": 2}}`), tight, machineSet("a", "6")), 1, []string{"the 2 Machines"}},
	"a patch on a policy":  {strings.Replace(hivePatch("GuardPolicy", "cluster", `{"spec": {"repairs": {"mode": "Observe"}}}`), machineAPI, "machineguard.io/v1alpha1", 1), 1, []string{"did you mean repair?"}},
}

func TestWrapped(t *testing.T) {
	for name, c := range wrappedCases {
		t.Run(name, func(t *testing.T) { expect(t, piped(c.input), c.code, c.parts...) })
	}
}
