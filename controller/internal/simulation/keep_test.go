package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/world"
)

func (a *arm) wantDestroyed(t *testing.T, want int) {
	t.Helper()
	if got := len(slices.DeleteFunc(slices.Clone(a.Servers), func(s *world.Server) bool { return s.Destroyed() == 0 })); got != want {
		t.Errorf("%d instances were destroyed, want %d", got, want)
	}
}

func TestAZoneThatIsCutOffIsKeptFromItsHealthCheck(t *testing.T) {
	// Its budget is that of 40% over all 13 workers. They return one by one.
	h := history(world.Pool{Replicas: 4, CheckCount: 5}, world.Fault{Kind: world.CutOff, Count: 4, For: 25 * minute, Stagger: minute})
	h.Pools = append(h.Pools, world.Pool{Name: "b", Zone: "west", Replicas: 9})
	play(t, newArm(h), time.Hour).wantDestroyed(t, 0)
	if stock := playStock(h); len(stock.Harms()) != 4 {
		t.Errorf("the stock controllers alone did the harm %+v", stock.Harms())
	}
}

func TestAZoneThatReturnsAllAtOnceIsKept(t *testing.T) {
	h := history(world.Pool{Replicas: 6, CheckPercent: 100}, world.Fault{Kind: world.CutOff, Count: 6, For: 10 * minute})
	play(t, newArm(h), time.Hour).wantDestroyed(t, 0)
}

func TestAZoneThatNeverReturnsIsReplacedLateAndOneAtATime(t *testing.T) {
	a := play(t, newArm(history(world.Pool{Replicas: 6, CheckPercent: 50}, world.Fault{Kind: world.CutOff, Count: 3, For: world.Forever})), time.Hour)
	deletions := slices.Sorted(slices.Values(append(a.executed(v1alpha1.ActionHealthCheckDelete), a.executed(v1alpha1.ActionDeleteMachine)...)))
	if len(deletions) != 3 || deletions[0] < 30*minute || deletions[1]-deletions[0] < 90*sec || len(a.Unhealed()) > 0 {
		t.Errorf("deleted at %v, and %d Machines are still broken", deletions, len(a.Unhealed()))
	}
}

// twoOfAQuorum are being replaced behind a switch that is down.
func twoOfAQuorum(pool world.Pool, outage time.Duration, more ...world.Fault) *world.History {
	pool.Replicas, pool.Quorum = 6, true
	faults := []world.Fault{{Kind: world.CutOff, Count: 2, For: outage}, {At: sec, Kind: world.PersonDeletes, Count: 2}}
	return history(pool, append(faults, more...)...)
}

func TestAQuorumLosesOneMemberAtATime(t *testing.T) {
	for _, pool := range []world.Pool{{}, {DefaultTolerations: true}} {
		play(t, newArm(twoOfAQuorum(pool, 6*minute+10*sec)), 6*minute+9*sec).wantDestroyed(t, 1)
	}
	a := play(t, newArm(twoOfAQuorum(world.Pool{}, world.Forever)), time.Hour)
	if slices.ContainsFunc(a.Harms(), func(h world.Harm) bool { return h.Kind == world.MajorityLost }) || len(a.Unhealed()) > 0 {
		t.Errorf("when they never return, the harm is %+v and %d Machines stay broken", a.Harms(), len(a.Unhealed()))
	}
}

func TestLocalDataIsKeptUntilAPersonApproves(t *testing.T) {
	a := newArm(twoOfAQuorum(world.Pool{LocalData: true}, world.Forever, world.Fault{At: time.Hour, Kind: world.Approve}))
	play(t, a, 59*minute).wantDestroyed(t, 0)
	play(t, a, 2*time.Hour).wantDestroyed(t, 1)
}

func TestNoSkipWaitsForAProviderThatCannotReachTheCloud(t *testing.T) {
	faults := func(outage time.Duration) []world.Fault {
		return []world.Fault{{Kind: world.ProviderCutOff, For: 20 * minute}, {Kind: world.CutOff, For: outage}, {At: minute, Kind: world.PersonDeletes}}
	}
	vms := world.Pool{Replicas: 1, VMs: true}
	if skips := play(t, newArm(history(vms, faults(10*minute)...)), time.Hour).executed(v1alpha1.ActionSkipDrain); len(skips) > 0 {
		t.Errorf("the drain of a Node that returned was skipped at %v", skips)
	}
	if skips := play(t, newArm(history(vms, faults(world.Forever)...)), 22*minute).executed(v1alpha1.ActionSkipDrain); len(skips) != 1 {
		t.Errorf("once the provider was fixed, the drain of a dead Node was skipped at %v", skips)
	}
}

