package decide

import (
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

func finalizeRows(t *testing.T, rows []row) {
	t.Helper()
	runRows(t, v1alpha1.ActionSkipDrain, (*scene).machineVerdict, rows)
}

var stuck = all(deletingFor(6*time.Minute), downFor(6*time.Minute))

func unreachableTimeout(value string) change {
	return annotated(v1alpha1.AnnotationUnreachableDrainTimeout, value)
}

func TestDrainOfADeadNode(t *testing.T) {
	fresh, proof := all(deletingFor(stockFirst), downFor(time.Minute)), cloudSays(cloud.Deleted)
	finalizeRows(t, []row{
		{"timed out", stuck, Due, NodeDown, 0, "5m"},
		{"missing", all(fresh, noNode), Due, NodeMissing, 0, ""},
		{"missing, and the stock controller has not had its turn", all(deletingFor(0), noNode), Waiting, Draining, stockFirst, ""},
		{"proved", all(fresh, proof), Due, InstanceDeleted, 0, ""},
		{"counted from going down", all(stuck, downFor(time.Minute)), Waiting, Draining, 4 * time.Minute, ""},
		{"counted from the last renewal", all(stuck, leases("1", "2", "2")), Waiting, Draining, 5*time.Minute - evidence.LeaseWindow, ""},
		{"counted from the deletion", all(stuck, deletingFor(2*time.Minute)), Waiting, Draining, 3 * time.Minute, ""},
		{"counted from the hook's removal", all(stuck, func(s *scene) { s.machine.DrainableSince = ago(time.Minute) }), Waiting, Draining, 4 * time.Minute, ""},
		{"the hook's removal is not seen yet", all(stuck, func(s *scene) { s.machine.Undrainable = true }), Waiting, Deleting, 0, ""},
		{"counted from a storm's end", all(stuck, annotated(v1alpha1.AnnotationStormEnded, "2030-01-02T11:58:00Z")), Waiting, Draining, 3 * time.Minute, ""},
		{"a storm has just ended", all(stuck, annotated(v1alpha1.AnnotationStormEnded, stormNotEnded)), Waiting, Draining, 5 * time.Minute, ""},
		{"own timeout", all(stuck, unreachableTimeout("10m")), Waiting, Draining, 4 * time.Minute, ""},
		{"upgrade", all(stuck, func(s *scene) { s.observed.Upgrading = true }), Waiting, Draining, 24 * time.Minute, "upgrading"},
		{"paused check", all(stuck, paused), Waiting, Draining, 24 * time.Minute, "paused"},
		{"paused check, longer timeout", all(stuck, paused, unreachableTimeout("1h")), Waiting, Draining, 54 * time.Minute, ""},

		{"never", all(stuck, proof, unreachableTimeout("never")), Held, TimeoutNever, 0, ""},
		{"never, missing", all(stuck, noNode, unreachableTimeout("never")), Held, TimeoutNever, 0, ""},
		{"malformed", all(stuck, unreachableTimeout("5 min")), Held, MalformedAnnotation, 0, `"5 min"`},
		{"negative", all(stuck, unreachableTimeout("-5m")), Held, MalformedAnnotation, 0, ""},
		{"hook", all(stuck, proof, hooked), Held, PreDrainHook, 0, ""},
		{"control plane", all(stuck, proof, isMaster), Held, ControlPlane, 0, ""},
		{"hands-off", all(stuck, proof, handsOff), Held, HandsOff, 0, ""},
		{"Cluster API", all(stuck, proof, isForeign), Held, ForeignAuthority, 0, ""},
		{"name reused", all(stuck, otherID), Held, NodeNameReused, 0, ""},
		{"Lease renewed", all(stuck, leases("1", "2")), Waiting, Draining, 54 * time.Minute, "alive"},
		{"Lease read once", all(stuck, leases("1")), Waiting, Confirming, evidence.LeaseWindow, ""},
		{"read failed", all(stuck, unreadable), Held, ReadFailed, 0, ""},
		{"misreported", all(stuck, wasMisreported), Held, Misreported, 0, ""},
		{"storm", all(stuck, storm), Held, Storm, 24 * time.Minute, ""},
		{"storm, proved", all(stuck, storm, proof), Due, InstanceDeleted, 0, ""},
		{"Observe", all(stuck, observing), Held, ObserveMode, 0, ""},
	})
}

func TestDrainOfALiveNode(t *testing.T) {
	overdue := all(deletingFor(time.Hour), func(s *scene) { s.observed.Blockers = "it waits for pod a/b" })
	force := annotated(v1alpha1.AnnotationDrainTimeoutAction, "Force")
	finalizeRows(t, []row{
		{"in time", all(deletingFor(time.Minute), force), Waiting, Draining, 59 * time.Minute, "skipped"},
		{"overdue", overdue, Held, DrainOverdue, 0, "pod a/b"},
		{"overdue in spite of proof", all(overdue, cloudSays(cloud.Deleted), leases("1", "2")), Held, DrainOverdue, 0, ""},
		{"a misspelt opt-in", all(overdue, annotated(v1alpha1.AnnotationDrainTimeoutAction, "force")), Held, DrainOverdue, 0, ""},
		{"forced", all(overdue, force), Due, DrainForced, 0, "pod a/b"},
		{"never", all(overdue, force, annotated(v1alpha1.AnnotationDrainTimeout, "never")), Waiting, Draining, 0, ""},
		{"malformed", all(overdue, force, annotated(v1alpha1.AnnotationDrainTimeout, "")), Held, MalformedAnnotation, 0, ""},
		{"hook, however long it takes", all(overdue, hooked), Held, PreDrainHook, 0, ""},
		{"forced, hook", all(overdue, force, hooked), Held, PreDrainHook, 0, ""},
		{"forced, control plane", all(overdue, force, isMaster), Held, ControlPlane, 0, ""},
		{"forced, hands-off", all(overdue, force, nodeOffLimit), Held, HandsOff, 0, ""},
		{"forced, read failed", all(overdue, force, unreadable), Held, ReadFailed, 0, ""},
		{"forced, storm", all(overdue, force, neighbours("a", 3, 0)), Held, Storm, 0, ""},
	})
}

func TestStuckDeletionsNameTheirStep(t *testing.T) {
	drained := all(deletingFor(time.Hour), func(s *scene) {
		s.machine.DrainedSince, s.machine.Finalizers = ago(stuckAfter), []string{machinev1.MachineFinalizer}
	})
	finalizeRows(t, []row{
		{"in time", all(drained, func(s *scene) { s.machine.DrainedSince = now }), Waiting, Deleting, 0, ""},
		{"instance", drained, Held, DeletionStuck, 0, "delete the instance"},
		{"hook", all(drained, func(s *scene) { s.machine.PreTerminateHooks = []string{"backup"} }), Held, DeletionStuck, 0, "hook backup"},
		{"finalizer", all(drained, func(s *scene) { s.machine.Finalizers = []string{"x/y"} }), Held, DeletionStuck, 0, "finalizer x/y"},
		{"ignored", all(deletingFor(time.Hour), func(s *scene) { s.machine.Ignored = true }), Held, DeletionStuck, 0, "providerSpec"},
		{"Cluster API", all(drained, isForeign), Held, DeletionStuck, 0, "Cluster API"},
		{"skipped already", all(deletingFor(time.Hour), downFor(time.Hour), func(s *scene) { s.machine.DrainExcluded = true }), Held, DeletionStuck, 0, "take it up"},
	})
}

func TestOrphanNodes(t *testing.T) {
	// TestRelease has what proof does besides.
	proof := all(cloudSays(cloud.Deleted), func(s *scene) { s.config.Repair.Release = v1alpha1.ReleaseNever })
	orphan := all(downFor(10*time.Minute), machineGone)
	recordThat := func(edits ...func(*fleet.Repair)) change {
		return deleted(10*time.Minute, append(edits, ofThis, func(r *fleet.Repair) { r.Spec.InstanceMissing = true })...)
	}
	record := recordThat()
	going := all(downFor(time.Hour), missingFor(time.Hour), deletingFor(time.Minute))
	runRows(t, v1alpha1.ActionDeleteNode, (*scene).orphanVerdict, []row{
		{"proved", all(orphan, proof), Due, OrphanNode, 0, "Machine m is gone"},
		{"the provider said so", all(orphan, record), Due, OrphanNode, 0, ""},
		{"known only by a Repair", all(orphan, record, func(s *scene) { s.node.Machine = "" }), Due, OrphanNode, 0, ""},
		{"the provider said so in Observe", all(orphan, recordThat(outcome(v1alpha1.OutcomeObserved))), Due, OrphanNode, 0, ""},
		{"a later record says nothing", all(orphan, record, deleted(time.Minute, ofThis)), Due, OrphanNode, 0, ""},
		{"proof needs no reboot grace", all(orphan, proof, func(s *scene) { s.config.Repair.RebootGrace = time.Hour }), Due, OrphanNode, 0, ""},
		{"its Machine is stuck", going, Due, OrphanNode, 0, "no hook left"},

		{"no evidence", orphan, Held, OrphanUnproven, 0, ""},
		{"an abandoned record", all(orphan, recordThat(outcome(v1alpha1.OutcomeAbandoned))), Held, OrphanUnproven, 0, ""},
		{"a pending record", all(orphan, recordThat(outcome(v1alpha1.OutcomePending))), Held, OrphanUnproven, 0, ""},
		{"a record of an unknown action", all(orphan, recordThat(func(r *fleet.Repair) { r.Spec.Action = "Reboot" })), Held, OrphanUnproven, 0, ""},
		{"a record of an earlier Node", all(orphan, record, func(s *scene) { s.node.UID = "later" }), Held, OrphanUnproven, 0, ""},
		{"an abandoned record, and it never had a Machine", all(orphan, proof, recordThat(outcome(v1alpha1.OutcomeAbandoned)), func(s *scene) { s.node.Machine = "" }), "", "", 0, ""},
		{"an unproven delete", all(orphan, record, cloudSays(cloud.Unproven)), Held, OrphanUnproven, 0, ""},
		{"contradicted earlier", all(orphan, record, knows("m", storedEntry{Contradiction: string(Misreported)})), Held, OrphanUnproven, 0, ""},
		{"the provider was not credible then", all(orphan, record, wrongAboutAnother(20*time.Minute)), Held, OrphanUnproven, 0, ""},
		{"the provider was not credible when the trouble began", all(orphan, wrongAboutAnother(time.Hour),
			recordThat(func(r *fleet.Repair) { r.Spec.TroubleSince = &metav1.Time{Time: ago(time.Hour)} })), Held, OrphanUnproven, 0, ""},
		{"its Lease moved after the record", all(downFor(time.Hour), machineGone, record, leases("1", "2", "2"),
			func(s *scene) { s.config.Repair.OrphanNodeAfter = evidence.LeaseWindow }), Held, OrphanUnproven, 0, ""},
		{"failed otherwise", all(downFor(time.Hour), failedOtherwiseFor(time.Hour), deletingFor(time.Minute)), "", "", 0, ""},
		{"its Machine no longer says what the record does", all(downFor(time.Hour), deletingFor(time.Minute), record), "", "", 0, ""},
		{"the cloud saw it before the provider missed it", all(going, cloudSays(cloud.Exists), func(s *scene) { s.askedAt = ago(2 * time.Hour) }), "", "", 0, ""},
		{"on Azure", all(on("azure"), going), "", "", 0, ""},
		{"on bare metal", all(on("baremetalhost"), going), "", "", 0, ""},
		{"on an unknown platform", all(on("other"), going), Due, OrphanNode, 0, ""},
		{"the cloud has yet to answer", all(orphan, record, awaitsCloud), Waiting, Confirming, 30 * time.Second, "cloud"},
		{"a longer reboot grace", all(orphan, record, func(s *scene) { s.config.Repair.RebootGrace = time.Hour }), Waiting, RebootGrace, 50 * time.Minute, ""},
		{"a storm has just ended", all(orphan, record, stormEnded(time.Minute)), Waiting, Confirming, 9 * time.Minute, ""},
		{"its Machine cannot be read", all(orphan, proof, func(s *scene) { s.fleet.Machines.PutUnreadable(unreadableNamed("m")) }), "", "", 0, ""},
		{"a 404", all(orphan, cloudSays(cloud.NotFound)), Held, OrphanUnproven, 0, ""},
		{"the record does not say so", all(orphan, deleted(0, ofThis)), Held, OrphanUnproven, 0, ""},
		{"the cloud sees it", all(orphan, record, cloudSays(cloud.Exists)), Held, OrphanUnproven, 0, ""},
		{"alive after the record", all(orphan, deleted(time.Hour, ofThis, func(r *fleet.Repair) { r.Spec.InstanceMissing = true })), Held, OrphanUnproven, 0, ""},
		{"its Machine went a moment ago", all(orphan, proof, func(s *scene) { s.observed.LostSince = now }), Waiting, Confirming, 10 * time.Second, ""},
		{"not down for long", all(downFor(time.Minute), machineGone, proof), Waiting, Confirming, 9 * time.Minute, ""},
		{"alive", all(machineGone, proof, leases("1", "2")), Held, NodeAlive, 0, ""},
		{"Lease renewed", all(orphan, proof, leases("1", "2")), Held, NodeAlive, 0, ""},
		{"read failed", all(orphan, proof, unreadable), Held, ReadFailed, 0, ""},
		{"control plane", all(orphan, proof, func(s *scene) { s.node.ControlPlane = true }), Held, ControlPlane, 0, ""},
		{"hands-off", all(orphan, proof, nodeOffLimit), Held, HandsOff, 0, ""},
		{"already deleting", all(orphan, proof, func(s *scene) { s.node.Deleting = true }), Held, DeletionStuck, 0, ""},
		{"storm", all(orphan, record, neighbours("a", 3, 0)), Held, Storm, 0, ""},
		{"Observe", all(orphan, proof, observing), Held, ObserveMode, 0, ""},

		{"never had a Machine", all(orphan, proof, func(s *scene) { s.node.Machine = "" }), "", "", 0, ""},
		{"another namespace's", all(orphan, proof, func(s *scene) { s.node.Machine = "other/m" }), "", "", 0, ""},
		{"its Machine lives", all(downFor(time.Hour), proof), "", "", 0, ""},
		{"a Machine of that name has another id", all(downFor(time.Hour), proof, otherID), "", "", 0, ""},
		{"preDrain hook", all(going, hooked), "", "", 0, ""},
		{"preTerminate hook", all(going, func(s *scene) { s.machine.PreTerminateHooks = []string{"x"} }), "", "", 0, ""},
		{"misreported", all(going, wasMisreported), "", "", 0, ""},
		{"never", all(going, unreachableTimeout("never")), "", "", 0, ""},
		{"the stock controller goes first", all(going, deletingFor(time.Second)), "", "", 0, ""},
	})
}
