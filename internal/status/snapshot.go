package status

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/dump"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/watch"
)

// Source is a cluster, or files that were taken from one.
type Source struct {
	Reader    client.Reader
	Scheme    *runtime.Scheme
	Namespace string
	// Clock stands still for files.
	Clock clock.PassiveClock
	// Files is nil for a cluster.
	Files *dump.Dump
}

// Snapshot is all that was read. Nothing that is derived from it reads again.
type Snapshot struct {
	source   Source
	fleet    *fleet.Fleet
	scope    scope
	subjects []*subject
	gaps     gaps

	machineWords map[string]machineWords
	nodeWords    map[string]nodeWords

	// events are keyed by "<kind>/<name>", newest first. The other maps are keyed by the Node's name.
	events      map[string][]corev1.Event
	requests    map[string][]request
	pods        map[string][]corev1.Pod
	attachments map[string][]storagev1.VolumeAttachment
	budgets     []policyv1.PodDisruptionBudget
	// claims has "<namespace>/<name>" for each volume that is attached to a lost Node and to one Node at a time.
	// pending has a pod that has yet to start for each claim that such a pod uses.
	claims  map[string]string
	pending map[string]corev1.Pod
	// unmatched are the requests under names that nothing has.
	unmatched []request
	// hosts are keyed by their own names.
	hosts map[string]host
	// registrations are keyed by the name of a Node that registered after its Machine had gone.
	registrations map[string]goneMachine
	// pausedBy is keyed by the name of a health check.
	pausedBy map[string]time.Time
	// remediators names the NodeHealthCheck that is remediating each Node.
	remediators map[string]string
	// controllersDown is true if the stock controllers' Deployment has no ready pod.
	controllersDown bool

	// The rest is set only for files. skipped is keyed by kind, and unseen by the name of a Node that they do not show.
	skipped       map[string][]dump.Unread
	unseen        map[string]symptom
	nodesListed   time.Time
	hasDeleteHook bool
}

// Read reads the fleet, and then more about what is in trouble. A name limits that to one Machine, pool or Node.
func Read(ctx context.Context, source Source, name string) (*Snapshot, error) {
	s := &Snapshot{source: source, machineWords: map[string]machineWords{}, nodeWords: map[string]nodeWords{}}
	s.gaps.byKind = map[string]Gap{}
	s.remediators, s.unseen = map[string]string{}, map[string]symptom{}
	s.pausedBy = map[string]time.Time{}
	var err error
	if s.fleet, err = watch.Load(ctx, fleetReader{source.Reader, s}, source.Namespace); err != nil {
		return nil, err
	}
	if s.fromFiles() {
		s.readFileLimits(ctx)
	}
	// The stored State is out of date if no replica leads.
	state, _ := evidence.NextState(s.fleet, s.now())
	s.fleet.SetState(state)
	s.scope = s.scopeOf(name)
	s.gatherSubjects()
	s.readDetails(ctx)
	return s, s.checkScope()
}

// Machines counts all Machines, readable or not.
func (s *Snapshot) Machines() int {
	count := s.fleet.Machines.Len()
	for _, u := range s.fleet.Unreadables() {
		if u.Kind == fleet.KindMachine {
			count++
		}
	}
	return count
}

func (s *Snapshot) now() time.Time { return s.source.Clock.Now() }

func (s *Snapshot) knowsNodes() bool { return !s.gaps.has(fleet.KindNode) }

// nodeGone reports whether a Node of this name is known not to exist.
func (s *Snapshot) nodeGone(name string) bool {
	return name != "" && s.knowsNodes() && s.fleet.Nodes.Get(name) == nil && s.fleet.Nodes.Unreadable(name) == "" &&
		s.skippedFile(fleet.KindNode, name) == ""
}
