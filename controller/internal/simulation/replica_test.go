package simulation

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/controller/internal/leader"
	"github.com/machineguard/machineguard/internal/world"
)

var quiet = log.IntoContext(context.Background(), logr.Discard())

// replica is one leader, from its take-over until it is killed. It runs the jobs when job.Runner would, one at a time.
type replica struct {
	*leader.Leader
	*watches
	changes <-chan struct{}
	sweeps  []sweep
	queue   []queued
	began   world.Time
}

// sweep is the state of one job's sweeps.
type sweep struct {
	job      *job.Job
	wanted   bool
	earliest world.Time
}

type queued struct {
	job *job.Job
	key string
	at  world.Time
}

// fakeClock reads the world's time.
type fakeClock struct{ world *world.World }

func (c fakeClock) Now() time.Time                  { return epoch.Add(c.world.Now) }
func (c fakeClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// takeOver starts a leader on a replica's watches. The history and the following of workloads are left out and, unless
// it is to report, so are the two other jobs that only report.
func takeOver(w *watches, reports bool) (*replica, error) {
	c := w.cluster
	r := &replica{watches: w, began: c.Now, changes: w.view.Changes()}
	parts := leader.Parts{API: c, View: r.view, Events: &record.FakeRecorder{}, Audit: c.audit, Clock: fakeClock{c.World}, Namespace: namespace}
	if c.Credentials != world.NoCredentials {
		parts.Cloud = c
	}
	r.Leader = leader.New(parts)
	for _, j := range r.Jobs {
		if j.Name != "history" && j.Name != "workloads" && (reports || j.Name != "policy-status" && j.Name != "report") {
			r.sweeps = append(r.sweeps, sweep{job: j})
		}
	}
	return r, r.TakeOver(quiet)
}

// add keeps one entry for each key, at the earliest time asked for.
func (r *replica) add(j *job.Job, key string, at world.Time) {
	for i := range r.queue {
		if q := &r.queue[i]; q.job == j && q.key == key {
			q.at = min(q.at, at)
			return
		}
	}
	r.queue = append(r.queue, queued{j, key, at})
}

// work runs all that is due, and says when there is more.
func (r *replica) work() (next world.Time, err error) {
	now := r.cluster.Now
	for round := 0; !r.cluster.crashed; round++ {
		if round > 100 {
			return 0, fmt.Errorf("at %s the jobs keep waking each other", now-world.Start)
		}
		next = r.fillQueue(now)
		ran := false
		for i := 0; i < len(r.queue) && !r.cluster.crashed; i++ {
			q := r.queue[i]
			if q.at > now {
				next = min(next, q.at)
				continue
			}
			r.queue, ran = slices.Delete(r.queue, i, i+1), true
			i--
			if again := q.job.Run(quiet, q.key); !again.IsZero() {
				r.add(q.job, q.key, max(again.Sub(epoch), now+time.Millisecond))
			}
		}
		if !ran {
			return next, nil
		}
	}
	return now, nil
}

// fillQueue adds the woken keys and those of the sweeps that are due, and says when the next sweep is.
func (r *replica) fillQueue(now world.Time) (next world.Time) {
	var changed bool
	select {
	case <-r.changes:
		changed = true
	default:
	}
	next = world.Forever
	for i := range r.sweeps {
		s := &r.sweeps[i]
		keys := s.job.TakeWoken()
		s.wanted = s.job.Sweep != nil && (s.wanted || changed)
		if s.wanted && s.earliest <= now {
			swept := s.job.Sweep()
			keys, s.wanted, s.earliest = append(keys, swept...), false, now+job.SweepPause(len(swept))
		} else if s.wanted {
			next = min(next, s.earliest)
		}
		for _, key := range keys {
			r.add(s.job, key, now)
		}
	}
	return next
}
