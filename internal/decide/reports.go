package decide

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

const loopLength = 3

// ReportUnreadable reports an object that cannot be decoded.
func ReportUnreadable(u fleet.Unreadable) Verdict {
	return hold(Unreadable, "it cannot be read, so machineguard works without it: %s", u.Why)
}

// ReportReplacementLoop reports a MachineSet whose new Machines keep being deleted, by us or by a health check, before
// they join. Each has a new name, so no stock alert fires. The report ends as soon as the pool is whole.
func ReportReplacementLoop(f *fleet.Fleet, set *fleet.MachineSet, now time.Time) Verdict {
	failed := slices.DeleteFunc(lastHour(f.DeletionsIn(set.UID), now), func(r *fleet.Repair) bool { return !neverJoined(r) })
	if len(failed) < loopLength || assess.PoolOf(f, set).Whole {
		return Verdict{}
	}
	var lastError string
	for _, r := range failed {
		lastError = cmp.Or(r.Spec.ProviderError, lastError)
	}
	said := "The provider gave no error"
	if lastError != "" {
		said = "The provider's last error: " + strconv.Quote(text.Clip(lastError, 300))
	}
	covered := "No MachineHealthCheck covers it"
	if checks := f.Covering(set.TemplateLabels); len(checks) > 0 {
		covered = "It is covered by MachineHealthCheck " + checkNames(checks)
	}
	return hold(ReplacementLoop, "%d or more of its Machines were deleted within an hour without ever joining. %s. %s",
		loopLength, said, covered).revisit(failed[len(failed)-loopLength].At().Add(time.Hour))
}

// neverJoined reports whether a record is of a Machine that had no Node.
func neverJoined(r *fleet.Repair) bool { return r.Spec.Node.Name == "" }

// ReportImpaired reports what keeps machineguard itself from working, or returns the zero Verdict.
func ReportImpaired(f *fleet.Fleet) Verdict {
	if stalled := f.Stalled(); len(stalled) > 0 {
		return hold(WatchStalled, "no action is taken while the watch of %s is stalled", text.List(stalled, 3))
	}
	return stateProblem(f.StateProblem())
}

func stateProblem(p fleet.StateProblem) Verdict {
	switch {
	case p.Unreadable != "":
		return hold(Unreadable, "%s; it may have held a voided proof, so until that is fixed no Machine that had a Node is repaired", p.Unreadable)
	case p.Unsaved != "":
		return hold(ActionFailed, "%s; until that is fixed, only the cloud's proof of deletion is acted on", p.Unsaved)
	}
	return Verdict{}
}
