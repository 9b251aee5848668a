package vsphere

import (
	"strings"
	"testing"
	"time"

	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
	kubetypes "k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
)

func offAnd(change func(*rig)) func(*rig) {
	return func(r *rig) {
		r.powerOff()
		change(r)
	}
}

func connection(state types.VirtualMachineConnectionState) func(*rig) {
	return offAnd(func(r *rig) { r.set("runtime.connectionState", state) })
}

// readsOff leaves no event, as when vCenter loses touch with a VM that runs.
func readsOff(r *rig) { r.set("runtime.powerState", types.VirtualMachinePowerStatePoweredOff) }

func TestWhatVCenterShowsOfAVMThatWasSeenRunning(t *testing.T) {
	const exists, unproven = cloud.Exists, cloud.Unproven
	for name, c := range map[string]struct {
		change  func(*rig)
		state   cloud.InstanceState
		power   cloud.Power
		stopped bool
		says    string
	}{
		"on":        {func(*rig) {}, exists, cloud.PowerOn, false, "the VM is poweredOn"},
		"off":       {(*rig).powerOff, exists, cloud.PowerOff, true, "the VM is poweredOff"},
		"suspended": {func(r *rig) { r.wait(r.vm.Suspend(r.t.Context())) }, exists, "", true, "suspended"},

		"disconnected": {connection(types.VirtualMachineConnectionStateDisconnected), exists, "", false, "the VM is disconnected"},
		"orphaned":     {connection(types.VirtualMachineConnectionStateOrphaned), exists, "", false, "the VM is orphaned"},
		"inaccessible": {func(r *rig) {
			connection(types.VirtualMachineConnectionStateInaccessible)(r)
			r.onCalls(hideFromSearch)
		}, exists, "", false, "the VM is inaccessible"},
		"its host does not respond": {offAnd(func(r *rig) {
			r.setOn(r.registry.Any(typeHost), "runtime.connectionState", types.HostSystemConnectionStateNotResponding)
		}), exists, "", false, "host is notResponding"},
		"HA is failing it over": {offAnd(func(r *rig) { r.set("runtime.vmFailoverInProgress", true) }), exists, "", false, "vSphere HA"},

		"a copy has its UUID": {offAnd(func(r *rig) { r.setOn(r.other, "config.uuid", r.uuid()) }), exists, "", false, "several VMs"},
		"only a copy is found": {offAnd(func(r *rig) {
			r.setOn(r.other, "config.uuid", r.uuid())
			r.wait(r.other.PowerOff(r.t.Context()))
			r.must(r.vm.Unregister(r.t.Context()))
		}), exists, "", false, "or a copy of it"},
		"its Machine is gone": {offAnd(func(r *rig) { r.ref = cloud.Ref{ProviderID: r.ref.ProviderID} }), exists, cloud.PowerOff, true, ""},
		"renamed, before a restart": {offAnd(func(r *rig) {
			r.seen.forgetUnneededSince(time.Now())
			r.ref.MachineName = "another"
			r.set("config.instanceUuid", string(r.ref.MachineUID))
		}), exists, cloud.PowerOff, true, ""},

		"destroyed": {offAnd((*rig).destroy), cloud.Deleted, "", false, "powered off and destroyed"},
		"destroyed after a reconnection": {offAnd(func(r *rig) {
			r.post(&types.VmDisconnectedEvent{})
			r.post(&types.VmConnectedEvent{})
			r.destroy()
		}), cloud.Deleted, "", false, ""},
		"unregistered": {offAnd(func(r *rig) { r.must(r.vm.Unregister(r.t.Context())) }), unproven, "", false, "no task destroyed it"},
		"unregistered, and another destroyed": {offAnd(func(r *rig) {
			r.wait(r.other.PowerOff(r.t.Context()))
			r.wait(r.other.Destroy(r.t.Context()))
			r.must(r.vm.Unregister(r.t.Context()))
		}), unproven, "", false, "no task destroyed it"},
		"unregistered after a destruction failed": {func(r *rig) {
			task, err := r.vm.Destroy(r.t.Context())
			if err != nil || task.Wait(r.t.Context()) == nil {
				r.t.Fatalf("a running VM was not refused in the task: %v", err)
			}
			r.powerOff()
			r.must(r.vm.Unregister(r.t.Context()))
		}, unproven, "", false, "no task destroyed it"},
		"deleted with no power-off": {func(r *rig) {
			readsOff(r)
			r.destroy()
		}, unproven, "", false, "had not seen it powered off"},
		"deleted as an orphan": {offAnd(func(r *rig) {
			r.post(&types.VmOrphanedEvent{})
			r.destroy()
		}), unproven, "", false, "had not seen it powered off"},
		"deleted after HA restarted it": {offAnd(func(r *rig) {
			r.post(&types.VmRestartedOnAlternateHostEvent{})
			r.destroy()
		}), unproven, "", false, "had not seen it powered off"},
		"destroyed in another installation": {offAnd(func(r *rig) {
			seen := r.seen.of(r.uuid())
			seen.installation = "rebuilt since"
			r.seen.put(r.uuid(), seen)
			r.destroy()
		}), cloud.NotFound, "", false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.lookUp()
			c.change(r)
			got := r.lookUp()
			if got.State != c.state || got.Power != c.power || got.Stopped != c.stopped || !strings.Contains(got.Detail, c.says) {
				t.Errorf("got %+v", got)
			}
			if made, freed := r.count("CreateCollectorForEvents")+r.count("CreateCollectorForTasks"), r.count("DestroyCollector"); made != freed {
				t.Errorf("it made %d collectors, and freed %d", made, freed)
			}
		})
	}
}

