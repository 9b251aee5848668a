package decide

import (
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

func unreadableNamed(name string) fleet.Unreadable {
	return fleet.Unreadable{Ref: fleet.Ref{Meta: fleet.Meta{Name: name}}, Why: "too large"}
}

func TestWhatEachGradeAllows(t *testing.T) {
	proof, corroborated := cloudSays(cloud.Deleted), all(justLost, noNode)
	replaceRows(t, []row{
		{"alleged", justLost, Waiting, RebootGrace, 9 * time.Minute, "repair.rebootGrace"},
		{"alleged lately, down for long", all(downFor(time.Hour), missingFor(time.Minute)), Waiting, RebootGrace, 9 * time.Minute, ""},
		{"alleged, and renewed since", all(lost, missingFor(time.Minute), leases("1", "2", "2")), Waiting, RebootGrace, 10*time.Minute - evidence.LeaseWindow, ""},
		{"alleged, and getting a new config", all(lost, updating), Waiting, RebootGrace, 20 * time.Minute, ""},
		{"alleged, just after a storm", all(lost, stormEnded(time.Minute)), Waiting, RebootGrace, 9 * time.Minute, ""},
		{"failed otherwise, and down", all(failedOtherwiseFor(10*time.Minute), downFor(10*time.Minute)), Due, MachineFailed, 0, ""},
		{"failed otherwise, and its Node is gone", all(failedOtherwiseFor(time.Hour), noNode), Waiting, RebootGrace, 9 * time.Minute, ""},
		{"corroborated", corroborated, Due, MachineFailed, 0, ""},
		{"corroborated, just after a storm", all(corroborated, stormEnded(time.Second)), Waiting, Confirming, 9 * time.Second, ""},
		{"proved", all(justLost, proof), Due, InstanceDeleted, 0, ""},

		{"failed otherwise, served, and rebooted", all(failedOtherwiseFor(time.Hour), downFor(57*time.Minute)), Held, Misreported, time.Hour, "has given up"},
		{"failed otherwise, and its status has changed since", all(failedOtherwiseFor(0), knows("m", storedEntry{Failed: ago(time.Hour)})), Held, Misreported, 0, ""},
		{"failed otherwise, and the cloud sees it", all(failedOtherwiseFor(time.Hour), downFor(time.Hour), cloudSays(cloud.Exists)), Held, InstanceExists, 0, ""},
		{"an unproven delete", all(corroborated, cloudSays(cloud.Unproven)), Held, InstanceUnproven, 0, "may still run"},
		{"an unproven delete, not Failed yet", all(downFor(time.Hour), cloudSays(cloud.Unproven)), Held, InstanceUnproven, 0, ""},
		{"contradicted earlier", all(corroborated, knows("m", storedEntry{Contradiction: string(InstanceExists), Detail: "it ran"})), Held, InstanceExists, 0, "it ran"},
		{"contradicted earlier, then proved", all(lost, proof, knows("m", storedEntry{Contradiction: string(Misreported)})), Due, InstanceDeleted, 0, ""},
		{"never joined, called missing, and the cloud sees it", all(neverJoins, missingFor(time.Hour), cloudSays(cloud.Exists)), Held, InstanceExists, 0, ""},
		{"never joined, failed otherwise, and the cloud sees it", all(neverJoins, failedOtherwiseFor(time.Hour), cloudSays(cloud.Errored)), Due, MachineFailed, 0, ""},
		{"never joined, and an unproven delete", all(neverJoins, missingFor(time.Hour), cloudSays(cloud.Unproven)), Due, MachineFailed, 0, ""},
		{"joined but not linked, and an unproven delete", all(lost, cloudSays(cloud.Unproven), func(s *scene) { s.machine.NodeRef = "" }), Held, InstanceUnproven, 0, ""},

		{"wrong about another, 15m before", all(corroborated, wrongAboutAnother(16*time.Minute)), Held, ProviderNotCredible, 0, "said so of one that was not"},
		{"wrong about another, 15m after", all(downFor(time.Hour), missingFor(time.Hour), wrongAboutAnother(45*time.Minute)), Held, ProviderNotCredible, 0, ""},
		{"wrong about another, 16m before", all(corroborated, wrongAboutAnother(17*time.Minute)), Due, MachineFailed, 0, ""},
		{"wrong about another, 16m after", all(downFor(time.Hour), missingFor(time.Hour), wrongAboutAnother(44*time.Minute)), Due, MachineFailed, 0, ""},
		{"wrong about another, but proved", all(corroborated, proof, wrongAboutAnother(time.Minute)), Due, InstanceDeleted, 0, ""},
		{"wrong about another, but in ERROR", all(inError, wrongAboutAnother(time.Minute)), Due, InstanceError, 0, ""},

		{"the cloud has yet to answer", all(corroborated, awaitsCloud), Waiting, Confirming, 30 * time.Second, "cloud"},
		{"proved, and the cloud is asked again", all(justLost, proof, awaitsCloud), Due, InstanceDeleted, 0, ""},
		{"a stalled watch", all(lost, proof, stalled), Held, WatchStalled, 0, "Node"},
		{"its set cannot be read", all(lost, func(s *scene) { s.set = nil; s.fleet.Sets.PutUnreadable(unreadableNamed("pool")) }), Held, Unreadable, 0, "MachineSet pool"},
		{"its Node cannot be read", all(corroborated, func(s *scene) { s.fleet.Nodes.PutUnreadable(unreadableNamed("m")) }), Held, Unreadable, 0, "too large"},
	})
	finalizeRows(t, []row{
		{"an unproven delete", all(stuck, cloudSays(cloud.Unproven)), Held, InstanceUnproven, 0, ""},
		{"the cloud sees a silent one", all(stuck, cloudSays(cloud.Exists)), Due, NodeDown, 0, ""},
		{"not credible", all(missingFor(6*time.Minute), stuck, wrongAboutAnother(time.Minute)), Held, ProviderNotCredible, 0, ""},
		{"the cloud has yet to answer", all(stuck, awaitsCloud), Waiting, Confirming, 30 * time.Second, ""},
		{"getting a new config", all(stuck, updating), Waiting, Draining, 24 * time.Minute, "machine config"},
		{"its set cannot be read", all(stuck, func(s *scene) { s.set = nil; s.fleet.Sets.PutUnreadable(unreadableNamed("pool")) }), Held, Unreadable, 0, ""},
	})
}

func TestNeverJoinedMeansThatNoNodeCouldBeItsOwn(t *testing.T) {
	unlinked := func(name string, addresses ...string) change {
		return func(s *scene) {
			s.machine.NodeRef, s.machine.Addresses = "", []string{"host", "127.0.0.9"}
			s.node.Name, s.node.ProviderID, s.node.Addresses = name, "", addresses
		}
	}
	errored := func(s *scene) { s.machine.InstanceState = "ERROR" }
	booting := all(neverJoins, missingFor(0), func(s *scene) { s.machine.Created = ago(time.Minute) })
	replaceRows(t, []row{
		{"its name, in ERROR", all(unlinked("m"), errored), Held, NodeNameReused, 0, "Node m"},
		{"its name, not found", all(unlinked("m"), missingFor(time.Hour)), Held, NodeNameReused, 0, "may have joined"},
		{"its host name", all(unlinked("host"), errored), Held, NodeNameReused, 0, "Node host"},
		{"its address", all(unlinked("other", "127.0.0.9"), errored), Held, NodeNameReused, 0, "Node other"},
		{"another address", all(unlinked("other", "127.0.0.8"), errored), Due, InstanceError, 0, ""},
		{"its name, and about to be linked", all(unlinked("m"), func(s *scene) { s.machine.Created = now }), Waiting, Provisioning, 0, ""},
		{"not found while it boots", booting, Waiting, RebootGrace, 9 * time.Minute, "join"},
		{"proved gone while it boots", all(booting, cloudSays(cloud.Deleted)), Due, InstanceDeleted, 0, ""},
		{"not found, and it never came", all(neverJoins, missingFor(0)), Due, MachineFailed, 0, ""},
		{"it never came, and the cloud has no record of it", all(neverJoins, missingFor(0), cloudSays(cloud.NotFound)), Due, MachineFailed, 0, ""},
		{"in ERROR while it boots, says the cloud", all(neverJoins, cloudSays(cloud.Errored), func(s *scene) { s.machine.Created = ago(time.Minute) }), Due, InstanceError, 0, ""},
		{"the autoscaler waits longer", all(inError, autoscaled, func(s *scene) { s.observed.ProvisionTime = 25 * time.Hour }), Held, Autoscaler, 65 * time.Minute, ""},
	})
}

func TestPlatforms(t *testing.T) {
	metal, force := on("baremetalhost"), annotated(v1alpha1.AnnotationDrainTimeoutAction, "Force")
	state := func(word string) change { return func(s *scene) { s.machine.InstanceState = word } }
	volumes := func(s *scene) { s.node.HasVolumes = true }
	replaceRows(t, []row{
		{"Azure's missing is only alleged", all(on("azure"), justLost, noNode), Waiting, RebootGrace, 9 * time.Minute, ""},
		{"Azure, after the grace", all(on("azure"), lost), Due, MachineFailed, 0, ""},
		{"bare metal that may be running", all(metal, lost), Held, UnsafeOnPlatform, 0, "run twice"},
		{"bare metal, opted in", all(metal, lost, force), Due, MachineFailed, 0, ""},
		{"an unknown platform", all(on("other"), justLost, noNode), Due, MachineFailed, 0, ""},
	})
	finalizeRows(t, []row{
		{"unmanaged bare metal", all(metal, stuck, state("unmanaged")), Held, UnsafeOnPlatform, 0, "Force"},
		{"bare metal whose host is absent", all(metal, stuck, state("Unknown")), Held, UnsafeOnPlatform, 0, ""},
		{"managed bare metal", all(metal, stuck, state("provisioned")), Due, NodeDown, 0, ""},
		{"bare metal, opted in", all(metal, stuck, force), Due, NodeDown, 0, ""},
		{"bare metal without a Node", all(metal, stuck, noNode), Due, NodeMissing, 0, ""},
		{"Nutanix with volumes", all(on("nutanix"), stuck, volumes), Held, UnsafeOnPlatform, 0, "volumes"},
		{"Nutanix, opted in", all(on("nutanix"), stuck, volumes, force), Due, NodeDown, 0, ""},
		{"Nutanix without a Node", all(on("nutanix"), stuck, noNode), Due, NodeMissing, 0, ""},
		{"Nutanix without", all(on("nutanix"), stuck), Due, NodeDown, 0, ""},
		{"vSphere with volumes", all(on("vsphere"), stuck, volumes), Due, NodeDown, 0, ""},
	})
}

func TestWhatIsLearnt(t *testing.T) {
	for name, tc := range map[string]struct {
		change change
		want   storedEntry
	}{
		"nothing":               {lost, storedEntry{}},
		"proof":                 {all(lost, cloudSays(cloud.Deleted)), storedEntry{Proof: "the cloud says deleted", Lease: "1"}},
		"life, also in Observe": {all(missingFor(evidence.LifeAfter), observing, handsOff), storedEntry{Contradiction: "Misreported", Detail: "it showed life after that", CalledMissing: ago(evidence.LifeAfter)}},
		"an unproven delete":    {all(downFor(0), cloudSays(cloud.Unproven)), storedEntry{Contradiction: "InstanceUnproven", Detail: "the cloud says unproven"}},
		"what is known":         {all(missingFor(time.Hour), knows("m", storedEntry{Contradiction: "Misreported"})), storedEntry{}},
		"proof that is known":   {all(lost, cloudSays(cloud.Deleted), knows("m", storedEntry{Proof: "gone", Lease: "1"})), storedEntry{}},
	} {
		var got storedEntry
		if news := newScene(tc.change).machineVerdict().News; news != nil {
			state, _ := news.AddTo(&fleet.State{})
			got = written(state).Instances["m"]
		}
		if got != tc.want {
			t.Errorf("%s: learnt %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestASkipIsWithdrawnWhenItsReasonEnds(t *testing.T) {
	skipped := func(s *scene) { s.machine.DrainExcluded, s.machine.SkippedByUs = true, true }
	back, force := deletingFor(2*time.Hour), annotated(v1alpha1.AnnotationDrainTimeoutAction, "Force")
	for name, tc := range map[string]struct {
		change    change
		withdrawn bool
	}{
		"the Node is back":            {all(back, skipped), true},
		"its Lease moves":             {all(stuck, skipped, leases("1", "2")), true},
		"back, in Observe":            {all(back, skipped, observing), true},
		"back, with a stalled watch":  {all(back, skipped, stalled), true},
		"a storm has begun":           {all(stuck, skipped, storm), true},
		"hands-off since":             {all(stuck, skipped, handsOff), true},
		"an unproven delete":          {all(stuck, skipped, cloudSays(cloud.Unproven)), true},
		"still down":                  {all(stuck, skipped), false},
		"still down, after a restart": {all(stuck, skipped, leases("1")), false},
		"the Lease cannot be read":    {all(stuck, skipped, unreadable), false},
		"forced":                      {all(back, skipped, force), false},
		"it outlasted a storm":        {all(deletingFor(time.Hour), downFor(time.Hour), storm, skipped), false},
		"it has taken effect":         {all(back, skipped, func(s *scene) { s.machine.DrainedSince = now }), false},
		"someone else's":              {all(back, func(s *scene) { s.machine.DrainExcluded = true }), false},
	} {
		if v := newScene(tc.change).machineVerdict(); (v.Withdraw == v1alpha1.ActionSkipDrain) != tc.withdrawn || v.Repair != nil {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}
