package sandbox

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// NoValidHost is Nova's fault text, trailing space included.
const NoValidHost = "No valid host was found. "

// SimCloud is an in-memory cloud that speaks for OpenStack and AWS, and has the truth about the guests of every platform.
// Instances boot and vanish at once.
type SimCloud struct {
	mu         sync.Mutex
	records    []*Record
	byID       map[string]*Record
	noCapacity map[string]bool
	invalid    map[string]bool
	switchTime time.Duration
}

// Record is the truth about an instance, kept after its deletion.
type Record struct {
	Instance
	Spec    InstanceSpec
	Fault   string
	Created time.Time
	// Deleted is zero while the instance exists.
	Deleted time.Time
	// Operations are its stops and starts, oldest first. State is the guest's, so it does not show one that is under way.
	Operations            []Operation
	HypervisorUnreachable bool
	// Spot and InstanceStore matter only on AWS.
	Spot, InstanceStore bool
}

func newSimCloud() *SimCloud {
	return &SimCloud{byID: map[string]*Record{}, noCapacity: map[string]bool{}, invalid: map[string]bool{}, switchTime: DefaultSwitchTime}
}

// SetCapacity says whether a pool's new instances find a host. Without one, an OpenStack server is made in ERROR and
// stays there, and EC2 refuses the call, which leaves the Machine Provisioning.
func (s *SimCloud) SetCapacity(pool string, available bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noCapacity[pool] = !available
}

// SetInvalidConfiguration makes a pool's new Machines go Failed with no instance, as an unknown image does.
func (s *SimCloud) SetInvalidConfiguration(pool string, invalid bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.invalid[pool] = invalid
}

// Create implements Cloud.
func (s *SimCloud) Create(_ context.Context, spec InstanceSpec) (Instance, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	id := string(uuid.NewUUID())
	r := &Record{Spec: spec, Created: time.Now(), Instance: Instance{"openstack:///" + id, StateActive, OpenStackRegion}}
	switch {
	case s.invalid[spec.Pool]:
		return Instance{}, fmt.Errorf("%w: unable to find image rhcos", ErrInvalidConfiguration)
	case spec.Platform == AWS && s.noCapacity[spec.Pool]:
		return Instance{}, fmt.Errorf("InsufficientInstanceCapacity in %s", spec.Zone)
	case spec.Platform == AWS:
		r.Instance = Instance{fmt.Sprintf("aws:///%s/i-%.17s", spec.Zone, strings.ReplaceAll(id, "-", "")), StateRunning, AWSRegion}
	case s.noCapacity[spec.Pool]:
		r.State, r.Fault = StateError, NoValidHost
	}
	s.records = append(s.records, r)
	s.byID[r.ProviderID] = r
	return r.Instance, nil
}

// addGuest is for a platform whose instances are made elsewhere. A host's id then names its latest guest.
func (s *SimCloud) addGuest(spec InstanceSpec, providerID string) Instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &Record{Spec: spec, Created: time.Now(), Instance: Instance{ProviderID: providerID, State: StateActive}}
	s.records = append(s.records, r)
	s.byID[providerID] = r
	return r.Instance
}

// Guest returns the record of the latest instance that has had a providerID.
func (s *SimCloud) Guest(providerID string) (Record, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.byID[providerID]; r != nil {
		return *r, true
	}
	return Record{}, false
}

// Get implements Cloud.
func (s *SimCloud) Get(_ context.Context, providerID string) (Instance, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if r := s.byID[providerID]; r != nil && r.Deleted.IsZero() {
		return r.Instance, nil
	}
	return Instance{}, ErrNotFound
}

// Delete implements Cloud.
func (s *SimCloud) Delete(_ context.Context, providerID string) error {
	return s.change(providerID, func(r *Record) { r.Deleted = time.Now() })
}

// SetState changes an instance's state, and so starts or stops its kubelet.
func (s *SimCloud) SetState(providerID, state string) error {
	return s.change(providerID, func(r *Record) { r.State = state })
}

func (s *SimCloud) change(providerID string, change func(*Record)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.byID[providerID]
	if r == nil || !r.Deleted.IsZero() {
		return ErrNotFound
	}
	change(r)
	return nil
}

// Records returns every instance that was ever made for a pool, oldest first. The empty name means all pools.
func (s *SimCloud) Records(pool string) []Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	var records []Record
	for _, r := range s.records {
		if pool == "" || r.Spec.Pool == pool {
			records = append(records, *r)
		}
	}
	return records
}

// Find returns the record of the instance with a cloud's own id: the last part of a providerID.
func (s *SimCloud) Find(id string) (Record, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.records, func(r *Record) bool { return strings.HasSuffix(r.ProviderID, "/"+id) })
	if i < 0 {
		return Record{}, false
	}
	return *s.records[i], true
}
