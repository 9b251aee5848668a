package e2e

import (
	"errors"
	"testing"

	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/test/sandbox"
)

// The provider is OpenShift's own, and machineguard's account has only the privileges that the manual lists.
func TestProofAndFencingOnVSphere(t *testing.T) {
	r := newReleaseRig(t, sandbox.VSphere)
	r.guard(fencePolicy(), sandbox.ReplicaOptions{Args: r.cloud.Args})
	r.scenarios(map[string]func(releaseRig, string){
		"destroyed":    releaseRig.testADestroyedVM,
		"read-only":    releaseRig.testAHungVMAndAnAccountThatMayNotSwitch,
		"disconnected": releaseRig.testADisconnectedHost,
		"unregistered": releaseRig.testAnUnregisteredVM,
		"hidden":       releaseRig.testAnAccountThatSeesNothing,
		"misreported":  releaseRig.testVCenterContradictsTheProvider,
	})
}

// vmTenant returns once machineguard has seen the workload's VM.
func (r releaseRig) vmTenant(name string) (tenant, *sandbox.VCenter) {
	r.t.Helper()
	vCenter, err := r.VCenter()
	r.must(err)
	w := r.tenant(sandbox.Workload{Name: name, ToleratesLostNode: true})
	r.must(vCenter.WaitUntilSeen(r.t.Context(), w.machine.Name))
	return w, vCenter
}

// guestUntouched fails if anyone has switched or destroyed the workload's first instance.
func (r releaseRig) guestUntouched(w tenant) {
	r.t.Helper()
	if guest, _ := r.Sim.Guest(w.instance); len(guest.Operations) > 0 || !guest.Deleted.IsZero() {
		r.t.Errorf("the guest was not left alone: %+v", guest)
	}
}

func (r releaseRig) testADestroyedVM(name string) {
	w, _ := r.vmTenant(name)
	r.must(r.DeleteInstance(r.t.Context(), w.machine.Name))
	r.released(w)
	r.replaced(w.machine)
}

func (r releaseRig) testAHungVMAndAnAccountThatMayNotSwitch(name string) {
	w, vCenter := r.vmTenant(name)
	r.must(errors.Join(vCenter.ForbidPower(w.machine.Name, true), r.Hang(w.machine.Name, true)))
	r.mentions(r.held(w.machine.Name, decide.ActionFailed), "VirtualMachine.Interact.PowerOff", "nothing is released")
	r.notReleased(w)

	r.must(vCenter.ForbidPower(w.machine.Name, false))
	r.released(w)
	r.broughtBack(w)
}

func (r releaseRig) testADisconnectedHost(name string) {
	w, vCenter := r.vmTenant(name)
	r.must(errors.Join(vCenter.Disconnect(w.machine.Name, true), r.Hang(w.machine.Name, true)))
	r.fenceIsHeld(w, "the VM is disconnected")

	r.must(vCenter.Disconnect(w.machine.Name, false))
	r.released(w)
	r.broughtBack(w)
}

func (r releaseRig) testAnUnregisteredVM(name string) {
	w, vCenter := r.vmTenant(name)
	r.must(errors.Join(vCenter.Unregister(r.t.Context(), w.machine.Name), r.Partition(w.machine.Name, true)))
	r.heldSaying(w, decide.InstanceUnproven, "no task destroyed it")
	r.notReleased(w)
	r.leftAlone(0, w.machine.Name)
	r.guestUntouched(w)
}

func (r releaseRig) testAnAccountThatSeesNothing(name string) {
	w, vCenter := r.vmTenant(name)
	r.must(errors.Join(vCenter.Hide(w.machine.Name, true), r.Partition(w.machine.Name, true)))
	r.fenceIsHeld(w, "NoPermission")
	r.guestUntouched(w)
}

func (r releaseRig) testVCenterContradictsTheProvider(name string) {
	w, _ := r.vmTenant(name)
	r.Misreport(w.machine.Name, true)
	r.must(r.Touch(r.t.Context(), w.machine.Name))
	r.heldSaying(w, decide.InstanceExists, "vCenter says the VM is poweredOn")
	r.leftAlone(settleTime, w.machine.Name)
	r.guestUntouched(w)
}
