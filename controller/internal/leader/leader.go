// Package leader joins the jobs that the leading replica runs.
package leader

import (
	"context"
	"time"

	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/machineguard/machineguard/controller/internal/checks"
	"github.com/machineguard/machineguard/controller/internal/events"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/controller/internal/machines"
	"github.com/machineguard/machineguard/controller/internal/nodes"
	"github.com/machineguard/machineguard/controller/internal/policystatus"
	"github.com/machineguard/machineguard/controller/internal/reconciler"
	"github.com/machineguard/machineguard/controller/internal/repairs"
	"github.com/machineguard/machineguard/controller/internal/reports"
	"github.com/machineguard/machineguard/controller/internal/scan"
	"github.com/machineguard/machineguard/controller/internal/state"
	"github.com/machineguard/machineguard/controller/internal/verdicts"
	"github.com/machineguard/machineguard/internal/action"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/observe"
)

const cloudCallsAtOnce = 4

// API is all that the jobs need of the cluster.
type API interface {
	machines.API
	repairs.API
	policystatus.API
	state.API
	checks.API
	observe.Reader
	action.Writer
}

// Parts are all that the jobs know of the world.
type Parts struct {
	API  API
	View *fleet.View
	// Cloud is nil without one.
	Cloud  cloud.Reader
	Events record.EventRecorder
	Audit  func(*audit.Record)
	Clock  clock.PassiveClock
	// Namespace is the Machines'.
	Namespace string
}

// Leader is one replica's jobs. None may run before TakeOver has succeeded.
type Leader struct {
	Jobs     []*job.Job
	Verdicts *verdicts.Latest
	records  *repairs.Recorder
	state    *state.Keeper
}

// New starts nothing.
func New(p Parts) *Leader {
	repairs.InitMetrics()
	sender := events.Sender{Recorder: p.Events, Namespace: p.Namespace}
	l := &Leader{
		Verdicts: &verdicts.Latest{Events: sender},
		records:  &repairs.Recorder{API: p.API, View: p.View, Events: sender, Clock: p.Clock},
		state:    &state.Keeper{API: p.API, View: p.View, Events: sender, Audit: p.Audit, Clock: p.Clock},
	}
	writer := &policystatus.Writer{API: p.API, View: p.View, Scanner: &scan.Scanner{View: p.View, Events: sender}, Verdicts: l.Verdicts, Clock: p.Clock}
	status := writer.Job()
	l.Verdicts.Changed = func() { status.Wake(status.Name) }

	observer := &observe.Observer{API: p.API, Clock: p.Clock}
	steps := reconciler.Steps{View: p.View, Observer: observer, Verdicts: l.Verdicts, Records: l.records, Writer: p.API, Learn: l.state.Learn, Clock: p.Clock}
	l.Jobs = []*job.Job{
		machines.Job(p.API, steps), nodes.Job(p.API, p.Namespace, steps), l.records.Upkeep(), l.state.Job(),
		checks.Job(p.API, p.View, l.Verdicts, p.Clock), reports.Job(p.View, l.Verdicts, p.Clock), status,
	}
	if p.Cloud != nil {
		lookups := &job.Job{Name: "cloud", Workers: cloudCallsAtOnce, Run: func(ctx context.Context, key string) time.Time {
			observer.Cloud.Run(ctx, key)
			return time.Time{}
		}}
		observer.Cloud, l.Jobs = evidence.NewAsker(p.Cloud, p.Clock, lookups.Wake), append(l.Jobs, lookups)
	}
	return l
}

// TakeOver learns all that the last leader did. The view must be synced.
func (l *Leader) TakeOver(ctx context.Context) error {
	if err := l.records.Reload(ctx); err != nil {
		return err
	}
	return l.state.TakeOver(ctx)
}
