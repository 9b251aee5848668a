package vsphere

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/machineguard/machineguard/internal/cloud"
)

// The types of managed objects.
const (
	typeVM   = "VirtualMachine"
	typeHost = "HostSystem"
	typeTask = "Task"
)

// maxCopies bounds the reads for a BIOS UUID that many VMs have.
const maxCopies = 5

// search is one look for a VM in its vCenter.
type search struct {
	client  *vim25.Client
	vCenter string
	seen    *sightings
	ref     cloud.Ref
	uuid    string
}

// find also returns the VM, if there is one that is certainly the Machine's.
func (s search) find(ctx context.Context) (cloud.Instance, *virtualMachine, error) {
	last := s.lastSighting()
	found, err := s.candidates(ctx, last)
	switch {
	case err != nil:
		return cloud.Instance{}, nil, err
	case len(found) == 0 && last.id.Value == "":
		detail := "vCenter shows no such VM: it was removed before machineguard first saw it, or the account may not see it"
		return cloud.Instance{State: cloud.NotFound, Detail: detail}, nil, nil
	case len(found) == 0:
		instance, err := s.lookUpRemoval(ctx, last)
		return instance, nil, err
	case len(found) > 1:
		detail := "vCenter has several VMs with this BIOS UUID, and any of them may be the one that runs the Node"
		return cloud.Instance{State: cloud.Exists, Detail: detail}, nil, nil
	}
	vm := found[0]
	if vm.Self != last.id && !vm.belongsTo(s.ref) {
		detail := fmt.Sprintf("vCenter has a VM %s that may be this one, or a copy of it", vm.quotedName())
		return cloud.Instance{State: cloud.Exists, Detail: detail}, nil, nil
	}
	instance := vm.instance()
	s.note(vm.Self, instance)
	return instance, vm, nil
}

// candidates include the VM that was last seen, because a search by UUID misses one that is inaccessible.
func (s search) candidates(ctx context.Context, last sighting) ([]*virtualMachine, error) {
	request := &types.FindAllByUuid{This: *s.client.ServiceContent.SearchIndex, Uuid: s.uuid, VmSearch: true, InstanceUuid: new(false)}
	reply, err := methods.FindAllByUuid(ctx, s.client, request)
	if err != nil {
		return nil, err
	}
	ids := reply.Returnval[:min(len(reply.Returnval), maxCopies)]
	if last.id.Value != "" && !slices.Contains(ids, last.id) {
		ids = append(ids, last.id)
	}
	var found []*virtualMachine
	for _, id := range ids {
		vm, err := s.read(ctx, id)
		if missing, is := faultOf(err).(*types.ManagedObjectNotFound); is && missing.Obj == id {
			continue
		}
		if err != nil {
			return nil, err
		}
		found = append(found, vm)
	}
	return found, nil
}

// read gets the VM, its host and its tasks in one call, so that they are of one moment.
func (s search) read(ctx context.Context, id types.ManagedObjectReference) (*virtualMachine, error) {
	objects, err := s.retrieve(ctx, types.PropertyFilterSpec{
		ObjectSet: []types.ObjectSpec{{Obj: id, Skip: new(false), SelectSet: []types.BaseSelectionSpec{
			&types.TraversalSpec{Type: typeVM, Path: "runtime.host", Skip: new(false)},
			&types.TraversalSpec{Type: typeVM, Path: "recentTask", Skip: new(false)},
		}}},
		PropSet: []types.PropertySpec{
			{Type: typeVM, PathSet: []string{"name", "config.uuid", "config.instanceUuid", "runtime"}},
			{Type: typeHost, PathSet: []string{"runtime.connectionState"}},
			{Type: typeTask, PathSet: []string{"info"}},
		},
	})
	if err != nil {
		return nil, err
	}
	var vm virtualMachine
	for _, object := range objects {
		decoded, err := mo.ObjectContentToType(object)
		if err != nil {
			return nil, err
		}
		switch decoded := decoded.(type) {
		case mo.VirtualMachine:
			vm.VirtualMachine = decoded
		case mo.HostSystem:
			vm.hostState = decoded.Runtime.ConnectionState
		case mo.Task:
			vm.tasks = append(vm.tasks, decoded.Info)
		}
	}
	if vm.Self != id {
		return nil, errors.New("its reply is not about this VM")
	}
	return &vm, nil
}

func (s search) retrieve(ctx context.Context, spec types.PropertyFilterSpec) ([]types.ObjectContent, error) {
	request := types.RetrieveProperties{SpecSet: []types.PropertyFilterSpec{spec}}
	reply, err := property.DefaultCollector(s.client).RetrieveProperties(ctx, request)
	if err != nil {
		return nil, err
	}
	return reply.Returnval, nil
}
