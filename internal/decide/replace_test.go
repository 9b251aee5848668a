package decide

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
)

func replaceRows(t *testing.T, rows []row) {
	t.Helper()
	runRows(t, v1alpha1.ActionDeleteMachine, (*scene).machineVerdict, rows)
}

func TestReplacesLostMachines(t *testing.T) {
	replaceRows(t, []row{
		{"Failed, Node down", lost, Due, MachineFailed, 0, "Node m has been down since 2030-01-02T11:50:00Z"},
		{"Failed, no Lease", all(lost, leases("", "")), Due, MachineFailed, 0, ""},
		{"Failed, Node missing", all(justLost, noNode), Due, MachineFailed, 0, "Node m is missing"},
		{"Failed, never joined", all(neverJoins, failedOtherwiseFor(0), func(s *scene) { s.machine.ProviderID, s.machine.Created = "", now }), Due, MachineFailed, 0, ""},
		{"ERROR by annotation", inError, Due, InstanceError, 0, "instance-state ERROR"},
		{"ERROR by the cloud", all(neverJoins, cloudSays(cloud.Errored)), Due, InstanceError, 0, ""},
		{"Running, down, proved", all(downFor(time.Minute), cloudSays(cloud.Deleted)), Due, InstanceDeleted, 0, ""},
		{"Running, missing, proved", all(noNode, cloudSays(cloud.Deleted)), Due, InstanceDeleted, 0, ""},
		{"a cloud that stays broken", all(lost, func(s *scene) { s.cloudErr = errors.New("503") }), Due, MachineFailed, 0, ""},
		{"a short-circuited check does not hold", all(lost, check("", `"maxUnhealthy": "40%"`)), Due, MachineFailed, 0, ""},
		{"the Node spells its id with a region", all(lost, func(s *scene) { s.node.ProviderID = "openstack://one/M" }), Due, MachineFailed, 0, "down"},
		{"not for long enough", all(lost, func(s *scene) { s.observed.LostSince = ago(3 * time.Second) }), Waiting, Confirming, 7 * time.Second, "repair.delay"},
		{"seen for the first time", all(lost, func(s *scene) { s.observed.LostSince = time.Time{} }), Waiting, Confirming, 10 * time.Second, ""},
		{"Observe", all(lost, observing), Held, ObserveMode, 0, "DeleteMachine would be done"},
	})
}

func TestLeavesWhatIsNotKnownLost(t *testing.T) {
	down := downFor(time.Hour)
	replaceRows(t, []row{
		{"healthy", all(), "", "", 0, ""},
		{"NotReady is alive", func(s *scene) { s.node.Conditions = ready(corev1.ConditionFalse, ago(time.Hour)) }, "", "", 0, ""},
		{"down", down, Held, NotKnownLost, 0, "No MachineHealthCheck covers it"},
		{"down and covered", all(down, watching("Ready", "Unknown")), Held, NotKnownLost, 0, "up to MachineHealthCheck mhc"},
		{"down under a spot check", all(down, watching("Terminating", "True")), Held, NotKnownLost, 0, "mhc selects it, but will not act"},
		{"down and covered, with no owner", all(down, watching("Ready", "Unknown"), func(s *scene) { s.machine.Owned = false }), Held, NotKnownLost, 0, "will not act"},
		{"missing", noNode, Held, NotKnownLost, 0, "Node m is missing"},
		{"a bare 404 is no proof", all(down, cloudSays(cloud.NotFound)), Held, NotKnownLost, 0, ""},
		{"an unfinished delete is no proof", all(down, cloudSays(cloud.Unproven)), Held, InstanceUnproven, 0, ""},
		{"ERROR after joining", all(down, cloudSays(cloud.Errored), func(s *scene) { s.machine.InstanceState = "ERROR" }), Held, NotKnownLost, 0, ""},
		{"ERROR, but a Node has its id", func(s *scene) { s.machine.NodeRef, s.machine.InstanceState = "", "ERROR" }, "", "", 0, ""},
		{"ERROR, but since rebuilt", all(inError, cloudSays(cloud.Exists)), Held, InstanceExists, 0, "may yet join"},
		{"booting", all(neverJoins, func(s *scene) { s.machine.Created = ago(time.Minute) }), Waiting, Provisioning, 0, ""},
		{"never boots", all(neverJoins, func(s *scene) { s.machine.Error = "quota" }), Held, NotJoining, 0, `"quota"`},
		{"linked without ids", func(s *scene) { s.machine.ProviderID, s.node.ProviderID = "", "" }, "", "", 0, ""},
		{"a malformed timeout", annotated(v1alpha1.AnnotationDrainTimeout, "1d"), Held, MalformedAnnotation, 0, `"1d"`},
	})
}

