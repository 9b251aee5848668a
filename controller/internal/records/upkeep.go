package records

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/internal/action"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	pause      = 500 * time.Millisecond
	pruneEvery = 10 * time.Minute
)

// upkeep looks after the Repairs once they are written: it settles interrupted ones, notes replacements and prunes.
// It leaves alone a Repair whose action it does not know.
type upkeep struct {
	*Recorder
	pruneAt time.Time
}

// Upkeep returns the job that looks after the Recorder's Repairs.
func (r *Recorder) Upkeep() *job.Job {
	return job.Single("repair", r.Clock, pause, (&upkeep{Recorder: r}).step)
}

func (u *upkeep) step(ctx context.Context) time.Time {
	now := u.Clock.Now()
	var pending, ownerless, prunable []*fleet.Repair
	var changes []decide.StatusChange
	var next time.Time
	u.View.Read(func(f *fleet.Fleet) {
		pending, changes, next = unfinished(f, now)
		ownerless = slices.DeleteFunc(slices.Clone(f.OpenFences()), func(r *fleet.Repair) bool { return owns(f.MachineWith(r.Instance()), r) })
		if !now.Before(u.pruneAt) {
			prunable, u.pruneAt = decide.Prunable(f, now), now.Add(pruneEvery)
		}
	})

	var failures []error
	for _, r := range pending {
		again, err := u.settle(ctx, r)
		next, failures = when.Earliest(next, again), append(failures, err)
	}
	for _, r := range ownerless {
		failures = append(failures, u.endFence(ctx, r))
	}
	for _, change := range changes {
		failures = append(failures, u.apply(ctx, change))
	}
	for _, r := range prunable {
		if _, unknown := action.Named(r.Spec.Action); unknown == nil {
			failures = append(failures, u.discard(ctx, r))
		}
	}
	if err := errors.Join(failures...); err != nil {
		log.FromContext(ctx).Error(err, "will try again")
		return now.Add(job.RetryPause)
	}
	return when.Earliest(next, u.pruneAt)
}

// unfinished finds the pending records, and what has become of the deletions' replacements.
func unfinished(f *fleet.Fleet, now time.Time) (pending []*fleet.Repair, changes []decide.StatusChange, next time.Time) {
	var pools []types.UID
	for r := range f.Repairs.All() {
		if r.Status.Outcome == v1alpha1.OutcomePending {
			pending = append(pending, r)
		} else if decide.AwaitsReplacement(r) {
			pools = append(pools, r.Spec.Pool.UID)
		}
	}
	slices.SortFunc(pending, fleet.Older)
	slices.Sort(pools)
	for _, pool := range slices.Compact(pools) {
		found, again := decide.NoteReplacements(decide.LimitFactsOf(f, pool), now)
		changes, next = append(changes, found...), when.Earliest(next, again)
	}
	return pending, changes, next
}

func (u *upkeep) apply(ctx context.Context, c decide.StatusChange) error {
	if err := u.setStatus(ctx, c.Record, c.Status); err != nil {
		return err
	}
	replacement, since := c.Status.Replacement, c.Record.Spec.TroubleSince
	justJoined := c.Record.Status.Replacement == nil && replacement != nil && replacement.Result == v1alpha1.ReplacementJoined
	if justJoined && since != nil && !c.Record.ByHealthCheck() {
		metrics.TimeToHeal.Observe(u.Clock.Since(since.Time).Seconds())
	}
	return nil
}

// settle finds out what became of a pending record that no worker is busy with.
func (u *upkeep) settle(ctx context.Context, r *fleet.Repair) (time.Time, error) {
	a, unknown := action.Named(r.Spec.Action)
	if unknown != nil || a.InSteps {
		return time.Time{}, nil // The version that wrote it will settle it, or the job that takes its steps.
	}
	var reserved bool
	u.View.Write(func(f *fleet.Fleet) { reserved = f.Repairs.Get(r.Name) == r && f.Reserve(r) })
	if !reserved {
		return u.Clock.Now().Add(job.RetryPause), nil
	}
	defer u.Unreserve(r.Name)
	objects, err := u.readObjects(ctx, a, r.Spec)
	if err != nil {
		return time.Time{}, err
	}
	status, again := decide.Settle(r, a.TookEffect(r.Spec, objects), u.Clock.Now())
	if status.Outcome == v1alpha1.OutcomePending {
		return again, nil
	}
	return again, u.setStatus(ctx, r, status)
}

// owns reports whether a Machine, which may be nil, is the one that carries a fence on.
func owns(m *fleet.Machine, fence *fleet.Repair) bool {
	return m != nil && m.Instance() == fence.Instance() && !evidence.OfAnEarlierMachine(fence, m)
}

// endFence ends one whose Machine is gone. Its instance is left as it is.
func (u *upkeep) endFence(ctx context.Context, r *fleet.Repair) error {
	m, err := u.API.Machine(ctx, r.Spec.Machine.Name)
	if err != nil || owns(m, r) {
		return err
	}
	why := "its Machine is gone"
	if m != nil && m.UID == r.Spec.Machine.UID {
		why = "its Machine has been given another instance, and this one is left as it is"
	}
	return u.setStatus(ctx, r, decide.EndFence(r.Status, why, u.Clock.Now()))
}

func (u *upkeep) readObjects(ctx context.Context, a *action.Action, spec v1alpha1.RepairSpec) (o action.Objects, err error) {
	if o.Machine, err = u.API.Machine(ctx, spec.Machine.Name); err == nil {
		o.Node, err = u.API.Node(ctx, spec.Node.Name)
	}
	if err == nil && a.OnWorkload {
		o.Workload, err = u.API.Workload(ctx, spec.Node.Name, o.Node == nil)
	}
	return o, err
}
