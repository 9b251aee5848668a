package decide

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

func TestACheckThatOurRefusalsShortCircuitCostsNoOtherMachineItsRepair(t *testing.T) {
	const conditions = `"maxUnhealthy": 1, "unhealthyConditions": [
		{"type": "Ready", "status": "Unknown", "timeout": "5m"}, {"type": "Ready", "status": "False", "timeout": "5m"}]`
	misreported := func(s *scene) {
		m, n := worker("x", "b", ago(time.Hour))
		m.Phase, m.MissingSince, m.FailedSince = "Failed", ago(time.Hour), ago(time.Hour)
		s.add(m, n)
	}
	untried := all(check("", conditions), misreported)
	blocked := all(untried, kept("x"))
	hung := all(blocked, downFor(5*time.Minute))
	bothRefused := all(check("", conditions), neighbours("c", 1, 9), downFor(10*time.Minute), kept("m", "c-0"))
	refusedSo := func(edit func(*fleet.Refusal)) change {
		return func(s *scene) {
			for i := range s.state.Kept {
				edit(&s.state.Kept[i])
			}
		}
	}
	replaceRows(t, []row{
		{"a hung host", hung, Due, HealthCheck, 0, "MachineHealthCheck mhc finds it unhealthy (Ready=Unknown)"},
		{"before its timeout", all(blocked, downFor(4*time.Minute)), Held, NotKnownLost, 0, "in place of MachineHealthCheck mhc"},
		{"Ready=False", all(blocked, notReadyFor(5*time.Minute)), Due, HealthCheck, 0, "Ready=False"},
		{"the same, before its timeout", all(blocked, notReadyFor(time.Minute)), "", "", 0, ""},
		{"it has joined, and is not linked yet", all(blocked, func(s *scene) {
			s.machine.NodeRef, s.machine.UnlinkedSince = "", ago(time.Hour)
			check("", `"nodeStartupTimeout": "10m", `+conditions)(s)
		}), Held, NodeAlive, 0, ""},
		{"its Lease moves", all(hung, leases("1", "2")), "", "", 0, ""},
		{"we refused nothing", all(check("", conditions), neighbours("c", 1, 9), downFor(time.Hour)), Held, NotKnownLost, 0, "over its maxUnhealthy"},
		{"the other is wrongly Failed, and was never tried", all(untried, downFor(59*time.Minute)), Held, NotKnownLost, 0, ""},
		{"the same, after an hour", all(untried, downFor(time.Hour)), Due, HealthCheck, 0, ""},
		{"it is over its budget anyway", all(hung, neighbours("c", 1, 9)), Held, NotKnownLost, 0, "over its maxUnhealthy"},
		{"the same, but it was refused itself", all(hung, neighbours("c", 1, 9), kept("m", "x")), Due, HealthCheck, 0, ""},
		{"the other has fallen silent with it", all(hung, func(s *scene) {
			_, n := worker("x", "b", ago(time.Hour))
			n.Conditions = ready(corev1.ConditionUnknown, ago(5*time.Minute))
			s.add(nil, n)
		}), Held, NotKnownLost, 0, ""},
		{"its budget is 0", all(hung, check("", strings.Replace(conditions, "1", `"1%"`, 1)), kept("m", "x")), Held, NotKnownLost, 0, ""},
		{"both were refused", bothRefused, Due, HealthCheck, 0, ""},
		{"under another budget", all(bothRefused, refusedSo(func(r *fleet.Refusal) { r.MaxUnhealthy = "2" })), Held, NotKnownLost, 0, ""},
		{"to another check", all(bothRefused, refusedSo(func(r *fleet.Refusal) { r.Check = "another" })), Held, NotKnownLost, 0, ""},
		{"for an earlier fault", all(bothRefused, refusedSo(func(r *fleet.Refusal) { r.At = ago(20 * time.Minute) })), Held, NotKnownLost, 0, ""},
		{"the other was refused", all(bothRefused, kept("c-0")), Due, HealthCheck, 0, ""},
		{"the same, and is being deleted now", all(bothRefused, kept("c-0"), func(s *scene) {
			m, _ := worker("c-0", "c", ago(time.Hour))
			m.Deleted = ago(time.Second)
			s.add(m, nil)
		}), Held, NotKnownLost, 0, ""},
		{"it is paused", all(hung, check(`"cluster.x-k8s.io/paused": ""`, conditions)), Held, NotKnownLost, 0, ""},
		{"the guard would refuse", all(hung, deletes(v1alpha1.DeletesRefuse)), Held, NotKnownLost, 0, ""},
		{"unless approved", all(hung, deletes(v1alpha1.DeletesRefuse), approved), Due, HealthCheck, 0, "approved"},
		{"hands-off", all(hung, handsOff), Held, HandsOff, 0, ""},
		{"the control plane", all(hung, isMaster), Held, ControlPlane, 0, ""},
		{"Observe", all(hung, observing), Held, ObserveMode, 0, ""},
		{"our limits", all(hung, deleted(0), deleted(0), deleted(0)), Held, InFlight, 30 * time.Minute, ""},
		{"local data", all(hung, localData), Held, LocalData, 0, ""},
	})
}

func TestALostPolicyNeitherStartsNorEndsAFirstRollout(t *testing.T) {
	for _, mode := range []v1alpha1.RepairMode{v1alpha1.RepairAct, v1alpha1.RepairObserve} {
		f, last := fleet.New(), &fleet.RememberedPolicy{UID: "lost"}
		last.Spec.Admission.Mode, last.Spec.Repair.Mode = v1alpha1.AdmissionWarn, mode
		f.SetState(&fleet.State{Policy: last})
		want := func(step string, rollout bool) {
			t.Helper()
			state, _ := RememberPolicy(f, true, now)
			f.SetState(state)
			if firstRollout(f) != rollout {
				t.Errorf("from %s, %s: want firstRollout %t", mode, step, rollout)
			}
		}
		apply := func(version string, mode v1alpha1.RepairMode) {
			policy := &v1alpha1.GuardPolicy{Spec: last.Spec}
			policy.Name, policy.UID, policy.ResourceVersion, policy.Spec.Repair.Mode = v1alpha1.PolicyName, "new", version, mode
			f.Policies.Put(fleet.NewPolicy(policy))
		}
		want("while it is missing", mode == v1alpha1.RepairObserve)
		apply("1", v1alpha1.RepairObserve)
		want("once it is made again", mode == v1alpha1.RepairObserve)
		apply("2", v1alpha1.RepairAct)
		want("once a person sets Act", false)
		apply("3", v1alpha1.RepairObserve)
		want("and then Observe", true)
	}
}
