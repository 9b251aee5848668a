package leader

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/decide"
)

func TestProofAboutOneInstanceIsNotUsedForTheNext(t *testing.T) {
	m, n := silentMachine("m")
	r := newRig(t, servers{"openstack:///m": deleted, "openstack:///rebuilt": active}, m, n)
	r.setMode(v1alpha1.RepairObserve)
	r.pass(time.Minute)

	r.merge(r.machineObject(), `{"spec": {"providerID": "openstack:///rebuilt"}}`)
	r.pass(time.Minute)
	r.must(r.api.Delete(t.Context(), n))
	n = nodeObject()
	n.UID, n.Spec.ProviderID = "rebuilt", "openstack:///rebuilt"
	r.must(r.api.Create(t.Context(), n))
	r.revive()
	r.pass(time.Minute, "m")

	r.setMode(v1alpha1.RepairAct)
	r.pass(45 * time.Second)
	r.wantNoAction()
}

// provedInObserve has proof stored about a Machine whose Node has a pod, and nothing done about it yet.
func provedInObserve(t *testing.T, answers servers) *rig {
	m, n := silentMachine("m")
	answers["openstack:///m"] = deleted
	r := newRig(t, answers, m, n, &corev1.Pod{ObjectMeta: rigMeta("db"), Spec: corev1.PodSpec{NodeName: "m"}})
	r.setMode(v1alpha1.RepairObserve)
	r.renew("m")
	r.pass(time.Minute)
	return r
}

func TestALaterStatementVoidsAProof(t *testing.T) {
	returns := func(r *rig, _ servers) {
		r.setReady("m", corev1.ConditionTrue, 0)
		r.pass(30*time.Second, "m")
	}
	for name, statement := range map[string]func(*rig, servers){
		"its Lease moves": returns,
		"its Lease moves, and the ConfigMap is deleted": func(r *rig, s servers) {
			returns(r, s)
			r.must(r.api.Delete(t.Context(), stateObject()))
			r.pass(5*time.Second, "m")
			r.restart()
		},
		"its Lease moves while nobody leads": func(r *rig, _ servers) {
			r.renew("m")
			r.restart()
		},
		"the cloud sees it": func(r *rig, s servers) {
			s["openstack:///m"] = active
			r.pass(2 * time.Minute)
		},
		"the cloud tells the next leader that it sees it": func(r *rig, s servers) {
			s["openstack:///m"] = active
			r.restart()
		},
	} {
		t.Run(name, func(t *testing.T) {
			answers := servers{}
			r := provedInObserve(t, answers)
			statement(r, answers)
			r.setMode(v1alpha1.RepairAct)
			r.pass(45 * time.Second)
			r.wantNoAction()
			r.wantEvent("Warning ProofVoid")
		})
	}
}

func TestAProofOutlastsACloudThatForgetsOrFails(t *testing.T) {
	for _, later := range []cloud.Instance{{State: cloud.NotFound}, {State: cloud.Unproven}, noAnswer} {
		answers := servers{}
		r := provedInObserve(t, answers)
		answers["openstack:///m"] = later
		r.restart()
		r.setMode(v1alpha1.RepairAct)
		r.pass(30 * time.Second)
		r.wantDone(v1alpha1.ActionReleaseWorkload)
		r.wantDone(v1alpha1.ActionDeleteMachine)
	}
}

func TestALastRenewalBeforeTheProofDoesNotVoidIt(t *testing.T) {
	answers := servers{"openstack:///m": active}
	m, n := silentMachine("m")
	r := newRig(t, answers, m, n)
	r.pass(20 * time.Second)
	r.renew("m")
	answers["openstack:///m"] = deleted
	r.pass(time.Minute)
	r.wantDone(v1alpha1.ActionDeleteMachine)
}

