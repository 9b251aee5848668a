package decide

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	// pendingTime outlasts a new leader's reads of a Lease, so that it can finish what the last one began.
	pendingTime = time.Minute

	keepFor    = 30 * 24 * time.Hour
	keepAtMost = 1000
)

// Settle decides about a record that a crash or a lost reply left pending, or that the delete guard wrote.
// done says whether live reads show its effect.
// It returns the status that the record should have, and when to look again.
func Settle(r *fleet.Repair, done bool, now time.Time) (v1alpha1.RepairStatus, time.Time) {
	end := r.Created.Add(pendingTime)
	switch {
	case done:
		// The true time is unknown; a late one only lengthens the waits that count from it.
		status := v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeExecuted, ExecutedAt: &metav1.MicroTime{Time: now}}
		if !r.ByHealthCheck() {
			status.Message = "found done after an interruption"
		}
		return status, time.Time{}
	case now.Before(end):
		return r.Status, end
	}
	return v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeAbandoned, Message: "interrupted, and not taken up again"}, time.Time{}
}

// AwaitsReplacement reports whether NoteReplacements may still have something to add to a record.
func AwaitsReplacement(r *fleet.Repair) bool {
	return r.Counts() && r.Status.Outcome == v1alpha1.OutcomeExecuted && (r.Status.Replacement == nil || !r.Status.BackoffCleared)
}

// StatusChange is a status that a record should have.
type StatusChange struct {
	Record *fleet.Repair
	Status v1alpha1.RepairStatus
}

// NoteReplacements adds to a pool's executed deletions what became of their replacements, because those may be gone
// when a limit needs to know. It also says when to look again.
func NoteReplacements(h LimitFacts, now time.Time) (changes []StatusChange, next time.Time) {
	replaced := h.replacements(nil, now)
	reset, next := h.reset(now)
	for _, r := range h.Pool {
		if !AwaitsReplacement(r) {
			continue
		}
		status := r.Status
		status.Replacement, status.BackoffCleared = replaced[r], status.BackoffCleared || r.At().Before(reset)
		if status.Replacement == nil {
			next = when.Earliest(next, r.At().Add(h.JoinTimeout))
		}
		if status != r.Status {
			changes = append(changes, StatusChange{r, status})
		}
	}
	return changes, next
}

// Prunable lists the records that are too old or too many, and that nothing reads any more.
func Prunable(f *fleet.Fleet, now time.Time) []*fleet.Repair {
	all := slices.SortedFunc(f.Repairs.All(), fleet.Older)
	surplus := len(all) - keepAtMost
	streaks := map[types.UID][]*fleet.Repair{}
	var found []*fleet.Repair
	for _, r := range all {
		if len(found) >= surplus && now.Sub(r.At()) < keepFor {
			break
		}
		if !needed(f, r, now) && !boundsStreak(f, r, streaks, now) {
			found = append(found, r)
		}
	}
	return found
}

func needed(f *fleet.Fleet, r *fleet.Repair, now time.Time) bool {
	if r.Status.Outcome == v1alpha1.OutcomePending || r.Counts() && now.Sub(r.At()) < time.Hour {
		return true
	}
	// A Machine can have any number of fences.
	if r.Spec.Silence != nil {
		return f.OpenFenceOf(r.Instance()) != nil || now.Sub(r.At()) < fencedOncePer
	}
	// While its Machine lives the record would be written again, and it is the evidence against an orphan Node.
	if stillThere(f, r) {
		return true
	}
	return len(slices.Collect(f.NodesOf(r.Instance()))) > 0
}

// boundsStreak reports whether the backoff reads this record: the first and last of a streak, and the
// one just before it, without which older records would join the streak.
func boundsStreak(f *fleet.Fleet, r *fleet.Repair, known map[types.UID][]*fleet.Repair, now time.Time) bool {
	set := f.Sets.Get(r.Spec.Pool.Name)
	if set == nil || set.UID != r.Spec.Pool.UID {
		return false
	}
	bounds, ok := known[set.UID]
	if !ok {
		h := LimitFactsOf(f, set.UID)
		streak := h.streak(set, now)
		if len(streak) > 0 {
			bounds = append(bounds, streak[0], streak[len(streak)-1])
		}
		if before := h.Pool[:len(h.Pool)-len(streak)]; len(before) > 1 {
			bounds = append(bounds, before[len(before)-1])
		}
		known[set.UID] = bounds
	}
	return slices.Contains(bounds, r)
}
