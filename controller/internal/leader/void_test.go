package leader

import (
	"errors"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
)

// A void proof must stay void, and a doubt must not outlast its cause.

func dbPod() *corev1.Pod {
	return &corev1.Pod{ObjectMeta: rigMeta("db"), Spec: corev1.PodSpec{NodeName: "m"}}
}

func (r *rig) exists(o client.Object) bool {
	return r.api.Get(r.t.Context(), client.ObjectKeyFromObject(o), o) == nil
}

func (r *rig) wantPodKept() {
	r.t.Helper()
	if !r.exists(dbPod()) {
		r.t.Error("the pod was force-deleted")
	}
}

func (r *rig) outliveProof() {
	r.setReady("m", corev1.ConditionTrue, 0)
	r.pass(30*time.Second, "m")
	r.wantEvent("Warning ProofVoid")
}

func (r *rig) corruptState() { r.merge(stateObject(), `{"data": {"state.json": "<html>"}}`) }

// keepMachine leaves nothing that would replace it, so that only the release is done.
func (r *rig) keepMachine() {
	r.merge(&machinev1.MachineSet{ObjectMeta: rigMeta("a")}, `{"spec": {"replicas": 0}}`)
}

func TestAVoidProofStaysVoid(t *testing.T) {
	for name, steps := range map[string]func(*rig){
		"when the next leader cannot read the State": func(r *rig) {
			r.outliveProof()
			r.corruptState()
			r.restart()
		},
		"when it was voided without the State, which is then deleted": func(r *rig) {
			r.corruptState()
			r.restart()
			r.pass(time.Minute)
			r.outliveProof()
			r.must(r.api.Delete(t.Context(), stateObject()))
		},
		"when its Node and its Machine are deleted": func(r *rig) {
			r.outliveProof()
			r.must(r.api.Delete(t.Context(), nodeObject()))
			r.pass(3 * time.Second)
			r.merge(r.machineObject(), `{"metadata": {"finalizers": null}}`)
			r.must(r.api.Delete(t.Context(), r.machineObject()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := provedInObserve(t, servers{})
			steps(r)
			r.setMode(v1alpha1.RepairAct)
			if r.exists(nodeObject()) {
				r.setReady("m", corev1.ConditionUnknown, 0)
			}
			r.pass(2 * time.Minute)
			r.wantPodKept()
			r.wantNoAction()
		})
	}
}

func TestANodeThatRegistersAfterAProofVoidsIt(t *testing.T) {
	m, n := silentMachine("m")
	r := newRig(t, servers{"openstack:///m": deleted}, m)
	r.setMode(v1alpha1.RepairObserve)
	r.pass(time.Minute)
	r.must(errors.Join(r.api.Create(t.Context(), n), r.api.Create(t.Context(), dbPod())))
	r.renew("m")
	r.setMode(v1alpha1.RepairAct)
	r.restart()
	r.pass(time.Minute)
	r.wantPodKept()
	r.wantNoAction()
}

func TestAFrozenLeaderDoesNotActOnAProofThatTheNextHasVoided(t *testing.T) {
	answers := servers{}
	r := provedInObserve(t, answers)
	frozen := r.restart()
	answers["openstack:///m"] = active
	r.pass(30 * time.Second)
	r.wantEvent("Warning ProofVoid")
	r.setMode(v1alpha1.RepairAct)
	frozen.pass(3 * time.Second)
	r.wantNoAction()
}

func TestTheTaintGoesWithAProofThatTheCloudTakesBack(t *testing.T) {
	answers := servers{}
	r := provedInObserve(t, answers)
	r.keepMachine()
	r.setMode(v1alpha1.RepairAct)
	r.pass(5 * time.Second)
	r.wantDone(v1alpha1.ActionReleaseWorkload)
	answers["openstack:///m"] = active
	r.pass(5 * time.Minute)
	if n := nodeObject(); !r.exists(n) || len(n.Spec.Taints) > 0 {
		t.Errorf("the Node has the taints %v", n.Spec.Taints)
	}
}

func TestDeletingALeaseIsNoSignOfLife(t *testing.T) {
	r := provedInObserve(t, servers{})
	r.keepMachine()
	r.setMode(v1alpha1.RepairAct)
	r.pass(5 * time.Second)
	r.must(r.api.Delete(t.Context(), leaseObject("m")))
	r.pass(5 * time.Minute)
	if n := nodeObject(); !r.exists(n) || len(n.Spec.Taints) == 0 {
		t.Error("the taint was taken off")
	}
}

func TestARealDeathIsHealedAfterADoubt(t *testing.T) {
	for name, doubt := range map[string]func(*testing.T, servers) *rig{
		"a proof that its Lease outlived": func(t *testing.T, answers servers) *rig {
			r := provedInObserve(t, answers)
			r.outliveProof()
			r.setMode(v1alpha1.RepairAct)
			return r
		},
		"a delete that was unproven for a while": func(t *testing.T, answers servers) *rig {
			m, n := silentMachine("m")
			answers["openstack:///m"] = cloud.Instance{State: cloud.Unproven}
			r := newRig(t, answers, m, n)
			r.pass(20 * time.Second)
			r.setReady("m", corev1.ConditionTrue, 0)
			return r
		},
		"a misreport that a person has reset": func(t *testing.T, answers servers) *rig {
			r := newRig(t, answers, workers("m")...)
			r.callMissing("m", 0)
			r.pass(3*time.Minute, "m")
			r.merge(r.machineObject(), `{"metadata": {"annotations": null}, "status": {"phase": "Running", "conditions": null}}`)
			return r
		},
	} {
		t.Run(name, func(t *testing.T) {
			answers := servers{}
			r := doubt(t, answers)
			answers["openstack:///m"] = active
			r.pass(time.Hour, "m")
			// Without proof, only a doubt that has ended lets it be healed.
			answers["openstack:///m"] = noAnswer
			r.setReady("m", corev1.ConditionUnknown, 0)
			r.callMissing("m", 0)
			r.pass(15 * time.Minute)
			r.wantDone(v1alpha1.ActionDeleteMachine)
		})
	}
}

func TestTheLeaseOfAnInstancesOtherNodeVoidsAProofOnlyIfItMoves(t *testing.T) {
	for _, moves := range [][]string{nil, {"localhost"}} {
		m, n := silentMachine("m")
		_, other := silentMachine("m")
		other.Name, other.UID = "localhost", "localhost"
		r := newRig(t, servers{"openstack:///m": deleted}, m, n, other)
		r.setMode(v1alpha1.RepairObserve)
		r.renew("localhost")
		r.pass(5*time.Minute, moves...)
		r.setMode(v1alpha1.RepairAct)
		r.pass(time.Minute, moves...)
		if healed := r.done(v1alpha1.ActionDeleteMachine) != nil; healed != (moves == nil) {
			t.Errorf("while the Leases of %q moved, healed is %t", moves, healed)
		}
	}
}

func TestTheProvidersClockMakesNoDoubtThatLasts(t *testing.T) {
	const behind = -6 * time.Minute
	r := newRig(t, nil, workers("m")...)
	r.callMissing("m", behind)
	r.pass(5*time.Second, "m")
	r.setReady("m", corev1.ConditionUnknown, behind)
	r.pass(2 * time.Hour)
	r.wantDone(v1alpha1.ActionDeleteMachine)

	m, n := silentMachine("m")
	answers := servers{"openstack:///m": active}
	r = newRig(t, answers, m, n)
	r.pass(time.Minute)
	answers["openstack:///m"] = noAnswer
	r.pass(5 * time.Second)
	r.callMissing("m", behind)
	r.pass(2 * time.Hour)
	r.wantDone(v1alpha1.ActionDeleteMachine)
}

func TestANodeThatIsDeletedWhileItsLeaseMovesCorroboratesNothing(t *testing.T) {
	r := newRig(t, nil, workers("m")...)
	r.callMissing("m", 0)
	r.pass(110*time.Second, "m")
	r.must(r.api.Delete(t.Context(), nodeObject()))
	r.pass(time.Hour)
	r.wantNoAction()
}

func TestProofAndALateLeaseEndTheRefusalForAStaleReady(t *testing.T) {
	r := newRig(t, servers{"openstack:///m": deleted}, workers("m")...)
	r.setMode(v1alpha1.RepairObserve)
	r.callMissing("m", 0)
	r.pass(time.Minute)
	r.view.Write(func(f *fleet.Fleet) { f.SetLate(map[string]fleet.LateLease{"m": {Version: "1", Since: rigStart}}) })
	if rule := r.refusal(); rule != "" {
		t.Errorf("refused by %s", rule)
	}
}

func TestAProofReleasesNothingThatAnotherInstanceLeftUnderItsNodesName(t *testing.T) {
	m, n := silentMachine("m")
	n.UID, n.Spec.ProviderID = "rebuilt", "openstack:///rebuilt"
	n.Status.Conditions[0].Status = corev1.ConditionTrue
	r := newRig(t, servers{"openstack:///m": deleted, "openstack:///rebuilt": active}, m, n, dbPod())
	r.pass(5*time.Minute, "m")
	r.must(r.api.Delete(t.Context(), nodeObject()))
	r.pass(time.Minute)
	r.wantPodKept()
}

func TestTheProvidersWordOnOneInstanceDoesNotCountAgainstTheMachinesNext(t *testing.T) {
	r := newRig(t, nil, workers("m")...)
	r.setReady("m", corev1.ConditionUnknown, 0)
	r.callMissing("m", 0)
	r.pass(3 * time.Minute)
	r.merge(r.machineObject(), `{"spec": {"providerID": "openstack:///rebuilt"}}`)
	r.pass(5 * time.Second)
	r.must(r.api.Delete(t.Context(), nodeObject()))
	r.restart()
	r.pass(time.Hour)
	r.wantNoAction()
}

func TestALostPolicyIsMadeAgainWhileTheStateCannotBeRead(t *testing.T) {
	r := newRig(t, nil)
	r.merge(policyObject(), `{"spec": {"repair": {"healthCheckDeletes": "Refuse"}}}`)
	r.pass(2 * time.Second)
	r.corruptState()
	r.restart()
	r.must(r.api.Delete(t.Context(), policyObject()))
	r.pass(4 * time.Minute)
	if policy := policyObject(); !r.exists(policy) || policy.Spec.Repair.HealthCheckDeletes != v1alpha1.DeletesRefuse {
		t.Errorf("the policy is %+v", policy.Spec)
	}
}
