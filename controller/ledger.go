package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/text"
)

// ledger writes the Repairs. Each write goes straight into the view, so the limits never wait for a watch.
type ledger struct {
	Options
	// limits makes one step of checking the limits and recording the deletion that uses them up.
	limits sync.Mutex
	// claimed holds the names of the records that a worker is busy with.
	claimed sync.Map
}

func newLedger(options Options) *ledger {
	for _, action := range []v1alpha1.RepairAction{v1alpha1.ActionDeleteMachine, v1alpha1.ActionSkipDrain, v1alpha1.ActionDeleteNode} {
		for _, outcome := range []v1alpha1.RepairOutcome{v1alpha1.OutcomeExecuted, v1alpha1.OutcomeAbandoned, v1alpha1.OutcomeObserved} {
			metrics.Repairs.WithLabelValues(string(action), string(outcome))
		}
	}
	return &ledger{Options: options}
}

func (l *ledger) claim(name string) bool {
	_, taken := l.claimed.LoadOrStore(name, true)
	return !taken
}

func (l *ledger) release(name string) { l.claimed.Delete(name) }

func (l *ledger) find(name string) (r *fleet.Repair) {
	l.View.Read(func(f *fleet.Fleet) { r = f.Repairs.Get(name) })
	return r
}

// lacks reports whether an action that is only observed has yet to be recorded.
func (l *ledger) lacks(spec v1alpha1.RepairSpec) bool {
	r := l.find(decide.RecordName(spec))
	return r == nil || r.Status.Outcome == v1alpha1.OutcomeAbandoned
}

// open decides on the latest records and writes the verdict's own.
// It returns the record only if the action may go ahead, and the caller must then release it.
func (l *ledger) open(ctx context.Context, c *decide.Case) (decide.Verdict, *fleet.Repair, error) {
	if !c.Orphan && !c.Machine.Deleting() {
		l.limits.Lock()
		defer l.limits.Unlock()
		l.View.Read(func(f *fleet.Fleet) { c.History = decide.HistoryOf(f, c.Machine.SetUID) })
	}
	v := c.Decide(time.Now())
	if v.Repair == nil || v.State != decide.Due && !l.lacks(*v.Repair) {
		return v, nil, nil
	}
	name := decide.RecordName(*v.Repair)
	if !l.claim(name) {
		v.Revisit = time.Now().Add(sweepPause)
		return v, nil, nil
	}
	outcome := v1alpha1.OutcomePending
	if v.State != decide.Due {
		outcome = v1alpha1.OutcomeObserved
	}
	record, err := l.write(ctx, name, *v.Repair, outcome)
	if err != nil || outcome == v1alpha1.OutcomeObserved {
		l.release(name)
		return v, nil, err
	}
	return v, record, nil
}

func (l *ledger) write(ctx context.Context, name string, spec v1alpha1.RepairSpec, outcome v1alpha1.RepairOutcome) (*fleet.Repair, error) {
	if old := l.find(name); old != nil {
		if old.Status.Outcome == v1alpha1.OutcomePending {
			return l.patch(ctx, old, jsonpatch.NewOperation("add", "/spec", spec))
		}
		// Replacements are told by the record's creation time, so a new try needs a new record.
		if err := l.discard(ctx, old); err != nil {
			return nil, err
		}
	}
	object := l.object(name)
	object.Spec, object.Status.Outcome = spec, outcome
	if err := l.Client.Create(ctx, object); err != nil {
		return nil, l.failed(ctx, name, "writing", err)
	}
	record := l.keep(object)
	l.announce(ctx, record)
	return record, nil
}

func (l *ledger) complete(ctx context.Context, r *fleet.Repair) error {
	return l.setStatus(ctx, r, v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeExecuted, ExecutedAt: &metav1.MicroTime{Time: time.Now()}})
}

