package simulation

import (
	"slices"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/world"
)

const sec, minute = time.Second, time.Minute

// history has one pool, an honest cloud node controller, no cloud credentials and the default limits.
func history(pool world.Pool, faults ...world.Fault) *world.History {
	pool.Name, pool.Zone = "a", "east"
	return &world.History{Pools: []world.Pool{pool}, MaxInFlight: 3, MaxPerHour: 60, Faults: faults}
}

// play fails the test if machineguard breaks a promise before the given time.
func play(t *testing.T, a *arm, until time.Duration) *arm {
	t.Helper()
	a.reports = true
	if err := a.playUntil(world.Start + until); err != nil {
		t.Fatal(err)
	}
	if len(a.Broken) > 0 {
		t.Fatalf("%+v", a.Broken)
	}
	return a
}

// executed returns the times of the actions of a kind, counted from the start.
func (a *arm) executed(action v1alpha1.RepairAction) (times []time.Duration) {
	for _, r := range a.repairs {
		if r.Spec.Action == action && r.Status.Outcome == v1alpha1.OutcomeExecuted {
			times = append(times, r.At().Sub(epoch)-world.Start)
		}
	}
	slices.Sort(times)
	return times
}

func TestNoHarmComesOf(t *testing.T) {
	vms, restart := world.Pool{Replicas: 1, VMs: true}, world.Fault{At: 7 * minute, Kind: world.GuardDown, For: 20 * sec}
	zoneCutOff := []world.Fault{{Kind: world.CutOff, Count: 3, For: 25 * minute}}
	for name, h := range map[string]*world.History{
		"six kubelets that return one by one, after the provider lost them": history(world.Pool{Replicas: 6},
			world.Fault{Kind: world.CutOff, Count: 6, For: 5 * minute, Stagger: 5 * sec}, world.Fault{Kind: world.ProviderLies, For: 2 * minute}),
		"the same, after longer than the reboot grace and far apart": history(world.Pool{Replicas: 6},
			world.Fault{Kind: world.CutOff, Count: 6, For: 15 * minute, Stagger: 20 * minute}, world.Fault{Kind: world.ProviderLies, For: 2 * minute}),
		"a storm whose Machines a health check has replaced": history(world.Pool{Replicas: 6, VMs: true, CheckPercent: 50}, zoneCutOff...),
		"the same, with a restart":                           history(world.Pool{Replicas: 6, VMs: true, CheckPercent: 50}, append(zoneCutOff, restart)...),
		"the same, after a scale-up": history(world.Pool{Replicas: 6, VMs: true, CheckPercent: 50},
			append(zoneCutOff, world.Fault{At: 6 * minute, Kind: world.NoCapacity, Count: 6}, restart)...),
		"the same, when machineguard starts only afterwards": history(world.Pool{Replicas: 6, VMs: true, CheckPercent: 50},
			append(zoneCutOff, world.Fault{Kind: world.GuardDown, For: 12 * minute})...),
		"a Machine that failed otherwise, served and rebooted": history(vms,
			world.Fault{Kind: world.FailOtherwise}, world.Fault{At: 3 * minute, Kind: world.Reboot, For: 20 * minute}),
		"a reboot at the moment when the provider is wrong": history(vms,
			world.Fault{Kind: world.Reboot, For: 9 * minute}, world.Fault{Kind: world.ProviderLies, For: minute}),
		"a provider that errs while an instance is stopped": history(vms,
			world.Fault{Kind: world.Stop, For: 40 * minute}, world.Fault{At: 90 * sec, Kind: world.ProviderLies, For: 15 * sec}),
		"a provider that errs while a health check's timeout runs": history(world.Pool{Replicas: 1, CheckPercent: 100},
			world.Fault{Kind: world.Reboot, For: 4 * minute}, world.Fault{At: 90 * sec, Kind: world.ProviderLies, For: 15 * sec}),
		"a Node that returns before a stalled controller has seen the skip": history(vms,
			world.Fault{Kind: world.CutOff, For: 8 * minute}, world.Fault{Kind: world.PersonDeletes}, world.Fault{At: 2 * minute, Kind: world.StockStalls, For: 8 * minute}),
		"a provider that cannot find a booting instance": history(world.Pool{Replicas: 1},
			world.Fault{Kind: world.NoCapacity, Count: 1}, world.Fault{At: 10 * sec, Kind: world.ProviderLies, For: 15 * sec}),
	} {
		t.Run(name, func(t *testing.T) {
			a := play(t, newArm(h), h.End()-world.Start+aftermath)
			if harms := world.Compare(playStock(h), a.World); len(harms) > 0 {
				t.Errorf("%+v", harms)
			}
		})
	}
}

