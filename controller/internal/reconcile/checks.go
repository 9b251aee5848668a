package reconcile

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	pause = 500 * time.Millisecond
	// wakeAgainAfter paces the wake-ups for a Machine that stays overdue.
	wakeAgainAfter = 10 * time.Second
	// longestRetry outlasts the 1000 s to which the stock controller's retries slow down.
	longestRetry = 20 * time.Minute
)

// HealthCheckJob reports the health checks whose deletions are being refused. It also wakes the stock controller, which
// after a refusal sets no timer for any of that check's Machines.
func (p Parts) HealthCheckJob() *job.Job {
	return job.Single("health-check", p.Clock, pause, (&waker{Parts: p}).step)
}

type waker struct {
	Parts
	// known is nil until the first step.
	known map[string]wakeState
}

// wakeState is what is kept of one health check.
type wakeState struct {
	// refusing is true if a deletion was being refused at the last step.
	refusing bool
	// mayBeAsleepUntil is when the stock controller has surely retried since the last refusal.
	mayBeAsleepUntil time.Time
	woken            time.Time
}

func (j *waker) step(ctx context.Context) (next time.Time) {
	now := j.Clock.Now()
	var reviews []decide.CheckReview
	var mayWrite bool
	j.View.Read(func(f *fleet.Fleet) { reviews, mayWrite = decide.ReviewChecks(f, now), decide.MayWakeChecks(f) })
	next = j.noteKept(reviews, now)

	known := make(map[string]wakeState, len(reviews))
	for _, o := range reviews {
		c := j.known[o.Check.Name]
		j.Verdicts.Set(ctx, o.Check, o.Refused)
		// A new leader cannot know what the last one refused.
		if c.refusing || j.known == nil || o.Refused.State != "" {
			c.mayBeAsleepUntil = now.Add(longestRetry)
		}
		c.refusing = o.Refused.State != ""
		if mayWrite && !o.Overdue.IsZero() && now.Before(c.mayBeAsleepUntil) {
			c.woken = j.wake(ctx, o, c.woken, now)
			next = when.Earliest(next, c.woken.Add(wakeAgainAfter))
		}
		known[o.Check.Name], next = c, when.Earliest(next, o.Next)
	}
	for name := range j.known {
		if _, still := known[name]; !still {
			j.Verdicts.Set(ctx, fleet.Ref{Kind: fleet.KindHealthCheck, Meta: fleet.Meta{Name: name}}, decide.Verdict{})
		}
	}
	j.known = known
	return next
}

func (j *waker) noteKept(reviews []decide.CheckReview, now time.Time) (again time.Time) {
	var kept []fleet.Refusal
	for _, review := range reviews {
		kept = append(kept, review.Kept...)
	}
	j.View.Write(func(f *fleet.Fleet) { again = f.SetKept(kept, now) })
	return again
}

// wake returns when the check was last woken, or that was last tried.
func (j *waker) wake(ctx context.Context, o decide.CheckReview, last, now time.Time) time.Time {
	if !last.Before(o.Overdue) && now.Sub(last) < wakeAgainAfter {
		return last
	}
	if err := j.API.WakeHealthCheck(ctx, o.Check.Name, now); err != nil {
		log.FromContext(ctx).Error(err, "will try again")
	}
	return now
}
