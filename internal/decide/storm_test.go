package decide

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

func returns(name string) change { return func(s *scene) { s.add(worker(name, "a", now)) } }

// removes takes Machines away with their Nodes, and leaves no proof.
func removes(names ...string) change {
	return func(s *scene) {
		for _, name := range names {
			s.fleet.Machines.Delete(name, "")
			s.fleet.Nodes.Delete(name, "")
		}
	}
}

// latchedIn stores a storm that the present count alone would not show. Zone "" is the cluster.
func latchedIn(zone string, ended time.Time) change {
	return func(s *scene) {
		members := map[string]struct{}{"x": {}, "y": {}, "z": {}}
		s.state.Storms = append(s.state.Storms, storedStorm{Zone: zone, Began: ago(time.Hour), Ended: ended, Workers: 4, Members: members})
	}
}

func TestWhereAStoredStormHolds(t *testing.T) {
	var notEnded time.Time
	replaceRows(t, []row{
		{"in its zone", all(lost, latchedIn("a", notEnded)), Held, Storm, 0, "3 of the 4 workers of zone a"},
		{"in the cluster", all(lost, latchedIn("", notEnded)), Held, Storm, 0, "3 of the 4 workers of the cluster"},
		{"in both", all(lost, latchedIn("", notEnded), latchedIn("a", notEnded)), Held, Storm, 0, "of the cluster"},
		{"in another zone", all(lost, latchedIn("b", notEnded)), Due, MachineFailed, 0, ""},
		{"ended, and it was no member", all(lost, latchedIn("a", now)), Due, MachineFailed, 0, ""},
	})
}

func TestAStormLatches(t *testing.T) {
	removed := removes("a-0")
	// then lets the State catch up with a first change before it makes a second.
	then := func(first, second change) change { return all(first, func(s *scene) { s.advanceState(now) }, second) }
	nodeIsLeft := func(s *scene) { s.fleet.Machines.Delete("a-0", "") }
	withoutNode := func(edit func(*fleet.Machine)) change {
		return func(s *scene) {
			m, _ := worker("a-0", "a", now)
			edit(m)
			s.fleet.Nodes.Delete("a-0", "")
			s.add(m, nil)
		}
	}
	drained := withoutNode(func(m *fleet.Machine) { m.Deleted, m.DrainedSince = now, now })
	returnsWithoutAnID := func(s *scene) {
		m, n := worker("a-0", "a", now)
		n.ProviderID = ""
		s.add(m, n)
	}
	for _, tc := range []struct {
		name    string
		then    change
		after   time.Duration
		ongoing bool
		members []string
	}{
		{"nothing changes", all(), 24 * time.Hour, true, []string{"a-0", "a-1", "m"}},
		{"many new Machines join", func(s *scene) {
			for i := range 20 {
				s.add(worker(fmt.Sprint("new", i), "a", now))
			}
		}, 0, true, []string{"a-0", "a-1", "m"}},
		{"another is lost", neighbours("a", 3, 0), 0, true, []string{"a-0", "a-1", "a-2", "m"}},
		{"one returns", returns("a-0"), 0, false, []string{"a-1", "m"}},
		{"one is proved gone", func(s *scene) {
			state := written(s.fleet.State())
			state.Instances = map[string]storedEntry{"a-0": {Proof: "gone"}}
			s.fleet.SetState(state.read())
		}, 0, false, []string{"a-1", "m"}},
		{"one is removed without proof", removed, 59 * time.Minute, true, []string{"a-0", "a-1", "m"}},
		{"an hour after that", removed, time.Hour, false, []string{"a-1", "m"}},
		{"all return", all(returns("a-0"), returns("a-1"), returns("m")), 0, false, nil},
		{"all are removed", removes("a-0", "a-1", "m"), 0, false, nil},
		{"one loses its Node", withoutNode(func(*fleet.Machine) {}), 24 * time.Hour, true, []string{"a-0", "a-1", "m"}},
		{"one is drained and loses its Node", drained, 0, true, []string{"a-0", "a-1", "m"}},
		{"one leaves its Node behind", nodeIsLeft, 0, true, []string{"a-0", "a-1", "m"}},
		{"one returns with a Node that has no id", returnsWithoutAnID, 0, false, []string{"a-1", "m"}},
		{"after its end, one is removed", then(returns("a-1"), removed), 0, false, []string{"m"}},
		{"after its end, one leaves its Node behind", then(returns("a-1"), nodeIsLeft), 0, false, []string{"a-0", "m"}},
		{"after its end, one is lost anew", then(all(returns("a-0"), returns("a-1")), neighbours("a", 1, 0)), 0, false, []string{"m"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := newScene(lost, neighbours("a", 2, 3))
			s.advanceState(now)
			tc.then(s)
			s.advanceState(now)
			state := s.advanceState(now.Add(tc.after))
			var members []string
			if len(evidence.Storms(s.fleet)) > 0 {
				members = slices.Sorted(maps.Keys(evidence.Storms(s.fleet)[0].Members))
			}
			facts := evidence.KnownOf(s.fleet, "a", "m").Storm
			if (facts.Ongoing != "") != tc.ongoing || facts.Ended.IsZero() != (tc.ongoing || members == nil) || !slices.Equal(members, tc.members) {
				t.Errorf("got %+v and %+v", facts, evidence.Storms(s.fleet))
			}
			if again, _ := evidence.NextState(s.fleet, now.Add(tc.after)); again != state {
				t.Error("a State that is current was made anew, and so would be written again")
			}
		})
	}
}