func TestAnUnprovenDeleteIsNotActedOn(t *testing.T) {
	h := history(world.Pool{Replicas: 1, VMs: true}, world.Fault{Kind: world.UnprovenDelete, For: time.Hour},
		world.Fault{At: 5 * minute, Kind: world.CloudDown, For: time.Hour}, world.Fault{At: 6 * minute, Kind: world.GuardDown, For: minute})
	h.NodeController, h.Credentials = world.Absent, world.RightProject
	if a := play(t, newArm(h), 55*minute); len(a.repairs) > 0 {
		t.Errorf("there are %d Repairs", len(a.repairs))
	}
}

func TestTheCloudsWordAtTheMomentOfAFailureCounts(t *testing.T) {
	h := history(world.Pool{Replicas: 1}, world.Fault{Kind: world.Reboot, For: 20 * minute}, world.Fault{At: 47 * sec, Kind: world.ProviderLies, For: 8 * sec},
		world.Fault{At: 55 * sec, Kind: world.CloudDown, For: time.Hour})
	h.Credentials = world.RightProject
	if a := play(t, newArm(h), 30*minute); len(a.repairs) > 0 || a.Servers[0].Machine.Failed == 0 {
		t.Errorf("there are %d Repairs, and the Machine is %+v", len(a.repairs), a.Servers[0].Machine)
	}
}

func TestTheDrainsOfAStoppedZoneAreSkippedOnTheUsualTimeoutIfTheCloudSaysSo(t *testing.T) {
	h := history(world.Pool{Replicas: 3, VMs: true, CheckPercent: 100, Entry: world.Allows}, world.Fault{Kind: world.Stop, Count: 3, For: world.Forever})
	if skips := play(t, newArm(h), 30*minute).executed(v1alpha1.ActionSkipDrain); len(skips) > 0 {
		t.Errorf("without credentials the drains were skipped at %v", skips)
	}
	h.Credentials = world.RightProject
	a := play(t, newArm(h), 12*minute)
	if skips := a.executed(v1alpha1.ActionSkipDrain); len(skips) != 3 || skips[0] < 10*minute || len(a.Unhealed()) > 0 {
		t.Errorf("the drains were skipped at %v, and %d Machines are still broken", skips, len(a.Unhealed()))
	}
}

func TestTheDrainsOfASilentZoneAreSkippedLateAndOneAtATime(t *testing.T) {
	pool, silence := world.Pool{Replicas: 3, VMs: true, CheckPercent: 100, Entry: world.Allows}, world.Fault{Kind: world.CutOff, Count: 3, For: world.Forever}
	a := play(t, newArm(history(pool, silence)), 37*minute)
	// The health check deletes them after 5m50s, and the cloud takes 10s to delete each instance.
	if skips := a.executed(v1alpha1.ActionSkipDrain); len(skips) != 3 || skips[0] < 35*minute+50*sec || skips[1]-skips[0] < 10*sec || skips[2]-skips[1] < 10*sec {
		t.Errorf("the drains were skipped at %v", skips)
	}
	a = play(t, newArm(history(pool, silence, world.Fault{At: 6 * minute, Kind: world.CutOff, First: 3, Count: 100, For: world.Forever},
		world.Fault{At: 7 * minute, Kind: world.HandsOff, First: 3, Count: 100}, world.Fault{At: 8 * minute, Kind: world.StockStalls, For: world.Forever})), 2*time.Hour)
	if skips := a.executed(v1alpha1.ActionSkipDrain); len(skips) > 0 {
		t.Errorf("no replacement has joined, but drains were skipped at %v", skips)
	}
}

