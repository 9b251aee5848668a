package reconcile

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/internal/action"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// actionTimeout bounds all the calls of one action, and so the age of the facts that it rests on.
const actionTimeout = 10 * time.Second

var errRead = errors.New("a live read failed")

func (r *reconciler[F]) needsWrite(v decide.Verdict) bool {
	return r.needsRecord(v) || len(v.Annotations) > 0 || v.Withdraw != "" || v.Lapse != "" || v.Step != nil
}

func (r *reconciler[F]) needsRecord(v decide.Verdict) (needs bool) {
	if v.Repair != nil {
		r.View.Read(func(f *fleet.Fleet) {
			record, err := recordOf(f, v, time.Time{})
			needs = record != nil || err != nil
		})
	}
	return needs
}

// recordOf returns the record that a verdict calls for, or nil. An action that is only observed is recorded once.
func recordOf(f *fleet.Fleet, v decide.Verdict, now time.Time) (*fleet.Repair, error) {
	if v.Repair == nil {
		return nil, nil
	}
	a, err := action.Named(v.Repair.Action)
	if err != nil {
		return nil, err
	}
	name, outcome := a.RecordName(*v.Repair), v1alpha1.OutcomePending
	if v.State != decide.Due {
		if old := f.Repairs.Get(name); old != nil && old.Status.Outcome != v1alpha1.OutcomeAbandoned {
			return nil, nil
		}
		outcome = v1alpha1.OutcomeObserved
	}
	return &fleet.Repair{Meta: fleet.Meta{Name: name}, Created: now, Spec: *v.Repair, Status: v1alpha1.RepairStatus{Outcome: outcome}}, nil
}

// carryOut makes the writes that a verdict from watched facts asks for, if live facts agree. It returns the live verdict.
func (r *reconciler[F]) carryOut(ctx context.Context, facts F, t *tracked, v decide.Verdict) (decide.Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, actionTimeout)
	defer cancel()
	var err error
	switch {
	case r.needsRecord(v):
		if v, err = r.repair(ctx, facts, t); err == nil && v.Step != nil {
			// Only the live reads showed that the action is held, and so that a fence must move on.
			v, err = r.amend(ctx, r.rereadAll, facts, t)
		}
	case len(v.Annotations) > 0 || v.Step != nil:
		// A recheck can do harm, and a watch that has just stalled would hide a change to Observe.
		v, err = r.amend(ctx, r.rereadAll, facts, t)
	default:
		v, err = r.amend(ctx, r.rereadNode, facts, t)
	}
	if errors.Is(err, errSuperseded) || apierrors.IsNotFound(err) {
		return decide.Verdict{Revisit: r.Clock.Now().Add(job.RetryPause)}, nil
	}
	return v, err
}

// reread is one of a source's live reads.
type reread[F decide.Facts] func(context.Context, F) (F, error)

// lookAgain judges again on a live read, and one of the Node's Lease.
func (r *reconciler[F]) lookAgain(ctx context.Context, read reread[F], facts F, t *tracked) (F, decide.Verdict, error) {
	facts, err := read(ctx, facts)
	if err != nil {
		return facts, decide.Verdict{}, fmt.Errorf("%w: %w", errRead, err)
	}
	observed := r.Observer.ConfirmLease(ctx, facts, &t.tracker)
	return facts, facts.Decide(observed, r.Clock.Now()), nil
}

// amend makes the writes that need no record first: it changes annotations, withdraws an action, or moves a fence on.
func (r *reconciler[F]) amend(ctx context.Context, read reread[F], facts F, t *tracked) (decide.Verdict, error) {
	facts, v, err := r.lookAgain(ctx, read, facts, t)
	switch {
	case v.State == decide.Due:
		// The watches are behind. They will wake us when they catch up, and a quicker try would only spin.
		v.Revisit = r.Clock.Now().Add(job.RetryPause)
	case v.Step != nil:
		err = r.takeStep(ctx, facts, v)
	case v.Withdraw != "":
		err = r.withdraw(ctx, facts, v)
	case v.Lapse != "":
		if err = r.API.RemoveAnnotation(ctx, facts.Subject(), v1alpha1.AnnotationApprove); err == nil {
			r.Records.Events.Normal(facts.Subject(), "ApprovalLapsed", "its approval is removed: "+v.Lapse)
		}
	case len(v.Annotations) > 0:
		machine, _ := facts.Objects()
		err = r.API.Annotate(ctx, machine.Meta, v.Annotations)
	}
	return v, err
}

func (r *reconciler[F]) withdraw(ctx context.Context, facts F, v decide.Verdict) error {
	a, err := action.Named(v.Withdraw)
	if err != nil {
		return err
	}
	if a.Withdraw == nil {
		return fmt.Errorf("%s cannot be withdrawn", a.Name)
	}
	objects := objectsOf(facts, v)
	if err := a.Withdraw(ctx, r.API, objects); err != nil {
		return err
	}
	return r.Records.NoteWithdrawal(ctx, a, objects.References(), v.Message)
}

// repair is how every action is done: read live, record, look at the Node once more, and act under preconditions.
func (r *reconciler[F]) repair(ctx context.Context, facts F, t *tracked) (decide.Verdict, error) {
	facts, err := r.rereadAll(ctx, facts)
	if err != nil {
		return decide.Verdict{}, fmt.Errorf("%w: %w", errRead, err)
	}
	facts, v, record, err := r.reserve(facts, r.Observer.ConfirmAll(ctx, facts, &t.tracker))
	if record == nil {
		return v, err
	}
	defer r.Records.Unreserve(record.Name)
	if record, err = r.Records.Write(ctx, record); err != nil || v.State != decide.Due {
		return v, err
	}
	a, err := action.Named(record.Spec.Action)
	if err != nil || a.InSteps {
		return decide.Verdict{Revisit: r.Clock.Now()}, err
	}

	// Writing the record took time, and no precondition on the Machine covers its Node.
	facts, last, err := r.lookAgain(ctx, r.rereadNode, facts, t)
	if err != nil {
		return v, errors.Join(err, r.Records.Abandon(ctx, record, text.Error(err)))
	}
	if last.State != decide.Due || last.Repair.Action != record.Spec.Action {
		return last, r.Records.Abandon(ctx, record, "the facts changed: "+last.Message)
	}
	if err := a.Execute(ctx, r.API, objectsOf(facts, last)); err != nil {
		if refused(err) {
			err = errors.Join(err, r.Records.Abandon(ctx, record, text.Error(err)))
		}
		// Otherwise it may have been done, and the record stays pending until a read tells.
		return v, err
	}
	return decide.Verdict{}, r.Records.Complete(ctx, record)
}

// reserve makes one step of checking the limits and using them up, so that two workers cannot both take the last place.
// If it returns a record, the caller must release it.
func (r *reconciler[F]) reserve(facts F, observed decide.Observation) (_ F, v decide.Verdict, record *fleet.Repair, err error) {
	now := r.Clock.Now()
	r.View.Write(func(f *fleet.Fleet) {
		facts = facts.WithLimits(f)
		v = facts.Decide(observed, now)
		record, err = recordOf(f, v, now)
		if record != nil && !f.Reserve(record) {
			record, v.Revisit = nil, now.Add(job.SweepPause(0))
		}
	})
	return facts, v, record, err
}

func objectsOf(facts decide.Facts, v decide.Verdict) action.Objects {
	machine, node := facts.Objects()
	return action.Objects{Machine: machine, Node: node, Workload: v.Workload}
}

// refused reports whether the API server has said that it did not do it.
func refused(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code >= http.StatusBadRequest && status.Status().Code < http.StatusInternalServerError
}