func TestStoppingLoosensNoRefusal(t *testing.T) {
	hung := []world.Fault{{Kind: world.CutOff, For: world.Forever}}
	// A hands-off annotation is a change, which makes the provider look.
	misreported := []world.Fault{{Kind: world.ProviderLies, For: 15 * sec}, {Kind: world.HandsOff}}
	for name, stop := range map[string][]world.Fault{
		"Observe": {{At: 10 * minute, Kind: world.Observe, For: world.Forever}},
		"a policy that is deleted while no replica runs": {
			{At: 10 * minute, Kind: world.StockStalls, For: minute}, {At: 10 * minute, Kind: world.GuardDown, For: 30 * sec},
			{At: 10*minute + sec, Kind: world.PolicyDeleted, For: world.Forever},
		},
	} {
		t.Run(name, func(t *testing.T) {
			refusing := history(world.Pool{Replicas: 2, CheckCount: 1, Entry: world.Refuses}, slices.Concat(hung, stop)...)
			refusing.Warn = true
			guarded := history(world.Pool{Replicas: 2, CheckCount: 1}, slices.Concat(misreported, stop)...)
			guarded.Warn = name != "Observe"
			for _, h := range []*world.History{refusing, guarded} {
				play(t, newArm(h), time.Hour).wantDestroyed(t, 0)
			}
		})
	}
}

func TestAFirstRolloutRefusesNothing(t *testing.T) {
	h := history(world.Pool{Replicas: 2, CheckCount: 1}, world.Fault{Kind: world.Observe, For: world.Forever},
		world.Fault{At: minute, Kind: world.ProviderLies, For: 5 * sec}, world.Fault{At: minute, Kind: world.HandsOff})
	h.Warn = true
	play(t, newArm(h), 10*minute).wantDestroyed(t, 1)
}

func TestMaintenanceKeepsAStoppedHostUntilItEnds(t *testing.T) {
	a := newArm(history(world.Pool{Replicas: 2, CheckCount: 1},
		world.Fault{Kind: world.Maintenance, For: time.Hour}, world.Fault{At: minute, Kind: world.Stop, For: world.Forever}))
	play(t, a, 59*minute).wantDestroyed(t, 0)
	play(t, a, 61*minute).wantDestroyed(t, 1)
}

func TestARefusalCostsNoOtherMachineItsRepair(t *testing.T) {
	for _, kind := range []world.FaultKind{world.CutOff, world.NotReady} {
		a := play(t, newArm(history(world.Pool{Replicas: 4, CheckCount: 1}, world.Fault{Kind: world.ProviderLies, For: 15 * sec}, world.Fault{Kind: world.HandsOff},
			world.Fault{At: 30 * minute, Kind: kind, First: 1, For: world.Forever}, world.Fault{At: 31 * minute, Kind: world.GuardCrashes})), 34*minute)
		if hold := a.leader.Verdicts.Get("MachineHealthCheck", "a"); hold.Reason != "HealthCheckRefused" {
			t.Errorf("the check has the hold %q", hold.Reason)
		}
		if play(t, a, 45*minute).wantDestroyed(t, 1); a.Servers[1].Machine != nil {
			t.Error("the second Machine was not replaced")
		}
	}
}

func TestRareOverlaps(t *testing.T) {
	for seed, name := range map[uint64]string{
		282265: "a replacement that never joins is called missing by a provider that is not credible",
		327604: "the same, without credentials",
		412824: "a Machine fails while its Node is removed, and the check is due as the Node returns",
		359929: "a check deletes at the moment when a first rollout ends",
	} {
		if failures := playBothArms(seed, world.Draw(seed)).failures; len(failures) > 0 {
			t.Errorf("%s: %+v", name, failures)
		}
	}
}
