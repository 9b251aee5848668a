package decide

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
)

func localData(s *scene) { s.observed.Stake.LocalData = []string{"PersistentVolume pv of pod db/0"} }

func stakeUnread(s *scene) { s.observed.StakeError = "500" }

// quorum is a budget whose pod db/0 is on the Machine's Node.
func quorum(others ...fleet.Member) change {
	return func(s *scene) {
		members := append([]fleet.Member{{Name: "db/0", Node: "m", Created: ago(time.Hour), KeepsName: others[0].KeepsName}}, others...)
		s.observed.Stake.Budgets = []fleet.Budget{{Name: "db/pdb", Expected: len(members), Members: members}}
	}
}

func member(name, node string, age time.Duration, ready bool) fleet.Member {
	return fleet.Member{Name: name, Node: node, Created: ago(age), Ready: ready, KeepsName: true}
}

// overrode adds the record of a skip that took pod db/1 from the budget.
func overrode(before time.Duration, edits ...func(*fleet.Repair)) change {
	return deleted(before, append([]func(*fleet.Repair){func(r *fleet.Repair) {
		r.Spec.Action, r.Spec.Node.Name = v1alpha1.ActionSkipDrain, "other"
		r.Spec.Overrides = []v1alpha1.Override{{Budget: "db/pdb", Pod: "db/1"}}
	}}, edits...)...)
}

func lookupOf(name string, failed bool, before time.Duration, edits ...func(*fleet.Machine)) change {
	return func(s *scene) {
		m, n := worker(name, "b", ago(before))
		m.LookupFailed, m.LookupChanged = failed, ago(before)
		for _, edit := range edits {
			edit(m)
		}
		s.add(m, n)
	}
}

var drainIsDue = all(downFor(10*time.Minute), deletingFor(10*time.Minute))

func TestASkipKeepsLocalData(t *testing.T) {
	forced := all(deletingFor(2*time.Hour), annotated(v1alpha1.AnnotationDrainTimeoutAction, "Force"))
	runRows(t, v1alpha1.ActionSkipDrain, (*scene).machineVerdict, []row{
		{"on a silent Node", all(drainIsDue, localData), Held, LocalData, 0, "only copy of PersistentVolume pv of pod db/0"},
		{"on a missing Node", all(drainIsDue, noNode, localData), Held, LocalData, 0, ""},
		{"on the provider's word", all(lost, drainIsDue, localData), Held, LocalData, 0, ""},
		{"on a stopped instance", all(drainIsDue, cloudSays(cloud.Exists), stoppedInCloud, localData), Held, LocalData, 0, ""},
		{"on a forced drain", all(forced, localData), Held, LocalData, 0, ""},
		{"after a storm's patience", all(downFor(time.Hour), deletingFor(time.Hour), storm, localData, func(s *scene) {
			s.set.Replicas = 2
			s.add(worker("new", "a", ago(time.Minute)))
		}), Held, LocalData, 0, ""},
		{"unless approved", all(drainIsDue, localData, approved), Due, NodeDown, 0, "approved"},
		{"unless it is gone", all(drainIsDue, cloudSays(cloud.Deleted), localData), Due, InstanceDeleted, 0, ""},
		{"a failed read holds", all(drainIsDue, stakeUnread), Held, ReadFailed, 0, "cannot tell what would be lost"},
		{"but not with proof", all(drainIsDue, cloudSays(cloud.Deleted), stakeUnread), Due, InstanceDeleted, 0, ""},
		{"a missing Node that the cloud sees gets its time", all(deletingFor(time.Minute), noNode, cloudSays(cloud.Exists)), Waiting, Draining, 4 * time.Minute, ""},
	})
	if v := newScene(drainIsDue, localData).machineVerdict(); v.Approve == "" {
		t.Errorf("%q does not say how to approve it", v.Message)
	}
}

