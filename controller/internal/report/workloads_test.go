package report

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
)

const (
	statefulSet = "StatefulSet"
	vm          = "VirtualMachineInstance"
)

func (r *rig) wantStranded(pool string, want float64) {
	r.t.Helper()
	if got := testutil.ToFloat64(metrics.StrandedPods.WithLabelValues(pool)); got != want {
		r.t.Errorf("at %s pool %s has %v stranded pods, want %v", r.clock.Now().Format(time.TimeOnly), pool, got, want)
	}
}

// withDatabase has a pool web of three, and a StatefulSet's pod on web-0.
func withDatabase(t *testing.T) *rig {
	r := newRig(t)
	r.pool("web", 3)
	r.start(statefulSet, "a/db-0", "web-0")
	return r
}

func TestAPodIsStrandedUntilItsSuccessorStartsAndTimedUntilThatIsReady(t *testing.T) {
	r := withDatabase(t)
	r.start("ReplicaSet", "a/stateless-x", "web-0").Spec.Volumes = nil
	r.start(statefulSet, "a/db-1", "web-1")
	r.hang("web-0")
	r.wantStranded("web", 1)

	// The pod and its Node are gone, and its volume is not yet free.
	r.run(10*time.Minute + 9*time.Second)
	r.remove("web-0")
	r.deletePodsOn("web-0")
	successor := r.start(statefulSet, "a/db-0", "web-2")
	successor.Status = corev1.PodStatus{Phase: corev1.PodPending}
	r.run(6 * time.Minute)
	r.wantStranded("web", 1)

	successor.Status.Phase = corev1.PodRunning
	r.run(45 * time.Second)
	r.wantStranded("web", 0)
	r.deletePodsOn("web-2")
	r.start(statefulSet, "a/db-0", "web-2")
	r.run(time.Minute)
	r.tells("12:00:00 Silence web-0 Deleted", "12:17:45 Running db-0 as db-0 1065")

	r.reads = 0
	r.run(time.Hour)
	if r.reads > 0 {
		t.Errorf("%d reads after it was over", r.reads)
	}
}

func TestAPodThatComesBackWithItsNode(t *testing.T) {
	r := withDatabase(t)
	r.hang("web-0")
	r.run(13 * time.Second)
	// Its kubelet reports the time at which it first became Ready.
	r.setReady(corev1.ConditionTrue, "web-0")
	r.run(time.Minute)
	r.wantStranded("web", 0)
	r.tells("12:00:00 Silence web-0 Returned", "12:01:04 Returned web-0 64", "12:01:04 Running db-0 as db-0 64")
}

func TestAStaleReadyPodOfADeletedNodeIsNoSuccessor(t *testing.T) {
	r := withDatabase(t)
	r.hang("web-0")
	r.remove("web-0")
	r.run(time.Hour)
	r.wantStranded("web", 1)
	r.tells("12:00:00 Silence web-0 Deleted")
}

func TestANewLeaderGoesOnFollowing(t *testing.T) {
	for name, entriesFail := range map[string]bool{"at once": false, "once it can list the entries": true} {
		t.Run(name, func(t *testing.T) {
			r := withDatabase(t)
			r.start(vm, "a/guest-old", "web-0")
			r.hang("web-0")
			r.run(9 * time.Second)
			r.deletePodsOn("web-0")
			r.start(vm, "a/guest-new", "web-1")
			r.start(statefulSet, "a/db-0", "web-1").Status = corev1.PodStatus{Phase: corev1.PodPending}

			r.entriesFail = entriesFail
			r.restart(time.Minute)
			r.run(time.Minute)
			r.entriesFail = false
			r.run(2 * time.Minute)
			r.wantStranded("web", 1)
			r.tells("12:00:00 Silence web-0", "12:01:00 Running guest-old as guest-new 60")
		})
	}
}

func TestTwoSilencesAreNotJoinedByAChangeOfLeader(t *testing.T) {
	r := newRig(t)
	r.pool("web", 1)
	r.hang("web-0")
	r.run(9 * time.Second)
	r.restart(time.Hour)
	r.renewed["web-0"] = r.clock.Now().Add(-time.Minute)
	r.setReady(corev1.ConditionUnknown, "web-0")
	r.run(time.Minute)
	r.tells("12:00:00 Silence web-0 Returned", "13:00:00 Silence web-0", "13:00:00 Returned web-0 3600")
}

func TestTheGaugeNeedsNoHistoryAndOutlastsFailedReads(t *testing.T) {
	r := withDatabase(t)
	r.entriesFail, r.podsFail = true, true
	r.hang("web-0")
	r.run(10 * time.Minute)
	if r.reads > 30 {
		t.Errorf("%d reads that fail", r.reads)
	}
	r.podsFail = false
	r.run(time.Minute)
	r.wantStranded("web", 1)
}

