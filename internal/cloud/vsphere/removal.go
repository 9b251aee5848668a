package vsphere

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/machineguard/machineguard/internal/cloud"
)

const (
	// historySpan is how far back a VM's power-off and removal are looked for.
	historySpan = time.Hour
	// historyLag is how long vCenter gets to record a removal, and the end of the task that made it.
	historyLag = 15 * time.Second
	// destroyTakes is how long before a removal its task may have been queued.
	destroyTakes = 15 * time.Minute
)

// lookUpRemoval is about a VM that was seen, and has left the inventory. That is all that an unregistered VM has done
// too, or one whose host was taken out of vCenter, and both may still run. So proof takes a task that destroyed this very
// object, at a time when vCenter knew it to be off.
func (s search) lookUpRemoval(ctx context.Context, last sighting) (cloud.Instance, error) {
	found := destroyed
	if !last.destroyed {
		history, err := s.historyOf(ctx, last.id)
		if err != nil {
			return cloud.Instance{}, err
		}
		if last.missedAt.IsZero() {
			last.missedAt = time.Now()
		}
		found = history.judge(last, time.Now())
	}
	last.destroyed = found.State == cloud.Deleted
	s.seen.put(s.uuid, last)
	return found, nil
}

var destroyed = cloud.Instance{State: cloud.Deleted, Detail: "vCenter says the VM was powered off and destroyed"}

// history is what vCenter has recorded of one VM.
type history struct {
	events []types.BaseEvent
	// destructions are the tasks that were to destroy it.
	destructions []types.TaskInfo
}

func (h history) judge(last sighting, now time.Time) cloud.Instance {
	succeeded := slices.ContainsFunc(h.destructions, func(task types.TaskInfo) bool { return task.State == types.TaskInfoStateSuccess })
	if succeeded && h.endedOff(now.Sub(last.offAt) < historySpan) {
		return destroyed
	}
	found := cloud.Instance{State: cloud.Unproven, Detail: "the VM has left vCenter's inventory, but no task destroyed it"}
	found.Ending = now.Sub(last.missedAt) < historyLag || slices.ContainsFunc(h.destructions, underWay)
	if succeeded {
		found.Detail = "the VM was deleted from vCenter, which had not seen it powered off"
	}
	return found
}

// endedOff reports whether the VM was off, and in vCenter's reach, when it was removed. With no event to go by, that is
// whether we last saw it so.
func (h history) endedOff(seenOff bool) bool {
	off, reachable := seenOff, true
	inOrder := func(a, b types.BaseEvent) int { return cmp.Compare(a.GetEvent().Key, b.GetEvent().Key) }
	for _, event := range slices.SortedFunc(slices.Values(h.events), inOrder) {
		switch event.(type) {
		case types.BaseVmPoweredOffEvent:
			off = true
		case types.BaseVmPoweredOnEvent:
			off = false
		case *types.VmDisconnectedEvent, *types.VmOrphanedEvent:
			reachable = false
		case *types.VmConnectedEvent:
			reachable = true
		}
	}
	return off && reachable
}
