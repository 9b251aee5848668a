package decide

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

func byHealthCheck(r *fleet.Repair) { r.Spec.Action = v1alpha1.ActionHealthCheckDelete }

func deletes(mode v1alpha1.HealthCheckDeletes) change {
	return func(s *scene) { s.config.Repair.HealthCheckDeletes = mode }
}

func warning(s *scene) { s.config.Admission.Mode = v1alpha1.AdmissionWarn }

// stormDeletion adds the record of a health check's deletion of another member of the storm.
func stormDeletion(before time.Duration, edits ...func(*fleet.Repair)) change {
	return deleted(before, append(edits, byHealthCheck, func(r *fleet.Repair) { r.Spec.Reason = string(StormOutlasted) })...)
}

func TestCheckDelete(t *testing.T) {
	lying, refuse := missingFor(0), deletes(v1alpha1.DeletesRefuse)
	backoff := all(failedReplacement, deleted(10*time.Second, byHealthCheck))
	proof := knows("m", storedEntry{Proof: "gone"})
	inStorm, outlasted := all(downFor(5*time.Minute), storm), all(downFor(30*time.Minute), storm)
	back := func(s *scene) { s.node.Conditions = ready(corev1.ConditionTrue, now) }
	manyLeft := func(s *scene) { s.state.Storms[0].Members = map[string]struct{}{"m": {}, "n": {}, "o": {}} }
	window := config.HandsOff{Timed: true, Until: text.Time(now.Add(time.Hour))}
	maintenance := all(downFor(time.Hour), annotated(v1alpha1.AnnotationHandsOffUntil, window.Until))
	ofNeighbour := func(r *fleet.Repair) { r.Spec.Machine = v1alpha1.Reference{Name: "a-0", UID: "a-0"} }
	joined := func(r *fleet.Repair) {
		r.Status.Replacement = &v1alpha1.Replacement{Result: v1alpha1.ReplacementJoined}
	}
	for name, tc := range map[string]struct {
		change change
		rule   string
		until  time.Duration
	}{
		"a death":                       {all(missingFor(0), downFor(0)), "", 0},
		"a death, with its Node gone":   {all(missingFor(0), noNode), "", 0},
		"a timeout":                     {downFor(5 * time.Minute), "", 0},
		"failed otherwise, just now":    {failedOtherwiseFor(0), "", 0},
		"missing, with its Node alive":  {lying, RuleNodeAlive, 0},
		"the same, with Ready=False":    {all(lying, notReadyFor(time.Minute)), RuleNodeAlive, 9 * time.Minute},
		"the same, for the whole grace": {all(missingFor(time.Hour), wasMisreported, notReadyFor(10*time.Minute)), "", 0},
		"the same, not linked yet":      {all(lying, func(s *scene) { s.machine.NodeRef, s.node.ProviderID = "", "" }), RuleNodeAlive, 0},

		"contradicted, and alive":         {failedOtherwiseFor(time.Hour), RuleInDoubt, 0},
		"contradicted, and rebooting":     {all(justLost, wasMisreported), RuleInDoubt, 9 * time.Minute},
		"contradicted, and down for long": {all(lost, wasMisreported), "", 0},
		"contradicted, and its Node gone": {all(lost, wasMisreported, noNode, func(s *scene) { s.machine.LastChanged = ago(time.Minute) }), RuleInDoubt, 9 * time.Minute},
		"contradicted, then proved":       {all(justLost, wasMisreported, proof), "", 0},
		"not credible":                    {all(justLost, wrongAboutAnother(time.Minute)), RuleInDoubt, 9 * time.Minute},
		"not credible, but proved":        {all(justLost, wrongAboutAnother(time.Minute), proof), "", 0},

		"in a storm":                        {inStorm, RuleInStorm, 25 * time.Minute},
		"in a storm, with its Node gone":    {all(storm, noNode), RuleInStorm, 30 * time.Minute},
		"in a storm, and its doubt is over": {all(lost, wasMisreported, storm), RuleInStorm, 20 * time.Minute},
		"in a storm, approved":              {all(inStorm, approved), "", 0},
		"in a storm, but called missing":    {all(justLost, storm), RuleInStorm, 29 * time.Minute},
		"the same, with its Node removed":   {all(justLost, noNode, storm), "", 0},
		"in a storm, but proved":            {all(inStorm, neighbours("a", 3, 0), proof), "", 0},
		"in a storm, but only not ready":    {all(neighbours("a", 3, 0), notReadyFor(time.Hour)), "", 0},
		"a storm outlasted":                 {outlasted, "", 0},
		"the same, after another":           {all(outlasted, stormDeletion(time.Minute)), RuleInStorm, 9 * time.Minute},
		"the same, which is still there":    {all(outlasted, stormDeletion(time.Minute, ofNeighbour, joined)), RuleInStorm, 9 * time.Minute},
		"the same, which is replaced":       {all(outlasted, stormDeletion(time.Minute, joined)), "", 0},
		"the same, which is stuck":          {all(outlasted, stormDeletion(10*time.Minute, ofNeighbour)), "", 0},
		"the last to return from a storm":   {all(downFor(time.Hour), stormEnded(time.Minute)), RuleInStorm, 4 * time.Minute},
		"many never returned":               {all(downFor(10*time.Minute), stormEnded(5*time.Minute), manyLeft), RuleInStorm, 20 * time.Minute},
		"many, after another":               {all(downFor(time.Hour), stormEnded(5*time.Minute), manyLeft, stormDeletion(time.Minute)), RuleInStorm, 9 * time.Minute},
		"it never returned":                 {all(downFor(time.Hour), stormEnded(5*time.Minute)), "", 0},

		"back a moment ago":                    {all(watching("Ready", "Unknown"), back), RuleNodeAlive, 0},
		"the same, from a storm":               {all(watching("Ready", "Unknown"), back, kept("m")), RuleInStorm, 0},
		"the same, and not ready yet":          {all(watching("Ready", "False"), notReadyFor(0)), RuleNodeAlive, 2 * time.Hour},
		"the same, but due for another reason": {all(watching("Ready", "Unknown"), back, failedOtherwiseFor(0)), "", 0},
		"the same, under no check":             {back, "", 0},
		"healthy for long":                     {watching("Ready", "Unknown"), "", 0},

		"in maintenance":                {maintenance, RuleInMaintenance, time.Hour},
		"the same, and hands-off":       {all(maintenance, handsOff), RuleInMaintenance, time.Hour},
		"the same, approved and proved": {all(maintenance, approved, proof), RuleInMaintenance, time.Hour},
		"the same, with Allow":          {all(maintenance, deletes(v1alpha1.DeletesAllow)), "", 0},
		"its set's window":              {all(downFor(time.Hour), func(s *scene) { s.set.HandsOff = window }), RuleInMaintenance, time.Hour},
		"its Node's window":             {all(downFor(time.Hour), func(s *scene) { s.node.HandsOff = window }), RuleInMaintenance, time.Hour},
		"the policy's window":           {all(downFor(time.Hour), func(s *scene) { s.config.HandsOff = window }), RuleInMaintenance, time.Hour},
		"a window that cannot be read":  {all(downFor(time.Hour), annotated(v1alpha1.AnnotationHandsOffUntil, "noon")), RuleInMaintenance, 0},
		"a window that is over":         {all(downFor(time.Hour), annotated(v1alpha1.AnnotationHandsOffUntil, text.Time(now))), "", 0},
		"plain hands-off":               {all(downFor(time.Hour), handsOff), "", 0},

		"never joined, the first":         {inError, "", 0},
		"never joined, in backoff":        {backoff, RuleInBackoff, 50 * time.Second},
		"never joined, backoff over":      {all(failedReplacement, deleted(time.Minute, byHealthCheck)), "", 0},
		"never joined, one has passed":    {all(inError, deleted(time.Hour, replaced), deleted(5*time.Minute, byHealthCheck, atStep(1))), RuleInBackoff, 25 * time.Minute},
		"never joined, three in flight":   {all(inError, deleted(0, byHealthCheck), deleted(0, byHealthCheck), deleted(0)), RuleInBackoff, 30 * time.Minute},
		"had joined, in backoff":          {all(justLost, deleted(10*time.Second), newMachine(time.Second, inError)), "", 0},
		"never joined, backoff, approved": {all(backoff, approved), "", 0},

		"Refuse":                                       {all(justLost, proof, refuse), RuleNeedsApproval, 0},
		"Refuse, approved":                             {all(justLost, refuse, approved), "", 0},
		"Refuse, approved without a reason":            {all(justLost, refuse, approved, func(s *scene) { s.machine.Approval.Reason = "" }), RuleNeedsApproval, 0},
		"Refuse, approved by the template":             {all(justLost, refuse, approved, func(s *scene) { s.set.TemplateApproves = true }), RuleNeedsApproval, 0},
		"Refuse, approved, and we go for it too":       {all(justLost, refuse, approved, usedFor(v1alpha1.ActionDeleteMachine, 0)), "", 0},
		"Refuse, and the approval was used for a skip": {all(justLost, refuse, approved, usedFor(v1alpha1.ActionSkipDrain, 0)), RuleNeedsApproval, 0},
		"approval overrides no doubt":                  {all(justLost, wasMisreported, refuse, approved), RuleInDoubt, 9 * time.Minute},
		"approval overrides no life":                   {all(lying, approved), RuleNodeAlive, 0},
		"Allow":                                        {all(lying, deletes(v1alpha1.DeletesAllow)), "", 0},
		"another kind of owner":                        {all(lying, refuse, func(s *scene) { s.set, s.machine.Set = nil, "" }), "", 0},
		"its set is orphaning it":                      {all(lying, func(s *scene) { s.set.Deleting = true }), RuleNodeAlive, 0},
		"it has just been orphaned":                    {all(lying, func(s *scene) { s.set, s.machine.Set, s.machine.Owned = nil, "", false }), RuleNodeAlive, 0},
		"the control plane":                            {all(lying, refuse, isMaster), "", 0},
		"the control plane, by a Node":                 {all(lying, refuse, func(s *scene) { s.node.ControlPlane = true }), "", 0},
		"a spot termination": {all(lying, refuse, func(s *scene) {
			s.node.Conditions = append(s.node.Conditions, fleet.Condition{Type: "Terminating", Status: corev1.ConditionTrue})
		}), "", 0},
	} {
		s := newScene(tc.change)
		got := FactsOf(s.fleet, s.machine).CheckDelete(now)
		if got.Rule != tc.rule || got.Stands() != (tc.rule != "") || got.Until.IsZero() != (tc.until == 0) || tc.until != 0 && !got.Until.Equal(now.Add(tc.until)) {
			t.Errorf("%s: got %+v, want %q for %s", name, got, tc.rule, tc.until)
		}
		for mode, change := range map[string]change{"Observe": observing, "Warn": warning} {
			s = newScene(tc.change, change)
			if same := FactsOf(s.fleet, s.machine).CheckDelete(now); same != got {
				t.Errorf("%s, in %s mode: got %+v", name, mode, same)
			}
		}
		s = newScene(tc.change, observing, warning)
		stands := tc.rule != "" && s.config.Repair.HealthCheckDeletes == v1alpha1.DeletesRefuse
		if got := FactsOf(s.fleet, s.machine).CheckDelete(now); got.Rule != tc.rule || got.Stands() != stands {
			t.Errorf("%s, in a first rollout: got %+v", name, got)
		}
	}
}