func TestADeletionKeepsLocalDataUnlessSomethingSaysThatItIsGone(t *testing.T) {
	failed := all(downFor(time.Hour), failedOtherwiseFor(time.Hour))
	replaceRows(t, []row{
		{"failed otherwise", all(failed, localData), Held, LocalData, 0, ""},
		{"the same, approved", all(failed, localData, approved), Due, MachineFailed, 0, ""},
		{"the same, with a provider that is cut off", all(failed, lookupOf("new", true, time.Minute)), Held, ProviderNotCredible, 0, ""},
		{"called missing", all(lost, localData), Due, MachineFailed, 0, ""},
		{"called missing where that does not mean gone", all(lost, on("azure"), localData), Held, LocalData, 0, ""},
	})
}

func TestABudgetIsOverriddenForOneNodeAtATime(t *testing.T) {
	const old, young = time.Hour, time.Second
	well, silent := member("db/2", "x", old, true), neighbours("b", 1, 5)
	fourMore := []fleet.Member{well, member("db/3", "x", old, true), member("db/4", "x", old, true), member("db/5", "x", old, true)}
	among := func(m ...fleet.Member) change { return all(drainIsDue, quorum(append(m, fourMore...)...)) }
	abandoned := func(r *fleet.Repair) { r.Status.Outcome = v1alpha1.OutcomeAbandoned }
	replica := fleet.Member{Name: "db/xyz", Node: "x", Created: ago(young), Ready: true}
	runRows(t, v1alpha1.ActionSkipDrain, (*scene).machineVerdict, []row{
		{"the first of two that are silent", all(drainIsDue, silent, quorum(member("db/1", "b-0", old, false), well)), Due, NodeDown, 0, ""},
		{"the second", all(among(member("db/1", "other", old, false)), overrode(time.Minute)), Held, DisruptionBudget, 0, "for Node other, and its pod db/1"},
		{"no successor yet", all(among(), overrode(time.Minute)), Held, DisruptionBudget, 0, ""},
		{"one that is not Ready", all(among(member("db/1", "y", young, false)), overrode(time.Minute)), Held, DisruptionBudget, 0, ""},
		{"another member's restart is none", all(among(member("db/6", "y", young, true)), overrode(time.Minute)), Held, DisruptionBudget, 0, ""},
		{"one that is Ready", all(among(member("db/1", "y", young, true)), overrode(time.Minute)), Due, NodeDown, 0, ""},
		{"one with a new name", all(among(replica), overrode(time.Minute)), Due, NodeDown, 0, ""},
		{"one that is down with this Node", all(among(member("db/1", "m", young, false)), overrode(time.Minute)), Due, NodeDown, 0, ""},
		{"a skip that was taken back", all(among(), overrode(time.Minute, abandoned)), Due, NodeDown, 0, ""},
		{"approved", all(among(), overrode(time.Minute), approved), Due, NodeDown, 0, ""},
		{"proved gone", all(among(), overrode(time.Minute), cloudSays(cloud.Deleted)), Due, InstanceDeleted, 0, ""},
		{"a member that someone else took", all(drainIsDue, quorum(member("db/1", "", young, false), well)), Held, DisruptionBudget, 0, "of its 3 pods, 1 on this Node and 1 lost"},
		{"the same, of many", among(member("db/1", "", young, false)), Due, NodeDown, 0, ""},
		{"the same, of four", all(drainIsDue, quorum(member("db/1", "", young, false), well, fourMore[1])), Held, DisruptionBudget, 0, "of its 4 pods"},
		{"an old override of a pod that was scaled away", all(among(), overrode(time.Hour)), Due, NodeDown, 0, ""},
		{"an old one whose successor is still missed", all(among(member("db/1", "", young, false)), overrode(time.Hour)), Held, DisruptionBudget, 0, ""},
		{"a majority on this one Node", all(drainIsDue, quorum(member("db/1", "m", old, false), well)), Held, DisruptionBudget, 0, "2 on this Node"},
		{"a successor that fell silent too", all(silent, among(member("db/1", "b-0", young, false)), overrode(time.Minute)), Due, NodeDown, 0, ""},
		{"a member whose Machine is Failed", all(drainIsDue, quorum(member("db/1", "f", old, false), well), func(s *scene) {
			m, n := worker("f", "b", ago(old))
			m.Phase, n.Conditions = "Failed", s.node.Conditions
			s.add(m, n)
		}), Held, DisruptionBudget, 0, ""},
		{"a virtual machine and its migration's target", all(drainIsDue, quorum(member("db/1", "y", young, false))), Due, NodeDown, 0, ""},
	})
	want := []v1alpha1.Override{{Budget: "db/pdb", Pod: "db/0"}}
	if v := newScene(among()).machineVerdict(); !slices.Equal(v.Repair.Overrides, want) {
		t.Errorf("the record has %v, want %v", v.Repair.Overrides, want)
	}
}

