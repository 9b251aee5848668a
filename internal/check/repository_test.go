package check

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const limitPatch = "apiVersion: machine.openshift.io/v1beta1\nkind: MachineHealthCheck\nmetadata: {name: h}\nspec:\n  maxUnhealthy: 40%\n"

func repository(t *testing.T) {
	t.Helper()
	inFolder(t, map[string]string{
		"base/kustomization.yaml":     "resources: [all.yaml]\n",
		"base/all.yaml":               join(machineSet("a", "6"), safe),
		"prod/kustomization.yaml":     "resources: [../base]\nnamePrefix: prod-\npatches: [{path: limit.yaml}]\n",
		"prod/limit.yaml":             limitPatch,
		"dev/Kustomization":           "resources: [../base]\ncomponents: [../small]\npatches: [{path: ../prod/limit.yaml}]\n",
		"small/kustomization.yml":     "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches:\n- target: {kind: MachineSet}\n  patch: '- {op: replace, path: /spec/replicas, value: 2}'\n",
		"lab/kustomization.yaml":      "resources: [../base]\npatches:\n- target: {kind: MachineHealthCheck}\n  patch: |\n    - op: add\n      path: /spec/nodeStartupTimeout\n      value: 7m\n",
		"lab/patches/old.yaml":        limitPatch,
		"roles/quoted.yaml":           limit(`'{{hub .limit hub}}'`),
		"web/kustomization.yaml":      "resources: [pod.yaml]\n",
		"web/pod.yaml":                "a: [",
		"flux/kustomization.yaml":     "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nspec: {path: ./prod}\n",
		"my chart/Chart.yaml":         "name: pools\n",
		"my chart/templates/mhc.yaml": limit("{{ .Values.limit }}"),
		"roles/check.yaml":            limit("{{ limit }}"),
	})
}

func TestARepository(t *testing.T) {
	repository(t)
	expect(t, paths("."), 1,
		"base/all.yaml:9: admit: MachineHealthCheck prod-h (in prod)",
		`prod/limit.yaml:5: deny: MachineHealthCheck h (in dev): spec.maxUnhealthy: "40%" of the 2 Machines`,
		"lab/kustomization.yaml:7: warning: MachineHealthCheck h (in lab): spec.nodeStartupTimeout",
		"my chart/Chart.yaml:1: warning", "run: helm template 'my chart' | machineguard check -",
		"roles/check.yaml:9: warning: template: is not YAML until it is rendered",
		"lab/patches/old.yaml:1: admit",
		"roles/quoted.yaml:9: warning: MachineHealthCheck h: spec.maxUnhealthy: "+unjudged,
		"in 4 separate clusters", "!(in base)", "!selects-everything", "!error")
	expect(t, paths("base"), 0, "(in base)", "against 1 MachineSet")
	expect(t, paths("prod/kustomization.yaml", "prod/limit.yaml"), 0, "1 admitted, 0 denied")
	expect(t, paths("prod/limit.yaml"), 0, "prod-h (in prod)", "1 admitted, 0 denied")
	expect(t, paths("base", "small"), 0, "Component small: is used by no kustomization")
	expect(t, paths("my chart"), 2, "helm template", "nothing was judged")

	in := paths("dev", "-")
	in.Stdin = strings.NewReader(guardPolicy("mode: Warn"))
	expect(t, in, 0, "would be denied in Enforce mode", "the GuardPolicy in <stdin>")
}

func TestExcludeAndStrict(t *testing.T) {
	repository(t)
	in := paths(".")
	in.Exclude = []string{"dev"}
	expect(t, in, 0, "excluded path (dev)")
	in.Strict = true
	expect(t, in, 1, "0 denied")
	in.Exclude = []string{"dev", "small/", "./lab/**", "* chart", "roles/*.yaml", ".*"}
	expect(t, in, 0, "1 admitted, 0 denied, 0 invalid, 0 warnings")

	for pattern, want := range map[string]bool{
		"a": true, "b": true, "*.yaml": true, "a/**/c.yaml": true, "**/b/**": true, "/a": true, "/b": false, "a/c.yaml": false, "c": false,
	} {
		if got := excluded([]string{pattern}, "./a/b/c.yaml", true); got != want {
			t.Errorf("%s: got %v", pattern, got)
		}
	}
	if excluded([]string{"tmp"}, "/tmp/repo", true) {
		t.Error("a folder above the input must not count")
	}
}

