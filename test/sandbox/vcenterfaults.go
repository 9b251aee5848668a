package sandbox

import (
	"context"
	"errors"
	"slices"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const guardAccount = "machineguard"

// readOnlyMethods are the calls of machineguard's that vCenter's Read-only role allows.
var readOnlyMethods = []string{
	"RetrieveServiceContent", "CurrentTime", "FindAllByUuid", "RetrievePropertiesEx", "ContinueRetrievePropertiesEx",
	"CreateCollectorForEvents", "ReadNextEvents", "CreateCollectorForTasks", "ReadNextTasks", "DestroyCollector",
}

// powerPrivileges are what the manual adds to that role, by the method that needs each.
var powerPrivileges = map[string]string{
	"PowerOffVM_Task": "VirtualMachine.Interact.PowerOff",
	"PowerOnVM_Task":  "VirtualMachine.Interact.PowerOn",
}

// GuardSecret has the keys for an account with the least privileges that docs/clouds.md gives.
func (v *VCenter) GuardSecret() map[string]string {
	return map[string]string{loopback + ".username": guardAccount, loopback + ".password": "sandbox", loopback + ".port": v.port}
}

// Hide takes all permissions on a Machine's VM from machineguard's account, or gives them back.
func (v *VCenter) Hide(machine string, on bool) error {
	_, err := v.change(machine, func(m *vm) { m.hidden = on })
	return err
}

// ForbidPower leaves machineguard's account only the Read-only role on a Machine's VM, or ends that.
func (v *VCenter) ForbidPower(machine string, on bool) error {
	_, err := v.change(machine, func(m *vm) { m.readOnly = on })
	return err
}

// WaitUntilSeen waits until machineguard has read a Machine's VM. Only then can it prove the VM's deletion.
func (v *VCenter) WaitUntilSeen(ctx context.Context, machine string) error {
	return Until(ctx, "machineguard to read the VM "+machine, func() error {
		if m, _ := v.find(func(m *vm) bool { return m.spec.Name == machine }); m.reads == 0 {
			return errors.New("it has not")
		}
		return nil
	})
}

// authorize stands in for vCenter's permissions, which the simulator does not check.
func (v *VCenter) authorize(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	if ctx.Session == nil || ctx.Session.UserName != guardAccount {
		return nil, nil
	}
	switch request := method.Body.(type) {
	case *types.FindAllByUuid:
		// A search passes over what the account may not see.
		if m, _ := v.find(func(m *vm) bool { return m.uuid == request.Uuid }); m.hidden {
			request.Uuid = "hidden"
		}
	case *types.RetrievePropertiesEx:
		id := request.SpecSet[0].ObjectSet[0].Obj
		m, _ := v.find(func(m *vm) bool { return m.id == id })
		if m.hidden {
			return nil, &types.NoPermission{Object: &id, PrivilegeId: "System.Read"}
		}
		// What is read may be no Machine's VM.
		_, _ = v.change(m.spec.Name, func(m *vm) { m.reads++ })
	}
	privilege, switches := powerPrivileges[method.Name]
	m, _ := v.find(func(m *vm) bool { return m.id == method.This })
	switch {
	case switches && (m.readOnly || m.hidden):
		return nil, &types.NoPermission{Object: &method.This, PrivilegeId: privilege}
	case !switches && !slices.Contains(readOnlyMethods, method.Name):
		return nil, &types.NoPermission{Object: &method.This, PrivilegeId: method.Name}
	}
	return nil, nil
}

// Disconnect has vCenter lose the host of a Machine's VM, or find it again. Meanwhile the guest goes on as it was, and
// the VM reads as poweredOff, which is the worst that vCenter might say of it.
func (v *VCenter) Disconnect(machine string, on bool) error {
	m, err := v.change(machine, func(*vm) {})
	if err != nil {
		return err
	}
	if err := v.cluster.Sim.SetHypervisorReachable(m.providerID(), !on); err != nil {
		return err
	}
	target := v.registry.Get(m.id)
	if target == nil {
		return ErrNotFound
	}
	connection, power := types.VirtualMachineConnectionStateDisconnected, types.VirtualMachinePowerStatePoweredOff
	if guest, _ := v.cluster.Sim.Guest(m.providerID()); !on {
		connection = types.VirtualMachineConnectionStateConnected
		if guest.poweredOn() {
			power = types.VirtualMachinePowerStatePoweredOn
		}
	}
	v.registry.AtomicUpdate(&simulator.Context{Map: v.registry}, target, []types.PropertyChange{
		{Name: "runtime.connectionState", Val: connection}, {Name: "runtime.powerState", Val: power},
	})
	return nil
}

// Unregister removes a Machine's VM from the inventory while its host is disconnected. The guest goes on as it was.
func (v *VCenter) Unregister(ctx context.Context, machine string) error {
	if err := v.Disconnect(machine, true); err != nil {
		return err
	}
	target, err := v.finder().VirtualMachine(ctx, vmPath(machine))
	if err != nil {
		return err
	}
	return target.Unregister(ctx)
}