func TestAHealthChecksDeletionsShareOnlyTheBackoff(t *testing.T) {
	joined := func(r *fleet.Repair) { r.Spec.Node.Name = "a-node" }
	same := func(r *fleet.Repair) { r.Spec.Machine.UID = "same" }
	replaceRows(t, []row{
		{"backoff", all(failedReplacement, deleted(10*time.Second, byHealthCheck)), Held, Backoff, 50 * time.Second, ""},
		{"not the hourly limit", all(lost, func(s *scene) { s.config.Repair.MaxPerHour = 1 }, deleted(0, byHealthCheck, replaced), deleted(0, elsewhere)), Due, MachineFailed, 0, ""},
		{"not the flights, if they had joined", all(lost, deleted(0, byHealthCheck, joined), deleted(0, byHealthCheck, joined), deleted(0, byHealthCheck, joined)), Due, MachineFailed, 0, ""},
		{"two records of one Machine are one flight", all(lost, deleted(0, same), deleted(0, same, byHealthCheck), deleted(0)), Due, MachineFailed, 0, ""},
	})
}

func TestCheckReview(t *testing.T) {
	reboots := check(`"machine.openshift.io/remediation-strategy": "external-baremetal"`,
		`"unhealthyConditions": [{"type": "Ready", "status": "Unknown", "timeout": "5m"}]`)
	unowned := func(s *scene) { s.machine.Owned = false }
	checkOf := func(maxUnhealthy string) change {
		return check("", `"maxUnhealthy": `+maxUnhealthy+`, "unhealthyConditions": [{"type": "Ready", "status": "Unknown", "timeout": "5m"}]`)
	}
	for name, tc := range map[string]struct {
		change  change
		refused string
		overdue bool
		next    time.Duration
	}{
		"healthy":                          {checkOf("1"), "", false, 0},
		"a timeout runs":                   {all(checkOf("1"), downFor(time.Minute)), "", false, 4*time.Minute + time.Second},
		"it has run out":                   {all(checkOf("1"), downFor(time.Hour)), "", true, 0},
		"without owner":                    {all(unowned, checkOf("1"), downFor(time.Hour)), "", false, 0},
		"refused":                          {all(checkOf("2"), missingFor(0)), "Machine m is refused, which uses up 1 of the 2", false, 0},
		"refused for now":                  {all(checkOf("1"), justLost, wasMisreported), "Machine m", false, 9 * time.Minute},
		"over its budget":                  {all(checkOf("1"), missingFor(0), neighbours("a", 1, 0)), "", false, 4*time.Minute + time.Second},
		"over it since an earlier refusal": {all(checkOf("1"), missingFor(0), neighbours("a", 1, 0), kept("m")), "Machine m", false, 4*time.Minute + time.Second},
		"paused":                           {all(paused, missingFor(0)), "", false, 0},
		"it reboots the others, but deletes a Failed one": {all(reboots, missingFor(0)), "Machine m is refused", false, 0},
		"it reboots this one":                             {all(reboots, downFor(time.Hour)), "", false, 0},
	} {
		o := ReviewChecks(newScene(tc.change).fleet, now)[0]
		if (o.Refused.State == Held) != (tc.refused != "") || !strings.Contains(o.Refused.Message, tc.refused) || o.Overdue.IsZero() == tc.overdue ||
			o.Next.IsZero() != (tc.next == 0) || tc.next != 0 && !o.Next.Equal(now.Add(tc.next)) {
			t.Errorf("%s: got %+v", name, o)
		}
	}
}

