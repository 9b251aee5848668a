package assess

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

// A Machine is kept if a health check would have deleted it but for our refusal. It goes on using up that check's budget.

// seenWithin outlasts a change of leader, during which a refusal can go unseen.
const seenWithin = 2 * time.Minute

func isKept(f *fleet.Fleet, machine types.UID) bool {
	_, kept := slices.BinarySearch(f.State().Kept, machine)
	return kept
}

// StillKept returns the kept Machines that still use up a stored check's budget.
func StillKept(f *fleet.Fleet, h *fleet.HealthCheck) (kept []types.UID) {
	if len(f.State().Kept) == 0 {
		return nil
	}
	for _, use := range budgets.Of(f)[h.Name]().UsedBy {
		if isKept(f, use.uid) {
			kept = append(kept, use.uid)
		}
	}
	return kept
}

// withinBudgetButForKept counts the Machines that had become unhealthy by a time, or all if that is zero.
func withinBudgetButForKept(f *fleet.Fleet, h *fleet.HealthCheck, by time.Time) bool {
	budget, used := budgets.Of(f)[h.Name](), 0
	for _, use := range budget.UsedBy {
		if !isKept(f, use.uid) && (by.IsZero() || !use.since.After(by)) {
			used++
		}
	}
	return used <= budget.Budget
}

// WouldHaveDeleted reports whether a stored check, left alone, would have deleted a Machine of DeletionsOf that is due.
// One that was short-circuited first would not, whatever we might have answered.
func WouldHaveDeleted(f *fleet.Fleet, h *fleet.HealthCheck, x Forecast, now time.Time) bool {
	return x.Outcome == Deletes || isKept(f, x.Machine.UID) ||
		withinBudgetButForKept(f, h, when.Latest(when.Latest(x.Due, x.since), now.Add(-seenWithin)))
}

// BlockedChecks names, by Machine, a check that would delete it in time if kept Machines did not short-circuit it.
var BlockedChecks = fleet.Derive(func(f *fleet.Fleet) map[string]string {
	if len(f.State().Kept) == 0 {
		return nil
	}
	checks := map[string]string{}
	for _, h := range f.Checks.Sorted() {
		if !budgets.Of(f)[h.Name]().exceeded() || !withinBudgetButForKept(f, h, time.Time{}) {
			continue
		}
		for _, x := range DeletionsOf(f, h) {
			checks[x.Machine.Name] = h.Name
		}
	}
	return checks
}, fleet.KindMachine, fleet.KindNode, fleet.KindHealthCheck, fleet.KindState)
