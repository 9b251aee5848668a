package decide

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// CheckReview is what the stock controller is about to do under one health check, and what will come of it.
type CheckReview struct {
	Check fleet.Ref
	// Refused is the hold that reports the deletions that are being refused; the zero Verdict if there are none.
	Refused Verdict
	// Kept is of the Machines that use up its budget, and that it would have deleted but for a refusal, now or earlier.
	Kept []fleet.Refusal
	// Overdue is the latest time at which a Machine fell due that the check may delete; zero if there is none.
	Overdue time.Time
	// Next is when a timeout or a refusal next runs out.
	Next time.Time
}

// stockTimerSlack is what the stock controller adds to each of its own timers.
const stockTimerSlack = time.Second

// MayWakeChecks reports whether the health checks may be touched to wake the stock controller. That makes up for our
// own refusals, so it goes on wherever they do: in Observe mode, and without a policy.
func MayWakeChecks(f *fleet.Fleet) bool {
	refuses := func(r config.Repair) bool {
		return r.HealthCheckDeletes == v1alpha1.DeletesRefuse || r.HealthCheckDeletes == v1alpha1.DeletesGuard && !firstRollout(f)
	}
	return len(f.Stalled()) == 0 && f.Config().Anywhere(refuses)
}

// ReviewChecks says that of every health check, in order of name.
func ReviewChecks(f *fleet.Fleet, now time.Time) (reviews []CheckReview) {
	for _, h := range f.Checks.Sorted() {
		reviews = append(reviews, reviewCheck(f, h, now))
	}
	return reviews
}

func reviewCheck(f *fleet.Fleet, h *fleet.HealthCheck, now time.Time) CheckReview {
	review := CheckReview{Check: fleet.Ref{Kind: fleet.KindHealthCheck, Meta: h.Meta}, Kept: assess.StillKept(f, h)}
	var refused, whys []string
	for _, x := range assess.DeletionsOf(f, h) {
		due := x.Due.Add(stockTimerSlack)
		if now.Before(x.Due) {
			review.Next = when.Earliest(review.Next, due)
			continue
		}
		// One that was short-circuited first would not delete it, whatever we might answer.
		if x.Outcome != assess.Deletes && assess.BlockedChecks.Of(f)[x.Machine.Name] != (assess.BlockedCheck{Name: h.Name}) {
			continue
		}
		switch r := FactsOf(f, x.Machine).CheckDelete(now); {
		case r.Stands():
			refused, whys = append(refused, x.Machine.Name), append(whys, r.WithCommand())
			review.Next = when.Earliest(review.Next, r.Until)
			// Stalled watches may hide that the check is short-circuited, and so would never have tried.
			if r.Keeps() && len(f.Stalled()) == 0 && !assess.KeptFrom(f, h, x.Machine) {
				review.Kept = append(review.Kept, fleet.NewRefusal(x.Machine, h, now))
			}
		case x.Outcome != assess.Deletes:
		case now.Before(due):
			review.Next = when.Earliest(review.Next, due)
		default:
			review.Overdue = when.Latest(review.Overdue, due)
		}
	}
	if len(refused) > 0 {
		review.Refused = hold(HealthCheckRefused,
			"its deletion of Machine %s is refused, which uses up %d of the %d that it allows to be unhealthy. For %s, %s",
			text.List(refused, 3), len(refused), assess.BudgetOf(f, h).Budget, refused[0], whys[0])
	}
	return review
}