func TestNoCheckIsWokenOnFactsThatMayBeStale(t *testing.T) {
	if !MayWakeChecks(newScene().fleet) || MayWakeChecks(newScene(stalled).fleet) {
		t.Error("want checks woken only while the watches work")
	}
}

func TestNoMachineIsTakenAsKeptOnFactsThatMayBeStale(t *testing.T) {
	refused := all(watching("Ready", "Unknown"), missingFor(0))
	if kept := ReviewChecks(newScene(refused).fleet, now)[0].Kept; len(kept) != 1 {
		t.Errorf("while the watches work, %v are kept", kept)
	}
	if kept := ReviewChecks(newScene(refused, stalled).fleet, now)[0].Kept; len(kept) != 0 {
		t.Errorf("while they are stalled, %v are kept", kept)
	}
}

func TestARefusalThatStandsIsNotStoredAgain(t *testing.T) {
	s := newScene(watching("Ready", "Unknown"), missingFor(0), kept("m"))
	if got := ReviewChecks(s.fleet, now.Add(time.Minute))[0].Kept; len(got) != 1 || !got[0].At.Equal(now) {
		t.Errorf("got %v", got)
	}
}

func TestACheckWhoseStatusChangedKeepsItsBudget(t *testing.T) {
	s := newScene(watching("Ready", "Unknown"), downFor(time.Hour))
	before := FactsOf(s.fleet, s.machine).Forecast
	same := *s.fleet.Checks.Get("mhc")
	same.ResourceVersion = "2"
	s.fleet.Checks.Put(&same)
	if after := FactsOf(s.fleet, s.machine).Forecast; after != before {
		t.Errorf("got %+v, want %+v", after, before)
	}
}

func TestOnlyAStormsDeletionIsRefusedForWantOfItsRecord(t *testing.T) {
	for name, tc := range map[string]struct {
		change  change
		refused bool
	}{
		"in a storm": {storm, true}, "alone": {all(), false}, "approved": {all(storm, approved), false},
		"in a first rollout": {all(storm, warning, observing), false}, "with Allow": {all(storm, deletes(v1alpha1.DeletesAllow)), false},
	} {
		s := newScene(downFor(time.Hour), tc.change)
		if facts := FactsOf(s.fleet, s.machine); facts.RefusalIfUnrecorded(facts.CheckDeleteRecord(now)).Stands() != tc.refused {
			t.Errorf("%s: want refused %t", name, tc.refused)
		}
	}
}
