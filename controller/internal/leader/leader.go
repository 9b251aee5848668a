// Package leader joins the jobs that the leading replica runs.
package leader

import (
	"context"
	"time"

	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/controller/internal/reconcile"
	"github.com/machineguard/machineguard/controller/internal/records"
	"github.com/machineguard/machineguard/controller/internal/report"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/observe"
)

const cloudCallsAtOnce = 4

// API is all that the jobs need of the cluster.
type API interface {
	reconcile.API
	records.API
	report.API
	observe.Reader
}

// Parts are all that the jobs know of the world.
type Parts struct {
	API  API
	View *fleet.View
	// Cloud is nil without one.
	Cloud  cloud.Cloud
	Events record.EventRecorder
	Audit  func(*audit.Record)
	Clock  clock.PassiveClock
	// Namespace is the Machines'.
	Namespace string
}

// Leader is one replica's jobs. None may run before TakeOver has succeeded.
type Leader struct {
	Jobs     []*job.Job
	Verdicts *report.Verdicts
	TakeOver func(context.Context) error
}

// New starts nothing.
func New(p Parts) *Leader {
	records.InitMetrics()
	events := report.Events{Recorder: p.Events, Namespace: p.Namespace}
	verdicts := &report.Verdicts{Events: events}
	state := &records.StateKeeper{Recorder: &records.Recorder{API: p.API, View: p.View, Events: events, Clock: p.Clock}, Audit: p.Audit}
	observer := &observe.Observer{API: p.API, Clock: p.Clock}
	parts := reconcile.Parts{
		API: p.API, Cloud: p.Cloud, View: p.View, Observer: observer, Verdicts: verdicts, Records: state, Clock: p.Clock, Namespace: p.Namespace,
	}
	jobs := []*job.Job{parts.MachineJob(), parts.NodeJob(), state.Upkeep(), state.Job(), parts.HealthCheckJob()}
	jobs = append(jobs, report.Reporter{API: p.API, View: p.View, Verdicts: verdicts, Clock: p.Clock, NoCloud: p.Cloud == nil}.Jobs()...)
	if p.Cloud != nil {
		lookups := &job.Job{Name: "cloud", Workers: cloudCallsAtOnce, Run: func(ctx context.Context, key string) time.Time {
			observer.Cloud.Run(ctx, key)
			return time.Time{}
		}}
		observer.Cloud = evidence.NewAsker(p.Cloud, p.Clock, lookups.Wake)
		jobs = append(jobs, lookups)
	}
	return &Leader{Jobs: jobs, Verdicts: verdicts, TakeOver: state.TakeOver}
}
