// Package history is the job that stores the faults, holds, storms and changes of the policy. No other job waits for it.
package history

import (
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/controller/internal/verdicts"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/history"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/retry"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	pause         = time.Second
	writesPerStep = 5
	// longestSleep is for a change of the policy that alters no fact, and so wakes nobody. Looking costs no call.
	longestSleep = time.Minute
)

// API is what this package needs of the cluster.
type API interface {
	WholePolicy(ctx context.Context) (*v1alpha1.GuardPolicy, error)
	HistoryEntries(ctx context.Context) ([]v1alpha1.HistoryEntry, error)
	SaveHistoryEntry(ctx context.Context, name string, spec v1alpha1.HistoryEntrySpec, exists bool) error
	DeleteHistoryEntry(ctx context.Context, name string) error
}

type keeper struct {
	api      API
	view     *fleet.View
	verdicts *verdicts.Latest
	clock    clock.PassiveClock

	// recorder is nil until the stored entries are read.
	recorder *history.Recorder
	// policy is the watched version at which the policy was last read, or nil before the first time.
	policy *fleet.Meta
	calls  retry.Backoff
}

// Job returns the job. It must be made before any verdict is set.
func Job(api API, view *fleet.View, latest *verdicts.Latest, c clock.PassiveClock) *job.Job {
	j := job.Single("history", c, pause, (&keeper{api: api, view: view, verdicts: latest, clock: c}).step)
	others := latest.Changed
	latest.Changed = func() {
		others()
		j.Wake(j.Name)
	}
	return j
}

// step goes on looking while calls fail, so that what happens meanwhile is written later.
func (k *keeper) step(ctx context.Context) time.Time {
	now := k.clock.Now()
	mayCall := !now.Before(k.calls.At)
	if k.recorder == nil && mayCall {
		k.note(ctx, k.load(ctx, now))
	}
	if k.recorder == nil {
		return k.calls.At
	}
	holds, _ := k.verdicts.Summary()
	var policy fleet.Meta
	k.view.Read(func(f *fleet.Fleet) {
		k.recorder.See(f, holds, now)
		if p := f.Policy(); p != nil {
			policy = p.Meta
		}
	})
	if !mayCall {
		return k.calls.At
	}
	readErr := k.readPolicy(ctx, policy, now)
	next, err := k.recorder.Flush(history.Store{
		Save: func(name string, spec v1alpha1.HistoryEntrySpec, exists bool) error {
			return k.api.SaveHistoryEntry(ctx, name, spec, exists)
		},
		Delete: func(name string) error { return k.api.DeleteHistoryEntry(ctx, name) },
	}, now, writesPerStep)
	k.note(ctx, errors.Join(readErr, err))
	return when.Earliest(next, k.calls.At, now.Add(longestSleep))
}

func (k *keeper) load(ctx context.Context, now time.Time) error {
	stored, err := k.api.HistoryEntries(ctx)
	if err == nil {
		// Every replica writes and prunes those of admission.
		k.recorder = history.NewRecorder(slices.DeleteFunc(stored, func(e v1alpha1.HistoryEntry) bool { return e.Spec.Type == v1alpha1.EntryAdmission }), now)
	}
	return err
}

// readPolicy reads live, because the fleet keeps no metadata.
func (k *keeper) readPolicy(ctx context.Context, watched fleet.Meta, now time.Time) error {
	if k.policy != nil && *k.policy == watched {
		return nil
	}
	p, err := k.api.WholePolicy(ctx)
	if err == nil {
		k.recorder.SeePolicy(p, k.policy == nil, now)
		k.policy = &watched
	}
	return err
}

func (k *keeper) note(ctx context.Context, err error) {
	if k.calls.Note(err, k.clock.Now()); err != nil && ctx.Err() == nil {
		metrics.HistoryFailures.Inc()
		log.FromContext(ctx).Error(err, "the history is not being stored; will try again", "at", k.calls.At)
	}
}
