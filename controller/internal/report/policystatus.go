package report

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/text"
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
}

func (w *statusWriter) step(ctx context.Context) time.Time {
	// Read before the scan, so that observedGeneration is never ahead of the findings.
	var policy *fleet.Policy
	var stalled []string
	w.View.Read(func(f *fleet.Fleet) { policy, stalled = f.Policy(), f.Stalled() })
	findings, eventsLeft := w.scan()
	holds, troubled := w.Verdicts.Summary()
	setGauges(holds, troubled)

	var err error
	if policy != nil {
		if status := statusOf(policy, stalled, findings, holds, w.Clock.Now()); !equality.Semantic.DeepEqual(status, policy.Status) {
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

func statusOf(policy *fleet.Policy, stalled []string, findings []v1alpha1.ScanFinding, holds []v1alpha1.Hold, now time.Time) v1alpha1.GuardPolicyStatus {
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
	if len(stalled) > 0 {
		set(v1alpha1.ConditionReady, metav1.ConditionFalse, string(decide.WatchStalled), "no action is taken while the watch of "+text.List(stalled, 3)+" is stalled")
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
		set(v1alpha1.ConditionRepairsHeld, metav1.ConditionTrue, holds[0].Reason, "nothing is being done about "+text.Count(len(holds), "object")+"; see status.holds")
	} else {
		set(v1alpha1.ConditionRepairsHeld, metav1.ConditionFalse, "NothingHeld", "nothing is held")
	}
	return status
}