func TestInvariantsHoldReplacement(t *testing.T) {
	failed, proof := missingFor(time.Minute), cloudSays(cloud.Deleted)
	replaceRows(t, []row{
		{"Node Ready", failed, Held, NodeAlive, 0, ""},
		{"Node NotReady", all(failed, func(s *scene) { s.node.Conditions = ready(corev1.ConditionFalse, now) }), Held, NodeAlive, 0, ""},
		{"a Lease that moves outranks proof", all(failed, proof, leases("1", "2")), Held, NodeAlive, 0, ""},
		{"Ready with proof, Lease read once", all(failed, proof, leases("1")), Waiting, Confirming, evidence.LeaseWindow, "Ready=True"},
		{"Ready with proof, Lease still", all(failed, proof), Due, InstanceDeleted, 0, "Ready=True, Lease not renewed"},
		{"Lease renewed", all(justLost, leases("1", "2")), Held, NodeAlive, 0, ""},
		{"Lease appeared", all(justLost, leases("", "2")), Held, NodeAlive, 0, ""},
		{"Lease read once", all(lost, leases("1")), Waiting, Confirming, evidence.LeaseWindow, ""},
		{"Lease read once, with proof", all(lost, proof, leases("")), Waiting, Confirming, evidence.LeaseWindow, ""},
		{"Lease unreadable", all(lost, unreadable), Held, ReadFailed, 0, "timeout"},
		{"alive under another name", all(justLost, func(s *scene) {
			_, n := worker("renamed", "a", now)
			n.ProviderID = s.machine.ProviderID
			s.add(nil, n)
		}), Held, NodeAlive, 0, "renamed"},
		{"no id, and a Node of its name", all(failed, func(s *scene) { s.machine.ProviderID, s.machine.NodeRef = "", "" }), Held, NodeNameReused, 0, ""},
		{"name reused", all(failed, otherID), Held, NodeNameReused, 0, "openstack:///other"},
		{"name reused while Running", otherID, Held, NodeNameReused, 0, ""},
		{"control plane", all(lost, proof, isMaster), Held, ControlPlane, 0, ""},
		{"control-plane Node", all(lost, func(s *scene) { s.node.ControlPlane = true }), Held, ControlPlane, 0, ""},
		{"preDrain hook", all(lost, proof, hooked), Held, PreDrainHook, 0, "etcd"},

		{"alive 2m after", missingFor(2 * time.Minute), Held, Misreported, 0, "credentials"},
		{"recorded, then rebooting", all(lost, wasMisreported), Held, Misreported, 0, ""},
		{"recorded, then missing", all(lost, noNode, wasMisreported), Held, Misreported, 0, ""},
		{"not recorded, but went down much later", all(missingFor(time.Hour), downFor(time.Minute)), Held, Misreported, time.Hour, "Only timestamps"},
		{"went down within the 2m", all(missingFor(11*time.Minute), downFor(10*time.Minute)), Due, MachineFailed, 0, ""},
		{"a 404 does not release it", all(lost, wasMisreported, cloudSays(cloud.NotFound)), Held, Misreported, 0, ""},
		{"proof releases it", all(lost, wasMisreported, proof), Due, InstanceDeleted, 0, ""},
		{"the cloud sees it", all(lost, cloudSays(cloud.Exists)), Held, InstanceExists, 0, "the cloud says exists"},
		{"the cloud saw it earlier", all(lost, cloudSays(cloud.Exists), func(s *scene) { s.askedAt = ago(time.Hour) }), Due, MachineFailed, 0, ""},
		{"the cloud never heard of it", all(justLost, noNode, cloudSays(cloud.NotFound)), Held, InstanceUnknown, 9 * time.Minute, ""},
		{"and it did not come back", all(downFor(time.Hour), missingFor(10*time.Minute), cloudSays(cloud.NotFound)), Due, MachineFailed, 0, ""},
	})
}