func TestAStormOutlastsAScaleDown(t *testing.T) {
	s := newScene(lost, neighbours("a", 4, 5))
	s.advanceState(ago(time.Minute))
	// Three members are too few of the ten workers that it began with, but not of the five that are left.
	all(returns("a-2"), returns("a-3"), removes("a-4", "a-5", "a-6", "a-7", "a-8"))(s)
	if s.advanceState(now); len(evidence.Storms(s.fleet)) != 2 || slices.ContainsFunc(evidence.Storms(s.fleet), func(s evidence.Storm) bool { return !s.Ended.IsZero() }) {
		t.Errorf("want the storms of the zone and of the cluster to go on, got %+v", evidence.Storms(s.fleet))
	}
}

func TestAStormEndsWithItsZone(t *testing.T) {
	s := newScene(lost, neighbours("a", 2, 0), neighbours("b", 0, 9))
	if s.advanceState(now); len(evidence.Storms(s.fleet)) != 1 || evidence.Storms(s.fleet)[0].Zone != "a" {
		t.Fatalf("want one storm in zone a, got %+v", evidence.Storms(s.fleet))
	}
	removes("a-0", "a-1", "m")(s)
	if s.advanceState(now); len(evidence.Storms(s.fleet)) != 1 || !evidence.Storms(s.fleet)[0].Ended.Equal(now) {
		t.Errorf("with no worker left in the zone, want it to end now: %+v", evidence.Storms(s.fleet))
	}
	if s.advanceState(now); len(evidence.Storms(s.fleet)) > 0 {
		t.Errorf("want it forgotten: %+v", evidence.Storms(s.fleet))
	}
}

func TestAStormIsLookedAtAgainWhenARemovedMemberStopsCounting(t *testing.T) {
	s := newScene(lost, storm)
	s.advanceState(now)
	if _, again := evidence.NextState(s.fleet, now); !again.IsZero() {
		t.Errorf("with every member there: again at %s", again)
	}
	removes("a-0")(s)
	if _, again := evidence.NextState(s.fleet, now); !again.Equal(now.Add(time.Hour)) {
		t.Errorf("with one removed: again at %s, want in an hour", again)
	}
}