// A fence frees the pods before Kubernetes has missed the Node.
func TestALateLeaseCountsOnceItIsActedOn(t *testing.T) {
	setLate := func(r *rig, late map[string]fleet.LateLease) {
		r.view.Write(func(f *fleet.Fleet) { f.SetLate(late) })
		r.run(15 * time.Second)
	}
	for _, fenced := range []bool{false, true} {
		r := withDatabase(t)
		r.renewed["web-0"] = noon
		r.run(15 * time.Second)
		setLate(r, map[string]fleet.LateLease{"web-0": {Since: noon.Add(time.Second)}})
		r.wantStranded("web", 0)
		var want []string
		if fenced {
			r.view.Write(func(f *fleet.Fleet) {
				f.Repairs.Put(&fleet.Repair{Created: r.clock.Now(), Spec: v1alpha1.RepairSpec{ProviderID: "aws:///web-0"}})
			})
			r.deletePodsOn("web-0")
			r.run(3 * time.Second)
			r.wantStranded("web", 1)
			r.start(statefulSet, "a/db-0", "web-1")
			r.run(7 * time.Second)
			want = []string{"12:00:00 Silence web-0 Returned", "12:00:33 Running db-0 as db-0 33", "12:00:40 Returned web-0 40"}
		}
		setLate(r, nil)
		r.wantStranded("web", 0)
		r.tells(want...)
	}
}

func TestEachPodOfADeploymentNeedsASuccessorOfItsOwn(t *testing.T) {
	r := newRig(t)
	r.pool("web", 3)
	r.start("ReplicaSet", "a/app-1", "web-0").DeletionTimestamp = new(metav1.NewTime(noon))
	r.start("ReplicaSet", "a/app-2", "web-0").DeletionTimestamp = new(metav1.NewTime(noon))
	r.start("ReplicaSet", "a/app-sibling", "web-1")
	r.run(time.Minute)
	r.hang("web-0")
	r.start("ReplicaSet", "a/app-3", "web-2")
	r.run(time.Minute)
	r.wantStranded("web", 1)
	r.start("ReplicaSet", "a/app-4", "web-2")
	r.run(time.Minute)
	r.tells("12:01:00 Silence web-0", "12:01:51 Running app-1 as app-3 51", "12:02:51 Running app-2 as app-4 111")
}

func TestAWorkloadThatDoesNotRunAgainIsGivenUp(t *testing.T) {
	r := withDatabase(t)
	r.start(statefulSet, "a/crashing-0", "web-0")
	r.hang("web-0")
	r.remove("web-0")
	r.deletePodsOn("web-0")
	r.start(statefulSet, "a/crashing-0", "web-1").Status.Conditions = nil
	r.run(4 * time.Minute)
	r.wantStranded("web", 1)
	r.run(2 * time.Minute)
	r.wantStranded("web", 0)
	r.run(time.Hour)
	r.reads = 0
	r.run(time.Hour)
	told := r.timeline().Text()
	if r.reads > 0 || !strings.Contains(told, "a/db: nothing made a successor") || !strings.Contains(told, "a/crashing: a successor started") {
		t.Errorf("%d more reads, after:\n%s", r.reads, told)
	}
}

func TestWithoutALeaseTheTimeIsOnlyALowerBound(t *testing.T) {
	for name, lease := range map[string]time.Duration{"it went with its Node": 0, "its clock is ahead": time.Hour, "its clock is behind": -time.Hour} {
		r := withDatabase(t)
		if lease != 0 {
			r.renewed["web-0"] = noon.Add(lease)
		}
		r.view.Write(func(f *fleet.Fleet) { f.Nodes.Delete("web-0", "") })
		r.run(time.Minute)
		r.deletePodsOn("web-0")
		r.start(statefulSet, "a/db-0", "web-1")
		r.run(time.Minute)
		if told := r.timeline().Text(); !strings.Contains(told, "StatefulSet a/db runs again after over 1m\n") {
			t.Errorf("%s:\n%s", name, told)
		}
	}
}

func TestAHealthyFleetCostsNoReads(t *testing.T) {
	r := withDatabase(t)
	r.run(time.Minute)
	// The watch of Nodes is behind that of Machines.
	r.view.Write(func(f *fleet.Fleet) { f.Nodes.Delete("web-2", "") })
	r.run(2 * time.Second)
	r.view.Write(func(f *fleet.Fleet) { f.Nodes.Put(readyNode("web-2", r.clock.Now())) })

	r.editMachine("web-1", func(m *fleet.Machine) { m.Deleted, m.DrainedSince = r.clock.Now(), r.clock.Now() })
	r.hang("web-1")
	r.view.Write(func(f *fleet.Fleet) { f.Nodes.Delete("web-1", "") })
	r.run(time.Minute)
	r.remove("web-1")
	r.run(time.Hour)
	r.tells()
	if series := testutil.CollectAndCount(metrics.StrandedPods); r.reads > 0 || series != 1 {
		t.Errorf("%d reads, and %d series for one pool", r.reads, series)
	}
}

