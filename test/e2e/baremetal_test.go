package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/test/sandbox"
)

const ourRebootAnnotation = "reboot.metal3.io/machineguard"

// machineguard has only the roles that the components baremetal and fencing ship.
func TestFencingOnBareMetal(t *testing.T) {
	r := newReleaseRig(t, sandbox.BareMetal)
	r.guard(fencePolicy(), sandbox.ReplicaOptions{Args: r.cloud.Args})
	r.scenarios(map[string]func(releaseRig, string){
		"silent-bmc":   releaseRig.testAHungHostWhoseBMCIsSilent,
		"stale":        releaseRig.testAStalePoweredOn,
		"next-machine": releaseRig.testAHostsNextMachine,
		"unmanaged":    releaseRig.testAnUnmanagedHost,
		"paused":       annotatedHostIsHeld("baremetalhost.metal3.io/paused", "is paused"),
		"detached":     annotatedHostIsHeld("baremetalhost.metal3.io/detached", "is detached"),
		"remediated":   annotatedHostIsHeld("reboot.metal3.io/another", "by someone else (reboot.metal3.io/another)"),
	})
}

func (r releaseRig) rack() *sandbox.Rack {
	r.t.Helper()
	rack, err := r.Rack()
	r.must(err)
	return rack
}

// heldSaying waits for a hold whose message has some phrases. Its first message may come before the cloud's answer.
func (r releaseRig) heldSaying(w tenant, reason decide.Reason, phrases ...string) {
	r.t.Helper()
	sandbox.Eventually(r.t, fmt.Sprintf("the hold %s to say %q", reason, phrases), func() error {
		message := r.held(w.machine.Name, reason)
		for _, phrase := range phrases {
			if !strings.Contains(message, phrase) {
				return errors.New(message)
			}
		}
		return nil
	})
}

// fenceIsHeld waits until a fence is due and is held, and fails if one begins or anything is released.
func (r releaseRig) fenceIsHeld(w tenant, why string) {
	r.t.Helper()
	r.heldSaying(w, decide.NotKnownLost, "it is not fenced", why)
	r.notReleased(w)
	r.leftAlone(0, w.machine.Name)
}

func (r releaseRig) testAHungHostWhoseBMCIsSilent(name string) {
	w := r.tenant(sandbox.Workload{Name: name, ToleratesLostNode: true})
	r.must(errors.Join(r.Sim.SetHypervisorReachable(w.instance, false), r.Hang(w.machine.Name, true)))
	r.fenceReaches(w, v1alpha1.FenceSwitchingOff)
	r.heldSaying(w, decide.FenceUnconfirmed, "power management error", sandbox.SilentBMC)
	r.notReleased(w)

	r.must(r.Sim.SetHypervisorReachable(w.instance, true))
	r.released(w)
	r.broughtBack(w)
}

func (r releaseRig) testAStalePoweredOn(name string) {
	w := r.tenant(sandbox.Workload{Name: name, ToleratesLostNode: true})
	r.must(errors.Join(r.rack().MisreportOff(r.t.Context(), w.machine.Name), r.Partition(w.machine.Name, true)))
	r.fenceIsHeld(w, "was last seen off")
	r.guestUntouched(w)
}

func (r releaseRig) testAnUnmanagedHost(name string) {
	w := r.tenant(sandbox.Workload{Name: name, ToleratesLostNode: true})
	r.must(errors.Join(r.rack().Unmanage(r.t.Context(), w.machine.Name), r.Partition(w.machine.Name, true)))
	r.fenceIsHeld(w, "is unmanaged")
	r.guestUntouched(w)
}

func annotatedHostIsHeld(annotation, why string) func(releaseRig, string) {
	return func(r releaseRig, name string) {
		w := r.tenant(sandbox.Workload{Name: name, ToleratesLostNode: true})
		r.must(errors.Join(r.rack().Annotate(r.t.Context(), w.machine.Name, annotation, ""), r.Hang(w.machine.Name, true)))
		r.fenceIsHeld(w, why)
	}
}

// The fence of a Machine that is being deleted leaves its host off, and the operator leaves our annotation on it.
func (r releaseRig) testAHostsNextMachine(name string) {
	ctx, first := r.t.Context(), r.tenant(sandbox.Workload{Name: name, VM: true, ToleratesLostNode: true})
	r.must(errors.Join(r.Hang(first.machine.Name, true), r.Client.Delete(ctx, &first.machine)))
	r.released(first)
	r.must(r.WaitUntilGone(ctx, &first.machine))

	others, err := r.WaitForPool(ctx, name)
	r.must(err)
	r.oc("adm", "cordon", others[0].Name, others[1].Name)
	r.must(r.Scale(ctx, name, 3))
	next := r.moveIn(sandbox.Workload{Name: name + "-again", Pool: name, ToleratesLostNode: true})
	host, err := r.rack().HostOf(ctx, next.machine.Name)
	r.must(err)
	if _, annotated := host.Annotations[ourRebootAnnotation]; annotated || next.instance != first.instance {
		r.t.Fatalf("the next Machine has the id %s after %s, and its host the annotations %v", next.instance, first.instance, host.Annotations)
	}

	// Now the host looks just as it did when the first Machine's workload was released.
	r.must(r.rack().MisreportOff(ctx, next.machine.Name))
	r.must(r.rack().Annotate(ctx, next.machine.Name, ourRebootAnnotation, fmt.Sprintf(`{"mode":"hard","machineUID":%q}`, first.machine.UID)))
	r.must(r.Partition(next.machine.Name, true))
	r.fenceIsHeld(next, "BareMetalHost "+host.Name)
	r.guestUntouched(next)
}