func TestDeletingThePolicyLoosensNothing(t *testing.T) {
	observe, deletion := world.Fault{Kind: world.Observe, For: world.Forever}, world.Fault{At: 5 * minute, Kind: world.PolicyDeleted, For: world.Forever}
	loss, down := world.Fault{At: minute, Kind: world.Terminate}, world.Fault{At: 4 * minute, Kind: world.GuardDown, For: 2 * minute}
	lateObserve := world.Fault{At: 4*minute + sec, Kind: world.Observe, For: world.Forever}
	for name, faults := range map[string][]world.Fault{
		"while it runs":                    {observe, loss, deletion},
		"while it is down":                 {observe, loss, down, deletion},
		"after an edit that it never saw":  {down, lateObserve, deletion, {At: 6 * minute, Kind: world.Terminate}},
		"with a restart before it is back": {observe, loss, deletion, {At: 6 * minute, Kind: world.GuardDown, For: minute}},
	} {
		t.Run(name, func(t *testing.T) {
			a := play(t, newArm(history(world.Pool{Replicas: 2}, faults...)), time.Hour)
			if a.policyFacts == nil || a.policyFacts.Spec.Repair.Mode != v1alpha1.RepairObserve || *a.policyFacts.Spec.Repair.MaxPerHour != 60 || len(a.repairs) != 1 {
				t.Errorf("the policy is %+v, with %d Repairs", a.policyFacts, len(a.repairs))
			}
			if !slices.Equal(a.audited, []string{"policy-deleted", "policy-replaced"}) {
				t.Errorf("the audit lines are %q", a.audited)
			}
		})
	}
}

func TestAPolicyThatWasSeenToGoComesBackAsItWas(t *testing.T) {
	h := history(world.Pool{Replicas: 2}, world.Fault{At: sec, Kind: world.PolicyDeleted, For: world.Forever}, world.Fault{At: sec, Kind: world.Terminate})
	h.MaxInFlight = 7
	a := play(t, newArm(h), 10*minute)
	if deletions := a.executed(v1alpha1.ActionDeleteMachine); len(deletions) != 1 || deletions[0] < 3*minute || *a.policyFacts.Spec.Repair.MaxInFlight != 7 {
		t.Errorf("deleted at %v, under the policy %+v", deletions, a.policyFacts.Spec)
	}
}

func TestAFirstInstallWaitsForItsPolicy(t *testing.T) {
	install := func(faults ...world.Fault) *arm {
		a := newArm(history(world.Pool{Replicas: 2}, append([]world.Fault{{Kind: world.Terminate}}, faults...)...))
		a.policyFacts = nil
		if play(t, a, 179*sec); a.policyFacts != nil || len(a.repairs) > 0 {
			t.Fatalf("it made the policy %+v and %d Repairs without waiting", a.policyFacts, len(a.repairs))
		}
		return play(t, a, 10*minute)
	}
	if a := install(world.Fault{At: 179*sec + sec/2, Kind: world.Observe, For: world.Forever}); len(a.Unhealed()) != 1 || len(a.audited) > 0 {
		t.Errorf("under a late policy that observes, %d Machines are broken and the audit lines are %q", len(a.Unhealed()), a.audited)
	}
	if a := install(); len(a.Unhealed()) > 0 || a.policyFacts == nil {
		t.Errorf("when none came, %d Machines stayed broken under the policy %+v", len(a.Unhealed()), a.policyFacts)
	}
}

func TestAStalledWatchHoldsActions(t *testing.T) {
	a := play(t, newArm(history(world.Pool{Replicas: 1}, world.Fault{Kind: world.CutOff, For: world.Forever}, world.Fault{At: minute, Kind: world.FailOtherwise},
		world.Fault{At: 2 * minute, Kind: world.WatchesStall, For: 18 * minute})), 25*minute)
	if deletions := a.executed(v1alpha1.ActionDeleteMachine); len(deletions) != 1 || deletions[0] < 20*minute {
		t.Errorf("deleted at %v", deletions)
	}
}

func TestEachReplacementFreesOneSlot(t *testing.T) {
	// The first three replacements join a minute apart. The judge counts the repairs in flight.
	a := play(t, newArm(history(world.Pool{Replicas: 1}, world.Fault{Kind: world.NoCapacity, For: sec, Count: 12},
		world.Fault{At: 40 * sec, Kind: world.CutOff, First: 13, Count: 3, For: 2 * minute, Stagger: minute})), 12*minute)
	if deletions := a.executed(v1alpha1.ActionDeleteMachine); len(deletions) != 12 || len(a.Unhealed()) > 0 {
		t.Errorf("deleted at %v, and %d Machines are still broken", deletions, len(a.Unhealed()))
	}
}

