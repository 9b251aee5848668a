// Package deleteguard judges the deletions of Machines by the stock controllers, and records those of a health check
// that it lets through. The health check and the MachineSet controller share one user, so only the facts tell them apart.
package deleteguard

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/action"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

// readsTimeout leaves time to write the record and to answer, within the webhook's timeout.
const readsTimeout = 2 * time.Second

// API is what this package needs of the cluster.
type API interface {
	Policy(ctx context.Context) (*fleet.Policy, error)
	MachineSet(ctx context.Context, name string) (*fleet.MachineSet, error)
	CountMachines(ctx context.Context, set *fleet.MachineSet) (count int, marked []string, err error)
	Node(ctx context.Context, name string) (*fleet.Node, error)
	Repairs(ctx context.Context) (fleet.Listing[*fleet.Repair], error)
	CreateRepair(ctx context.Context, r *fleet.Repair) (*fleet.Repair, error)
	DeleteRepair(ctx context.Context, r fleet.Meta) error
}

// Guard runs on every replica.
type Guard struct {
	API   API
	View  *fleet.View
	Clock clock.PassiveClock
}

// Judge takes the Machine as the API server has it. After an error the deletion must be let through.
func (g *Guard) Judge(ctx context.Context, m *fleet.Machine, dryRun bool) (decide.Refusal, error) {
	var facts *decide.MachineFacts
	g.View.Read(func(f *fleet.Fleet) { facts = decide.FactsOf(f, m) })
	// Our watches may be behind the check's, so it is enough that a timeout runs.
	byCheck := !facts.Forecast.Due.IsZero() && facts.Forecast.Outcome != assess.Paused
	// Most deletions are scale-downs of healthy Machines, and cost no call.
	if m.Deleting() || !byCheck && facts.CheckDelete(g.Clock.Now()).Rule == "" {
		return decide.Refusal{}, nil
	}
	facts, scaleDown, err := g.current(ctx, facts)
	if err != nil || scaleDown {
		return decide.Refusal{}, err
	}
	now := g.Clock.Now()
	refusal := facts.CheckDelete(now)
	if refusal.Keeps() && !dryRun {
		g.noteRefusal(facts, now)
	}
	if refusal.Stands() || dryRun || !byCheck || facts.Set == nil || facts.Set.Deleting {
		return refusal, nil
	}
	record := facts.CheckDeleteRecord(now)
	if err = g.record(ctx, record, now); err != nil {
		if unpaced := facts.RefusalIfUnrecorded(record); unpaced.Stands() {
			return unpaced, nil
		}
	}
	return refusal, err
}

// noteRefusal goes by the forecast, since a request does not say which check it is from.
func (g *Guard) noteRefusal(facts *decide.MachineFacts, now time.Time) {
	g.View.Write(func(f *fleet.Fleet) {
		if h := f.Checks.Get(facts.Forecast.Check); h != nil {
			f.NoteRefusal(fleet.NewRefusal(facts.Machine, h, now))
		}
	})
}

// current prefers live reads. If one fails, watches that have not stalled answer in its place: the stock controller
// retries a refused deletion for ever, so one bad moment would otherwise cost the Machine.
func (g *Guard) current(ctx context.Context, watched *decide.MachineFacts) (_ *decide.MachineFacts, scaleDown bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, readsTimeout)
	defer cancel()
	live, scaleDown, err := g.reread(ctx, watched)
	if err == nil {
		return live, scaleDown, nil
	}
	g.View.Read(func(f *fleet.Fleet) {
		if len(f.Stalled()) == 0 {
			set := f.SetOf(watched.Machine)
			scaleDown, err = set != nil && !set.Deleting && assess.PoolOf(f, set).Kept > set.Replicas, nil
		}
	})
	return watched, scaleDown, err
}

// readSet returns nil if no set controls the Machine. One that is being deleted scales nothing: the garbage collector
// deletes its Machines, as another user, unless they are to be orphaned.
func (g *Guard) readSet(ctx context.Context, m *fleet.Machine) (set *fleet.MachineSet, scaleDown bool, err error) {
	if set, err = g.API.MachineSet(ctx, m.Set); err != nil || set == nil || set.UID != m.SetUID {
		return nil, false, err
	}
	if set.Deleting {
		return set, false, nil
	}
	count, marked, err := g.API.CountMachines(ctx, set)
	// The set's controller takes the marked Machines first, and with them those that have an error.
	if !slices.Contains(marked, m.Name) && !m.Failed() {
		count -= len(marked)
	}
	return set, count > set.Replicas, err
}

// reread reads live all that another replica's watches could know better.
func (g *Guard) reread(ctx context.Context, watched *decide.MachineFacts) (_ *decide.MachineFacts, scaleDown bool, err error) {
	facts, m := *watched, watched.Machine
	if facts.Set, scaleDown, err = g.readSet(ctx, m); err != nil || scaleDown {
		return nil, scaleDown, err
	}
	if facts.FirstRollout {
		// Its end must take effect at once.
		policy, err := g.API.Policy(ctx)
		if err != nil {
			return nil, false, err
		}
		facts.FirstRollout = policy == nil || decide.OnlyWatches(policy.Config)
	}
	names := []string{m.NodeRef}
	for _, n := range []*fleet.Node{facts.Node, facts.Namesake} {
		if n != nil && !slices.Contains(names, n.Name) {
			names = append(names, n.Name)
		}
	}
	nodes := make([]*fleet.Node, len(names))
	for i, name := range names {
		if nodes[i], err = g.API.Node(ctx, name); err != nil {
			return nil, false, err
		}
	}
	facts.Node, facts.Namesake = assess.SortNodes(m, nodes...)
	// Another replica may have just let through the deletion that this one must wait for, or have begun a fence.
	if facts.Node == nil && m.NodeRef == "" || (facts.Storm.Many != "" || facts.MayBeFenced()) && !facts.CheckDelete(g.Clock.Now()).Stands() {
		err = g.View.ReloadRepairs(ctx, g.API.Repairs)
	}
	g.View.Read(func(f *fleet.Fleet) { watched = facts.WithLimits(f) })
	return watched, false, err
}

// record writes the Repair as pending, before the deletion. The leader settles it once the Machine shows the deletion.
func (g *Guard) record(ctx context.Context, spec v1alpha1.RepairSpec, now time.Time) error {
	a, err := action.Named(spec.Action)
	if err != nil {
		return err
	}
	record := &fleet.Repair{Meta: fleet.Meta{Name: a.RecordName(spec)}, Created: now, Spec: spec}
	record.Status.Outcome = v1alpha1.OutcomePending
	var old *fleet.Repair
	g.View.Read(func(f *fleet.Fleet) { old = f.Repairs.Get(record.Name) })
	if old != nil && !old.UnderWay() {
		// An earlier try was stopped by something else.
		if err := g.API.DeleteRepair(ctx, old.Meta); err != nil {
			return err
		}
	}
	stored, err := g.API.CreateRepair(ctx, record)
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	if err == nil {
		g.View.Write(func(f *fleet.Fleet) { f.Repairs.Put(stored) })
	}
	return err
}