func (l *ledger) abandon(ctx context.Context, r *fleet.Repair, why string) error {
	return l.setStatus(ctx, r, v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeAbandoned, Message: text.Clip(why, 1024)})
}

// setStatus outlives the caller's context: what has happened should be recorded even at shutdown.
func (l *ledger) setStatus(ctx context.Context, r *fleet.Repair, status v1alpha1.RepairStatus) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()
	updated, err := l.patch(ctx, r, jsonpatch.NewOperation("add", "/status", status))
	if err == nil && status.Outcome != r.Status.Outcome {
		l.announce(ctx, updated)
	}
	return err
}

func (l *ledger) patch(ctx context.Context, r *fleet.Repair, change jsonpatch.Operation) (*fleet.Repair, error) {
	body, err := json.Marshal([]jsonpatch.Operation{jsonpatch.NewOperation("replace", "/metadata/resourceVersion", r.ResourceVersion), change})
	object := l.object(r.Name)
	if err == nil {
		err = l.Client.Patch(ctx, object, client.RawPatch(types.JSONPatchType, body))
	}
	if err != nil {
		return nil, l.failed(ctx, r.Name, "updating", err)
	}
	return l.keep(object), nil
}

func (l *ledger) discard(ctx context.Context, r *fleet.Repair) error {
	err := l.Client.Delete(ctx, l.object(r.Name), client.Preconditions{UID: &r.UID, ResourceVersion: &r.ResourceVersion})
	if client.IgnoreNotFound(err) != nil {
		return l.failed(ctx, r.Name, "deleting", err)
	}
	l.View.Write(func(f *fleet.Fleet) { f.Repairs.Delete(r.Name, r.ResourceVersion) })
	return nil
}

// failed brings the view up to date after a write that shows it to be wrong, so that the next try can succeed.
func (l *ledger) failed(ctx context.Context, name, doing string, err error) error {
	if apierrors.IsAlreadyExists(err) || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		object := l.object(name)
		switch readErr := l.Client.Get(ctx, client.ObjectKeyFromObject(object), object); {
		case readErr == nil:
			l.keep(object)
		case apierrors.IsNotFound(readErr):
			l.View.Write(func(f *fleet.Fleet) { f.Repairs.Delete(name, "") })
		}
	}
	if apierrors.IsNotFound(err) {
		err = errors.New(err.Error()) // Not to be mistaken for the Machine being gone.
	}
	return fmt.Errorf("%s Repair %s: %w", doing, name, err)
}

func (l *ledger) object(name string) *v1alpha1.Repair {
	return &v1alpha1.Repair{ObjectMeta: metav1.ObjectMeta{Namespace: l.Namespace, Name: name}}
}

func (l *ledger) keep(object *v1alpha1.Repair) *fleet.Repair {
	r := fleet.NewRepair(object)
	l.View.Write(func(f *fleet.Fleet) { f.Repairs.Put(r) })
	return r
}

// announce tells of a record's new outcome.
func (l *ledger) announce(ctx context.Context, r *fleet.Repair) {
	spec, outcome := r.Spec, r.Status.Outcome
	log.FromContext(ctx).Info("repair", "repair", r.Name, "action", spec.Action, "outcome", outcome,
		"reason", spec.Reason, "evidence", spec.Evidence, "providerError", spec.ProviderError, "message", r.Status.Message)
	if outcome != v1alpha1.OutcomePending {
		metrics.Repairs.WithLabelValues(string(spec.Action), string(outcome)).Inc()
	}
	if outcome == v1alpha1.OutcomeExecuted {
		kind, target := kindMachine, decide.Target(spec)
		if spec.Action == v1alpha1.ActionDeleteNode {
			kind = kindNode
		}
		l.event(kind, fleet.Meta{Name: target.Name, UID: target.UID}, corev1.EventTypeNormal, string(spec.Action),
			fmt.Sprintf("%s (Repair %s)", decide.Account(spec), r.Name))
	}
}
