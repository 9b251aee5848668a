package leader

import (
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cluster"
	"github.com/machineguard/machineguard/internal/fleet"
)

func TestLoweringAChecksBudgetStopsUsFromStandingIn(t *testing.T) {
	for budget, deletes := range map[string]bool{"2": true, "1": false} {
		check := &machinev1.MachineHealthCheck{ObjectMeta: rigMeta("mhc")}
		check.Spec.Selector.MatchLabels, check.Spec.MaxUnhealthy = check.Labels, new(intstr.FromInt32(2))
		check.Spec.UnhealthyConditions = []machinev1.UnhealthyCondition{{Type: "Ready", Status: "Unknown", Timeout: metav1.Duration{Duration: time.Minute}}}
		r := newRig(t, nil, append(workers("a", "b", "c"), check)...)
		r.merge(policyObject(), `{"metadata": {"annotations": {"`+v1alpha1.AnnotationHandsOffUntil+`": "`+r.stamp(10*time.Minute)+`"}}}`)
		r.setReady("a", corev1.ConditionUnknown, 0)
		r.setReady("b", corev1.ConditionUnknown, 0)
		r.pass(3 * time.Minute)
		r.setReady("c", corev1.ConditionUnknown, 0)
		r.merge(check, `{"spec": {"maxUnhealthy": `+budget+`}}`)
		edited, err := cluster.New(r.api, rigNamespace).HealthCheck(t.Context(), "mhc")
		r.must(err)
		r.view.Write(func(f *fleet.Fleet) { f.Checks.Put(edited) })
		r.pass(15 * time.Minute)
		if deleted := r.done(v1alpha1.ActionDeleteMachine) != nil; deleted != deletes {
			t.Errorf("with a budget of %s, deleted is %t", budget, deleted)
		}
	}
}