func skippedByUs(s *scene) { s.machine.DrainExcluded, s.machine.SkippedByUs = true, true }

func TestALaterOverrideTakesNoSkipBack(t *testing.T) {
	s := newScene(drainIsDue, skippedByUs, quorum(member("db/2", "x", time.Hour, true)), overrode(time.Minute, ofThis), overrode(time.Second))
	if v := s.machineVerdict(); v.Withdraw != "" {
		t.Errorf("it is taken back: %s", v.Message)
	}
}

func TestNoSkipIsArmedWhileTheProviderCannotReachTheCloud(t *testing.T) {
	own := func(s *scene) { s.machine.LookupFailed, s.machine.LookupChanged = true, ago(20*time.Minute) }
	otherPool := func(m *fleet.Machine) { m.SetUID = "elsewhere" }
	master := func(m *fleet.Machine) { m.ControlPlane = true }
	runRows(t, v1alpha1.ActionSkipDrain, (*scene).machineVerdict, []row{
		{"its replacement shows it", all(drainIsDue, lookupOf("new", true, time.Minute)), Held, ProviderNotCredible, 0, "Machine new has ErrorCheckingProvider"},
		{"no approval lifts that", all(drainIsDue, lookupOf("new", true, time.Minute), approved), Held, ProviderNotCredible, 0, ""},
		{"the control plane shows it", all(drainIsDue, lookupOf("new", true, time.Minute, otherPool, master)), Held, ProviderNotCredible, 0, ""},
		{"another pool may have other credentials", all(drainIsDue, lookupOf("new", true, time.Minute, otherPool)), Due, NodeDown, 0, ""},
		{"its own last lookup shows it", all(drainIsDue, own, lookupOf("old", false, time.Hour)), Held, ProviderNotCredible, 50 * time.Minute, ""},
		{"a later one has succeeded", all(drainIsDue, own, lookupOf("new", false, time.Minute)), Due, NodeDown, 0, ""},
		{"the same, after another's error", all(drainIsDue, lookupOf("old", true, time.Hour), lookupOf("new", false, time.Minute)), Due, NodeDown, 0, ""},
		{"its own is too old to tell", all(drainIsDue, own, deletingFor(time.Hour)), Due, NodeDown, 0, ""},
		{"but another's stands", all(drainIsDue, own, deletingFor(time.Hour), lookupOf("old", true, 2*time.Hour)), Held, ProviderNotCredible, 0, "Machine old"},
		{"proved gone", all(drainIsDue, lookupOf("new", true, time.Minute), cloudSays(cloud.Deleted)), Due, InstanceDeleted, 0, ""},
	})
	if v := newScene(drainIsDue, skippedByUs, lookupOf("new", true, time.Minute)).machineVerdict(); v.Withdraw != v1alpha1.ActionSkipDrain {
		t.Errorf("a skip that has not taken effect stands: %s", v.Message)
	}
}

func TestANodeThatReturnsAfterASkipHasTakenEffectIsReportedAtOnce(t *testing.T) {
	skipped := func(reason Reason) change {
		return all(deletingFor(10*time.Minute), skippedByUs, func(s *scene) { s.machine.DrainedSince = ago(time.Second) },
			overrode(time.Second, ofThis, func(r *fleet.Repair) {
				r.Spec.Reason, r.Status.ExecutedAt = string(reason), &metav1.MicroTime{Time: now}
			}))
	}
	runRows(t, "", (*scene).machineVerdict, []row{
		{"it has returned", skipped(NodeDown), Held, NodeAlive, 0, "can no longer be taken back"},
		{"it is still down", all(skipped(NodeDown), downFor(time.Hour)), Waiting, Deleting, 0, ""},
		{"it never left", skipped(DrainForced), Waiting, Deleting, 0, ""},
	})
}
