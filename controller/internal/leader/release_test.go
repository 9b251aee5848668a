package leader

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
)

const deletePod = "delete *v1.Pod"

// provedRig has a Node with two pods whose instance the cloud has proved deleted. It is not yet due as an orphan.
func provedRig(t *testing.T) *rig {
	t.Helper()
	_, n := lostMachine("m")
	n.Annotations = map[string]string{"machine.openshift.io/machine": rigNamespace + "/m"}
	n.Status.Conditions[0].LastTransitionTime = metav1.NewTime(rigStart)
	pod := func(name string) *corev1.Pod {
		return &corev1.Pod{ObjectMeta: rigMeta(name), Spec: corev1.PodSpec{NodeName: "m"}}
	}
	r := newRig(t, cloudFunc(func(context.Context) (cloud.Instance, error) {
		return cloud.Instance{State: cloud.Deleted, Detail: "gone"}, nil
	}), n, pod("a"), pod("b"))
	r.runNode()
	r.job("cloud").Run(t.Context(), "Node/m")
	r.clock.Step(evidence.LeaseWindow)
	return r
}

func (r *rig) runNode() { r.job("node").Run(r.t.Context(), "m") }

func TestAReleaseIsRecordedThenTaintsThenDeletes(t *testing.T) {
	r := provedRig(t)
	r.runNode()
	r.runNode()
	r.wantWrites(createRepair, patchNode, deletePod, deletePod, patchRepair)
	r.wantOutcomes(v1alpha1.OutcomeExecuted)
}

func TestAReleaseStopsForWhatHappensWhileItIsRecorded(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"a new Node takes the name": func(r *rig) {
			successor := nodeObject()
			successor.UID, successor.Spec.ProviderID = "new", "openstack:///new"
			r.must(errors.Join(r.api.Delete(t.Context(), nodeObject()), r.api.Create(t.Context(), successor)))
		},
		"its Lease moves": func(r *rig) { r.must(r.api.Create(t.Context(), leaseObject("m"))) },
		"hands-off": func(r *rig) {
			r.merge(nodeObject(), `{"metadata": {"annotations": {"machineguard.io/hands-off": ""}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := provedRig(t)
			r.at(createRepair, func() { change(r) })
			r.runNode()
			r.wantWrites(createRepair, patchRepair)
			r.wantOutcomes(v1alpha1.OutcomeAbandoned)
		})
	}
}

func TestOnePodThatCannotBeDeletedKeepsNoOther(t *testing.T) {
	r, failed := provedRig(t), false
	r.before = func(call string) error {
		if call != deletePod || failed {
			return nil
		}
		failed = true
		return errors.New("a webhook said no")
	}
	if r.runNode(); !slices.Contains(r.writes, deletePod) {
		t.Errorf("wrote %q", r.writes)
	}
	r.wantOutcomes(v1alpha1.OutcomePending)
}

func TestOnlyOurOwnTaintIsTakenOff(t *testing.T) {
	taint := func(effect corev1.TaintEffect) corev1.Taint {
		return corev1.Taint{Key: corev1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: effect}
	}
	ours, evicting := taint(corev1.TaintEffectNoSchedule), taint(corev1.TaintEffectNoExecute)
	for name, tc := range map[string]struct{ before, after []corev1.Taint }{
		"ours":                 {[]corev1.Taint{ours}, nil},
		"an earlier version's": {[]corev1.Taint{evicting}, nil},
		"ours and a person's":  {[]corev1.Taint{ours, evicting}, []corev1.Taint{evicting}},
	} {
		_, n := lostMachine("m")
		n.Annotations, n.Spec.Taints = map[string]string{v1alpha1.AnnotationReleased: n.Spec.ProviderID}, tc.before
		r := newRig(t, nil, n)
		r.runNode()
		r.must(r.api.Create(t.Context(), leaseObject("m")))
		r.clock.Step(evidence.LeaseWindow)
		r.runNode()
		r.must(r.api.Get(t.Context(), client.ObjectKeyFromObject(n), n))
		if !slices.Equal(n.Spec.Taints, tc.after) {
			t.Errorf("%s: the Node has %v", name, n.Spec.Taints)
		}
	}
}

// Kubernetes keeps the volume of a pod that is not finished attached, or attaches it again.
func TestAPodThatAFinalizerKeepsIsMarkedFailed(t *testing.T) {
	r, pod := provedRig(t), &corev1.Pod{ObjectMeta: rigMeta("a")}
	r.merge(pod, `{"metadata": {"finalizers": ["example.com/backup"]}}`)
	r.runNode()
	r.must(r.api.Get(t.Context(), client.ObjectKeyFromObject(pod), pod))
	if pod.Status.Phase != corev1.PodFailed || pod.DeletionTimestamp == nil || len(pod.Finalizers) != 1 {
		t.Errorf("got %+v", pod)
	}
}
