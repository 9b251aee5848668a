package vsphere

import (
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
	"k8s.io/utils/ptr"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/text"
)

// The descriptionIds of tasks.
const (
	taskPowerOff    = "VirtualMachine.powerOff"
	taskPowerOn     = "VirtualMachine.powerOn"
	taskDestroy     = "VirtualMachine.destroy"
	taskReconfigure = "VirtualMachine.reconfigure"
)

// virtualMachine has only the properties that search.read asks for.
type virtualMachine struct {
	mo.VirtualMachine
	// hostState is empty if the account may not see the ESXi host.
	hostState types.HostSystemConnectionState
	// tasks are those of the last few minutes.
	tasks []types.TaskInfo
}

func (vm *virtualMachine) quotedName() string { return text.Quote(vm.Name) }

// belongsTo asks for what the provider finds a VM by, since a restored or replicated copy can have the same BIOS UUID.
func (vm *virtualMachine) belongsTo(ref cloud.Ref) bool {
	return vm.Config != nil && ref.MachineUID != "" &&
		(strings.EqualFold(vm.Config.InstanceUuid, string(ref.MachineUID)) || vm.Name == ref.MachineName)
}

func (vm *virtualMachine) instance() cloud.Instance {
	found := cloud.Instance{State: cloud.Exists, Fault: vm.powerFault()}
	if why := vm.whyStale(); why != "" {
		found.Detail = "vCenter says " + why + ", so the guest may run whatever its power state reads"
		return found
	}
	state := string(vm.Runtime.PowerState)
	power, remark := vm.power()
	found.Power = power
	found.Stopped = cloud.IsStopped(state) && remark == ""
	found.Detail = "vCenter says the VM is " + text.Plain(text.Clip(state, 32)) + remark
	return found
}

// whyStale says why vCenter cannot know the VM's power state, or returns "".
func (vm *virtualMachine) whyStale() string {
	switch runtime := vm.Runtime; {
	case runtime.ConnectionState != types.VirtualMachineConnectionStateConnected:
		return "the VM is " + text.Plain(text.Clip(string(runtime.ConnectionState), 32))
	case vm.hostState == "":
		return "nothing of the VM's host, which the account must be able to read"
	case vm.hostState != types.HostSystemConnectionStateConnected:
		return "the VM's host is " + text.Plain(text.Clip(string(vm.hostState), 32))
	case ptr.Deref(runtime.VmFailoverInProgress, false):
		return "vSphere HA is failing the VM over"
	}
	return ""
}

// power also returns what to add to "vCenter says the VM is STATE", if a task may be about to change that.
func (vm *virtualMachine) power() (power cloud.Power, remark string) {
	var running []string
	for _, task := range vm.tasks {
		if underWay(task) {
			running = append(running, task.DescriptionId)
		}
	}
	// A disk is detached by a reconfiguration. A task that is not known here may start the guest.
	mayStart := slices.IndexFunc(running, func(id string) bool { return id != taskReconfigure })
	switch state := vm.Runtime.PowerState; {
	case slices.Contains(running, taskPowerOff):
		return cloud.PowerGoingOff, ", and is being powered off"
	case slices.Contains(running, taskPowerOn):
		return cloud.PowerGoingOn, ", and is being powered on"
	case state == types.VirtualMachinePowerStatePoweredOn:
		return cloud.PowerOn, ""
	case mayStart >= 0:
		return "", ", with the task " + text.Quote(running[mayStart])
	case state == types.VirtualMachinePowerStatePoweredOff:
		return cloud.PowerOff, ""
	}
	// A suspended guest keeps its memory, and resumes its writes.
	return "", ""
}

// powerFault is the error of the latest power operation, if that failed.
func (vm *virtualMachine) powerFault() string {
	var latest types.TaskInfo
	for _, task := range vm.tasks {
		if (task.DescriptionId == taskPowerOff || task.DescriptionId == taskPowerOn) && task.QueueTime.After(latest.QueueTime) {
			latest = task
		}
	}
	if latest.Error == nil {
		return ""
	}
	return text.Clip(strings.TrimSpace(latest.Error.LocalizedMessage), 1024)
}

func underWay(task types.TaskInfo) bool {
	return task.State == types.TaskInfoStateQueued || task.State == types.TaskInfoStateRunning
}
