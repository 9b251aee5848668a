package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/policies"
)

func admitted(verdict policies.Outcome, name string, at time.Time) *Record {
	r := denial(name, at)
	if r.Verdict, r.Findings[0].Outcome = verdict, verdict; verdict == policies.Waived {
		r.WaiveReason = "OPS-7"
	}
	return r
}

func (a *api) entries(t *testing.T) []v1alpha1.HistoryEntry {
	t.Helper()
	var list v1alpha1.HistoryEntryList
	must(t, a.List(t.Context(), &list))
	return list.Items
}

func TestWhichVerdictsGetAnEntry(t *testing.T) {
	a := newAPI(t)
	trail := &Trail{lines: newJournal(nil, logr.Discard()), rejections: a.replica(), admissions: newAdmissions(a, "machines", logr.Discard())}
	dry, fixed := admitted(policies.Waived, "dry", noon), admitted(policies.Fixed, "a", noon)
	dry.DryRun, fixed.Findings[0].Fix = true, new(intstr.FromInt32(1))
	trail.Add(dry)
	trail.Add(fixed)
	for _, verdict := range []policies.Outcome{policies.Denied, policies.WouldDeny, policies.Exempt, policies.Waived, policies.Preexisting} {
		trail.Add(admitted(verdict, "a", noon))
	}
	trail.admissions.flush(t.Context(), noon, maxOwed)
	trail.rejections.flush(t.Context(), noon, maxOwed)
	var got []string
	for _, e := range a.entries(t) {
		got = append(got, e.Spec.Reason+" "+e.Spec.User+" "+strings.Join(e.Spec.Details, "; "))
	}
	const finding = "spec.maxUnhealthy: why (never-remediates)"
	if !slices.Equal(got, []string{
		"exempt ann would be denied for a user who is not exempt: " + finding,
		"fixed ann changed to 1 by Fix mode: " + finding,
		"waived ann reason for the waiver: OPS-7; waived: " + finding,
		"would-deny ann would be denied in Enforce mode: " + finding,
	}) || len(a.stored(t)) != 1 {
		t.Errorf("got %q and %d Rejections", got, len(a.stored(t)))
	}
}

func TestAWaiverEverySecondForADay(t *testing.T) {
	const day = 24 * 60 * 60
	a := newAPI(t)
	c := newAdmissions(a, "machines", logr.Discard())
	for i := range day {
		now := noon.Add(time.Duration(i) * time.Second)
		c.add(admitted(policies.Waived, "gitops", now))
		c.flush(t.Context(), now, writesPerTick)
	}
	c.flush(t.Context(), noon.Add(25*time.Hour), writesPerTick)
	if got := a.entries(t); len(got) != 1 || got[0].Spec.Times != day || got[0].Spec.Last.Sub(got[0].Spec.Began.Time) != (day-1)*time.Second || a.writes > 300 {
		t.Errorf("%d writes of %+v", a.writes, got)
	}
}

func TestPruningLeavesTheLeadersEntries(t *testing.T) {
	a := newAPI(t)
	must(t, a.Create(t.Context(), &v1alpha1.HistoryEntry{ObjectMeta: metav1.ObjectMeta{
		Namespace: "machines", Name: "policy", Labels: map[string]string{v1alpha1.LabelType: string(v1alpha1.EntryPolicy)},
	}}))
	for _, days := range []int{29, 31} {
		must(t, a.Create(t.Context(), newAdmission(admitted(policies.Waived, fmt.Sprint(days), noon.AddDate(0, 0, -days)), "machines")))
	}
	must(t, newAdmissions(a, "machines", logr.Discard()).prune(t.Context(), noon))
	if got := a.entries(t); len(got) != 2 || got[0].Name != "policy" || got[1].Spec.Objects[0].Name != "29" {
		t.Errorf("got %+v", got)
	}
}

func TestALineIsPlain(t *testing.T) {
	r := denial("a", noon)
	r.User, r.Spec = "ann\u202e", []byte("{\"a\":\"\u009b\"}")
	line, err := r.line()
	if err != nil || !strings.Contains(string(line), `"user":"ann\u202e"`) || !strings.Contains(string(line), `"spec":{"a":"\u009b"}`) {
		t.Errorf("got %q, %v", line, err)
	}
}

func TestInterventionsAreKeptApartFromEachOtherAndFromWaivers(t *testing.T) {
	a := newAPI(t)
	trail := &Trail{lines: newJournal(nil, logr.Discard()), admissions: newAdmissions(a, "machines", logr.Discard())}
	approval := func(reason string, at time.Time, dryRun bool) *Record {
		return &Record{Time: at, Intervention: true, Verdict: v1alpha1.InterventionApproved, User: "ann", Approval: reason, DryRun: dryRun}
	}
	trail.Add(admitted(policies.Waived, "old", noon.Add(-time.Hour)))
	trail.Add(approval("a dry run", noon.Add(time.Hour), true))
	for i := range keepMost {
		trail.Add(approval(fmt.Sprint(i), noon, false))
	}
	for _, after := range []time.Duration{time.Minute, 2 * time.Minute, time.Hour} {
		trail.Add(approval("again", noon.Add(after), false))
	}
	trail.admissions.flush(t.Context(), noon, maxOwed)
	must(t, trail.admissions.prune(t.Context(), noon))
	var times []int64
	entries := a.entries(t)
	for _, e := range entries {
		if e.Spec.Approval == "a dry run" || e.Spec.User != "ann" {
			t.Errorf("got %+v", e.Spec)
		}
		if e.Spec.Approval == "again" && e.Spec.Type == v1alpha1.EntryIntervention {
			times = append(times, e.Spec.Times)
		}
	}
	slices.Sort(times)
	if len(entries) != keepMost+1 || !slices.Equal(times, []int64{1, 2}) {
		t.Errorf("%d entries are left, and the repeats count %v", len(entries), times)
	}
}