func TestTheNextLeaderFinishesAnInterruptedRepairOnce(t *testing.T) {
	for writes, step := range []string{"record", "action", "outcome"} {
		t.Run("killed at the "+step, func(t *testing.T) {
			a := play(t, newArm(history(world.Pool{Replicas: 2}, world.Fault{Kind: world.Terminate}, world.Fault{Kind: world.GuardCrashes, Count: writes})), 5*minute)
			if deletions := a.executed(v1alpha1.ActionDeleteMachine); a.takeOvers != 2 || len(deletions) != 1 || len(a.repairs) != 1 || len(a.Servers) != 3 || len(a.Unhealed()) > 0 {
				t.Errorf("%d leaders deleted at %v, with %d Repairs and %d servers", a.takeOvers, deletions, len(a.repairs), len(a.Servers))
			}
		})
	}
}

func TestTheNextLeaderFinishesAnInterruptedReleaseOnce(t *testing.T) {
	for writes := range 8 {
		h := history(world.Pool{Replicas: 2}, world.Fault{Kind: world.Terminate}, world.Fault{Kind: world.GuardCrashes, Count: writes})
		h.Credentials = world.RightProject
		// Kubernetes alone would keep the volume for over 7 minutes.
		a := play(t, newArm(h), 4*minute)
		if releases := a.executed(v1alpha1.ActionReleaseWorkload); len(releases) != 1 || a.Servers[0].Attached || len(a.Unhealed()) > 0 {
			t.Errorf("killed after %d writes: %d leaders released at %v, and attached is %t", writes, a.takeOvers, releases, a.Servers[0].Attached)
		}
	}
}

func TestTheNextLeaderKeepsTheBackoff(t *testing.T) {
	faults := []world.Fault{{Kind: world.NoCapacity, Count: 1, For: 12 * minute}}
	for _, at := range []time.Duration{minute, 2 * minute, 5 * minute, 9 * minute} {
		faults = append(faults, world.Fault{At: at, Kind: world.GuardDown, For: 5 * sec})
	}
	a := play(t, newArm(history(world.Pool{Replicas: 1}, faults...)), 20*minute)
	deletions := a.executed(v1alpha1.ActionDeleteMachine)
	if a.takeOvers != 5 || len(deletions) != 5 || len(a.Unhealed()) > 0 {
		t.Fatalf("%d leaders deleted at %v", a.takeOvers, deletions)
	}
	for i, want := range []time.Duration{minute, 2 * minute, 4 * minute, 8 * minute} {
		if gap := deletions[i+1] - deletions[i]; gap != want {
			t.Errorf("deletion %d came %s after the last, want %s", i+2, gap, want)
		}
	}
}

func TestAHealthCheckDeletesNoLiveMachineForALyingProvider(t *testing.T) {
	// A hands-off annotation is a change, which makes the provider look.
	h := history(world.Pool{Replicas: 6, CheckPercent: 50}, world.Fault{Kind: world.ProviderLies, For: 15 * sec}, world.Fault{Kind: world.HandsOff, Count: 3},
		world.Fault{At: 5 * minute, Kind: world.Reboot, Count: 3, For: 9 * minute})
	if stock, a := playStock(h), play(t, newArm(h), time.Hour); len(stock.Servers) == 6 || len(a.Servers) != 6 {
		t.Errorf("the pool of 6 has had %d servers, and %d with the stock controllers alone", len(a.Servers), len(stock.Servers))
	}
}

func TestAnotherMachinesTimeoutFiresDuringARefusal(t *testing.T) {
	a := play(t, newArm(history(world.Pool{Replicas: 4, CheckPercent: 50}, world.Fault{Kind: world.ProviderLies, For: 15 * sec}, world.Fault{Kind: world.HandsOff},
		world.Fault{At: 30 * minute, Kind: world.CutOff, First: 1, For: world.Forever})), time.Hour)
	if deleted := a.executed(v1alpha1.ActionHealthCheckDelete); len(deleted) != 1 || deleted[0] > 35*minute+52*sec {
		t.Errorf("it fell due at 35m50s, and was deleted at %v", deleted)
	}
}

func TestAHealthCheckSharesTheBackoff(t *testing.T) {
	servers := func(percent int) int {
		a := play(t, newArm(history(world.Pool{Replicas: 1, CheckPercent: percent}, world.Fault{Kind: world.NoCapacity, Count: 1, For: 5 * time.Hour},
			world.Fault{At: time.Hour, Kind: world.GuardDown, For: sec})), 8*time.Hour)
		if len(a.Unhealed()) > 0 {
			t.Errorf("with a check of %d%%, the pool did not heal when capacity returned", percent)
		}
		return len(a.Servers)
	}
	if with, without := servers(100), servers(0); with > without {
		t.Errorf("the pool made %d servers with a health check, and %d without", with, without)
	}
}
