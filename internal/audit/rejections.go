package audit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

const (
	// At most writesPerTick Rejections are written each tick, whatever comes in.
	tick          = 250 * time.Millisecond
	writesPerTick = 5
	// The wait between two writes to one Rejection doubles from firstWait to longestWait.
	firstWait   = time.Second
	longestWait = 5 * time.Minute

	maxTallies  = 1000
	callTimeout = 10 * time.Second
)

var errBacklog = errors.New("too many distinct denials are waiting to be written")

// rejections gathers repeats in memory, so that the writes depend on time and not on the number of requests.
type rejections struct {
	client    client.Client
	namespace string
	log       logr.Logger
	// created counts the Rejections made since the last pruning. Only the writer touches it.
	created int

	mu      sync.Mutex
	tallies map[string]*tally
	dropped int
}

// tally is what this replica owes one Rejection.
type tally struct {
	// unwritten counts the denials since the last write, and is nil when there are none.
	unwritten *v1alpha1.Rejection
	due       time.Time
	wait      time.Duration
}

func newRejections(c client.Client, namespace string, log logr.Logger) *rejections {
	return &rejections{client: c, namespace: namespace, log: log, tallies: map[string]*tally{}}
}

func (r *rejections) add(record *Record) {
	rejection := newRejection(record, r.namespace)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.owe(rejection)
}

func (r *rejections) owe(rejection *v1alpha1.Rejection) {
	t := r.tallies[rejection.Name]
	if t == nil {
		if len(r.tallies) >= maxTallies {
			maps.DeleteFunc(r.tallies, func(_ string, t *tally) bool { return t.unwritten == nil })
		}
		if len(r.tallies) >= maxTallies {
			r.dropped++
			rejectionFailures.Inc()
			return
		}
		t = &tally{wait: firstWait}
		r.tallies[rejection.Name] = t
	}
	if t.unwritten == nil {
		t.unwritten = rejection
	} else {
		merge(t.unwritten, rejection)
	}
}

func (r *rejections) run(ctx context.Context) {
	// A write that is under way when ctx ends must finish: cut short, it may be lost or counted twice.
	writing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(flushTimeout, stop) })

	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var pruned time.Time
	for {
		select {
		case <-ctx.Done():
			r.flush(writing, time.Now().Add(longestWait), maxTallies)
			return
		case now := <-ticker.C:
			r.flush(writing, now, writesPerTick)
			if now.Sub(pruned) >= pruneEvery || r.created >= pruneAfterCreating {
				pruned, r.created = now, 0
				if err := r.prune(ctx, now); err != nil && ctx.Err() == nil {
					r.log.Error(err, "Pruning Rejections")
				}
			}
		}
	}
}

// flush writes up to limit of the Rejections that are due. One that fails waits for its next turn, with its count.
func (r *rejections) flush(ctx context.Context, now time.Time, limit int) {
	due, dropped := r.take(now, limit)
	if dropped > 0 {
		r.log.Error(errBacklog, "Dropped Rejections", "count", dropped)
	}
	for _, rejection := range due {
		if err := r.write(ctx, rejection); err != nil {
			rejectionFailures.Inc()
			r.log.Error(err, "Writing a Rejection", "name", rejection.Name)
			r.mu.Lock()
			r.owe(rejection)
			r.mu.Unlock()
		}
	}
}

func (r *rejections) take(now time.Time, limit int) (due []*v1alpha1.Rejection, dropped int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var ready []*tally
	for name, t := range r.tallies {
		switch {
		case t.unwritten == nil && now.Sub(t.due) > longestWait:
			delete(r.tallies, name)
		case t.unwritten != nil && !now.Before(t.due):
			ready = append(ready, t)
		}
	}
	slices.SortFunc(ready, func(a, b *tally) int {
		return cmp.Or(a.due.Compare(b.due), a.unwritten.Status.FirstSeen.Compare(b.unwritten.Status.FirstSeen.Time))
	})
	for _, t := range ready[:min(limit, len(ready))] {
		due = append(due, t.unwritten)
		t.unwritten, t.due, t.wait = nil, now.Add(t.wait), min(2*t.wait, longestWait)
	}
	dropped, r.dropped = r.dropped, 0
	return due, dropped
}

// write adds to the stored count under its resourceVersion, as the other replica adds to it too.
func (r *rejections) write(ctx context.Context, rejection *v1alpha1.Rejection) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, raced, func() error {
		stored := &v1alpha1.Rejection{}
		err := r.client.Get(ctx, client.ObjectKeyFromObject(rejection), stored)
		if apierrors.IsNotFound(err) {
			r.created++
			return r.client.Create(ctx, rejection.DeepCopy())
		}
		if err != nil {
			return err
		}
		merge(stored, rejection)
		return r.client.Update(ctx, stored)
	})
}