func TestNotFoundIsNoProof(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"an account that sees nothing": func(r *rig) { r.onCalls(hideFromSearch) },
		"destroyed before it was seen": offAnd((*rig).destroy),
	} {
		r := newRig(t)
		change(r)
		if got := r.lookUp(); got.State != cloud.NotFound {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestALostPermissionIsNoProof(t *testing.T) {
	r := newRig(t)
	r.lookUp()
	r.powerOff()
	for _, answer := range []types.BaseMethodFault{&types.NoPermission{PrivilegeId: "System.Read"}, &types.ManagedObjectNotFound{Obj: r.vm.Reference()}} {
		r.onCalls(func(method *simulator.Method) types.BaseMethodFault {
			if method.Name == "RetrievePropertiesEx" {
				return answer
			}
			return hideFromSearch(method)
		})
		if got, err := r.Lookup(t.Context(), r.ref); got.State != cloud.Unproven {
			r.wantError(err, `lacks the privilege "System.Read"`)
		}
	}
}

func TestAProofOutlastsTheHistoryAndTheCredentials(t *testing.T) {
	r := newRig(t)
	r.lookUp()
	offAnd((*rig).destroy)(r)
	r.lookUp()
	r.write("other.example.com"+filePassword, "a change of the Secret")
	r.fail("CreateCollectorForEvents", &types.NoPermission{})
	if got := r.lookUp(); got.State != cloud.Deleted {
		t.Errorf("got %+v", got)
	}
}

func TestARemovalGetsTimeToBeRecorded(t *testing.T) {
	now := time.Now()
	running := history{destructions: []types.TaskInfo{{State: types.TaskInfoStateRunning}}}
	for _, c := range []struct {
		history history
		missed  time.Duration
		ending  bool
	}{{history{}, time.Second, true}, {history{}, historyLag, false}, {running, time.Minute, true}} {
		if got := c.history.judge(sighting{missedAt: now.Add(-c.missed), offAt: now}, now); got.State != cloud.Unproven || got.Ending != c.ending {
			t.Errorf("%+v gave %+v", c, got)
		}
	}
}

func TestAVMThatWentOffBeforeTheHistoryBegins(t *testing.T) {
	r := newRig(t)
	r.powerOff()
	r.lookUp()
	last, silent := r.seen.of(r.uuid()), history{destructions: []types.TaskInfo{{State: types.TaskInfoStateSuccess}}}
	for since, want := range map[time.Duration]cloud.InstanceState{2 * time.Minute: cloud.Deleted, historySpan: cloud.Unproven} {
		if got := silent.judge(last, time.Now().Add(since)); got.State != want {
			t.Errorf("seen off %s ago: got %+v", since, got)
		}
	}
}

func TestATaskThatMayChangeThePower(t *testing.T) {
	const on, off = types.VirtualMachinePowerStatePoweredOn, types.VirtualMachinePowerStatePoweredOff
	for _, c := range []struct {
		state types.VirtualMachinePowerState
		task  string
		want  cloud.Power
	}{
		{on, taskPowerOff, cloud.PowerGoingOff},
		{off, taskPowerOff, cloud.PowerGoingOff},
		{off, taskPowerOn, cloud.PowerGoingOn},
		{off, "VirtualMachine.revertToCurrentSnapshot", ""},
		{off, taskReconfigure, cloud.PowerOff},
		{on, "VirtualMachine.createSnapshot", cloud.PowerOn},
	} {
		vm := virtualMachine{hostState: types.HostSystemConnectionStateConnected}
		vm.Runtime = types.VirtualMachineRuntimeInfo{ConnectionState: types.VirtualMachineConnectionStateConnected, PowerState: c.state}
		vm.tasks = []types.TaskInfo{{DescriptionId: c.task, State: types.TaskInfoStateQueued}}
		if got := vm.instance(); got.Power != c.want || got.Stopped != (c.want == cloud.PowerOff) {
			t.Errorf("%+v gave %+v", c, got)
		}
	}
}

func TestTheSurveySeesEachVMOnce(t *testing.T) {
	r := newRig(t)
	r.view.Write(func(f *fleet.Fleet) {
		for name, id := range map[string]string{r.ref.MachineName: r.ref.ProviderID, "lost": "vsphere://00000000-0000-0000-0000-000000000000", "new": ""} {
			f.Machines.Put(&fleet.Machine{Meta: fleet.Meta{Name: name, UID: kubetypes.UID(name)}, ProviderID: id, VCenter: server})
		}
	})
	pauses := map[string]time.Time{}
	for range 3 {
		r.survey(t.Context(), pauses)
	}
	if calls := r.count("FindAllByUuid"); calls != 2 {
		t.Errorf("it made %d searches for 2 VMs", calls)
	}
	offAnd((*rig).destroy)(r)
	if got := r.lookUp(); got.State != cloud.Deleted {
		t.Errorf("got %+v", got)
	}
}
