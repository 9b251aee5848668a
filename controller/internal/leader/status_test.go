package leader

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/policies"
)

const listed = 50

// publish writes the status, plays the watch on the policy, and returns it with the Events that were sent.
func (r *rig) publish() (policy v1alpha1.GuardPolicy, events []string) {
	r.t.Helper()
	r.step("policy-status")
	r.must(r.api.Get(r.t.Context(), client.ObjectKey{Name: v1alpha1.PolicyName}, &policy))
	r.view.Write(func(f *fleet.Fleet) { f.Policies.Put(fleet.NewPolicy(&policy)) })
	for len(r.sent.Events) > 0 {
		events = append(events, <-r.sent.Events)
	}
	return policy, events
}

func (r *rig) pool(name string, replicas int) {
	r.view.Write(func(f *fleet.Fleet) {
		f.Sets.Put(&fleet.MachineSet{Meta: fleet.Meta{Name: name}, Replicas: replicas, TemplateLabels: map[string]string{"pool": name}})
	})
}

func TestTheScanTracksAPoolsSize(t *testing.T) {
	r := newRig(t, nil)
	r.view.Write(func(f *fleet.Fleet) {
		f.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: "a"},
			Check: policies.Parse([]byte(`{"metadata":{"name":"a"},"spec":{"selector":{"matchLabels":{"pool":"a"}},"maxUnhealthy":"40%"}}`))})
	})
	var version string
	for _, step := range []struct {
		replicas, findings, events int
		writes                     bool
	}{{3, 0, 0, true}, {3, 0, 0, false}, {2, 1, 1, true}, {2, 1, 0, false}, {1, 1, 0, true}, {3, 0, 0, true}, {3, 0, 0, false}, {2, 1, 1, true}} {
		r.pool("a", step.replicas)
		policy, events := r.publish()
		status, gauge := policy.Status, testutil.ToFloat64(metrics.Findings.WithLabelValues("never-remediates", "Deny"))
		if len(events) != step.events || (policy.ResourceVersion != version) != step.writes || int(gauge) != step.findings ||
			len(status.Findings) != step.findings || int(status.FindingCount) != step.findings ||
			meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionHealthChecksSafe) != (step.findings == 0) {
			t.Fatalf("%+v: got the Events %q, the gauge %v and %+v", step, events, gauge, policy)
		}
		if len(events) > 0 && !strings.HasPrefix(events[0], `Warning NeverRemediates spec.maxUnhealthy: "40%" of the 2 Machines`) {
			t.Errorf("got the Event %q", events[0])
		}
		version = policy.ResourceVersion
	}
}

func TestTheScanIsBounded(t *testing.T) {
	r := newRig(t, nil)
	for i := range listed + 9 {
		r.pool(fmt.Sprint("pool-", i), 1)
	}
	for _, want := range []int{listed, 10, 0} {
		policy, events := r.publish()
		if s := policy.Status; len(events) != want || len(s.Findings) != listed || s.FindingCount != listed+10 {
			t.Errorf("got %d Events, want %d, and %d of %d findings are listed", len(events), want, len(s.Findings), s.FindingCount)
		}
	}
}

func TestTheHoldsAreBoundedAndCounted(t *testing.T) {
	r := newRig(t, nil)
	set := func(kind, name string, v decide.Verdict) {
		r.Verdicts.Set(t.Context(), fleet.Ref{Kind: kind, Meta: fleet.Meta{Name: name}}, v)
	}
	for i := range listed + 1 {
		set(fleet.KindMachine, fmt.Sprint("m", i), decide.Verdict{State: decide.Held, Reason: decide.Storm, Message: "a\nb"})
	}
	set(fleet.KindMachineSet, "z", decide.Verdict{State: decide.Held, Reason: decide.ReplacementLoop})
	set(fleet.KindMachine, "new", decide.Verdict{State: decide.Waiting, Reason: decide.Provisioning})
	policy, _ := r.publish()
	if s := policy.Status; s.HoldCount != listed+2 || len(s.Holds) != listed || s.Holds[0].Name != "z" || s.Holds[1].Message != `a\nb` ||
		!meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionRepairsHeld) {
		t.Errorf("got %+v", s)
	}
}

func TestTheStatusNamesItsGenerationAndKeepsTheAdmissionIndex(t *testing.T) {
	r := newRig(t, nil)
	index := func() (rules *policies.Fleet) {
		r.view.Read(func(f *fleet.Fleet) { rules, _ = admit.Rules(f) })
		return rules
	}
	before := index()
	policy, _ := r.publish()
	if index() != before {
		t.Error("writing the status discarded the admission index")
	}
	policy.Generation, policy.Spec.Admission.Mode = 7, v1alpha1.AdmissionWarn
	r.view.Write(func(f *fleet.Fleet) { f.Policies.Put(fleet.NewPolicy(&policy)) })
	policy, _ = r.publish()
	if ready := meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionReady); policy.Status.ObservedGeneration != 7 ||
		policy.Status.AdmissionMode != v1alpha1.AdmissionWarn || ready == nil || ready.Status != "True" || ready.ObservedGeneration != 7 {
		t.Errorf("got %+v", policy.Status)
	}
}
