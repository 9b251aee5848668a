package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/connect"
	"github.com/machineguard/machineguard/internal/text"
)

// vCenter takes nearly any request, and refuses it a moment later in its task. So a task is followed this far.
const taskLooks, taskLookEvery = 15, 200 * time.Millisecond

// A switchRequest returns the task that vCenter has made for it.
type switchRequest func(s search, vm types.ManagedObjectReference) (types.ManagedObjectReference, error)

// SwitchOff cuts the power without asking the guest.
func (v *vCenters) SwitchOff(ctx context.Context, ref cloud.Ref) error {
	return v.send(ctx, ref, cloud.PowerOn, func(s search, vm types.ManagedObjectReference) (types.ManagedObjectReference, error) {
		reply, err := methods.PowerOffVM_Task(ctx, s.client, &types.PowerOffVM_Task{This: vm})
		if err != nil {
			return types.ManagedObjectReference{}, err
		}
		return reply.Returnval, nil
	})
}

func (v *vCenters) SwitchOn(ctx context.Context, ref cloud.Ref) error {
	return v.send(ctx, ref, cloud.PowerOff, func(s search, vm types.ManagedObjectReference) (types.ManagedObjectReference, error) {
		reply, err := methods.PowerOnVM_Task(ctx, s.client, &types.PowerOnVM_Task{This: vm})
		if err != nil {
			return types.ManagedObjectReference{}, err
		}
		return reply.Returnval, nil
	})
}

// send switches only a VM that is certainly the Machine's, and whose power is as the request expects.
func (v *vCenters) send(ctx context.Context, ref cloud.Ref, from cloud.Power, request switchRequest) error {
	var sent bool
	var result error
	unsent, err := v.ask(ctx, ref, func(s search) error {
		sent = false
		instance, vm, err := s.find(ctx)
		if err != nil {
			return err
		}
		if instance.Power != from {
			result = connect.Refused(errors.New(instance.Detail))
			return nil
		}
		sent = true
		task, err := request(s, vm.Self)
		if err == nil {
			result = s.follow(ctx, task)
		}
		return err
	})
	switch {
	case unsent == nil && err == nil:
		return result
	case unsent != nil, !sent, rulesOutAnEffect(faultOf(err)), connect.NotTaken(0, err):
		return connect.Refused(cmp.Or(unsent, describe(err)))
	}
	return describe(err)
}

// follow returns the error of a task that fails soon. One that cannot be read has been taken all the same.
func (s search) follow(ctx context.Context, id types.ManagedObjectReference) error {
	for range taskLooks {
		info, read := s.readTask(ctx, id)
		if read && info.Error != nil {
			return taskError(info.Error)
		}
		if !read || !underWay(info) || !sleep(ctx, taskLookEvery) {
			break
		}
	}
	return nil
}

func (s search) readTask(ctx context.Context, id types.ManagedObjectReference) (info types.TaskInfo, read bool) {
	objects, err := s.retrieve(ctx, types.PropertyFilterSpec{
		ObjectSet: []types.ObjectSpec{{Obj: id}},
		PropSet:   []types.PropertySpec{{Type: typeTask, PathSet: []string{"info"}}},
	})
	if err != nil || len(objects) != 1 || objects[0].Obj != id {
		return info, false
	}
	var task mo.Task
	err = mo.LoadObjectContent(objects, &task)
	return task.Info, err == nil
}

func taskError(failure *types.LocalizedMethodFault) error {
	err := fmt.Errorf("vCenter's task failed: %s", text.Quote(failure.LocalizedMessage))
	if rulesOutAnEffect(failure.Fault) {
		return connect.Refused(err)
	}
	return err
}

// rulesOutAnEffect leaves out the faults of a host that stopped answering, which may have done as it was asked.
func rulesOutAnEffect(f types.BaseMethodFault) bool {
	switch f.(type) {
	case types.BaseNoPermission, types.BaseInvalidState, types.BaseTaskInProgress, *types.MethodDisabled, *types.ManagedObjectNotFound:
		return true
	}
	return false
}