func TestTheOrderOfArgumentsChangesNothing(t *testing.T) {
	inFolder(t, map[string]string{"h.yaml": tight, "two.yaml": pair, "six.yaml": machineSet("a", "6")})
	for _, in := range []Input{paths("h.yaml", "two.yaml", "six.yaml"), paths("six.yaml", "two.yaml", "h.yaml")} {
		expect(t, in, 2, "two.yaml:1: error: has a MachineSet named a that differs from the one at six.yaml:1", "1 admitted")
	}
}

func TestBrokenKustomizations(t *testing.T) {
	doubling := map[string]string{"kustomization.yaml": "resources: [d0]\n", "d30/kustomization.yaml": "resources: [h.yaml]\n", "d30/h.yaml": safe}
	for i := range 30 {
		doubling[fmt.Sprintf("d%d/kustomization.yaml", i)] = "resources: [a, b]\n"
		for _, side := range []string{"a", "b"} {
			doubling[fmt.Sprintf("d%d/%s/kustomization.yaml", i, side)] = fmt.Sprintf("resources: [../../d%d]\nnamePrefix: %s\n", i+1, side)
		}
	}
	copies := strings.Repeat("    - {op: copy, from: /spec, path: /spec/a}\n    - {op: copy, from: /spec, path: /spec/b}\n", 40)
	for want, files := range map[string]map[string]string{
		"absent.yaml":              {"kustomization.yaml": "resources: [h.yaml, absent.yaml]\n", "h.yaml": safe},
		`unknown field "resource"`: {"kustomization.yaml": "resources: [h.yaml]\nresource: []\n", "h.yaml": safe},
		"mhc.yaml":                 {"kustomization.yaml": "resources: [mhc.yaml]\n"},
		"cycle detected":           {"a/kustomization.yaml": "resources: [../b, h.yaml]\n", "a/h.yaml": safe, "b/kustomization.yaml": "resources: [../a]\n"},
		"kustomization.yaml: error: cannot be built": {"kustomization.yaml": "patches: [{path: p.yaml}]\n", "p.yaml": limitPatch},
		"h.yaml:14: error: has aliases":              {"kustomization.yaml": "resources: [h.yaml]\n", "h.yaml": mergeBomb()},
		":3: error: has a patch that has aliases":    {"kustomization.yaml": "resources: [h.yaml]\npatches:\n- patch: |\n" + shift(4, mergeBomb()), "h.yaml": safe},
		"exceeding the limit":                        {"kustomization.yaml": "resources: [h.yaml]\npatches:\n- target: {name: h}\n  patch: |\n" + copies, "h.yaml": safe},
		"is used so often":                           doubling,
	} {
		t.Run(want, func(t *testing.T) {
			inFolder(t, files)
			expect(t, paths("."), 2, want, "!deny")
		})
	}
}

func TestKustomizeFetchesAndRunsNothing(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	const builtIn = "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\npath: "
	for _, field := range []string{
		"bases: [URL/org/repo//dir]", "components: [URL/org/repo]", "components: ['git@127.0.0.1:org/repo']", "crds: [URL]", "configurations: [URL]",
		"openapi: {path: URL}", "patches: [{path: URL}]", "patchesJson6902: [{path: URL}]", "patchesStrategicMerge: [URL]", "replacements: [{path: URL}]",
		"configMapGenerator: [{name: c, files: [a=URL, URL], envs: [URL]}]", "secretGenerator: [{name: c, env: URL}]",
		"generators: [URL]", "transformers: [remote.yaml]", "transformers: [folder]", "validators:\n- |\n" + shift(2, builtIn+"URL"),
		"generators: [exec.yaml]", "helmCharts: [{name: c, repo: URL}]",
	} {
		t.Run(field, func(t *testing.T) {
			inFolder(t, map[string]string{
				"real.txt":                  "resources: [h.yaml]\n" + strings.ReplaceAll(field, "URL", server.URL),
				"h.yaml":                    safe,
				"remote.yaml":               builtIn + server.URL,
				"folder/kustomization.yaml": "resources: [../remote.yaml]\n",
				"exec.yaml":                 "apiVersion: a/v1\nkind: A\nmetadata:\n  name: a\n  annotations: {config.kubernetes.io/function: 'exec: {path: ./bin/git}'}\n",
			})
			dir, _ := os.Getwd()
			t.Setenv("PATH", filepath.Join(dir, "bin"))
			script := []byte("#!/bin/sh\n: > '" + dir + "/ran'\n")
			if os.Symlink("real.txt", "kustomization.yaml") != nil || os.Mkdir("bin", 0o700) != nil ||
				os.WriteFile("bin/git", script, 0o700) != nil || os.WriteFile("bin/helm", script, 0o700) != nil {
				t.Fatal("cannot make the files")
			}
			expect(t, paths("."), 0, "1 admitted", "so what it adds is not judged; to judge it, run: kustomize build")
			if _, err := os.Stat("ran"); err == nil {
				t.Error("a program was run")
			}
		})
	}
}

