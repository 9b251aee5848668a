package report

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

// listed is the CRD's limit on the findings and on the holds.
const listed = 50

// statusWriter is the only writer of the GuardPolicy's status. It shows the same in the metrics.
type statusWriter struct {
	Reporter
	// findings are those of the input that was scanned last.
	scanned  *scanInput
	findings []v1alpha1.ScanFinding
	// announced holds the standing findings that have had their Event.
	announced map[scanKey]bool
	down      downGauges
}

func (w *statusWriter) step(ctx context.Context) time.Time {
	// Read before the scan, so that observedGeneration is never ahead of the findings.
	var policy *fleet.Policy
	var impaired decide.Verdict
	var problem fleet.StateProblem
	var deadDrains []string
	w.View.Read(func(f *fleet.Fleet) {
		policy, impaired = f.Policy(), decide.ReportImpaired(f)
		problem = f.StateProblem()
		deadDrains = w.down.set(f)
	})
	findings, eventsLeft := w.scan()
	holds, troubled := w.Verdicts.Summary()
	for _, machine := range deadDrains {
		// Its verdict is that of any drain.
		if w.Verdicts.Get(fleet.KindMachine, machine).Routine() {
			troubled++
		}
	}
	setGauges(holds, troubled)
	metrics.StateImpaired.Set(float64(min(len(problem.Unreadable+problem.Unsaved), 1)))

	var err error
	if policy != nil {
		if status := statusOf(policy, impaired, findings, holds, w.Clock.Now()); !equality.Semantic.DeepEqual(status, policy.Status) {
			err = w.API.SetPolicyStatus(ctx, status)
		}
	}
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "will try again")
	}
	if err != nil || eventsLeft {
		return w.Clock.Now().Add(job.RetryPause)
	}
	return time.Time{}
}

func setGauges(holds []v1alpha1.Hold, troubled int) {
	counts := map[decide.Reason]float64{}
	for _, hold := range holds {
		counts[decide.Reason(hold.Reason)]++
	}
	for _, reason := range decide.HoldReasons {
		metrics.Holds.WithLabelValues(string(reason)).Set(counts[reason])
	}
	metrics.TroubledMachines.Set(float64(troubled))
}

func statusOf(
	policy *fleet.Policy, impaired decide.Verdict, findings []v1alpha1.ScanFinding, holds []v1alpha1.Hold, now time.Time,
) v1alpha1.GuardPolicyStatus {
	status := v1alpha1.GuardPolicyStatus{
		ObservedGeneration: policy.Generation, Conditions: slices.Clone(policy.Status.Conditions),
		AdmissionMode: policy.Config.Admission.Mode, RepairMode: policy.Config.Repair.Mode,
		FindingCount: int32(len(findings)), Findings: findings[:min(len(findings), listed)],
		HoldCount: int32(len(holds)), Holds: holds[:min(len(holds), listed)],
	}
	set := func(name string, value metav1.ConditionStatus, reason, message string) {
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: name, Status: value, Reason: reason, Message: message,
			ObservedGeneration: policy.Generation, LastTransitionTime: metav1.NewTime(now).Rfc3339Copy(),
		})
	}
	if impaired.State != "" {
		set(v1alpha1.ConditionReady, metav1.ConditionFalse, string(impaired.Reason), presentable(impaired.Message))
	} else {
		set(v1alpha1.ConditionReady, metav1.ConditionTrue, "InForce", "this spec is in force")
	}
	if denied := slices.IndexFunc(findings, func(f v1alpha1.ScanFinding) bool { return f.Action == v1alpha1.RuleDeny }); denied >= 0 {
		f := findings[denied]
		set(v1alpha1.ConditionHealthChecksSafe, metav1.ConditionFalse, "WouldBeDenied", f.Kind+" "+f.Name+" breaks "+f.Rule+"; see status.findings")
	} else {
		set(v1alpha1.ConditionHealthChecksSafe, metav1.ConditionTrue, "NoneWouldBeDenied", "admission would let every stored health check in")
	}
	if len(holds) > 0 {
		set(v1alpha1.ConditionRepairsHeld, metav1.ConditionTrue, holds[0].Reason,
			"nothing is being done about "+text.Count(len(holds), "object")+"; see status.holds")
	} else {
		set(v1alpha1.ConditionRepairsHeld, metav1.ConditionFalse, "NothingHeld", "nothing is held")
	}
	return status
}

// eventsAtOnce is how many Events one scan sends.
const eventsAtOnce = 50

// scanInput is all that a scan needs, so that it can run with no lock held.
type scanInput struct {
	rules  *policies.Fleet
	policy policies.Policy
	strays []v1alpha1.ScanFinding
}

var latestScanInput = fleet.Derive(func(f *fleet.Fleet) *scanInput {
	rules, policy := admit.Rules(f)
	return &scanInput{rules, policy, admit.StrayFindings(f)}
}, fleet.KindMachine, fleet.KindNode, fleet.KindMachineSet, fleet.KindHealthCheck, fleet.KindNodeCheck, fleet.KindPolicy, fleet.KindState)

// scanKey leaves out the message, whose numbers change whenever a pool is scaled.
type scanKey struct {
	object      fleet.Ref
	rule, field string
	action      v1alpha1.RuleAction
}

// scan returns the findings on stored objects, gravest first, and says whether some are still waiting for their Event.
func (w *statusWriter) scan() (findings []v1alpha1.ScanFinding, eventsLeft bool) {
	var in *scanInput
	w.View.Read(func(f *fleet.Fleet) { in = latestScanInput.Of(f) })
	if in != w.scanned {
		w.scanned, w.findings = in, append(policies.Scan(in.rules, in.policy), in.strays...)
		w.setGauges()
	}
	return w.findings, w.announce()
}

func (w *statusWriter) setGauges() {
	counts := map[[2]string]int{}
	for _, f := range w.findings {
		counts[[2]string{f.Rule, string(f.Action)}]++
	}
	for _, rule := range append(policies.RuleIDs(), admit.RuleStrayAnnotation, admit.RuleUnusedPool) {
		for _, action := range []string{string(v1alpha1.RuleDeny), string(v1alpha1.RuleWarn)} {
			metrics.Findings.WithLabelValues(rule, action).Set(float64(counts[[2]string{rule, action}]))
		}
	}
}

// announce sends one Event for each new finding, so that a fleet at rest costs no writes.
func (w *statusWriter) announce() (unannounced bool) {
	keys := make([]scanKey, len(w.findings))
	w.View.Read(func(f *fleet.Fleet) {
		for i, x := range w.findings {
			keys[i] = scanKey{f.Ref(x.Kind, x.Name), x.Rule, x.Field, x.Action}
		}
	})
	standing := make(map[scanKey]bool, len(keys))
	sent := 0
	for i, key := range keys {
		if !w.announced[key] {
			if sent == eventsAtOnce {
				unannounced = true
				continue
			}
			sent++
			line := policies.Finding{Finding: w.findings[i].Finding}.String()
			w.Verdicts.Events.Warning(key.object, scanReason(key.rule), line)
		}
		standing[key] = true
	}
	w.announced = standing
	return unannounced
}

// scanReason turns "never-remediates" into "NeverRemediates".
func scanReason(rule string) string {
	var reason strings.Builder
	for word := range strings.SplitSeq(rule, "-") {
		reason.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return reason.String()
}
