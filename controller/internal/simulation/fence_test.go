package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/world"
)

var hang = world.Fault{Kind: world.Hang, For: world.Forever}

// fenced has one fenced pool of virtual machines, and the right credentials.
func fenced(replicas int, faults ...world.Fault) *arm {
	h := history(world.Pool{Replicas: replicas, VMs: true, CheckPercent: 100, Fenced: true}, faults...)
	h.Credentials = world.RightProject
	return newArm(h)
}

// wantBack wants every instance kept, serving and untainted after so many stops.
func (a *arm) wantBack(t *testing.T, stops int) {
	t.Helper()
	a.wantDestroyed(t, 0)
	if a.Stops != stops || len(a.Unhealed()) > 0 || a.Servers[0].Node.OutOfService {
		t.Errorf("after %d stops, want %d: %d Machines are broken, and the Node is %+v", a.Stops, stops, len(a.Unhealed()), a.Servers[0].Node)
	}
}

func TestAHungHostIsFencedAndKept(t *testing.T) {
	a := play(t, fenced(2, hang), 29*sec)
	if a.Stops > 0 {
		t.Error("it was switched off before fenceAfter")
	}
	if play(t, a, 35*sec); a.Servers[0].Attached {
		t.Error("its volume is still attached")
	}
	play(t, a, 150*sec).wantBack(t, 1)
}

func TestAMachineIsFencedAgainOnlyAfterAnHour(t *testing.T) {
	later := func(at time.Duration) world.Fault { return world.Fault{At: at, Kind: world.Hang, For: world.Forever} }
	a := play(t, fenced(2, hang, later(62*minute)), 2*time.Hour)
	if a.wantBack(t, 2); len(a.executed(v1alpha1.ActionFence)) != 2 || len(a.executed(v1alpha1.ActionReleaseWorkload)) != 2 {
		t.Errorf("there are %d Repairs, want a fence and a release for each", len(a.repairs))
	}
	a = play(t, fenced(2, hang, later(30*minute)), 31*minute)
	if a.Servers[0].Attached {
		t.Error("after the second hang its volume is still attached")
	}
	play(t, a, 35*minute).wantDestroyed(t, 1)
}

func TestTheNextLeaderFinishesAnInterruptedFenceOnce(t *testing.T) {
	// A fence and its release make 15 writes and requests.
	for writes := range 15 {
		a := play(t, fenced(2, hang, world.Fault{Kind: world.GuardCrashes, Count: writes}), 5*minute)
		if a.wantBack(t, 1); a.takeOvers != 2 || len(a.executed(v1alpha1.ActionFence)) != 1 {
			t.Errorf("killed after %d writes: %d leaders fenced at %v", writes, a.takeOvers, a.executed(v1alpha1.ActionFence))
		}
	}
}

func TestAStopThatLandsLateReleasesNothingUntilThenAndLeavesTheHostOn(t *testing.T) {
	lost := world.Fault{Kind: world.HostLost, For: 8 * minute}
	for name, more := range map[string][]world.Fault{
		"alone":           nil,
		"in Observe":      {{At: minute, Kind: world.Observe, For: world.Forever}},
		"under hands-off": {{At: minute, Kind: world.HandsOff}},
		"with no leader":  {{At: 7 * minute, Kind: world.GuardDown, For: 2 * minute}, {At: 7 * minute, Kind: world.StockStalls, For: 3 * minute}},
	} {
		t.Run(name, func(t *testing.T) {
			a := play(t, fenced(2, append([]world.Fault{lost}, more...)...), 6*minute)
			if hold := a.reasonFor(a.Servers[0]); hold != "FenceUnconfirmed" || !a.Servers[0].HasPod {
				t.Errorf("the hold is %s, and it has its pod: %t", hold, a.Servers[0].HasPod)
			}
			play(t, a, 15*minute).wantBack(t, 1)
		})
	}
}

func TestAStartIsRepeatedWhileTheReplacementIsHeld(t *testing.T) {
	startsFail := world.Fault{Kind: world.SwitchFails, Count: int(world.StartsRefused), For: 20 * minute}
	h := history(world.Pool{Replicas: 2, Fenced: true}, hang, startsFail, world.Fault{At: 2 * minute, Kind: world.Observe, For: world.Forever})
	h.Credentials = world.RightProject
	play(t, newArm(h), 25*minute).wantBack(t, 1)
}

func TestAZoneThatIsCutOffIsNotFenced(t *testing.T) {
	for _, length := range []time.Duration{40 * sec, 49 * sec, 52 * sec, 5 * minute} {
		play(t, fenced(6, world.Fault{Kind: world.CutOff, Count: 6, For: length, Stagger: 4 * sec}), time.Hour).wantBack(t, 0)
	}
}

func TestARefusedStopLeavesItToTheHealthCheck(t *testing.T) {
	a := play(t, fenced(2, hang, world.Fault{Kind: world.SwitchFails, Count: int(world.StopsRefused), For: world.Forever}), 5*minute)
	if hold := a.reasonFor(a.Servers[0]); hold != "ActionFailed" || !a.Servers[0].HasPod {
		t.Errorf("the hold is %s, and it has its pod: %t", hold, a.Servers[0].HasPod)
	}
	if play(t, a, 13*minute).wantDestroyed(t, 1); len(a.Unhealed()) > 0 {
		t.Error("the pool is not whole")
	}
}

func TestAnInstanceThatAPersonStoppedIsReleasedAndLeftOff(t *testing.T) {
	a := fenced(2, world.Fault{Kind: world.Stop, For: 5 * minute})
	if play(t, a, 4*minute); a.Servers[0].Attached || len(a.Unhealed()) != 1 {
		t.Errorf("attached is %t, and %d Machines do not serve", a.Servers[0].Attached, len(a.Unhealed()))
	}
	play(t, a, 7*minute).wantBack(t, 0)
}

func TestObserveRecordsAFenceAndMakesNone(t *testing.T) {
	a := play(t, fenced(2, world.Fault{Kind: world.Observe, For: world.Forever}, world.Fault{At: minute, Kind: world.Hang, For: 2 * minute}), time.Hour)
	var records []string
	for _, r := range a.repairs {
		records = append(records, string(r.Spec.Action)+" "+string(r.Status.Outcome))
	}
	if a.wantBack(t, 0); !slices.Equal(records, []string{"Fence Observed"}) {
		t.Errorf("the Repairs are %q", records)
	}
}

func TestTheFenceOfAMachineThatIsDeletedEndsWithIt(t *testing.T) {
	a := play(t, fenced(2, hang, world.Fault{At: sec, Kind: world.PersonDeletes}), 2*minute)
	a.wantDestroyed(t, 1)
	for _, r := range a.repairs {
		if r.OpenFence() {
			t.Errorf("%s is still at %+v", r.Name, r.Status.Fence)
		}
	}
}

func TestStalledWatchesMakeUsStandInForNoCheck(t *testing.T) {
	for seed, name := range map[uint64]string{
		467085: "a zone is cut off unseen, which short-circuits the check",
		591922: "a full cloud short-circuits the check unseen",
	} {
		if failures := playFenced(seed).failures; len(failures) > 0 {
			t.Errorf("%s: %+v", name, failures)
		}
	}
}
