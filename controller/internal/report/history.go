package report

import (
	"context"
	"errors"
	"slices"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/history"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/retry"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	writesPerStep = 5
	// longestSleep is for a change of the policy that alters no fact, and so wakes nobody. Looking costs no call.
	longestSleep = time.Minute
)

// historyWriter stores the faults, silences, holds, storms and changes of the policy.
type historyWriter struct {
	Reporter
	workloads *workloads
	// recorder is nil until the stored entries are read.
	recorder *history.Recorder
	// policy is the watched version at which the policy was last read, or nil before the first time.
	policy *fleet.Meta
	calls  retry.Backoff
}

// step goes on looking while calls fail, so that what happens meanwhile is written later.
func (w *historyWriter) step(ctx context.Context) time.Time {
	now := w.Clock.Now()
	mayCall := !now.Before(w.calls.At)
	if w.recorder == nil && mayCall {
		w.note(ctx, w.load(ctx, now))
	}
	if w.recorder == nil {
		return w.calls.At
	}
	holds, _ := w.Verdicts.Summary()
	var policy fleet.Meta
	var registrations []history.Registration
	w.View.Read(func(f *fleet.Fleet) {
		w.recorder.See(f, holds, now)
		registrations = w.recorder.SeeRegistrations(f, now)
		if p := f.Policy(); p != nil {
			policy = p.Meta
		}
	})
	for _, r := range registrations {
		w.Verdicts.Events.Warning(fleet.Ref{Kind: fleet.KindNode, Meta: r.Node}, "NodeRegisteredAgain", "it registered after its Machine "+
			r.Machine+" was deleted, so the instance may still run with nothing to manage it; drain the Node, and delete the instance in the cloud")
	}
	for _, silence := range w.workloads.takeNews() {
		w.recorder.SeeSilence(silence, now)
	}
	if !mayCall {
		return w.calls.At
	}
	readErr := w.readPolicy(ctx, policy, now)
	next, err := w.recorder.Flush(ctx, w.API, now, writesPerStep)
	w.note(ctx, errors.Join(readErr, err))
	return when.Earliest(next, w.calls.At, now.Add(longestSleep))
}

func (w *historyWriter) load(ctx context.Context, now time.Time) error {
	stored, err := w.API.HistoryEntries(ctx)
	if err != nil {
		return err
	}
	// Every replica writes and prunes those of admission.
	own := slices.DeleteFunc(stored, func(e v1alpha1.HistoryEntry) bool {
		return e.Spec.Type == v1alpha1.EntryAdmission || e.Spec.Type == v1alpha1.EntryIntervention
	})
	w.recorder = history.NewRecorder(own, now)
	w.workloads.inherit(own, now)
	return nil
}

// readPolicy reads live, because the fleet keeps no metadata.
func (w *historyWriter) readPolicy(ctx context.Context, watched fleet.Meta, now time.Time) error {
	if w.policy != nil && *w.policy == watched {
		return nil
	}
	p, err := w.API.WholePolicy(ctx)
	if err == nil {
		w.recorder.SeePolicy(p, w.policy == nil, now)
		w.policy = &watched
	}
	return err
}

func (w *historyWriter) note(ctx context.Context, err error) {
	w.calls.Note(err, w.Clock.Now())
	if err != nil && ctx.Err() == nil {
		metrics.HistoryFailures.Inc()
		log.FromContext(ctx).Error(err, "the history is not being stored; will try again", "at", w.calls.At)
	}
}