func TestDrainsInAStorm(t *testing.T) {
	late := all(deletingFor(30*time.Minute), downFor(30*time.Minute), neighbours("a", 3, 0))
	replacementJoined := newMachine(time.Minute, all())
	skipOf := func(machine v1alpha1.Reference, reason Reason, age time.Duration) change {
		return deleted(age, func(r *fleet.Repair) {
			r.Spec.Action, r.Spec.Reason, r.Spec.Machine = v1alpha1.ActionSkipDrain, string(reason), machine
		})
	}
	other := v1alpha1.Reference{Name: "a-0", UID: "a-0"}
	ahead := func(age time.Duration) change { return skipOf(other, StormOutlasted, age) }
	askedAgo := func(d time.Duration) change { return func(s *scene) { s.askedAt = ago(d) } }
	tooFew := func(s *scene) { s.set.Replicas = 9 }
	running := func(s *scene) { cloudSays(cloud.Exists)(s) }
	finalizeRows(t, []row{
		{"stopped, says only the provider", all(stuck, storm, stopped), Held, Storm, 24 * time.Minute, ""},
		{"stopped, says the cloud", all(stuck, storm, running, stoppedInCloud), Due, NodeDown, 0, ""},
		{"stopped, and not for long", all(stuck, storm, running, stoppedInCloud, downFor(time.Minute)), Waiting, Draining, 4 * time.Minute, ""},
		{"started again, says the cloud", all(stuck, storm, stopped, running), Held, Storm, 24 * time.Minute, ""},
		{"replaced", all(late, replacementJoined), Due, StormOutlasted, 0, ""},
		{"replaced, but down for less", all(late, replacementJoined, downFor(29*time.Minute)), Held, Storm, time.Minute, ""},
		{"replaced, with a longer timeout of its own", all(late, replacementJoined, unreachableTimeout("1h")), Held, Storm, 30 * time.Minute, ""},
		{"the whole zone is still dark", late, Held, Storm, 0, "replacement"},
		{"its replacement has not joined", all(late, neighbours("a", 3, 1), newMachine(time.Minute, neverJoins)), Held, Storm, 0, "replacement"},
		{"its replacement is down too", all(late, newMachine(time.Minute, downFor(0))), Held, Storm, 0, "replacement"},
		{"its replacement is in another zone", all(late, newMachine(time.Minute, func(s *scene) { s.machine.Labels["machine.openshift.io/zone"] = "b" })), Held, Storm, 0, "replacement"},
		{"its replacement has not been made", all(late, replacementJoined, tooFew), Held, Storm, 0, "replacement"},
		{"scaled down, in a zone that has a Node", all(late, neighbours("a", 3, 1)), Due, StormOutlasted, 0, ""},
		{"another goes first", all(late, replacementJoined, ahead(time.Minute)), Held, Storm, 0, "one at a time"},
		{"the other is stuck", all(late, replacementJoined, ahead(stuckAfter)), Due, StormOutlasted, 0, ""},
		{"one is stuck, and a later one goes first", all(late, replacementJoined, ahead(stuckAfter), ahead(time.Minute), ahead(time.Hour)), Held, Storm, 0, "one at a time"},
		{"the other is gone", all(late, replacementJoined, skipOf(v1alpha1.Reference{Name: "gone", UID: "gone"}, StormOutlasted, time.Minute)), Due, StormOutlasted, 0, ""},
		{"a new Machine has the other's name", all(late, replacementJoined, skipOf(v1alpha1.Reference{Name: "a-0", UID: "former"}, StormOutlasted, time.Minute)), Due, StormOutlasted, 0, ""},
		{"the other was proved gone", all(late, replacementJoined, skipOf(other, InstanceDeleted, time.Minute)), Due, StormOutlasted, 0, ""},
		{"its own skip was interrupted", all(late, replacementJoined, skipOf(v1alpha1.Reference{Name: "m", UID: "m"}, StormOutlasted, time.Minute)), Due, StormOutlasted, 0, ""},
		{"its replacement is being deleted", all(late, newMachine(time.Minute, deletingFor(0)), func(s *scene) { s.set.Replicas = 4 }), Held, Storm, 0, "replacement"},
		{"its set is being deleted, in a zone that has a Node", all(late, neighbours("a", 3, 1), tooFew, func(s *scene) { s.set.Deleting = true }), Due, StormOutlasted, 0, ""},
		{"it has no set, in a zone that has a Node", all(late, neighbours("a", 3, 1), func(s *scene) { s.set = nil }), Due, StormOutlasted, 0, ""},
		{"started again, said the cloud while it answered", all(stuck, storm, stopped, running, cloudFails), Held, Storm, 24 * time.Minute, ""},
		{"started again, said the cloud, and the storm has just ended", all(stuck, stormEnded(time.Minute), stopped, running, cloudFails), Waiting, Draining, 4 * time.Minute, ""},
		{"stopped, and the cloud has never answered", all(stuck, storm, stopped, cloudFails), Held, Storm, 24 * time.Minute, ""},
		{"stopped, said the cloud while it answered", all(stuck, storm, running, stoppedInCloud, cloudFails), Held, Storm, 24 * time.Minute, ""},
		{"stopped, said the cloud a minute ago", all(stuck, storm, running, stoppedInCloud, askedAgo(time.Minute)), Waiting, Confirming, 0, "asked again"},
		{"stopped, said the cloud days ago", all(stuck, storm, running, stoppedInCloud, askedAgo(72*time.Hour)), Held, Storm, 24 * time.Minute, ""},
		{"stopped a minute ago, after a storm", all(stuck, stormEnded(time.Minute), running, stoppedInCloud, askedAgo(time.Minute)), Waiting, Confirming, 0, ""},
		{"stopped a minute ago, and due in any case", all(stuck, running, stoppedInCloud, askedAgo(time.Minute)), Due, NodeDown, 0, ""},
		{"the annotation lags behind the stored end", all(stuck, stormEnded(time.Minute), annotated(v1alpha1.AnnotationStormEnded, stormNotEnded)), Waiting, Draining, 4 * time.Minute, ""},
		{"in Observe, where the annotation is never brought up to date", all(stuck, observing, annotated(v1alpha1.AnnotationStormEnded, stormNotEnded)), Held, ObserveMode, 0, ""},
		{"stopped, so not counted from the end", all(stuck, running, stoppedInCloud, stormEnded(time.Minute)), Due, NodeDown, 0, "that time is up"},
		{"counted from the stored end", all(stuck, stormEnded(time.Minute)), Waiting, Draining, 4 * time.Minute, ""},
	})
}
