// Package report shows what the other jobs found: in Events, metrics, the GuardPolicy's status and the history.
// No decision waits for it.
package report

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/clock"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/history"
	"github.com/machineguard/machineguard/internal/when"
)

// API is what this package needs of the cluster.
type API interface {
	SetPolicyStatus(ctx context.Context, status v1alpha1.GuardPolicyStatus) error
	WholePolicy(ctx context.Context) (*v1alpha1.GuardPolicy, error)
	HistoryEntries(ctx context.Context) ([]v1alpha1.HistoryEntry, error)
	history.Store
	Lease(ctx context.Context, node string) (fleet.Lease, error)
	PodsOn(ctx context.Context, node string, take func([]corev1.Pod)) error
	PodsIn(ctx context.Context, namespace string, take func([]corev1.Pod)) error
}

// pause merges a burst of changes into one write, and lets the view see that write before the next.
const pause = time.Second

// Reporter is what the jobs share.
type Reporter struct {
	API      API
	View     *fleet.View
	Verdicts *Verdicts
	Clock    clock.PassiveClock
	NoCloud  bool
}

// Jobs returns them. It must be called before any verdict is set.
func (r Reporter) Jobs() []*job.Job {
	status := job.Single("policy-status", r.Clock, pause, (&statusWriter{Reporter: r}).step)
	workloads := newWorkloads(r)
	entries := job.Single("history", r.Clock, pause, (&historyWriter{Reporter: r, workloads: workloads}).step)
	workloads.hasNews = func() { entries.Wake(entries.Name) }
	r.Verdicts.verdicts = map[key]decide.Verdict{}
	r.Verdicts.changed = func() {
		status.Wake(status.Name)
		entries.Wake(entries.Name)
	}
	return []*job.Job{job.Single("report", r.Clock, pause, r.reportUnfixable), status, workloads.job, entries}
}

// reportUnfixable reports what no action can fix: a replacement loop, an object that cannot be read, and a missing permission.
func (r Reporter) reportUnfixable(ctx context.Context) (next time.Time) {
	found := map[fleet.Ref]decide.Verdict{}
	r.View.Read(func(f *fleet.Fleet) {
		for set := range f.Sets.All() {
			if v := decide.ReportReplacementLoop(f, set, r.Clock.Now()); v.State != "" {
				found[fleet.Ref{Kind: fleet.KindMachineSet, Meta: set.Meta}] = v
				next = when.Earliest(next, v.Revisit)
			}
		}
		if v := decide.ReportLeasesForbidden(f); v.State != "" {
			found[f.Ref(fleet.KindPolicy, v1alpha1.PolicyName)] = v
		}
		if v := decide.ReportNoCloud(f); r.NoCloud && v.State != "" {
			found[f.Ref(fleet.KindPolicy, v1alpha1.PolicyName)] = v
		}
		for _, u := range f.Unreadables() {
			found[u.Ref] = decide.ReportUnreadable(u)
		}
	})
	r.Verdicts.setReports(ctx, found)
	return next
}
