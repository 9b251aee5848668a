package simulation

import (
	"slices"
	"testing"

	"github.com/machineguard/machineguard/internal/world"
)

func TestHarmIsCountedUnderWhatSetTheArmsApart(t *testing.T) {
	vms, checked := world.Pool{Replicas: 1, VMs: true}, world.Pool{Replicas: 1, VMs: true, CheckPercent: 100}
	away := world.Fault{Kind: world.CutOff, For: 20 * minute}
	for name, c := range map[string]struct {
		history *world.History
		want    []world.Excuse
	}{
		"a person deletes it in both arms, and only ours skips the drain": {
			history(vms, away, world.Fault{Kind: world.PersonDeletes}), []world.Excuse{world.SilentDrain},
		},
		"a health check deletes it in both arms, and only ours skips the drain": {
			history(checked, away), []world.Excuse{world.SilentDrain},
		},
		"the repair of another Machine ends a health check's short circuit": {
			history(world.Pool{Replicas: 2, CheckPercent: 50}, away, world.Fault{At: 10 * sec, Kind: world.Terminate, First: 1}), []world.Excuse{world.TimedOut},
		},
		"Kubernetes pulls the volume of a running guest whose Machine only we deleted": {
			history(world.Pool{Replicas: 1}, world.Fault{Kind: world.HostLost, For: world.Forever}, world.Fault{Kind: world.ProviderLies, For: minute}), []world.Excuse{world.LongOutage},
		},
		"a person deletes the Machine that the stock health check had deleted already, and leaked": {
			// The provider fails the first Machine at its hourly look, in the 11th minute. That one lives on, so our arm
			// does not believe it about the second.
			history(world.Pool{Replicas: 2, CheckPercent: 100}, world.Fault{Kind: world.ProviderLies, For: 17 * minute},
				world.Fault{At: 14 * minute, Kind: world.Reboot, First: 1, For: 8 * minute}, world.Fault{At: 18 * minute, Kind: world.PersonDeletes, First: 1}), nil,
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := play(t, newArm(c.history), c.history.End()-world.Start+aftermath)
			harms := world.Compare(playStock(c.history), a.World)
			if !slices.EqualFunc(harms, c.want, func(h world.Harm, e world.Excuse) bool { return h.Excuse == e }) {
				t.Errorf("got %+v, want %q", harms, c.want)
			}
		})
	}
}

func TestAFenceThatBroughtItsHostBackExcusesNoLaterDeletion(t *testing.T) {
	for name, c := range map[string]struct {
		faults []world.Fault
		want   world.Excuse
	}{
		"it stays away":                {[]world.Fault{{Kind: world.CutOff, For: 20 * minute}}, world.FencedInVain},
		"it returns, and leaves again": {[]world.Fault{{Kind: world.Hang, For: 3 * minute}, {At: 4 * minute, Kind: world.CutOff, For: 20 * minute}}, world.NoExcuse},
	} {
		t.Run(name, func(t *testing.T) {
			// In Observe machineguard does no more, so that the test can delete the Machine in its place.
			h := history(world.Pool{Replicas: 1, Fenced: true}, append(c.faults, world.Fault{At: 4 * minute, Kind: world.Observe, For: world.Forever})...)
			h.Credentials = world.RightProject
			a := play(t, newArm(h), 15*minute)
			a.World.DeleteMachine(a.Servers[0])
			if err := a.playUntil(world.Start + 22*minute); err != nil {
				t.Fatal(err)
			}
			if harms := world.Compare(playStock(h), a.World); len(harms) != 1 || harms[0].Excuse != c.want {
				t.Errorf("got %+v, want %q", harms, c.want)
			}
		})
	}
}

func TestAPersonsStopExcusesNoEarlySkipInAFencedPool(t *testing.T) {
	h := history(world.Pool{Replicas: 1, VMs: true, Fenced: true},
		world.Fault{Kind: world.Stop, For: 20 * minute}, world.Fault{At: sec, Kind: world.PersonDeletes})
	// Without credentials there is no fence, and the test skips the drain in machineguard's place.
	a := play(t, newArm(h), 2*minute)
	a.SkipDrain(a.Servers[0])
	a.Settle()
	if harms := world.Compare(playStock(h), a.World); len(harms) != 1 || harms[0].Excuse != world.NoExcuse {
		t.Errorf("got %+v, want one with no excuse", harms)
	}
}
