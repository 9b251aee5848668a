// Package monitoring tests the alerts and the dashboard. It needs no cluster.
package monitoring

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	_ "sigs.k8s.io/controller-runtime" // registers the controllers' and the process's metrics
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/yaml"

	_ "github.com/machineguard/machineguard/internal/metrics" // registers ours
)

const component = "manifests/components/monitoring/"

type rule struct {
	Alert       string            `json:"alert,omitempty"`
	Record      string            `json:"record,omitempty"`
	Expr        string            `json:"expr"`
	For         string            `json:"for,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../..", path))
	must(t, err)
	return string(data)
}

func alerts(t *testing.T) []rule {
	t.Helper()
	var object struct {
		Spec struct{ Groups []struct{ Rules []rule } }
	}
	must(t, yaml.Unmarshal([]byte(read(t, component+"alerts.yaml")), &object))
	var rules []rule
	for _, group := range object.Spec.Groups {
		rules = append(rules, group.Rules...)
	}
	if len(rules) == 0 {
		t.Fatal("found no alerts")
	}
	return rules
}

// panels returns the dashboard's queries as recording rules, which promtool can parse.
func panels(t *testing.T) []rule {
	t.Helper()
	var dashboard struct {
		Panels []struct {
			Title   string
			Type    string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	must(t, json.Unmarshal([]byte(read(t, component+"dashboard.json")), &dashboard))
	var rules []rule
	for _, panel := range dashboard.Panels {
		if panel.Type != "graph" && panel.Type != "singlestat" {
			t.Errorf("panel %q: OpenShift's console does not draw the type %q", panel.Title, panel.Type)
		}
		for _, target := range panel.Targets {
			labels := map[string]string{"panel": panel.Title, "query": string(rune('a' + len(rules)))}
			rules = append(rules, rule{Record: "panel", Expr: target.Expr, Labels: labels})
			for _, label := range regexp.MustCompile(`{{(\w+)}}`).FindAllStringSubmatch(target.LegendFormat, -1) {
				if !regexp.MustCompile(`by \([^)]*\b` + label[1] + `\b`).MatchString(target.Expr) {
					t.Errorf("panel %q: the legend names %s, which the query does not keep", panel.Title, label[1])
				}
			}
		}
	}
	if len(rules) == 0 {
		t.Fatal("found no queries")
	}
	return rules
}

// promtool runs in dir, where it writes rules.yaml first.
func promtool(t *testing.T, dir string, rules []rule, args ...string) {
	t.Helper()
	find := exec.CommandContext(t.Context(), "./promtool.sh")
	find.Stderr = os.Stderr
	path, err := find.Output()
	must(t, err)
	file, err := yaml.Marshal(map[string]any{"groups": []any{map[string]any{"name": "all", "rules": rules}}})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "rules.yaml"), file, 0o600))
	cmd := exec.CommandContext(t.Context(), strings.TrimSpace(string(path)), args...)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("promtool %s: %v\n%s", args, err, out)
	}
}

func TestAlertsFireAndStayQuiet(t *testing.T) {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	promtool(t, dir, alerts(t), "test", "rules", "alerts_test.yaml")

	cases := read(t, "test/install/monitoring/testdata/alerts_test.yaml")
	for _, alert := range alerts(t) {
		if !strings.Contains(cases, `alertname="`+alert.Alert+`"`) {
			t.Errorf("no case makes %s fire", alert.Alert)
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	promtool(t, t.TempDir(), panels(t), "check", "rules", "rules.yaml")
}

func TestTheDashboardLeadsWithStrandedPods(t *testing.T) {
	if first := panels(t)[0]; !strings.Contains(first.Expr, "machineguard_stranded_pods") {
		t.Errorf("it leads with %s", first.Labels["panel"])
	}
}

// An alert links to the section of its name or, without one, to that of its incident.
func TestEveryAlertLinksToItsRunbookSection(t *testing.T) {
	sections := map[string]string{}
	for _, heading := range regexp.MustCompile(`(?m)^## (.*)$`).FindAllStringSubmatch(read(t, "docs/runbook.md"), -1) {
		sections[strings.ToLower(strings.ReplaceAll(heading[1], " ", "-"))] = heading[1]
	}
	var names []string
	for _, alert := range alerts(t) {
		_, anchor, _ := strings.Cut(alert.Annotations["runbook_url"], "/docs/runbook.md#")
		if own := strings.ToLower(alert.Alert); sections[anchor] == "" || sections[own] != "" && anchor != own {
			t.Errorf("%s links to %q", alert.Alert, alert.Annotations["runbook_url"])
		}
		names = append(names, alert.Alert)
	}
	for _, heading := range sections {
		if strings.HasPrefix(heading, "MachineGuard") && !slices.Contains(names, heading) {
			t.Errorf("the runbook has a section %s, and there is no such alert", heading)
		}
	}
}

// registered returns the labels of each metric in the product's registry, those with no series yet included.
func registered(t *testing.T) map[string][]string {
	t.Helper()
	descriptions := make(chan *prometheus.Desc)
	go func() {
		metrics.Registry.(prometheus.Collector).Describe(descriptions)
		close(descriptions)
	}()
	shape := regexp.MustCompile(`fqName: "(\w+)".*variableLabels: {([^}]*)}`)
	known := map[string][]string{}
	for description := range descriptions {
		if parts := shape.FindStringSubmatch(description.String()); parts != nil {
			known[parts[1]] = strings.Split(parts[2], ",")
		}
	}
	return known
}

func TestQueriesUseRealMetricsAndLabels(t *testing.T) {
	known := registered(t)
	known["up"] = nil
	// The API server's own. The installation test finds it there.
	known["apiserver_admission_webhook_rejection_count"] = []string{"name", "error_type"}
	var (
		labelLists = regexp.MustCompile(`{[^}]*}|by \([^)]*\)`)
		literals   = regexp.MustCompile(`"[^"]*"|\[\w+\]|\b(by|and|or|unless|offset)\b`)
		calls      = regexp.MustCompile(`\w+\s*\(`)
		words      = regexp.MustCompile(`\b[a-z_]\w*`)
	)
	for _, r := range append(alerts(t), panels(t)...) {
		labels := []string{"job", "instance"}
		names := words.FindAllString(literals.ReplaceAllString(calls.ReplaceAllString(labelLists.ReplaceAllString(r.Expr, ""), ""), ""), -1)
		if len(names) == 0 {
			t.Errorf("found no metric in %s", r.Expr)
		}
		for _, name := range names {
			name, bucket := strings.CutSuffix(name, "_bucket")
			if bucket {
				labels = append(labels, "le")
			}
			own, ok := known[name]
			if !ok {
				t.Errorf("there is no metric %s: %s", name, r.Expr)
			}
			labels = append(labels, own...)
		}
		used := literals.ReplaceAllString(strings.Join(labelLists.FindAllString(r.Expr, -1), " "), "")
		for _, label := range words.FindAllString(used, -1) {
			if !slices.Contains(labels, label) {
				t.Errorf("there is no label %s: %s", label, r.Expr)
			}
		}
	}
}

func TestEveryMetricIsDocumentedAndShown(t *testing.T) {
	doc, dashboard := read(t, "docs/monitoring.md"), read(t, component+"dashboard.json")
	for name := range registered(t) {
		if !strings.HasPrefix(name, "machineguard_") {
			continue
		}
		if !strings.Contains(doc, "`"+name+"`") {
			t.Errorf("docs/monitoring.md lacks %s", name)
		}
		if !strings.Contains(dashboard, name) {
			t.Errorf("the dashboard lacks %s", name)
		}
	}
}
