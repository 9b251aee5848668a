package docs_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/cli"
	"github.com/machineguard/machineguard/internal/config"
)

func TestThePolicyShownIsTheDefaultOne(t *testing.T) {
	page := read(t, "configuration.md")
	var policy v1alpha1.GuardPolicy
	if err := yaml.UnmarshalStrict([]byte(blocks(page)[0]), &policy); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(config.Default(), config.Resolve(policy.Spec), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-code +page:\n%s", diff)
	}
	var walk func(prefix string, v reflect.Value)
	walk = func(prefix string, v reflect.Value) {
		for i := range v.NumField() {
			name, _, _ := strings.Cut(v.Type().Field(i).Tag.Get("json"), ",")
			if field := v.Field(i); field.Kind() == reflect.Struct {
				walk(prefix+name+".", field)
			} else if field.IsZero() || !strings.Contains(page, "`"+prefix+name+"`") {
				t.Errorf("%s%s is missing from the example or from the tables", prefix, name)
			}
		}
	}
	walk("", reflect.ValueOf(policy.Spec))
}

func TestEveryAnnotationIsListed(t *testing.T) {
	page := read(t, "configuration.md")
	names := regexp.MustCompile(`machineguard\.io/[a-z-]+`)
	source := read(t, "../api/v1alpha1/annotations.go")
	for _, name := range names.FindAllString(source, -1) {
		if !strings.Contains(page, "`"+name+"`") {
			t.Errorf("the page lacks %s", name)
		}
	}
	for _, name := range names.FindAllString(strings.ReplaceAll(page, v1alpha1.GroupVersion.String(), ""), -1) {
		if !strings.Contains(source, `"`+name+`"`) {
			t.Errorf("the code lacks %s", name)
		}
	}
}

func TestEveryFlagIsListedWithItsDefault(t *testing.T) {
	page := read(t, "configuration.md")
	var help bytes.Buffer
	if code := cli.Main([]string{"machineguard", "run", "--help"}, nil, &help, &help); code != 0 {
		t.Fatal(&help)
	}
	flags := regexp.MustCompile(`(?m)^\s+(?:-\w, )?(--[a-z-]+) .*?(?:\(default "?([^":)][^")]*|:\d+)"?\))?$`).FindAllStringSubmatch(help.String(), -1)
	for _, flag := range flags {
		row := fmt.Sprintf("| `%s` | `%s` |", flag[1], flag[2])
		if flag[1] != "--help" && !strings.Contains(page, strings.Replace(row, "`` ", "", 1)) {
			t.Errorf("the page lacks %s", row)
		}
	}
	if rows := strings.Count(page, "\n| `--"); rows != len(flags)-1 {
		t.Errorf("the page has %d flags, and the command %d", rows, len(flags)-1)
	}
}

func TestTheAuditLineShownIsARecord(t *testing.T) {
	shown := []byte(blocks(read(t, "audit.md"))[0])
	var record audit.Record
	var want bytes.Buffer
	if err := json.Unmarshal(shown, &record); err != nil {
		t.Fatal(err)
	}
	if err := json.Compact(&want, shown); err != nil {
		t.Fatal(err)
	}
	if got, err := json.Marshal(record); err != nil || string(got) != want.String() {
		t.Errorf("a record encodes as %s, with the error %v", got, err)
	}
}