func TestBuiltInTransformersAndWrappersUnderKustomize(t *testing.T) {
	inFolder(t, map[string]string{
		"kustomization.yaml": "resources: [h.yaml, a@b.yaml]\ntransformers: [t.yaml]\n", "h.yaml": join(safe, pair), "p.yaml": limitPatch,
		"t.yaml":   "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: p}\npath: p.yaml\n",
		"a@b.yaml": raw(healthCheck("i", "b", "100%")) + "apiVersion: policy.open-cluster-management.io/v1\nmetadata: {name: p}\n",
	})
	expect(t, paths("."), 1, "never-remediates", "a@b.yaml:14: deny: MachineHealthCheck i", "!selects-everything", "!remote")
}

func TestUnrelatedFoldersAreOnlyCounted(t *testing.T) {
	for name, unrelated := range map[string]map[string]string{
		"a remote base":   {"x/kustomization.yaml": "resources: ['https://example.invalid/web']\n"},
		"a chart":         {"x/kustomization.yaml": "helmCharts: [{name: web}]\n"},
		"a generator":     {"x/kustomization.yaml": "generators: [g.yaml]\n", "x/g.yaml": "apiVersion: a/v1\nkind: Secrets\n"},
		"a missing file":  {"x/kustomization.yaml": "resources: [gone.yaml]\n"},
		"an old field":    {"x/kustomization.yaml": "patches: [p.yaml]\n"},
		"broken YAML":     {"x/kustomization.yaml": "resources: [\n"},
		"a role for sets": {"x/kustomization.yaml": "resources: [r.yaml, gone]\n", "x/r.yaml": "rules: [{resources: [machinesets]}]\n"},
		"beside the checks in one build": {
			"x/kustomization.yaml": "resources: [../a, web]\n", "x/web/kustomization.yaml": "helmCharts: [{name: web}]\n"},
	} {
		t.Run(name, func(t *testing.T) {
			unrelated["a/kustomization.yaml"], unrelated["a/all.yaml"] = "resources: [all.yaml]\n", join(safe, pair)
			inFolder(t, unrelated)
			if err := os.Symlink("gone", "dangling.yaml"); err != nil {
				t.Fatal(err)
			}
			in := paths(".")
			in.Strict = true
			expect(t, in, 0, "1 admitted", "0 warnings", `"kustomize build FOLDER" renders one (x)`)
			if _, doubts, err := Read(in); err != nil || len(doubts) > 0 {
				t.Errorf("suggest is told of %v, %v", doubts, err)
			}
		})
	}
}

func TestAPatchOfARemoteCheckIsJudged(t *testing.T) {
	const remote = "resources: ['https://example.invalid/base']\n"
	const widens = "patches:\n- target: {kind: MachineHealthCheck, name: far}\n  patch: |\n" +
		"    - {op: replace, path: /spec/maxUnhealthy, value: 100%}\n"
	for name, c := range map[string]struct {
		files map[string]string
		code  int
		want  string
	}{
		"inline": {map[string]string{"x/kustomization.yaml": remote + widens}, 1, "x/kustomization.yaml:5: deny"},
		"in a file": {map[string]string{
			"x/kustomization.yaml": remote + "patches: [{target: {kind: MachineHealthCheck}, path: p.yaml}]\n",
			"x/p.yaml":             strings.Replace(limitPatch, "40%", "100%", 1)}, 1, "x/p.yaml:5: deny"},
		"in an overlay": {map[string]string{"x/kustomization.yaml": "resources: [../y]\n" + widens, "y/kustomization.yaml": remote},
			1, "x/kustomization.yaml:5: deny"},
		"with nothing left out": {map[string]string{"x/kustomization.yaml": "resources: [../h.yaml]\n" + widens}, 0, "0 warnings"},
		"with its target at hand": {map[string]string{
			"x/kustomization.yaml": strings.Replace(remote, "[", "[../h.yaml, ", 1) + "patches: [{path: p.yaml}]\n", "x/p.yaml": limitPatch},
			0, "!only the fields"},
	} {
		t.Run(name, func(t *testing.T) {
			c.files["h.yaml"] = safe
			inFolder(t, c.files)
			expect(t, paths("."), c.code, c.want)
		})
	}
}

