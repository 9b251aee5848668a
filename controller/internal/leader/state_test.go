package leader

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
)

func stateObject() *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: rigNamespace, Name: fleet.StateName}}
}

func (r *rig) storedState() *corev1.ConfigMap {
	stored := stateObject()
	r.must(r.api.Get(r.t.Context(), client.ObjectKeyFromObject(stored), stored))
	return stored
}

func (r *rig) storedJSON() string { return r.storedState().Data[fleet.StateKey] }

func (r *rig) wantReady(want bool) {
	r.t.Helper()
	policy := policyObject()
	r.must(r.api.Get(r.t.Context(), client.ObjectKeyFromObject(policy), policy))
	if ready := meta.IsStatusConditionTrue(policy.Status.Conditions, v1alpha1.ConditionReady); ready != want {
		r.t.Errorf("the policy has %+v", policy.Status.Conditions)
	}
	if gauge := testutil.ToFloat64(metrics.StateImpaired); (gauge == 0) != want {
		r.t.Errorf("the gauge is %v", gauge)
	}
}

func TestAStateThatCannotBeReadIsReportedAndKeptAndHolds(t *testing.T) {
	for name, fix := range map[string]func(*rig){
		"deleted":   func(r *rig) { r.must(r.api.Delete(t.Context(), stateObject())) },
		"corrected": func(r *rig) { r.merge(stateObject(), `{"data": {"state.json": "{}"}}`) },
	} {
		t.Run(name, func(t *testing.T) {
			corrupt := stateObject()
			corrupt.Data = map[string]string{fleet.StateKey: `{"instances": {"m": {"contradi`}
			r := newRig(t, nil, append(workers("m"), corrupt)...)
			r.callMissing("m", 0)
			r.must(r.api.Delete(t.Context(), nodeObject()))
			r.pass(time.Minute)
			r.wantReady(false)
			r.wantHold(decide.Unreadable)
			r.wantNoAction()
			if stored, rule := r.storedJSON(), r.refusal(); stored != corrupt.Data[fleet.StateKey] || rule != decide.RuleInDoubt {
				t.Errorf("the ConfigMap has %q, and a health check's deletion is refused by %q", stored, rule)
			}
			fix(r)
			r.pass(5 * time.Second)
			r.wantReady(true)
			r.wantDone(v1alpha1.ActionDeleteMachine)
		})
	}
}

func TestWhatNeedsNoStateGoesOnWithoutIt(t *testing.T) {
	unjoined, _ := silentMachine("m")
	unjoined.Status.NodeRef, unjoined.Annotations = nil, map[string]string{"machine.openshift.io/instance-state": "ERROR"}
	r := newRig(t, nil, unjoined, stateObject())
	r.pass(time.Minute)
	r.wantDone(v1alpha1.ActionDeleteMachine)

	proved, provedNode := silentMachine("m")
	r = newRig(t, servers{"openstack:///m": deleted}, proved, provedNode)
	r.fail(applyState, errors.New("500"))
	r.pass(time.Minute)
	r.wantDone(v1alpha1.ActionDeleteMachine)
}

func TestALeaderThatKnowsBetterRewritesACorruptStateAndSaysSo(t *testing.T) {
	r := newRig(t, nil)
	r.pass(2 * time.Second)
	before := r.storedJSON()
	r.merge(stateObject(), `{"data": {"state.json": "<html>"}}`)
	r.pass(3 * time.Second)
	r.wantEvent("Warning StateRewritten")
	r.wantReady(true)
	if after := r.storedJSON(); after != before {
		t.Errorf("it was %s, and is %s", before, after)
	}
}

func TestAStateThatCannotBeSavedIsReportedAndHolds(t *testing.T) {
	r := newRig(t, nil, workers("m")...)
	r.fail(applyState, errors.New("etcd is full"))
	r.callMissing("m", 0)
	r.must(r.api.Delete(t.Context(), nodeObject()))
	r.pass(time.Minute)
	r.wantReady(false)
	r.wantHold(decide.ActionFailed)
	r.wantNoAction()
	r.fail("", nil)
	r.pass(10 * time.Second)
	r.wantReady(true)
	r.wantDone(v1alpha1.ActionDeleteMachine)
}

func TestAFrozenLeaderThatWakesOverwritesNothing(t *testing.T) {
	for _, lost := range []bool{false, true} {
		r := newRig(t, nil, workers("m")...)
		r.pass(2 * time.Second)
		if lost {
			r.must(r.api.Delete(t.Context(), stateObject()))
		}
		frozen := r.restart()
		r.callMissing("m", 0)
		r.pass(3*time.Minute, "m")
		before := r.storedState()
		frozen.pass(15 * time.Second)
		if after := r.storedState(); after.ResourceVersion != before.ResourceVersion {
			t.Errorf("it was %+v, and is %+v", before, after)
		}
	}
}

func TestTheStateIsBounded(t *testing.T) {
	for contradictions, fits := range map[int]bool{5000: true, 20000: false} {
		var entries []string
		for i := range contradictions {
			entries = append(entries, fmt.Sprintf(`"%036d": {"contradiction": "InstanceExists", "calledMissing": %q,
				"detail": "Nova says the server is ACTIVE, and a good deal more that takes up as much room as a real entry does"}`, i, rigStart.Format(time.RFC3339)))
		}
		stored := stateObject()
		stored.Data = map[string]string{fleet.StateKey: `{"instances": {` + strings.Join(entries, ",") + "}}"}
		r := newRig(t, nil, stored)
		r.pass(3 * time.Second)
		r.wantReady(fits)
		if got := r.storedJSON(); len(got) > 1<<20 || fits && strings.Count(got, "InstanceExists") != contradictions {
			t.Errorf("%d contradictions were stored as %d, in %d bytes", contradictions, strings.Count(got, "InstanceExists"), len(got))
		}
	}
}
