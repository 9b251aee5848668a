package vsphere

import (
	"context"
	"fmt"
	"time"

	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/types"
)

const (
	// pageSize keeps a reply within the client's limit.
	pageSize = 500
	maxPages = 20
	// discardTimeout bounds the removal of a collector, which outlives a lookup that has timed out.
	discardTimeout = 2 * time.Second
)

// eventTypes lists subtypes too, which a filter need not match by their parent's name.
var eventTypes = []string{
	"VmRemovedEvent",
	"VmPoweredOffEvent", "VmPowerOffOnIsolationEvent",
	"VmPoweredOnEvent", "DrsVmPoweredOnEvent", "VmRestartedOnAlternateHostEvent",
	"VmDisconnectedEvent", "VmOrphanedEvent", "VmConnectedEvent",
}

// historyOf filters by time and picks out the VM's own records, since a filter cannot count on an object that is gone.
// All times are by vCenter's clock.
func (s search) historyOf(ctx context.Context, id types.ManagedObjectReference) (h history, err error) {
	now, err := methods.GetCurrentTime(ctx, s.client)
	if err != nil {
		return h, err
	}
	if h.events, err = s.eventsSince(ctx, id, now.Add(-historySpan)); err != nil {
		return h, err
	}
	for _, event := range h.events {
		if removal, is := event.(*types.VmRemovedEvent); is {
			h.destructions, err = s.destructionsBefore(ctx, id, removal.CreatedTime)
			break
		}
	}
	return h, err
}

func (s search) eventsSince(ctx context.Context, id types.ManagedObjectReference, since time.Time) ([]types.BaseEvent, error) {
	collector, err := methods.CreateCollectorForEvents(ctx, s.client, &types.CreateCollectorForEvents{
		This:   *s.client.ServiceContent.EventManager,
		Filter: types.EventFilterSpec{EventTypeId: eventTypes, Time: &types.EventFilterSpecByTime{BeginTime: &since}},
	})
	if err != nil {
		return nil, err
	}
	defer s.discard(ctx, collector.Returnval)
	nextPage := func() ([]types.BaseEvent, error) {
		page, err := methods.ReadNextEvents(ctx, s.client, &types.ReadNextEvents{This: collector.Returnval, MaxCount: pageSize})
		if err != nil {
			return nil, err
		}
		return page.Returnval, nil
	}
	return readPages(nextPage, func(event types.BaseEvent) bool {
		about := event.GetEvent().Vm
		return about != nil && about.Vm == id
	})
}

func (s search) destructionsBefore(ctx context.Context, id types.ManagedObjectReference, removal time.Time) ([]types.TaskInfo, error) {
	queued := &types.TaskFilterSpecByTime{
		TimeType:  types.TaskFilterSpecTimeOptionQueuedTime,
		BeginTime: new(removal.Add(-destroyTakes)),
		EndTime:   new(removal.Add(time.Second)),
	}
	collector, err := methods.CreateCollectorForTasks(ctx, s.client, &types.CreateCollectorForTasks{
		This:   *s.client.ServiceContent.TaskManager,
		Filter: types.TaskFilterSpec{Time: queued},
	})
	if err != nil {
		return nil, err
	}
	defer s.discard(ctx, collector.Returnval)
	nextPage := func() ([]types.TaskInfo, error) {
		page, err := methods.ReadNextTasks(ctx, s.client, &types.ReadNextTasks{This: collector.Returnval, MaxCount: pageSize})
		if err != nil {
			return nil, err
		}
		return page.Returnval, nil
	}
	return readPages(nextPage, func(task types.TaskInfo) bool {
		return task.DescriptionId == taskDestroy && task.Entity != nil && *task.Entity == id
	})
}

// readPages fails rather than return a part, which might lack the record that speaks against a proof.
func readPages[Record any](next func() ([]Record, error), wanted func(Record) bool) ([]Record, error) {
	var found []Record
	for range maxPages {
		page, err := next()
		if err != nil || len(page) == 0 {
			return found, err
		}
		for _, record := range page {
			if wanted(record) {
				found = append(found, record)
			}
		}
	}
	return nil, fmt.Errorf("its recent history has more than the %d pages that are read", maxPages)
}

// discard frees one of the 32 collectors that a session may have. One that stays goes with its session.
func (s search) discard(ctx context.Context, collector types.ManagedObjectReference) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	_, _ = methods.DestroyCollector(ctx, s.client, &types.DestroyCollector{This: collector})
}