func TestWhatIsNamedLikeACheckIsNotUnrelated(t *testing.T) {
	inFolder(t, map[string]string{"h.yaml": safe, "x/kustomization.yaml": "helmCharts: [{name: machine-health-checks}]\n"})
	expect(t, paths("."), 0, "x/kustomization.yaml:1: warning", "kustomize build --enable-helm x")
}

func TestNoCheckIsPassedOverInSilence(t *testing.T) {
	const flux = "kind: Kustomization\nspec:\n  patches:\n  - target: {kind: MachineHealthCheck}\n    patch: '[]'\n"
	for file, c := range map[string]struct{ content, line string }{
		"h.yaml.j2":  {limit("{{ limit }}"), "2"},
		"check":      {tight, "2"},
		"main.tf":    {"manifest = {\n  kind = \"MachineHealthCheck\"\n  spec = {}\n}\n", "2"},
		"h.jsonnet":  {"{ kind: 'MachineHealthCheck', spec: {} }", "1"},
		"widen.sh":   {"set -e\noc patch machinehealthcheck h -p '{\"spec\": {}}'\n", "2"},
		"task.yml":   {"- k8s:\n    kind: MachineHealthCheck\n    resource_definition: {spec: {}}\n", "2"},
		"source.yml": {"- k8s:\n    kind: MachineHealthCheck\n    src: '{{ file }}'\n", "2"},
		"ztp.yaml":   {"kind: PolicyGenTemplate\nsourceFiles:\n- spec: {maxUnhealthy: 100%}\n", "3"},
		"flux.yaml":  {flux, "4"},
	} {
		t.Run(file, func(t *testing.T) {
			inFolder(t, map[string]string{
				file: c.content, "README.md": tight, "query.yml": "- k8s_info: {kind: MachineHealthCheck, name: h}\n",
				"capi.yaml.tmpl": retyped("machine.openshift.io", "cluster.x-k8s.io"),
			})
			expect(t, paths("."), 2, file+":"+c.line+": warning: MachineHealthCheck", "not judged", "1 warning", "!input has no")
		})
	}
}

func TestAFileThatIsNamedIsNotAlsoPassedOver(t *testing.T) {
	inFolder(t, map[string]string{"h.tmpl": safe})
	expect(t, paths(".", "h.tmpl"), 0, "1 admitted", "0 warnings")
}

func TestACheckThatOCCannotDecodeIsRefused(t *testing.T) {
	inFolder(t, map[string]string{"wide.yaml": strings.Join(strings.Split(tight, ""), "\x00"), "h.yaml": safe})
	expect(t, paths("."), 2, "wide.yaml:1: error", "save it as UTF-8")
}

func TestAPatchBesideAKustomizationIsJudged(t *testing.T) {
	inFolder(t, map[string]string{"kustomization.yaml": "resources: []\n", "p.yaml": strings.Replace(limitPatch, "40%", "100%", 1)})
	expect(t, paths("."), 1, "p.yaml:5: deny", "no-short-circuit", "!selects-everything")
}

func TestANodeHealthCheckCountsInItsOwnBuild(t *testing.T) {
	inFolder(t, map[string]string{
		"a/kustomization.yaml": "resources: [h.yaml, n.yaml]\n", "a/h.yaml": safe, "a/n.yaml": nodeCheck,
		"b/kustomization.yaml": "resources: [h.yaml]\n", "b/h.yaml": safe,
	})
	expect(t, paths("."), 0, "(in a): spec: while this check exists medik8s switches off every NodeHealthCheck (fence)", "1 warning")
}

func TestTheFastFailoverExamplePassesStrictly(t *testing.T) {
	in := paths("../../examples/fast-failover.yaml")
	in.Strict = true
	expect(t, in, 0, "0 invalid, 0 warnings")
}
