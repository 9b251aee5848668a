// Bench measures the machineguard binary on a real API server, and prints Markdown tables. README.md has
// the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/machineguard/machineguard/test/sandbox"
)

type settings struct {
	sections []string
	arms     []string
	sizes    []int
	requests int
	runs     int
	idle     time.Duration
	// statusPeriod is how often each Node updates its status in the idle section.
	statusPeriod time.Duration
	spread       time.Duration
	documents    int
	quick        bool
	// record is the folder for the recordings of the section alerts.
	record string
	// serve and certDir make this process the do-nothing webhook.
	serve, certDir string
}

func (s settings) has(section string) bool { return slices.Contains(s.sections, section) }

func (s settings) hasArm(arm string) bool { return slices.Contains(s.arms, arm) }

func main() {
	s := settings{sizes: []int{50, 500, 5000}}
	sandbox.Main(s.defineFlags, func(ctx context.Context) error { return run(ctx, s) })
}

func (s *settings) defineFlags() {
	listFlag(&s.sections, "sections", "sections to run",
		slices.Concat(sectionsAtScale, []string{"check", "history", "alerts", "zone", "incidents", "fence", "platforms", "no-cloud", "fence-outage"}))
	listFlag(&s.arms, "arms", "incidents, fence, platforms and zone: each plays those of these arms that it has",
		[]string{"stock", "none", "openstack", "aws", "fenced", "fenced-aws", "fenced-together", "vsphere", "baremetal"})
	flag.Func("sizes", "fleet sizes in Machines; deadline, status and leases use the largest (default 50,500,5000)", s.setSizes)
	flag.IntVar(&s.requests, "requests", 2000, "admission: requests for each arm and size")
	flag.IntVar(&s.runs, "runs", 5, "idle, zone, incidents and the fence sections: runs to take the median of")
	flag.DurationVar(&s.idle, "idle", leasePeriod, "idle: how long each run watches")
	flag.DurationVar(&s.statusPeriod, "status-period", time.Minute, "idle: how often each Node updates its status")
	flag.DurationVar(&s.spread, "spread", time.Minute, "deadline: the time over which the spread deadlines fall due")
	flag.IntVar(&s.documents, "documents", 10000, "check: documents; a tenth and ten times as many are timed too")
	flag.BoolVar(&s.quick, "quick", false, "incidents: shorten the timers, to try the benchmark itself")
	flag.StringVar(&s.record, "record", "", "alerts: folder to write the recorded series to")
	flag.StringVar(&s.serve, "serve-do-nothing", "", "be the do-nothing webhook at this address (the benchmark starts itself so)")
	flag.StringVar(&s.certDir, "cert-dir", "", "the do-nothing webhook's certificate")
}

// listFlag defines a flag that picks some of a list's values, and all by default.
func listFlag(picked *[]string, name, usage string, all []string) {
	*picked = all
	flag.Func(name, usage+" (default "+strings.Join(all, ",")+")", func(list string) error {
		*picked = strings.Split(list, ",")
		for _, value := range *picked {
			if !slices.Contains(all, value) {
				return fmt.Errorf("%q is not one of %s", value, strings.Join(all, ", "))
			}
		}
		return nil
	})
}

func (s *settings) setSizes(list string) error {
	s.sizes = nil
	for word := range strings.SplitSeq(list, ",") {
		size, err := strconv.Atoi(word)
		if err != nil || size < 10 {
			return fmt.Errorf("%q is not a number of at least 10", word)
		}
		s.sizes = append(s.sizes, size)
	}
	slices.Sort(s.sizes)
	return nil
}

func run(ctx context.Context, s settings) error {
	switch {
	case s.serve != "":
		return serveDoNothing(s.serve, s.certDir)
	case s.requests < 1 || s.runs < 1 || s.documents < 20 || s.idle <= 0 || s.statusPeriod < time.Second || s.spread <= 0:
		return errors.New("-requests and -runs must be at least 1, -documents at least 20, -status-period at least 1s, and -idle and -spread above 0")
	}
	fmt.Printf("%s/%s, %d cores (%s), %s. Load average at the start: %s.\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), cpuModel(), runtime.Version(), loadAverage())
	if slices.ContainsFunc(sectionsAtScale, s.has) {
		if err := benchAtScale(ctx, s); err != nil {
			return err
		}
	}
	if s.has("check") {
		if err := benchCheck(ctx, s.documents); err != nil {
			return err
		}
	}
	if s.has("history") {
		if err := benchHistory(ctx); err != nil {
			return err
		}
	}
	if s.has("alerts") {
		if err := benchAlerts(ctx, s.record); err != nil {
			return err
		}
	}
	if s.has("zone") {
		if err := benchZone(ctx, s); err != nil {
			return err
		}
	}
	if s.has("incidents") {
		if err := benchIncidents(ctx, s); err != nil {
			return err
		}
	}
	if s.has("fence") {
		if err := benchFence(ctx, s); err != nil {
			return err
		}
	}
	if s.has("platforms") {
		if err := benchPlatforms(ctx, s); err != nil {
			return err
		}
	}
	if s.has("no-cloud") {
		if err := benchWithoutCloud(ctx, s); err != nil {
			return err
		}
	}
	if s.has("fence-outage") {
		return benchOutages(ctx, s.runs)
	}
	return nil
}
