package status

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/cluster"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/observe"
)

// subject is an object that machineguard decides about, with what has been observed of it.
type subject struct {
	facts    decide.Facts
	tracker  observe.Tracker
	observed decide.Observation
	// lacksLease is true if its Node is taken to be down because the files have no Lease to go by.
	lacksLease bool
}

// gatherSubjects leaves out what cannot be decided: a Node or set that could not be read would count as gone.
func (s *Snapshot) gatherSubjects() {
	if !s.knowsNodes() {
		return
	}
	for _, m := range s.machinesInScope() {
		setKnown := m.Set == "" || s.fleet.SetOf(m) != nil || s.knowsAll(fleet.KindMachineSet)
		if facts := decide.GatherMachine(s.fleet, m.Name); facts != nil && setKnown && !s.unseenNode(m) {
			s.subjects = append(s.subjects, &subject{facts: facts})
		}
	}
	for _, name := range decide.TroubledNodes(s.fleet, s.now()) {
		facts, pool := decide.GatherNode(s.fleet, s.source.Namespace, name, s.now()), ""
		if facts != nil && facts.Set != nil {
			pool = facts.Set.Name
		}
		if facts != nil && s.scope.has(facts.MachineName, pool, name) && !s.machineUnread(s.fleet.Nodes.Get(name)) {
			s.subjects = append(s.subjects, &subject{facts: facts})
		}
	}
}

// Observe makes the reads that the verdicts need. It reports whether a second round, a lease window later, would tell more.
func (s *Snapshot) Observe(ctx context.Context) (again bool) {
	api := cluster.New(readOnly{Reader: s.source.Reader}, s.source.Namespace)
	observer := observe.Observer{Clock: s.source.Clock, OneLook: true, API: verdictReader{s, api,
		sync.OnceValues(func() (bool, error) { return api.Upgrading(ctx) }),
		sync.OnceValues(func() (time.Duration, error) { return api.ProvisionTime(ctx) })}}
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for _, sub := range s.subjects {
		reads.Go(func() error {
			sub.observed = observer.Observe(ctx, sub.facts, &sub.tracker)
			if node := sub.facts.Needs().Stake; node != "" && s.scope.machine != "" {
				sub.observed.Stake, _ = observer.API.Stake(ctx, node) // A failure is a gap.
			}
			return nil
		})
	}
	_ = reads.Wait() // Each error is a gap.
	for _, sub := range s.subjects {
		if !decide.Weigh(sub.facts, sub.observed, s.now()).LeaseMatters() {
			continue
		}
		if s.fromFiles() {
			s.supposeLease(ctx, sub, api)
		}
		again = !s.fromFiles() && !s.gaps.has(kindLease)
	}
	return again
}

// supposeLease judges a Lease from its one copy in the files, as of when the Leases were listed.
func (s *Snapshot) supposeLease(ctx context.Context, sub *subject, api *cluster.Client) {
	_, node := sub.facts.Objects()
	reads := &sub.observed.Heard.Lease
	reads.Suppose(node, reads.RenewedSinceDown(node, s.source.Files.Gathered(kindLease).From), s.now())
	lease, _ := api.Lease(ctx, node.Name) // A failure is a gap already.
	sub.lacksLease = lease.Version == ""
}

// readOnly fits a Reader to cluster.Client, of which only reads are used here.
type readOnly struct {
	client.Reader
	unusedWrites
}

type unusedWrites struct{ client.Client }

// verdictReader turns a failed read into a gap. In a verdict it would read as the controller's failure.
type verdictReader struct {
	*Snapshot
	api           *cluster.Client
	upgrading     func() (bool, error)
	provisionTime func() (time.Duration, error)
}

func (r verdictReader) Lease(ctx context.Context, node string) (fleet.Lease, error) {
	lease, err := r.api.Lease(ctx, node)
	r.gaps.note(kindLease, err)
	return lease, nil
}

func (r verdictReader) Upgrading(context.Context) (bool, error) {
	upgrading, err := r.upgrading()
	r.gaps.note("ClusterVersion", err)
	return upgrading, nil
}

func (r verdictReader) ProvisionTime(context.Context) (time.Duration, error) {
	limit, err := r.provisionTime()
	r.gaps.note("ClusterAutoscaler", err)
	return limit, nil
}

func (r verdictReader) DrainBlockers(_ context.Context, node string) string {
	return r.describe(cluster.BlockersOf(r.pods[node], r.budgets))
}

func (r verdictReader) Workload(_ context.Context, node string, withAttachments bool) (fleet.Workload, error) {
	w := fleet.Workload{Pods: cluster.Releasable(r.pods[node])}
	if withAttachments {
		w.Attachments = cluster.AttachmentsByNode(r.attachments[node])[node]
	}
	return w, nil
}

// ForbiddenToRelease cannot ask on the service account's behalf. The controller reports what it lacks.
func (verdictReader) ForbiddenToRelease(context.Context) ([]string, error) { return nil, nil }

// describe claims that nothing blocks a drain only if all was read. A must-gather has only OpenShift's own namespaces.
func (s *Snapshot) describe(b cluster.Blockers) string {
	partial := s.fromFiles() || slices.ContainsFunc([]string{kindPod, kindBudget}, s.gaps.has)
	switch {
	case !partial:
		return b.String()
	case len(b.Pods) == 0:
		return "none of the pods that could be read is on it"
	}
	return b.Found()
}
