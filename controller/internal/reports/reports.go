// Package reports is the job that reports what no action can mend: a MachineSet whose new Machines keep being deleted
// before they join, an object that cannot be read, and a missing permission.
package reports

import (
	"context"
	"time"

	"k8s.io/utils/clock"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/controller/internal/verdicts"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

// Job returns the job.
func Job(view *fleet.View, latest *verdicts.Latest, c clock.PassiveClock) *job.Job {
	return job.Single("report", c, time.Second, func(ctx context.Context) (next time.Time) {
		found := map[fleet.Ref]decide.Verdict{}
		view.Read(func(f *fleet.Fleet) {
			for set := range f.Sets.All() {
				if v := decide.ReportReplacementLoop(f, set, c.Now()); v.State != "" {
					found[fleet.Ref{Kind: fleet.KindMachineSet, Meta: set.Meta}], next = v, when.Earliest(next, v.Revisit)
				}
			}
			if v := decide.ReportLeasesForbidden(f); v.State != "" {
				found[fleet.Ref{Kind: fleet.KindPolicy, Meta: fleet.Meta{Name: v1alpha1.PolicyName, UID: f.Policies.UID(v1alpha1.PolicyName)}}] = v
			}
			for _, u := range f.Unreadables() {
				found[u.Ref] = decide.ReportUnreadable(u)
			}
		})
		latest.SetReports(ctx, found)
		return next
	})
}
