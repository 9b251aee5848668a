package monitoring

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// All times here are seconds. The shipped ServiceMonitor and rule group both have this period.
const (
	period     = 30
	pageWithin = 3 * 60
)

// recording is what the benchmark's section alerts writes.
type recording struct {
	Step, Fault, Drain, Back int
	Series                   map[string]string
}

// These are what promtool reads.
type (
	suite struct {
		RuleFiles []string   `json:"rule_files"`
		Interval  string     `json:"evaluation_interval"`
		Tests     []testCase `json:"tests"`
	}
	testCase struct {
		Name     string   `json:"name"`
		Interval string   `json:"interval"`
		Input    []series `json:"input_series"`
		Queries  []query  `json:"promql_expr_test"`
	}
	series struct {
		Series string `json:"series"`
		Values string `json:"values"`
	}
	query struct {
		Expr    string   `json:"expr"`
		At      string   `json:"eval_time"`
		Samples []sample `json:"exp_samples"`
	}
	sample struct {
		Labels string `json:"labels"`
		Value  int    `json:"value"`
	}
)

// expectation has all the alerts that fire at a time, each for the recording's pool.
type expectation struct {
	at     int
	alerts []string
}

func TestRecordedFaultsPageWithinThreeMinutes(t *testing.T) {
	for _, file := range []string{"alerts.yaml", "servicemonitor.yaml"} {
		if !strings.Contains(read(t, component+file), fmt.Sprintf("interval: %ds", period)) {
			t.Fatalf("%s has another period than this test", file)
		}
	}
	const stranded, storm, draining = "MachineGuardPodsStranded", "MachineGuardStorm", "MachineGuardDrainingDeadNode"
	hung, zone := readRecording(t, "hung-host"), readRecording(t, "storm")
	if hung.Drain <= hung.Fault {
		t.Fatal("the hung host was never drained")
	}
	all := suite{RuleFiles: []string{"rules.yaml"}, Interval: fmt.Sprint(period, "s"), Tests: slices.Concat(
		hung.cases("hung-host", expectation{hung.Drain + pageWithin, []string{stranded, draining}}),
		zone.cases("storm", expectation{zone.Fault + pageWithin, []string{stranded, storm}}),
	)}
	if len(all.Tests) != 4 {
		t.Fatalf("%d gauges of a pool rose, want two in each recording", len(all.Tests))
	}
	encoded, err := yaml.Marshal(all)
	must(t, err)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "recorded.yaml"), encoded, 0o600))
	promtool(t, dir, alerts(t), "test", "rules", "recorded.yaml")
}

func readRecording(t *testing.T, name string) (r recording) {
	must(t, yaml.UnmarshalStrict([]byte(read(t, "test/install/monitoring/testdata/"+name+".yaml")), &r))
	return r
}

// cases play the recording with the worst luck for each gauge of a pool: it rises just after a scrape, and the next
// scrape comes just after an evaluation.
func (r recording) cases(pool string, during expectation) (all []testCase) {
	for unlucky, values := range r.Series {
		if !strings.Contains(unlucky, "pool=") {
			continue
		}
		lastCalm := r.Step * (slices.IndexFunc(strings.Fields(values), func(v string) bool { return v != "_" && v != "0" }) - 1)
		scrapeAt := lastCalm % period
		delay := (period + r.Step - scrapeAt) % period
		c := testCase{Name: unlucky, Interval: fmt.Sprint(r.Step, "s"), Input: []series{
			{`up{job="machineguard"}`, "1x120"}, {`leader_election_master_status{job="machineguard"}`, "1x120"},
		}}
		for name, values := range r.Series {
			c.Input = append(c.Input, series{name, r.scraped(values, scrapeAt, delay)})
		}
		ask := func(selector string, want expectation) {
			q := query{Expr: `count by (alertname, pool) (ALERTS{alertstate="firing"` + selector + `})`, At: fmt.Sprint(want.at+delay, "s")}
			for _, alert := range want.alerts {
				q.Samples = append(q.Samples, sample{fmt.Sprintf("{alertname=%q, pool=%q}", alert, pool), 1})
			}
			c.Queries = append(c.Queries, q)
		}
		ask("", expectation{at: r.Fault})
		ask(fmt.Sprintf(", alertname=%q", during.alerts[0]), expectation{r.Fault + pageWithin, during.alerts[:1]})
		ask("", during)
		ask("", expectation{at: r.Back + 4*period})
		all = append(all, c)
	}
	return all
}

// scraped keeps one sample in each period, and begins after a delay.
func (r recording) scraped(values string, scrapeAt, delay int) string {
	samples := strings.Fields(values)
	for i := range samples {
		if i*r.Step%period != scrapeAt {
			samples[i] = "_"
		}
	}
	return strings.Repeat("_ ", delay/r.Step) + strings.Join(samples, " ")
}