func TestOthersHoldReplacement(t *testing.T) {
	external := check("", `"maxUnhealthy": 1, "remediationTemplate": {"kind": "XTemplate", "name": "x"}`)
	onMetal := on("baremetalhost")
	young := func(s *scene) { s.machine.Created = ago(5 * time.Minute) }
	replaceRows(t, []row{
		{"no MachineSet", all(lost, func(s *scene) { s.set = nil }), Held, NoMachineSet, 0, ""},
		{"another set of that name", all(lost, func(s *scene) { s.set.UID = "new" }), Held, NoMachineSet, 0, ""},
		{"set deleting", all(lost, func(s *scene) { s.set.Deleting = true }), Held, NoMachineSet, 0, ""},
		{"set paused", all(lost, func(s *scene) { s.set.Paused = true }), Held, NoMachineSet, 0, ""},
		{"set at 0", all(lost, func(s *scene) { s.set.Replicas = 0 }), Held, NoMachineSet, 0, ""},
		{"relabelled", all(lost, func(s *scene) { s.machine.Labels = nil }), Held, NoMachineSet, 0, ""},
		{"set invalid", all(lost, func(s *scene) { s.set.TemplateLabels = nil }), Held, NoMachineSet, 0, ""},
		{"hands-off Machine", all(lost, handsOff), Held, HandsOff, 0, "Machine m"},
		{"hands-off set", all(lost, func(s *scene) { s.set.HandsOff.Always = true }), Held, HandsOff, 0, "MachineSet pool"},
		{"hands-off Node", all(lost, nodeOffLimit), Held, HandsOff, 0, "Node m"},
		{"Cluster API Machine", all(lost, isForeign), Held, ForeignAuthority, 0, ""},
		{"Cluster API set", all(lost, func(s *scene) { s.set.Foreign = true }), Held, ForeignAuthority, 0, ""},
		{"paused check", all(lost, paused), Held, HealthCheckPaused, 0, "mhc"},
		{"maxUnhealthy 0", all(lost, check("", `"maxUnhealthy": 0`)), Held, RemediationOff, 0, ""},
		{"maxUnhealthy 0%", all(lost, check("", `"maxUnhealthy": "0%"`)), Held, RemediationOff, 0, ""},
		{"external, bare metal", all(lost, external, onMetal), Held, ExternalRemediation, 0, ""},
		{"being rebooted", all(lost, onMetal, func(s *scene) { s.machine.Remediating = true }), Held, ExternalRemediation, 0, ""},
		{"external, instance gone", all(lost, external), Due, MachineFailed, 0, ""},
		{"external, failed otherwise", all(downFor(time.Hour), failedOtherwiseFor(time.Hour), external), Held, ExternalRemediation, 0, ""},
		{"external, proved", all(downFor(time.Minute), cloudSays(cloud.Deleted), external), Due, InstanceDeleted, 0, ""},
		{"being rebooted, instance gone", all(lost, func(s *scene) { s.machine.Remediating = true }), Due, MachineFailed, 0, ""},
		{"external, never joined", all(inError, external), Due, InstanceError, 0, ""},
		{"autoscaled", all(inError, autoscaled, young), Held, Autoscaler, 15 * time.Minute, ""},
		{"autoscaled, 20m on", all(inError, autoscaled), Due, InstanceError, 0, ""},
		{"autoscaled, had joined", all(lost, autoscaled, young), Due, MachineFailed, 0, ""},
	})
}

func TestStorms(t *testing.T) {
	replaceRows(t, []row{
		{"own zone", all(lost, storm, neighbours("b", 0, 20)), Held, Storm, 0, "3 of the 3 workers of zone a"},
		{"whole cluster", all(lost, neighbours("b", 1, 0), neighbours("c", 1, 0)), Held, Storm, 0, "the cluster"},
		{"another zone", all(lost, neighbours("b", 3, 0), neighbours("c", 0, 7)), Due, MachineFailed, 0, ""},
		{"under minNodes", all(lost, neighbours("a", 1, 0)), Due, MachineFailed, 0, ""},
		{"at exactly the percentage", all(lost, neighbours("a", 3, 6)), Due, MachineFailed, 0, ""},
		{"just over it", all(lost, neighbours("a", 3, 5)), Held, Storm, 0, ""},
		{"missing Node", all(lost, noNode, storm), Held, Storm, 0, ""},
		{"proved", all(lost, storm, cloudSays(cloud.Deleted)), Due, InstanceDeleted, 0, ""},
		{"never joined", all(inError, neighbours("a", 3, 0)), Due, InstanceError, 0, ""},
	})
}

func TestRecordHoldsTheEvidence(t *testing.T) {
	got := newScene(downFor(2*time.Minute), missingFor(time.Minute), cloudSays(cloud.Deleted), func(s *scene) {
		s.machine.Error, s.answer.Fault = "can't find created instance", "Host on fire. "
	}).machineVerdict().Repair
	want := &v1alpha1.RepairSpec{
		Action: v1alpha1.ActionDeleteMachine, Reason: "InstanceDeleted",
		Evidence: []string{
			"its instance is deleted",
			"Node m has been down since 2030-01-02T11:58:00Z (Ready=Unknown, Lease not renewed)",
			"the provider found the instance missing at 2030-01-02T11:59:00Z",
			"the cloud says deleted",
		},
		Machine: v1alpha1.Reference{Name: "m", UID: "m"}, Node: v1alpha1.Reference{Name: "m", UID: "m"}, Pool: v1alpha1.Reference{Name: "pool", UID: "pool"},
		ProviderID: "openstack:///m", ProviderError: "Host on fire.; can't find created instance",
		InstanceMissing: true, TemplateHash: "a", TroubleSince: &metav1.Time{Time: ago(2 * time.Minute)},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