func TestANodeThatReturnsAfterItsReleaseKeepsTheRecordAndCanDieAgain(t *testing.T) {
	answers := servers{}
	r := provedInObserve(t, answers)
	r.merge(&machinev1.MachineSet{ObjectMeta: rigMeta("a")}, `{"spec": {"replicas": 0}}`) // So that its Machine stays.
	r.setMode(v1alpha1.RepairAct)
	r.pass(5 * time.Second)
	r.wantDone(v1alpha1.ActionReleaseWorkload)

	answers["openstack:///m"] = active
	r.setReady("m", corev1.ConditionTrue, 0)
	r.pass(time.Minute, "m")
	if repair := r.done(v1alpha1.ActionReleaseWorkload); repair == nil || !strings.Contains(repair.Status.Message, "may have run twice") {
		t.Fatalf("the record is %+v", repair)
	}
	r.wantEvent("Warning ReleaseWorkloadWithdrawn")

	r.must(r.api.Create(t.Context(), &corev1.Pod{ObjectMeta: rigMeta("next"), Spec: corev1.PodSpec{NodeName: "m"}}))
	r.setReady("m", corev1.ConditionUnknown, 0)
	r.pass(30 * time.Second)
	answers["openstack:///m"] = deleted
	r.pass(time.Minute)
	if repair := r.done(v1alpha1.ActionReleaseWorkload); repair == nil || !slices.Contains(repair.Spec.Pods, rigNamespace+"/next") {
		t.Errorf("after a real death the record is %+v", repair)
	}
}

func TestADeathHealsWhateverReadySays(t *testing.T) {
	for name, tc := range map[string]struct{ unknownAfter, managerAhead time.Duration }{
		"a grace period of 5m":                     {5 * time.Minute, 0},
		"the controller manager is 3m ahead":       {50 * time.Second, 3 * time.Minute},
		"the controller manager is ahead by years": {50 * time.Second, 20000 * time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil, workers("m")...)
			r.pass(10*time.Second, "m")
			r.callMissing("m", 0)
			r.pass(tc.unknownAfter)
			r.setReady("m", corev1.ConditionUnknown, tc.managerAhead)
			r.pass(time.Second)
			if rule := r.refusal(); rule != "" {
				t.Errorf("a health check's deletion is refused by %s", rule)
			}
			r.pass(10 * time.Minute)
			r.wantDone(v1alpha1.ActionDeleteMachine)
		})
	}
}

func TestLifeThatOnlyTimestampsShowHoldsForAnHour(t *testing.T) {
	r := newRig(t, nil, workers("m")...)
	r.callMissing("m", -time.Hour)
	r.renew("m")
	r.setReady("m", corev1.ConditionUnknown, 0)
	r.pass(59 * time.Minute)
	r.wantHold(decide.Misreported)
	r.pass(2 * time.Minute)
	r.wantDone(v1alpha1.ActionDeleteMachine)
}

func TestLifeThatWasSeenHoldsForGood(t *testing.T) {
	r := newRig(t, nil, workers("m")...)
	r.callMissing("m", 0)
	r.pass(125*time.Second, "m")
	r.setReady("m", corev1.ConditionUnknown, 0)
	r.restart()
	r.pass(3 * time.Hour)
	r.wantHold(decide.Misreported)
	r.wantNoAction()
}

func TestARemovedNodeCorroboratesNothingWhileOthersCalledMissingBeat(t *testing.T) {
	r := newRig(t, nil, workers("m", "b", "c")...)
	r.merge(&machinev1.MachineSet{ObjectMeta: rigMeta("a")}, `{"spec": {"replicas": 3}}`)
	for _, name := range []string{"m", "b", "c"} {
		r.callMissing(name, 0)
	}
	r.must(r.api.Delete(t.Context(), nodeObject()))
	for range 5 {
		r.pass(time.Minute, "b", "c")
		r.wantHold(decide.ProviderNotCredible)
		if rule := r.refusal(); rule != decide.RuleInDoubt {
			t.Errorf("a health check's deletion is refused by %q", rule)
		}
	}
	r.wantNoAction()
}

func TestTwoDeathsInARowBothHeal(t *testing.T) {
	r := newRig(t, nil, workers("m", "b")...)
	r.callMissing("m", 0)
	r.callMissing("b", 0)
	r.must(r.api.Delete(t.Context(), nodeObject()))
	r.pass(50 * time.Second)
	r.setReady("b", corev1.ConditionUnknown, 0)
	r.pass(2 * time.Second)
	r.wantDone(v1alpha1.ActionDeleteMachine)
}

