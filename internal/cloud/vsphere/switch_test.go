package vsphere

import (
	"errors"
	"testing"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/machineguard/machineguard/internal/cloud"
)

func TestOffAndOn(t *testing.T) {
	r := newRig(t)
	r.must(r.SwitchOff(t.Context(), r.ref))
	if state := r.powerState(); state != types.VirtualMachinePowerStatePoweredOff {
		t.Errorf("it is %s", state)
	}
	r.must(r.SwitchOn(t.Context(), r.ref))
	if state := r.powerState(); state != types.VirtualMachinePowerStatePoweredOn {
		t.Errorf("it is %s", state)
	}
}

func TestAStopThatFails(t *testing.T) {
	const stop = "PowerOffVM_Task"
	for name, c := range map[string]struct {
		change   func(*rig)
		requests int
		refused  bool
		says     string
	}{
		"disconnected": {func(r *rig) { r.set("runtime.connectionState", types.VirtualMachineConnectionStateDisconnected) }, 0, true, "disconnected"},
		"a copy":       {func(r *rig) { r.ref.MachineName = "another" }, 0, true, "a copy of it"},
		"not found":    {func(r *rig) { r.onCalls(hideFromSearch) }, 0, true, "no such VM"},
		"not read":     {func(r *rig) { r.fail("FindAllByUuid", &types.SystemError{}) }, 0, true, "SystemError"},
		"no login":     {func(r *rig) { r.write(server+filePassword, "wrong") }, 0, true, "InvalidLogin"},
		"not allowed": {func(r *rig) { r.fail(stop, &types.NoPermission{PrivilegeId: "VirtualMachine.Interact.PowerOff"}) },
			1, true, "VirtualMachine.Interact.PowerOff"},
		"its host stops answering": {func(r *rig) { r.fail(stop, &types.HostCommunication{}) }, 1, false, "HostCommunication"},
		"someone else was first": {func(r *rig) {
			r.onCalls(func(method *simulator.Method) types.BaseMethodFault {
				if method.Name == stop {
					readsOff(r)
				}
				return nil
			})
		}, 1, true, "InvalidPowerState"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			c.change(r)
			err := r.SwitchOff(t.Context(), r.ref)
			r.wantError(err, c.says)
			if errors.Is(err, cloud.ErrRefused) != c.refused || r.count(stop) != c.requests {
				t.Errorf("got %v after %d requests", err, r.count(stop))
			}
		})
	}
}

func TestAFailedStartIsQuotedByTheNextLookup(t *testing.T) {
	r := newRig(t)
	r.powerOff()
	r.setOn(r.registry.Any(typeHost), "runtime.inMaintenanceMode", true)
	r.wantError(r.SwitchOn(t.Context(), r.ref), "InvalidState")
	if got := r.lookUp(); got.Power != cloud.PowerOff || got.Fault == "" {
		t.Errorf("got %+v", got)
	}
}
