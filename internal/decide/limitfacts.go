package decide

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

// stableAfter is how long a replacement must stay alive to reset the backoff.
const stableAfter = 10 * time.Minute

// LimitFacts are what the limits are computed from. All of it is stored in the cluster.
type LimitFacts struct {
	// Cluster has our own deletions of Machines, and Pool also those of health checks. Both are oldest first.
	Cluster, Pool []*fleet.Repair
	// NewMachines are the pool's Machines that were created after one of them.
	NewMachines []NewMachine
	// JoinTimeout ends the wait for a replacement that neither joins nor fails.
	JoinTimeout time.Duration
	// StormDeletion is the last deletion in a storm whose Machine is still there or whose replacement has not joined, or nil.
	StormDeletion *fleet.Repair

	// The rest is all that there is for a Machine that is being deleted.
	StormDrain StormDrain
	// Overrides are the skips that overrode a disruption budget, oldest first.
	Overrides []*fleet.Repair
	// MayReturn has the names of the silent Nodes whose instances are not being destroyed.
	MayReturn map[string]bool
}

// NewMachine is a Machine that may be a replacement.
type NewMachine struct {
	Machine *fleet.Machine
	Node    *fleet.Node
}

// limitFactsFor gathers what limits the next action on a Machine.
func limitFactsFor(f *fleet.Fleet, m *fleet.Machine, storm evidence.StormFacts, c config.Config) LimitFacts {
	if !m.Deleting() {
		limits := limitFactsOf(f, m.SetUID, c)
		if storm.Many != "" {
			limits.StormDeletion = stormDeletionAhead(f, m)
		}
		return limits
	}
	limits := LimitFacts{Overrides: f.Overrides(), MayReturn: assess.MayReturn.Of(f)}
	if storm.Ongoing != "" {
		limits.StormDrain = stormDrainOf(f, m)
	}
	return limits
}

// LimitFactsOf gathers those of a MachineSet.
func LimitFactsOf(f *fleet.Fleet, set types.UID) LimitFacts {
	c := f.Config()
	for s := range f.Sets.All() {
		if s.UID == set {
			c = c.For(f.LabelsOf(s))
		}
	}
	return limitFactsOf(f, set, c)
}

func limitFactsOf(f *fleet.Fleet, set types.UID, c config.Config) LimitFacts {
	h := LimitFacts{Cluster: f.Deletions(), Pool: f.DeletionsIn(set), JoinTimeout: c.Repair.JoinTimeout}
	var since time.Time
	for _, r := range h.Pool {
		since = when.Earliest(since, r.Created)
	}
	if since.IsZero() {
		return h
	}
	for m := range f.MachinesOf(set) {
		if !m.Created.Before(since) {
			h.NewMachines = append(h.NewMachines, NewMachine{m, assess.OwnNode(f, m)})
		}
	}
	return h
}

// replaces compares two times from the API server's clock. They count whole seconds; a tie goes to the replacement.
func replaces(m *fleet.Machine, r *fleet.Repair) bool {
	return m.UID != r.Spec.Machine.UID && !m.Created.Before(r.Created)
}

func (n NewMachine) joined() bool { return n.Node != nil || n.Machine.NodeRef != "" }

func (n NewMachine) failed() bool {
	return n.Machine.Failed() || !n.joined() && (n.Machine.Errored() || n.Machine.Deleting())
}

// arrival is a new Machine that has joined or failed, and so frees one maxInFlight slot.
type arrival struct {
	v1alpha1.Replacement
	created time.Time
}

// arrivals lists those that no record names yet, newest first. lost is a Machine that has failed although only the
// cloud may know it, or nil.
func (h LimitFacts) arrivals(lost *fleet.Machine) (found []arrival) {
	named := map[string]bool{}
	for _, r := range h.Pool {
		if r.Status.Replacement != nil {
			named[r.Status.Replacement.Name] = true
		}
	}
	add := func(name string, result v1alpha1.ReplacementResult, created time.Time) {
		if !named[name] {
			named[name], found = true, append(found, arrival{v1alpha1.Replacement{Name: name, Result: result}, created})
		}
	}
	for _, n := range h.NewMachines {
		if m := n.Machine; n.joined() {
			add(m.Name, v1alpha1.ReplacementJoined, m.Created)
		} else if n.failed() || lost != nil && m.UID == lost.UID {
			add(m.Name, v1alpha1.ReplacementFailed, m.Created)
		}
	}
	// A Machine that never joined can be gone before anyone has noted it. Its own record dates its trouble from its creation.
	for _, r := range h.Pool {
		if neverJoined(r) && r.Spec.TroubleSince != nil {
			add(r.Spec.Machine.Name, v1alpha1.ReplacementFailed, r.Spec.TroubleSince.Time)
		}
	}
	slices.SortFunc(found, func(a, b arrival) int { return cmp.Or(b.created.Compare(a.created), cmp.Compare(a.Name, b.Name)) })
	return found
}

// replacements says what came of each of the pool's deletions. One that is still in flight has no entry.
// An arrival replaces the latest deletion before it, which leaves the earlier deletions to earlier arrivals.
func (h LimitFacts) replacements(lost *fleet.Machine, now time.Time) map[*fleet.Repair]*v1alpha1.Replacement {
	replaced := map[*fleet.Repair]*v1alpha1.Replacement{}
	var open []*fleet.Repair
	for _, r := range h.Pool {
		if r.Status.Replacement != nil {
			replaced[r] = r.Status.Replacement
		} else {
			open = append(open, r)
		}
	}
	if len(open) == 0 {
		return replaced
	}
	for _, a := range h.arrivals(lost) {
		for _, r := range slices.Backward(open) {
			if replaced[r] == nil && r.Status.Outcome == v1alpha1.OutcomeExecuted && a.Name != r.Spec.Machine.Name && !a.created.Before(r.Created) {
				replaced[r] = &a.Replacement
				break
			}
		}
	}
	for _, r := range open {
		if replaced[r] == nil && !now.Before(r.At().Add(h.JoinTimeout)) {
			replaced[r] = &v1alpha1.Replacement{Result: v1alpha1.ReplacementTimedOut}
		}
	}
	return replaced
}

// reset returns the latest moment at which a replacement had stayed alive long enough, and the next such moment to come.
func (h LimitFacts) reset(now time.Time) (last, next time.Time) {
	for _, n := range h.NewMachines {
		if n.Node == nil || n.Node.Unreachable() || n.failed() {
			continue
		}
		if proven := when.Latest(n.Node.Created, n.Node.Ready().Since).Add(stableAfter); now.Before(proven) {
			next = when.Earliest(next, proven)
		} else {
			// Counted from when it joined, so that an old Node's reboot does not reset a later backoff.
			last = when.Latest(last, n.Node.Created.Add(stableAfter))
		}
	}
	return last, next
}

// streak returns the pool's deletions since the backoff was last reset, oldest first.
func (h LimitFacts) streak(set *fleet.MachineSet, now time.Time) []*fleet.Repair {
	reset, _ := h.reset(now)
	for i := len(h.Pool) - 1; i >= 0; i-- {
		if r := h.Pool[i]; r.Status.BackoffCleared || r.Spec.TemplateHash != set.TemplateHash || r.At().Before(reset) {
			return h.Pool[i+1:]
		}
	}
	return h.Pool
}
