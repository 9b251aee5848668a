package main

import (
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, text string) (content map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &content); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return content
}

// These are shapes that the manifests may come to have. TestTheChartEqualsTheKustomizeOutput has those of today.
func TestATemplateGivesEachFormBack(t *testing.T) {
	for name, byCloud := range map[string]map[string]string{
		"a list in another order": {"none": "a: [x, z]", "aws": "a: [z, x]", "openstack": "a: [z, w, x, z]"},
		"an empty list or map":    {"none": "{a: [], b: {}}", "aws": "{a: [x], b: {c: d}}", "openstack": "{a: [z], b: {}}"},
		"another type":            {"none": "a: 1", "aws": "a: [x]", "openstack": "a: {b: c}"},
		"an item's first field":   {"none": "a: [{name: x}]", "aws": "a: [{b: c, name: x}, {name: z}]", "openstack": "a: [{name: z}]"},
		"text with braces":        {"none": "a: {b: c}", "aws": `a: {b: "{{ d }}\n\n  e\n", f: g}`, "openstack": "a: {f: g}"},
	} {
		t.Run(name, func(t *testing.T) {
			var object forms
			for _, c := range choicesToBuild() {
				content, differs := byCloud[c[cloud.name]]
				if !differs {
					content = byCloud["none"]
				}
				object = append(object, form{c, parse(t, content)})
			}
			text, err := objectTemplate(object, choicesToBuild())
			if err != nil {
				t.Fatal(err)
			}
			chart := template.Must(template.New(name).Parse(text))
			for value, want := range byCloud {
				var got strings.Builder
				if err := chart.Execute(&got, map[string]choice{"Values": {cloud.name: value}}); err != nil {
					t.Fatal(err)
				}
				if diff := cmp.Diff(parse(t, want), parse(t, got.String())); diff != "" {
					t.Errorf("with cloud=%s (-want +got):\n%s\nfrom:\n%s", value, diff, text)
				}
			}
		})
	}
}

func TestAConditionTestsAsFewOptionsAsItCan(t *testing.T) {
	const refused = ""
	for want, has := range map[string]func(choice) bool{
		`eq .Values.cloud "aws" "openstack"`:             func(c choice) bool { return c[cloud.name] == "aws" || c[cloud.name] == "openstack" },
		`not .Values.fencing`:                            func(c choice) bool { return c[fencing.name] == off },
		`and (eq .Values.cloud "aws") (.Values.fencing)`: func(c choice) bool { return c[cloud.name] == "aws" && c[fencing.name] == on },
		refused: func(c choice) bool { return c[cloud.name] == "aws" || c[monitoring.name] == "platform" },
	} {
		var wanted []choice
		for _, c := range choicesToBuild() {
			if has(c) {
				wanted = append(wanted, c)
			}
		}
		got, err := condition(wanted, choicesToBuild())
		if got != want || (err != nil) != (want == refused) {
			t.Errorf("got %q and the error %v, want %q", got, err, want)
		}
	}
}
