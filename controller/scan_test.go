package controller

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/policies"
)

type scanRig struct {
	*scanner
	t      *testing.T
	fleet  *fleet.Fleet
	sent   *record.FakeRecorder
	policy *v1alpha1.GuardPolicy
}

func newScanRig(t *testing.T) *scanRig {
	t.Helper()
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	r := &scanRig{t: t, fleet: fleet.New(), sent: record.NewFakeRecorder(1000),
		policy: &v1alpha1.GuardPolicy{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.PolicyName}, Status: v1alpha1.GuardPolicyStatus{HoldCount: 7}}}
	c := fake.NewClientBuilder().WithScheme(scheme).WithObjects(r.policy).WithStatusSubresource(r.policy).Build()
	r.scanner = &scanner{Options: Options{View: fleet.NewView(r.fleet), Client: c, Events: r.sent, Namespace: "machines"}}
	r.fleet.Policies.Put(fleet.NewPolicy(r.policy))
	return r
}

// step scans, plays the watch on the policy, and returns the Events.
func (r *scanRig) step() (events []string) {
	r.t.Helper()
	if _, err := r.scan(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
	r.policy = &v1alpha1.GuardPolicy{}
	if err := r.Client.Get(r.t.Context(), client.ObjectKey{Name: v1alpha1.PolicyName}, r.policy); err != nil {
		r.t.Fatal(err)
	}
	r.fleet.Policies.Put(fleet.NewPolicy(r.policy))
	for len(r.sent.Events) > 0 {
		events = append(events, <-r.sent.Events)
	}
	return events
}

func (r *scanRig) pool(name string, replicas int) {
	r.fleet.Sets.Put(&fleet.MachineSet{Meta: fleet.Meta{Name: name}, Replicas: replicas, TemplateLabels: map[string]string{"pool": name}})
}

func TestScanFollowsAPoolsSize(t *testing.T) {
	r := newScanRig(t)
	r.fleet.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: "a"},
		Check: policies.Parse([]byte(`{"metadata":{"name":"a"},"spec":{"selector":{"matchLabels":{"pool":"a"}},"maxUnhealthy":"40%"}}`))})
	for _, step := range []struct {
		replicas, findings, events int
		writes                     bool
	}{{3, 0, 0, false}, {2, 1, 1, true}, {2, 1, 0, false}, {1, 1, 0, true}, {3, 0, 0, true}, {3, 0, 0, false}, {2, 1, 1, true}} {
		r.pool("a", step.replicas)
		version := r.policy.ResourceVersion
		events := r.step()
		status, gauge := r.policy.Status, testutil.ToFloat64(metrics.Findings.WithLabelValues("never-remediates", "Deny"))
		if len(events) != step.events || (r.policy.ResourceVersion != version) != step.writes || int(gauge) != step.findings ||
			len(status.Findings) != step.findings || int(status.FindingCount) != step.findings || status.HoldCount != 7 {
			t.Fatalf("%+v: got the Events %q, the gauge %v and %+v", step, events, gauge, r.policy)
		}
		if len(events) > 0 && !strings.HasPrefix(events[0], `Warning NeverRemediates spec.maxUnhealthy: "40%" of the 2 Machines`) {
			t.Errorf("got the Event %q", events[0])
		}
	}
}

func TestScanIsBounded(t *testing.T) {
	r := newScanRig(t)
	for i := range scanListed + 10 {
		r.pool(fmt.Sprint("pool-", i), 1)
	}
	for _, want := range []int{scanListed, 10, 0} {
		if got := len(r.step()); got != want {
			t.Errorf("got %d Events, want %d", got, want)
		}
	}
	if status := r.policy.Status; len(status.Findings) != scanListed || status.FindingCount != scanListed+10 {
		t.Errorf("listed %d of %d", len(status.Findings), status.FindingCount)
	}
}
