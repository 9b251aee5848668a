// Package records writes what machineguard keeps in the cluster: the Repairs and the State.
package records

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/report"
	"github.com/machineguard/machineguard/internal/action"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/text"
)

// API is what this package needs of the cluster.
type API interface {
	Repair(ctx context.Context, name string) (*fleet.Repair, error)
	Repairs(ctx context.Context) (fleet.Listing[*fleet.Repair], error)
	CreateRepair(ctx context.Context, r *fleet.Repair) (*fleet.Repair, error)
	SetRepairSpec(ctx context.Context, r fleet.Meta, spec v1alpha1.RepairSpec) (*fleet.Repair, error)
	SetRepairStatus(ctx context.Context, r fleet.Meta, status v1alpha1.RepairStatus) (*fleet.Repair, error)
	DeleteRepair(ctx context.Context, r fleet.Meta) error
	Machine(ctx context.Context, name string) (*fleet.Machine, error)
	Node(ctx context.Context, name string) (*fleet.Node, error)
	Workload(ctx context.Context, node string, withAttachments bool) (fleet.Workload, error)
	State(ctx context.Context) (*fleet.StoredState, error)
	SaveState(ctx context.Context, s *fleet.State, version string) (*fleet.StoredState, error)
	CreatePolicy(ctx context.Context, like fleet.RememberedPolicy) error
}

// Recorder writes the Repairs. Each write goes straight into the view, so the limits never wait for a watch.
type Recorder struct {
	API    API
	View   *fleet.View
	Events report.Events
	Clock  clock.PassiveClock
}

// InitMetrics starts every series at 0, because one that starts at 1 shows no increase.
func InitMetrics() {
	for _, a := range action.All {
		for _, outcome := range []v1alpha1.RepairOutcome{v1alpha1.OutcomeExecuted, v1alpha1.OutcomeAbandoned, v1alpha1.OutcomeObserved} {
			metrics.Repairs.WithLabelValues(string(a.Name), string(outcome))
		}
	}
}

// Find returns the named record, or nil.
func (r *Recorder) Find(name string) (record *fleet.Repair) {
	r.View.Read(func(f *fleet.Fleet) { record = f.Repairs.Get(name) })
	return record
}

// Unreserve gives up a record that was reserved in the fleet.
func (r *Recorder) Unreserve(name string) { r.View.Write(func(f *fleet.Fleet) { f.Unreserve(name) }) }

// Write stores a reserved record in place of any earlier one of its name, and returns it as stored.
func (r *Recorder) Write(ctx context.Context, record *fleet.Repair) (*fleet.Repair, error) {
	if old := r.Find(record.Name); old != nil {
		if old.Status.Outcome == v1alpha1.OutcomePending {
			stored, err := r.API.SetRepairSpec(ctx, old.Meta, record.Spec)
			return stored, r.keep(ctx, old.Name, stored, err)
		}
		// Replacements are told by the record's creation time, so a new try needs a new record.
		if err := r.discard(ctx, old); err != nil {
			return nil, err
		}
	}
	stored, err := r.API.CreateRepair(ctx, record)
	if err = r.keep(ctx, record.Name, stored, err); err == nil {
		r.announce(ctx, stored)
	}
	return stored, err
}

// Complete notes that the action was done.
func (r *Recorder) Complete(ctx context.Context, record *fleet.Repair) error {
	return r.setStatus(ctx, record, v1alpha1.RepairStatus{
		Outcome: v1alpha1.OutcomeExecuted, ExecutedAt: &metav1.MicroTime{Time: r.Clock.Now()},
	})
}

// Abandon notes that it was not.
func (r *Recorder) Abandon(ctx context.Context, record *fleet.Repair, why string) error {
	return r.setStatus(ctx, record, v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeAbandoned, Message: text.Clip(why, 1024)})
}

// NoteWithdrawal tells that an action was taken back. Its record is abandoned only if that undid all of it.
func (r *Recorder) NoteWithdrawal(ctx context.Context, a *action.Action, of v1alpha1.RepairSpec, why string) error {
	status, tell := v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeAbandoned, Message: text.Clip("withdrawn: "+why, 1024)}, r.Events.Normal
	if a.LeavesBehind != "" {
		status, tell = v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeExecuted, Message: why + " after " + a.LeavesBehind}, r.Events.Warning
	}
	tell(a.Target(of), string(a.Name)+"Withdrawn", status.Message)
	record := r.Find(a.RecordName(of))
	if record == nil {
		return nil
	}
	if status.Outcome == v1alpha1.OutcomeExecuted {
		status.ExecutedAt = &metav1.MicroTime{Time: record.At()}
	}
	return r.setStatus(ctx, record, status)
}

func (r *Recorder) setStatus(ctx context.Context, record *fleet.Repair, status v1alpha1.RepairStatus) error {
	_, err := r.Advance(ctx, record, status)
	return err
}

// Advance gives a record its next status, and returns it as stored. It outlives the caller's context: what has happened
// should be recorded even at shutdown.
func (r *Recorder) Advance(ctx context.Context, record *fleet.Repair, status v1alpha1.RepairStatus) (*fleet.Repair, error) {
	ctx = context.WithoutCancel(ctx)
	stored, err := r.API.SetRepairStatus(ctx, record.Meta, status)
	if err = r.keep(ctx, record.Name, stored, err); err == nil && status.Outcome != record.Status.Outcome {
		r.announce(ctx, stored)
	}
	return stored, err
}

func (r *Recorder) discard(ctx context.Context, record *fleet.Repair) error {
	if err := r.API.DeleteRepair(ctx, record.Meta); err != nil {
		return r.keep(ctx, record.Name, nil, err)
	}
	r.View.Write(func(f *fleet.Fleet) { f.Repairs.Delete(record.Name, record.ResourceVersion) })
	return nil
}

// keep puts the result of a write in the view. After an error that shows the view to be wrong it reads the record,
// so that the next try can succeed.
func (r *Recorder) keep(ctx context.Context, name string, stored *fleet.Repair, err error) error {
	known := err == nil
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		var readErr error
		stored, readErr = r.API.Repair(ctx, name)
		known = readErr == nil
	}
	switch {
	case known && stored == nil:
		r.View.Write(func(f *fleet.Fleet) { f.Repairs.Delete(name, "") })
	case known:
		r.View.Write(func(f *fleet.Fleet) { f.Repairs.Put(stored) })
	}
	if apierrors.IsNotFound(err) {
		return errors.New(err.Error()) // Not to be mistaken for the Machine being gone.
	}
	return err
}

// announce tells of a record's new outcome.
func (r *Recorder) announce(ctx context.Context, record *fleet.Repair) {
	spec, outcome := record.Spec, record.Status.Outcome
	log.FromContext(ctx).Info("repair", "repair", record.Name, "action", spec.Action, "outcome", outcome,
		"reason", spec.Reason, "evidence", spec.Evidence, "providerError", spec.ProviderError, "message", record.Status.Message)
	if outcome != v1alpha1.OutcomePending {
		metrics.Repairs.WithLabelValues(string(spec.Action), string(outcome)).Inc()
	}
	if a, err := action.Named(spec.Action); err == nil && outcome == v1alpha1.OutcomeExecuted {
		r.Events.Normal(a.Target(spec), string(spec.Action), fmt.Sprintf("%s (Repair %s)", decide.Account(spec), record.Name))
	}
}
