package controller

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/probe"
)

// probeRefresh paces the reads that only colour a verdict, or that an action repeats anyway.
const probeRefresh = time.Minute

// reconciler takes one kind of object from facts to verdict to action.
type reconciler struct {
	*shared
	kind       string
	candidates func(*fleet.Fleet) []string
	gather     func(f *fleet.Fleet, name string) *decide.Case
	enqueue    func(name string)
	files      files
}

// Reconcile returns no error: a failure is part of the verdict, where operators see it.
func (r *reconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	var c *decide.Case
	r.View.Read(func(f *fleet.Fleet) { c = r.gather(f, name) })
	if c == nil {
		r.files.close(name)
		r.board.remove(r.kind, name)
		return reconcile.Result{}, nil
	}
	ctx = log.IntoContext(ctx, log.FromContext(ctx).WithValues("kind", r.kind, "name", name))
	f := r.files.open(name, c.Subject().UID)
	c.Memory = f.memory

	nextRead := r.read(ctx, c, f)
	nextAsk := r.asker.ask(ctx, c, &f.inquiry, func() { r.enqueue(name) })
	v := c.Decide(time.Now())
	if r.needsWrite(v) {
		v = r.attempt(ctx, c, f, v)
	}

	c.Remember(v, time.Now())
	f.memory = c.Memory
	r.board.post(ctx, r.kind, c.Subject(), v)
	if next := decide.Earliest(v.Revisit, nextRead, nextAsk); !next.IsZero() {
		return reconcile.Result{RequeueAfter: max(time.Until(next), time.Millisecond)}, nil
	}
	return reconcile.Result{}, nil
}

// read makes the live reads that are due, and says when the next one is.
func (r *reconciler) read(ctx context.Context, c *decide.Case, f *file) time.Time {
	now := time.Now()
	if now.Before(f.reads.at) {
		return f.reads.at
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var err error
	var next time.Time
	if due := c.LeaseDue(now); !due.IsZero() && !now.Before(due) {
		err = probe.Lease(ctx, r.Client, c)
	}
	if c.NeedsUpgradeState() {
		if err == nil && !now.Before(f.upgradeDue) {
			if c.Upgrading, err = probe.Upgrading(ctx, r.Client); err == nil {
				f.upgradeDue = now.Add(probeRefresh)
			}
		}
		next = f.upgradeDue
	}
	if c.NeedsBlockers(now) {
		if !now.Before(f.blockersDue) {
			c.Blockers, f.blockersDue = probe.Blockers(ctx, r.Client, c.Node.Name), now.Add(probeRefresh)
		}
		next = f.blockersDue
	}
	f.reads.note(err, now)
	if c.ReadError = probe.Describe(err); err != nil {
		return f.reads.at
	}
	return decide.Earliest(next, c.LeaseDue(now))
}

func (r *reconciler) needsWrite(v decide.Verdict) bool {
	return v.State == decide.Due || len(v.Notes) > 0 || v.Repair != nil && r.ledger.lacks(*v.Repair)
}

// attempt carries a verdict out unless the last try failed too lately, and returns the verdict that then stands.
func (r *reconciler) attempt(ctx context.Context, c *decide.Case, f *file, v decide.Verdict) decide.Verdict {
	if !time.Now().Before(f.writes.at) {
		fresh, err := r.carryOut(ctx, c, v)
		if f.writes.note(err, time.Now()); err == nil {
			return fresh
		}
		if !apierrors.IsConflict(err) {
			log.FromContext(ctx).Error(err, "will try again", "at", f.writes.at)
		}
	}
	v.Revisit = f.writes.at
	// A conflict is the precondition at work: the facts moved on, and the next try reads them.
	if !apierrors.IsConflict(f.writes.err) {
		v.State, v.Reason, v.Until = decide.Held, failureReason(f.writes.err), time.Time{}
		v.Message += "; but " + probe.Describe(f.writes.err)
	}
	return v
}
