package vsphere

import (
	"maps"
	"sync"
	"time"

	"github.com/vmware/govmomi/vim25/types"

	"github.com/machineguard/machineguard/internal/cloud"
)

// sighting is what is remembered of a VM. Once it is gone nothing in vCenter links its BIOS UUID to its managed object id,
// and tasks and events have only the id.
type sighting struct {
	id types.ManagedObjectReference
	// An id means something only in the installation of vCenter that gave it out.
	vCenter, installation string
	// offAt is when it was seen, if it was confirmed off then.
	offAt time.Time
	// missedAt is when it was first found to have left the inventory.
	missedAt time.Time
	// destroyed keeps a proof, which vCenter's history gives only for a while.
	destroyed bool
	// neededAt is when it was last looked up, or last had a Machine.
	neededAt time.Time
}

// sightings are by BIOS UUID.
type sightings struct {
	mu     sync.Mutex
	byUUID map[string]sighting
}

// of returns the zero value for a VM that was never seen.
func (s *sightings) of(uuid string) sighting {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byUUID[uuid]
}

func (s *sightings) put(uuid string, seen sighting) {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen.neededAt = time.Now()
	s.byUUID[uuid] = seen
}

// keep marks a VM as needed, and reports whether it has been seen.
func (s *sightings) keep(uuid string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, known := s.byUUID[uuid]
	if known {
		seen.neededAt = time.Now()
		s.byUUID[uuid] = seen
	}
	return known
}

func (s *sightings) forgetUnneededSince(t time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byUUID, func(_ string, seen sighting) bool { return seen.neededAt.Before(t) })
}

func (s search) lastSighting() sighting {
	if last := s.seen.of(s.uuid); last.vCenter == s.vCenter && last.installation == s.client.ServiceContent.About.InstanceUuid {
		return last
	}
	return sighting{}
}

func (s search) note(id types.ManagedObjectReference, instance cloud.Instance) {
	seen := sighting{id: id, vCenter: s.vCenter, installation: s.client.ServiceContent.About.InstanceUuid}
	if instance.Power == cloud.PowerOff {
		seen.offAt = time.Now()
	}
	s.seen.put(s.uuid, seen)
}