func TestWaitsRunOnOurOwnClock(t *testing.T) {
	const behind = -6 * time.Minute
	for name, tc := range map[string]struct {
		fault  func(*rig)
		wait   time.Duration
		action v1alpha1.RepairAction
	}{
		"a drain":                   {func(r *rig) { r.addDeleting("d", behind) }, 5 * time.Minute, v1alpha1.ActionSkipDrain},
		"a drain dated years ahead": {func(r *rig) { r.addDeleting("d", 20000*time.Hour) }, 5 * time.Minute, v1alpha1.ActionSkipDrain},
		"the reboot grace": {func(r *rig) {
			r.callMissing("m", behind)
			r.setReady("m", corev1.ConditionUnknown, behind)
		}, 10 * time.Minute, v1alpha1.ActionDeleteMachine},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, nil, workers("m")...)
			tc.fault(r)
			r.pass(tc.wait - time.Second)
			r.wantNoAction()
			r.pass(20 * time.Second)
			r.wantDone(tc.action)
		})
	}
}

func TestOnlyTheCloudsFreshWordThatItIsOffShortensAStorm(t *testing.T) {
	storm := func(t *testing.T, reader cloud.Reader) *rig {
		r := newRig(t, reader)
		r.merge(policyObject(), `{"spec": {"repair": {"storm": {"minNodes": 3}}}}`)
		for _, name := range []string{"m", "b", "c"} {
			r.addDeleting(name, 0)
		}
		return r
	}
	for name, leftover := range map[string]func(*rig){
		"a taint": func(r *rig) {
			r.merge(nodeObject(), `{"spec": {"taints": [{"key": "node.cloudprovider.kubernetes.io/shutdown", "effect": "NoSchedule"}]}}`)
		},
		"an instance-state": func(r *rig) {
			r.merge(r.machineObject(), `{"metadata": {"annotations": {"machine.openshift.io/instance-state": "SHUTOFF"}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := storm(t, nil)
			leftover(r)
			r.pass(10 * time.Minute)
			r.wantHold(decide.Storm)
			r.wantNoAction()
		})
	}
	for name, last := range map[string]cloud.Instance{"an answer that is old": noAnswer, "started since the last answer": active, "still off": shutoff} {
		t.Run(name, func(t *testing.T) {
			answers := servers{"openstack:///m": shutoff, "openstack:///b": active, "openstack:///c": active}
			r := storm(t, answers)
			r.pass(5*time.Minute - 5*time.Second)
			answers["openstack:///m"] = last
			r.pass(10 * time.Second)
			if skipped := r.done(v1alpha1.ActionSkipDrain) != nil; skipped != (last == shutoff) {
				t.Errorf("skipped is %t", skipped)
			}
		})
	}
}

func TestEvidenceAboutAHostDoesNotPassToItsNextMachine(t *testing.T) {
	objects := workers("m")
	m, n := objects[0].(*machinev1.Machine), objects[1].(*corev1.Node)
	m.Spec.ProviderID, m.Finalizers, n.Spec.ProviderID = new("baremetalhost:///rack/host/1"), nil, "baremetalhost:///rack/host/1"
	next := m.DeepCopy()
	r := newRig(t, nil, m, n)
	r.callMissing("m", 0)
	r.pass(3*time.Minute, "m")
	r.wantHold(decide.Misreported)

	next.UID = "next"
	r.must(errors.Join(r.api.Delete(t.Context(), m), r.api.Create(t.Context(), next)))
	r.setReady("m", corev1.ConditionUnknown, 0)
	r.pass(time.Minute)
	r.wantHold(decide.NotKnownLost)
}

func TestADeleteThatIsUnderWayIsNoContradiction(t *testing.T) {
	underWay := cloud.Instance{State: cloud.Unproven, Ending: true}
	for lasts, stored := range map[time.Duration]bool{20 * time.Second: false, 2 * time.Minute: true} {
		m, _ := lostMachine("m")
		r := newRig(t, servers{"openstack:///m": underWay}, m)
		r.pass(lasts)
		r.wantNoAction()
		if got := strings.Contains(r.storedJSON(), "InstanceUnproven"); got != stored {
			t.Errorf("after %s the State is %s", lasts, r.storedJSON())
		}
	}
}
