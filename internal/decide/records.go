package decide

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

const (
	// pendingTime outlasts a new leader's reads of a Lease, so that it can finish what the last one began.
	pendingTime = time.Minute

	keepFor    = 30 * 24 * time.Hour
	keepAtMost = 1000
)

var nameSuffix = map[v1alpha1.RepairAction]string{
	v1alpha1.ActionDeleteMachine: "delete",
	v1alpha1.ActionSkipDrain:     "skip-drain",
	v1alpha1.ActionDeleteNode:    "delete-node",
}

// Target is the object that a Repair acts on.
func Target(spec v1alpha1.RepairSpec) v1alpha1.Reference {
	if spec.Action == v1alpha1.ActionDeleteNode {
		return spec.Node
	}
	return spec.Machine
}

// RecordName is the same for one object and action, so that the API server itself refuses a second record.
func RecordName(spec v1alpha1.RepairSpec) string {
	target := Target(spec)
	name := strings.TrimRight(target.Name[:min(len(target.Name), 200)], ".-")
	return fmt.Sprintf("%s-%s-%.4x", name, nameSuffix[spec.Action], sha256.Sum256([]byte(target.UID)))
}

// TookEffect reports whether an action has had its effect, given the Machine and Node of the names in its record, or nil.
func TookEffect(spec v1alpha1.RepairSpec, m *fleet.Machine, n *fleet.Node) bool {
	switch {
	case spec.Action == v1alpha1.ActionDeleteNode:
		return n == nil || n.UID != spec.Node.UID || n.Deleting
	case m == nil || m.UID != spec.Machine.UID:
		return true
	case spec.Action == v1alpha1.ActionSkipDrain:
		return m.DrainExcluded
	}
	return m.Deleting()
}

// Settle decides about a record that a crash or a lost reply left pending. done is TookEffect on live reads.
// It returns the status that the record should have, and when to look again.
func Settle(r *fleet.Repair, done bool, now time.Time) (v1alpha1.RepairStatus, time.Time) {
	end := r.Created.Add(pendingTime)
	switch {
	case done:
		// The true time is unknown; a late one only lengthens the waits that count from it.
		return v1alpha1.RepairStatus{
			Outcome: v1alpha1.OutcomeExecuted, ExecutedAt: &metav1.MicroTime{Time: now},
			Message: "found done after an interruption",
		}, time.Time{}
	case now.Before(end):
		return r.Status, end
	}
	return v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeAbandoned, Message: "interrupted, and not taken up again"}, time.Time{}
}

// Following reports whether Follow may still have something to add to a record.
func Following(r *fleet.Repair) bool {
	return r.Counts() && r.Status.Outcome == v1alpha1.OutcomeExecuted && (r.Status.Replacement == nil || !r.Status.BackoffCleared)
}

// Follow adds to an executed deletion what became of its replacements, because they may be gone when a limit needs to know.
// It returns the status that the record should have, and when to look again.
func Follow(h History, r *fleet.Repair, now time.Time) (v1alpha1.RepairStatus, time.Time) {
	status := r.Status
	status.Replacement = h.landing(r, now)
	reset, next := h.reset(now)
	status.BackoffCleared = status.BackoffCleared || r.At().Before(reset)
	if status.Replacement == nil {
		next = Earliest(next, r.At().Add(flightTime))
	}
	return status, next
}

// Prunable lists the records that are too old or too many, and that nothing reads any more.
func Prunable(f *fleet.Fleet, now time.Time) []*fleet.Repair {
	all := f.Repairs.Sorted()
	slices.SortStableFunc(all, func(a, b *fleet.Repair) int { return a.At().Compare(b.At()) })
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
	// While its Machine lives the record would be written again, and it is the evidence against an orphan Node.
	if m := f.Machines.Get(r.Spec.Machine.Name); m != nil && m.UID == r.Spec.Machine.UID {
		return true
	}
	return len(slices.Collect(f.NodesOf(r.Spec.ProviderID))) > 0
}

// boundsStreak reports whether the backoff reads this record: the first and last of a streak, and the one that fences it off.
func boundsStreak(f *fleet.Fleet, r *fleet.Repair, known map[types.UID][]*fleet.Repair, now time.Time) bool {
	set := f.Sets.Get(r.Spec.Pool.Name)
	if set == nil || set.UID != r.Spec.Pool.UID {
		return false
	}
	bounds, ok := known[set.UID]
	if !ok {
		h := HistoryOf(f, set.UID)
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