func TestALostZoneCostsBoundedReads(t *testing.T) {
	const nodes, podsOfANode = 100, 30
	for _, namespaces := range []int{1, nodes * podsOfANode} {
		r := newRig(t)
		zone := r.pool("zone", nodes)
		r.pool("spare", 1)
		each := func(node func(i int) string) {
			for i := range nodes * podsOfANode {
				r.start(statefulSet, fmt.Sprint("team-", i%namespaces, "/db", i, "-0"), node(i))
			}
		}
		each(func(i int) string { return zone[i%nodes] })
		r.hang(zone...)
		r.wantStranded("zone", nodes*podsOfANode)

		bounded := func(minutes int) {
			for range minutes {
				r.reads, r.podsSent = 0, 0
				r.run(time.Minute)
				if r.reads > 60*10 || r.podsSent > 60*500+nodes*podsOfANode {
					t.Fatalf("%d namespaces: %d reads of %d pods in a minute", namespaces, r.reads, r.podsSent)
				}
			}
		}
		bounded(2)
		r.deletePodsOn(zone...)
		each(func(int) string { return "spare-0" })
		bounded(7)
		r.wantStranded("zone", 0)
		downtimes := r.timeline().Summary(r.clock.Now()).Workloads
		if len(downtimes) != nodes*podsOfANode || downtimes[0].SecondsDown != 171 || downtimes[len(downtimes)-1].SecondsDown != 171 {
			t.Errorf("%d namespaces: %d workloads, from %+v", namespaces, len(downtimes), downtimes[:min(len(downtimes), 1)])
		}
	}
}

func TestADeadMachineThatDrainsAndAStormAreCountedByPool(t *testing.T) {
	r := newRig(t)
	r.pool("web", 10)
	zone := r.pool("db", 3)
	want := func(troubled, draining, storms, inStorm float64) {
		t.Helper()
		r.run(2 * time.Second)
		got := [...]float64{
			testutil.ToFloat64(metrics.TroubledMachines), testutil.ToFloat64(metrics.DownMachines.WithLabelValues("web", "draining")),
			testutil.ToFloat64(metrics.Storms), testutil.ToFloat64(metrics.DownMachines.WithLabelValues("db", "storm")),
		}
		if got != [...]float64{troubled, draining, storms, inStorm} {
			t.Errorf("troubled, draining, storms and in a storm are %v", got)
		}
	}
	updateStorms := func() {
		r.view.Write(func(f *fleet.Fleet) {
			state, _ := evidence.NextState(f, r.clock.Now())
			f.SetState(state)
		})
	}
	r.editMachine("web-0", func(m *fleet.Machine) { m.Deleted = noon })
	draining := decide.Verdict{State: decide.Waiting, Reason: decide.Draining}
	r.verdicts.Set(t.Context(), fleet.Ref{Kind: fleet.KindMachine, Meta: fleet.Meta{Name: "web-0"}}, draining)
	want(0, 0, 0, 0)
	r.hang("web-0")
	want(1, 1, 0, 0)
	r.hang(zone...)
	updateStorms()
	want(1, 1, 1, 3)
	r.setReady(corev1.ConditionTrue, append(zone, "web-0")...)
	updateStorms()
	want(0, 0, 0, 0)
}

func TestANodeThatRegistersAfterItsMachinesDeletionIsReportedOnce(t *testing.T) {
	register := func(r *rig, providerID string) {
		n := readyNode("web-0", r.clock.Now())
		n.ProviderID = providerID
		r.view.Write(func(f *fleet.Fleet) { f.Nodes.Put(n) })
	}
	for name, tc := range map[string]struct {
		happens  func(*rig)
		reported bool
	}{
		"with its id": {func(r *rig) { register(r, "aws:///web-0") }, true},
		"without one": {func(r *rig) { register(r, "") }, true},
		"under a new leader, after a Repair": {func(r *rig) {
			spec := v1alpha1.RepairSpec{Action: v1alpha1.ActionSkipDrain, ProviderID: "aws:///web-0", Machine: v1alpha1.Reference{Name: "web-0"}}
			repair := &fleet.Repair{Created: noon, Spec: spec, Status: v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeExecuted}}
			r.view.Write(func(f *fleet.Fleet) { f.Repairs.Put(repair) })
			r.restart(0)
			register(r, "aws:///web-0")
		}, true},
		"another instance of that name": {func(r *rig) { register(r, "aws:///other") }, false},
		"one that a new Machine claims": {func(r *rig) {
			register(r, "aws:///web-0")
			r.run(20 * time.Second)
			r.pool("web", 1)
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.pool("web", 1)
			r.run(time.Minute)
			r.remove("web-0")
			r.run(time.Minute)
			tc.happens(r)
			r.run(2 * time.Minute)
			r.restart(0)
			r.run(2 * time.Minute)
			var events []string
			for len(r.events.Events) > 0 {
				if event := <-r.events.Events; strings.Contains(event, "NodeRegisteredAgain") {
					events = append(events, event)
				}
			}
			if !tc.reported {
				r.tells()
			} else {
				r.tells("12:02:00 Registration web-0")
			}
			if tc.reported != (len(events) == 1) || len(events) > 1 {
				t.Errorf("the Events are %q", events)
			}
		})
	}
}
