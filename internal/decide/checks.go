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

// CheckOutlook is what the stock controller is about to do under one health check, and what will come of it.
type CheckOutlook struct {
	Check fleet.Ref
	// Refused is the hold that reports the deletions that are being refused; the zero Verdict if there are none.
	Refused Verdict
	// Overdue is the latest time at which a Machine fell due that the check may delete; zero if there is none.
	Overdue time.Time
	// Next is when a timeout or a refusal next runs out.
	Next time.Time
}

// stockTimerSlack is what the stock controller adds to each of its own timers.
const stockTimerSlack = time.Second

// MayWakeChecks reports whether the health checks may be touched to wake the stock controller. That makes up for our
// own refusals, so it goes on without a policy or a watch.
func MayWakeChecks(f *fleet.Fleet) bool {
	c := f.Config()
	return c.Repair.Mode != v1alpha1.RepairObserve && c.Anywhere(func(r config.Repair) bool { return r.HealthCheckDeletes != v1alpha1.DeletesAllow })
}

// CheckOutlooks says that of every health check, in order of name.
func CheckOutlooks(f *fleet.Fleet, now time.Time) (outlooks []CheckOutlook) {
	for _, h := range f.Checks.Sorted() {
		outlooks = append(outlooks, outlookOf(f, h, now))
	}
	return outlooks
}

func outlookOf(f *fleet.Fleet, h *fleet.HealthCheck, now time.Time) CheckOutlook {
	o := CheckOutlook{Check: fleet.Ref{Kind: fleet.KindHealthCheck, Meta: h.Meta}}
	var refused, whys []string
	for _, x := range assess.ActionsOf(f, h) {
		if h.Check.RemediatesExternally() {
			continue
		}
		if due := x.Due.Add(stockTimerSlack); now.Before(due) {
			o.Next = when.Earliest(o.Next, due)
		} else if r := FactsOf(f, x.Machine).CheckDelete(now); r.Stands() {
			refused, whys = append(refused, x.Machine.Name), append(whys, r.WithCommand())
			o.Next = when.Earliest(o.Next, r.Until)
		} else {
			o.Overdue = when.Latest(o.Overdue, due)
		}
	}
	if len(refused) > 0 {
		o.Refused = hold(HealthCheckRefused,
			"its deletion of Machine %s is refused, which uses up %d of the %d that it allows to be unhealthy. For %s, %s",
			text.List(refused, 3), len(refused), assess.BudgetOf(f, h).Budget, refused[0], whys[0])
	}
	return o
}
