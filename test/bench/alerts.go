package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
)

// A recording has a sample every scrapeStep: of calm, then of the fault, and then of the time after the hosts return.
const (
	scrapeStep   = 5 * time.Second
	calmFor      = 30 * time.Second
	faultFor     = 5*time.Minute + 30*time.Second
	recoveredFor = 2 * time.Minute
)

// recording is what the tests of the alerts read from test/install/monitoring/testdata.
type recording struct {
	// All times are seconds from the first sample. Drain is when a Machine's deletion began, if one did.
	Step  int `json:"step"`
	Fault int `json:"fault"`
	Drain int `json:"drain,omitempty"`
	Back  int `json:"back"`
	// Series has the samples of each gauge, with _ where it was absent. Those that were always 0 are left out.
	Series map[string]string `json:"series"`
}

// alertScene is a pool, with a virtual machine on each of the hosts that hang.
type alertScene struct {
	name        string
	size, hangs int
}

// benchAlerts records the leader's gauges at default timers and without credentials, and says when each rose.
func benchAlerts(ctx context.Context, folder string) error {
	scenes := []alertScene{{name: "hung-host", size: 3, hangs: 1}, {name: "storm", size: 4, hangs: 4}}
	progress("recording the gauges for %s", calmFor+faultFor+recoveredFor)
	recordings := make([]recording, len(scenes))
	g, playing := errgroup.WithContext(ctx)
	for i, scene := range scenes {
		g.Go(func() (err error) {
			recordings[i], err = scene.play(playing)
			return err
		})
	}
	if err := g.Wait(); err != nil {
		return err
	}
	t := newTable("From the fault until a gauge rises, at default timers", "Fault", "Series", "After")
	defer t.print()
	var failures error
	for i, r := range recordings {
		for _, series := range slices.Sorted(maps.Keys(r.Series)) {
			if rose := r.Step*slices.IndexFunc(strings.Fields(r.Series[series]), isAboveZero) - r.Fault; rose >= 0 {
				t.add(scenes[i].name, "`"+series+"`", fmt.Sprint(rose, " s"))
			}
		}
		if folder != "" {
			failures = errors.Join(failures, r.save(filepath.Join(folder, scenes[i].name+".yaml")))
		}
	}
	return failures
}

func isAboveZero(sample string) bool { return sample != "_" && sample != "0" }

func (r recording) save(path string) error {
	encoded, err := yaml.Marshal(r)
	if err != nil {
		return err
	}
	const header = "# Recorded in the sandbox by: make bench ARGS='-sections alerts -record test/install/monitoring/testdata'\n"
	return os.WriteFile(path, append([]byte(header), encoded...), 0o644)
}

func (s alertScene) play(ctx context.Context) (r recording, err error) {
	c, err := sandbox.Start(ctx, sandbox.Options{})
	if err != nil {
		return r, err
	}
	defer func() { err = c.Finish(ctx, err) }()
	hosts, err := s.setUp(ctx, c)
	if err != nil {
		return r, err
	}
	guard, err := c.Guard(ctx, v1alpha1.GuardPolicySpec{}, sandbox.ReplicaOptions{})
	if err != nil {
		return r, err
	}
	r = recording{Step: int(scrapeStep.Seconds()), Fault: int(calmFor.Seconds()), Back: int((calmFor + faultFor).Seconds())}
	var scrapes []map[string]float64
	start := time.Now()
	for at := time.Duration(0); at <= calmFor+faultFor+recoveredFor; at += scrapeStep {
		if err := pause(ctx, time.Until(start.Add(at))); err != nil {
			return r, err
		}
		metrics, err := guard.Metrics(ctx)
		scrapes = append(scrapes, gaugesOf(metrics))
		for _, host := range hosts {
			if at == calmFor || at == calmFor+faultFor {
				err = errors.Join(err, c.Hang(host, at == calmFor))
			}
		}
		if err != nil {
			return r, err
		}
	}
	r.Series = seriesOf(scrapes)
	m, err := c.Machine(ctx, hosts[0])
	if err == nil && m.DeletionTimestamp != nil {
		r.Drain = int(m.DeletionTimestamp.Sub(start).Seconds())
	}
	return r, err
}

// setUp returns the Machines that are to hang. Their health check is as quick as admission allows.
func (s alertScene) setUp(ctx context.Context, c *sandbox.Cluster) (hosts []string, err error) {
	if _, err := c.AddPool(ctx, sandbox.Pool{Name: "steady", Replicas: 7}); err != nil {
		return nil, err
	}
	machines, err := c.AddPool(ctx, sandbox.Pool{Name: s.name, Replicas: int32(s.size)})
	if err != nil {
		return nil, err
	}
	for i, m := range machines[:s.hangs] {
		vm := sandbox.Workload{Name: fmt.Sprint("vm-", i), Node: m.Name, VM: true, ToleratesLostNode: true}
		if _, err := c.AddStatefulSet(ctx, vm); err != nil {
			return nil, err
		}
		hosts = append(hosts, m.Name)
	}
	return hosts, c.Client.Create(ctx, sandbox.HealthCheck(s.name, "1", time.Minute))
}

// gaugesOf names each series as Prometheus does.
func gaugesOf(metrics sandbox.Metrics) map[string]float64 {
	gauges := map[string]float64{}
	for name, family := range metrics {
		for _, series := range family.GetMetric() {
			// The certificate's expiry is a date, and a recording is played at another.
			if series.GetGauge() == nil || !strings.HasPrefix(name, "machineguard_") || strings.HasSuffix(name, "_timestamp_seconds") {
				continue
			}
			var labels []string
			for _, label := range series.GetLabel() {
				labels = append(labels, label.GetName()+"="+strconv.Quote(label.GetValue()))
			}
			gauges[name+"{"+strings.Join(labels, ", ")+"}"] = series.GetGauge().GetValue()
		}
	}
	return gauges
}

func seriesOf(scrapes []map[string]float64) map[string]string {
	all := map[string][]string{}
	for i, scrape := range scrapes {
		for name, value := range scrape {
			if all[name] == nil {
				all[name] = slices.Repeat([]string{"_"}, len(scrapes))
			}
			all[name][i] = fmt.Sprint(value)
		}
	}
	series := map[string]string{}
	for name, samples := range all {
		if slices.ContainsFunc(samples, isAboveZero) {
			series[name] = strings.Join(samples, " ")
		}
	}
	return series
}
