package decide

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

func TestSettle(t *testing.T) {
	for _, tc := range []struct {
		done bool
		age  time.Duration
		want v1alpha1.RepairOutcome
	}{
		{true, 0, v1alpha1.OutcomeExecuted},
		{true, time.Hour, v1alpha1.OutcomeExecuted},
		{false, time.Second, v1alpha1.OutcomePending},
		{false, pendingTime, v1alpha1.OutcomeAbandoned},
	} {
		r := newScene(deleted(tc.age, outcome(v1alpha1.OutcomePending))).fleet.Repairs.Get("r0")
		if status, _ := Settle(r, tc.done, now); status.Outcome != tc.want {
			t.Errorf("%+v: got %s", tc, status.Outcome)
		}
	}
}

func TestNoteReplacement(t *testing.T) {
	for _, tc := range []struct {
		name    string
		change  change
		result  v1alpha1.ReplacementResult
		cleared bool
		again   time.Time
	}{
		{"booting", all(deleted(time.Minute), newMachine(0, neverJoins)), "", false, now.Add(29 * time.Minute)},
		{"joined", all(deleted(time.Minute), newMachine(time.Minute, all())), v1alpha1.ReplacementJoined, false, now.Add(9 * time.Minute)},
		{"stayed", all(deleted(time.Hour), newMachine(stableAfter, all())), v1alpha1.ReplacementJoined, true, time.Time{}},
		{"failed", all(deleted(time.Minute), newMachine(0, inError)), v1alpha1.ReplacementFailed, false, time.Time{}},
		{"none came", deleted(30 * time.Minute), v1alpha1.ReplacementTimedOut, false, time.Time{}},
	} {
		f := newScene(tc.change).fleet
		var status v1alpha1.RepairStatus
		changes, again := NoteReplacements(LimitFactsOf(f, "pool"), now)
		if len(changes) > 0 {
			status = changes[0].Status
		}
		var result v1alpha1.ReplacementResult
		if status.Replacement != nil {
			result = status.Replacement.Result
		}
		if result != tc.result || status.BackoffCleared != tc.cleared || !again.Equal(tc.again) {
			t.Errorf("%s: got %q, cleared %t, again at %s", tc.name, result, status.BackoffCleared, again)
		}
	}
}

func TestPruningSparesWhatIsRead(t *testing.T) {
	const old = keepFor + time.Hour
	many := func(age time.Duration) change {
		return all(slices.Repeat([]change{deleted(age, elsewhere)}, keepAtMost+1)...)
	}
	for _, tc := range []struct {
		name   string
		change change
		want   []string
	}{
		{"young", deleted(24*time.Hour, elsewhere), nil},
		{"old", deleted(old, elsewhere), []string{"r0"}},
		{"too many", many(2 * time.Hour), []string{"r0"}},
		{"too many, but within the hour", many(time.Minute), nil},
		{"pending", deleted(old, elsewhere, outcome(v1alpha1.OutcomePending)), nil},
		{"its Machine lives", all(noNode, deleted(old, elsewhere, ofThis)), nil},
		{"its Node is an orphan", all(machineGone, deleted(old, elsewhere, ofThis)), nil},
		{"a streak keeps its ends", all(noNode, deleted(old+2), deleted(old+1), deleted(old)), []string{"r1"}},
		{"and what fences it off", all(deleted(old+1), deleted(old, func(r *fleet.Repair) { r.Status.BackoffCleared = true })), []string{"r0"}},
	} {
		var got []string
		for _, r := range Prunable(newScene(tc.change).fleet, now) {
			got = append(got, r.Name)
		}
		if !slices.Equal(got, tc.want) {
			t.Errorf("%s: prunes %v, want %v", tc.name, got, tc.want)
		}
	}
}

func TestReplacementLoop(t *testing.T) {
	broken := func(r *fleet.Repair) { r.Spec.ProviderError = "no such image" }
	two := all(check("", `"maxUnhealthy": 1`), deleted(50*time.Minute, broken), deleted(2*time.Minute, byHealthCheck))
	for name, tc := range map[string]struct {
		change   change
		after    time.Duration
		reported bool
	}{
		"three, by us and a health check": {all(two, deleted(0, byHealthCheck)), 0, true},
		"two":                             {two, 0, false},
		"the third had joined":            {all(two, deleted(0, ofThis)), 0, false},
		"an hour after the first":         {all(two, deleted(0)), 10 * time.Minute, false},
		"the pool is whole":               {all(two, deleted(0), newMachine(0, all())), 0, false},
	} {
		s := newScene(tc.change)
		v := ReportReplacementLoop(s.fleet, s.set, now.Add(tc.after))
		if says := strings.Contains(v.Message, `"no such image"`) && strings.Contains(v.Message, "MachineHealthCheck mhc"); (v.Reason == ReplacementLoop && says) != tc.reported {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}
