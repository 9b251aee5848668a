package decide

import (
	"slices"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

func withPod(s *scene) {
	s.observed.Workload.Pods = []fleet.Pod{{Meta: fleet.Meta{Name: "db-0"}, Namespace: "shop", Claims: []string{"data"}}}
}

func withAttachment(s *scene) { s.observed.Workload.Attachments = []fleet.Attachment{{Volume: "pv-1"}} }
func tainted(s *scene)        { s.node.OutOfService, s.node.Released = true, true }
func drained(s *scene) {
	s.machine.Deleted, s.machine.DrainedSince = ago(time.Minute), ago(time.Minute)
}

// seenToGo has the watch deliver the Machine, and then its removal.
func seenToGo(s *scene) {
	s.fleet.Machines.Put(s.machine)
	s.fleet.Machines.Delete(s.machine.Name, "")
	s.machine = nil
}

func releaseRecord(outcome v1alpha1.RepairOutcome, node v1alpha1.Reference, age time.Duration) change {
	return deleted(age, func(r *fleet.Repair) {
		r.Status.Outcome = outcome
		r.Spec.Action, r.Spec.Node, r.Spec.ProviderID, r.Spec.Machine.Name = v1alpha1.ActionReleaseWorkload, node, "openstack:///m", "m"
		r.Spec.Pods = []string{"shop/first"}
	})
}

var (
	storedProof = all(cloudSays(cloud.Deleted), knows("m", storedEntry{Proof: "deleted"}))
	// dead is proved gone while its Node still says Ready.
	dead              = all(storedProof, withPod)
	whileItExisted    = v1alpha1.Reference{Name: "m", UID: "m"}
	afterItWasDeleted = v1alpha1.Reference{Name: "m"}
)

func TestRelease(t *testing.T) {
	gone := all(cloudSays(cloud.Deleted), withAttachment, noNode, drained)
	otherOwner := func(s *scene) {
		m, _ := worker("other", "a", now)
		m.NodeRef = "m"
		s.add(m, nil)
	}
	runRows(t, v1alpha1.ActionReleaseWorkload, (*scene).orphanVerdict, []row{
		{"proved, and still Ready", dead, Due, InstanceDeleted, 0, "pod shop/db-0; volume shop/data"},
		{"proved, and unreachable", all(dead, downFor(time.Minute)), Due, InstanceDeleted, 0, ""},
		{"proved, in a storm", all(dead, downFor(time.Minute), neighbours("a", 3, 0)), Due, InstanceDeleted, 0, ""},
		{"proved, with its Node gone", all(dead, withAttachment, noNode), Due, InstanceDeleted, 0, "pv-1"},
		{"after its drain", gone, Due, InstanceDeleted, 0, ""},
		{"after its Machine has gone", all(gone, seenToGo), Due, InstanceDeleted, 0, ""},
		{"an orphan", all(dead, downFor(time.Minute), machineGone), Due, InstanceDeleted, 0, ""},
		{"no pods, but more could come", storedProof, Due, InstanceDeleted, 0, ""},
		{"no pods, but volumes", all(storedProof, func(s *scene) { s.node.Cordoned, s.node.HasVolumes = true, true }), Due, InstanceDeleted, 0, ""},
		{"nothing left on a cordoned Node", all(storedProof, func(s *scene) { s.node.Cordoned = true }), "", "", 0, ""},
		{"nothing left on a Node that someone else has tainted", all(storedProof, func(s *scene) { s.node.OutOfService = true }), "", "", 0, ""},
		{"nothing left on a deleted Node", all(storedProof, noNode), "", "", 0, ""},

		{"partitioned", all(withPod, downFor(time.Hour), deletingFor(time.Hour), cloudSays(cloud.Exists)), "", "", 0, ""},
		{"stopped", all(gone, stopped, cloudSays(cloud.Exists)), "", "", 0, ""},
		{"in ERROR", all(gone, cloudSays(cloud.Errored)), "", "", 0, ""},
		{"a bare 404", all(gone, missingFor(time.Hour), cloudSays(cloud.NotFound)), "", "", 0, ""},
		{"an unproven delete", all(gone, cloudSays(cloud.Unproven)), "", "", 0, ""},
		{"only corroborated", all(withPod, noNode, missingFor(time.Hour)), "", "", 0, ""},
		{"a Lease that moves", all(dead, leases("1", "2")), Held, NodeAlive, 0, ""},
		{"a Lease that was read once", all(dead, leases("1")), Waiting, Confirming, evidence.LeaseWindow, ""},
		{"a new Node with the old name", all(dead, otherID, func(s *scene) { s.node.Machine = "" }), "", "", 0, ""},
		{"a new Node with the old name, itself deleted", all(dead, noNode, otherOwner), Held, NodeNameReused, 0, "other"},
		{"a new Node that came and went after the Machine", all(gone, seenToGo, func(s *scene) {
			s.fleet.Nodes.Put(&fleet.Node{Meta: fleet.Meta{Name: "m"}, ProviderID: "openstack:///other"})
			s.fleet.Nodes.Delete("m", "")
		}), "", "", 0, ""},
		{"its instance has a Node under another name", all(dead, func(s *scene) { s.node.Name = "renamed" }), "", "", 0, ""},
		{"a Machine that went with no sign of its deletion", all(cloudSays(cloud.Deleted), withAttachment, noNode, seenToGo), Due, InstanceDeleted, 0, ""},

		{"Never", all(dead, func(s *scene) { s.config.Repair.Release = v1alpha1.ReleaseNever }), "", "", 0, ""},
		{"Never, for its pool", all(dead, entry("", v1alpha1.PoolRepairPolicy{Release: v1alpha1.ReleaseNever})), "", "", 0, ""},
		{"an approved Node that never had a Machine", all(dead, downFor(time.Hour), machineGone, func(s *scene) {
			s.node.Machine, s.node.Approval = "", &fleet.Approval{Reason: "it is gone"}
		}), "", "", 0, ""},
		{"the control plane", all(dead, isMaster), "", "", 0, ""},
		{"the control plane, by its Node", all(dead, func(s *scene) { s.node.ControlPlane = true }), "", "", 0, ""},
		{"the control plane, gone", all(gone, isMaster, seenToGo), "", "", 0, ""},
		{"Observe", all(dead, observing), Held, ObserveMode, 0, ""},
		{"a stalled watch", all(dead, stalled), Held, WatchStalled, 0, ""},
		{"hands-off", all(dead, handsOff), Held, HandsOff, 0, ""},
		{"hands-off on a Machine that has gone", all(gone, handsOff, seenToGo), Held, HandsOff, 0, ""},
		{"a hook", all(dead, hooked), Held, PreDrainHook, 0, ""},
		{"a failed read", all(storedProof, noNode, unreadable), Held, ReadFailed, 0, ""},
		{"no permission", all(dead, func(s *scene) { s.observed.Forbidden = []string{"delete pods"} }), Held, ReleaseNotPermitted, 0, "may not delete pods"},

		{"done", all(dead, tainted, releaseRecord(v1alpha1.OutcomeExecuted, whileItExisted, 0)), "", "", 0, ""},
		{"done, but the taint went with the Node", all(dead, noNode, releaseRecord(v1alpha1.OutcomeExecuted, whileItExisted, 0)), Due, InstanceDeleted, 0, "shop/db-0, shop/first"},
		{"only observed earlier", all(dead, releaseRecord(v1alpha1.OutcomeObserved, whileItExisted, 0)), Due, InstanceDeleted, 0, "pod shop/db-0; volume"},
		{"done for good", all(dead, noNode, releaseRecord(v1alpha1.OutcomeExecuted, afterItWasDeleted, 0)), "", "", 0, ""},
		{"interrupted", all(dead, tainted, releaseRecord(v1alpha1.OutcomePending, whileItExisted, 0)), Due, InstanceDeleted, 0, "shop/first"},
		{"interrupted, and only the record is left", all(gone, machineGone, releaseRecord(v1alpha1.OutcomePending, afterItWasDeleted, time.Minute)), Due, InstanceDeleted, 0, ""},
		{"an old record", all(gone, machineGone, releaseRecord(v1alpha1.OutcomePending, afterItWasDeleted, time.Hour)), "", "", 0, ""},
	})
}

func TestARemovedMachineIsForgottenOnceNothingIsLeft(t *testing.T) {
	for want, c := range map[bool]change{true: all(), false: withAttachment} {
		if v := newScene(c, noNode, seenToGo).orphanVerdict(); (v.Forget != nil) != want {
			t.Errorf("got %+v, want it forgotten: %t", v, want)
		}
	}
}

func TestAReleaseThatIsHeldDoesNotKeepAnOrphan(t *testing.T) {
	v := newScene(dead, downFor(time.Hour), machineGone, func(s *scene) { s.observed.Forbidden = []string{"delete pods"} }).orphanVerdict()
	if v.State != Due || v.Repair.Action != v1alpha1.ActionDeleteNode {
		t.Errorf("got %+v", v)
	}
}

func TestTheTaintIsWithdrawnOnlyFromANodeThatIsAlive(t *testing.T) {
	for name, tc := range map[string]struct {
		change    change
		withdrawn bool
	}{
		"its Lease moves":               {all(dead, tainted, leases("1", "2")), true},
		"also in Observe mode":          {all(dead, tainted, leases("1", "2"), observing, handsOff), true},
		"with no proof or Machine":      {all(tainted, leases("1", "2"), machineGone, func(s *scene) { s.node.Machine = "" }), true},
		"its Lease stands still":        {all(dead, tainted), false},
		"the proof was lost in a crash": {all(tainted, leases("1")), false},
		"someone else's taint":          {all(dead, leases("1", "2"), func(s *scene) { s.node.OutOfService = true }), false},
	} {
		if v := newScene(tc.change).orphanVerdict(); (v.Withdraw == v1alpha1.ActionReleaseWorkload) != tc.withdrawn {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}

func TestALateLeaseAsksTheCloudAndProvesNothing(t *testing.T) {
	s := newScene(func(s *scene) {
		s.fleet.SetLate(map[string]fleet.LateLease{"m": {Version: "1", Since: ago(time.Minute)}})
	})
	if !slices.Contains(TroubledMachines(s.fleet), "m") || GatherMachine(s.fleet, "m").Needs().Cloud.Ref.ProviderID == "" {
		t.Error("the cloud is not asked")
	}
	if m, n := s.machineVerdict(), s.orphanVerdict(); m.State != "" || len(m.Annotations) > 0 || n.State != "" {
		t.Errorf("got %+v and %+v", m, n)
	}
	for version, want := range map[string]evidence.Life{"1": evidence.Down, "2": evidence.Alive} {
		var heard evidence.Heard
		facts := FactsOf(newScene(storedProof).fleet, s.machine)
		heard.Lease.AddLate(s.node, s.fleet.Late("m"))
		if Weigh(facts, Observation{Heard: heard}, now).Life() != evidence.Unconfirmed {
			t.Error("the watch alone settled it")
		}
		heard.Lease.Add(s.node, fleet.Lease{Version: version}, now, now)
		if life := Weigh(facts, Observation{Heard: heard}, now).Life(); life != want {
			t.Errorf("after a live read of version %s the Node is %v", version, life)
		}
	}
}

func TestForbiddenLeasesAreReportedOnlyWhereAReleaseWouldUseThem(t *testing.T) {
	forbidden := func(s *scene) { s.fleet.SetLeasesForbidden(true) }
	for name, tc := range map[string]struct {
		change change
		want   Reason
	}{
		"permitted": {all(), ""},
		"forbidden": {forbidden, ReleaseNotPermitted},
		"forbidden, and nothing is ever released": {all(forbidden, func(s *scene) { s.config.Repair.Release = v1alpha1.ReleaseNever }), ""},
	} {
		if v := ReportLeasesForbidden(newScene(tc.change).fleet); v.Reason != tc.want {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}

func TestAProvedMachineIsReplacedWhileItsNodeSaysReady(t *testing.T) {
	replaceRows(t, []row{
		{"still", storedProof, Due, InstanceDeleted, 0, "Ready=True"},
		{"moving", all(storedProof, leases("1", "2")), "", "", 0, ""},
	})
}
