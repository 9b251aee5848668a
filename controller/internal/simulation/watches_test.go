package simulation

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/world"
)

// watches keep one replica's view. They are a moment behind the world, which settles between two deliveries.
type watches struct {
	cluster *cluster
	view    *fleet.View
	// backlog is what they have yet to deliver, and repairsSeen how much of the cluster's repairLog they have.
	backlog     []*world.Server
	repairsSeen int
	policy      *fleet.Policy
	state       *fleet.StoredState
	pools       []int
	// stalledAt is when they stopped delivering; zero while they work.
	stalledAt world.Time
}

func startWatches(c *cluster) *watches {
	w := &watches{cluster: c, view: fleet.NewView(fleet.New()), backlog: slices.Clone(c.Servers), pools: make([]int, len(c.Pools))}
	w.view.Write(func(f *fleet.Fleet) { f.DateBy(fakeClock{c.World}) })
	w.deliver()
	return w
}

// stallNoticed is how long a replica takes, at worst, to find that its watches have stalled.
const stallNoticed = 45 * time.Second

// watch passes the cluster's changes on to the view, unless the watches are stalled. It says when to call it again.
func (w *watches) watch(changed []*world.Server) world.Time {
	c := w.cluster
	w.backlog = append(w.backlog, changed...)
	if !c.Active(world.WatchesStall) {
		w.deliver()
		return world.Forever
	}
	w.stalledAt = cmp.Or(w.stalledAt, c.Now)
	if c.Now < w.stalledAt+stallNoticed {
		return w.stalledAt + stallNoticed
	}
	w.view.Write(func(f *fleet.Fleet) { f.SetStalled(fleet.KindMachine, true) })
	return world.Forever
}

// leaseLateAfter is when the watch of the Leases finds one late.
const leaseLateAfter = 13 * time.Second

// watchLeases says when the next Lease will be late. It has listed them since a time.
func (w *watches) watchLeases(since world.Time) world.Time {
	c, next := w.cluster, world.Forever
	if c.Credentials == world.NoCredentials || c.Active(world.WatchesStall) || c.ReadFails(world.LeaseRead) {
		return next
	}
	late := map[string]fleet.LateLease{}
	for s, renewed := range c.SilentKubelets() {
		if seen := max(renewed, since); c.Now < seen+leaseLateAfter {
			next = min(next, seen+leaseLateAfter)
		} else {
			late[s.Name] = fleet.LateLease{Version: strconv.Itoa(c.LeaseRenewals(s)), Since: epoch.Add(seen)}
		}
	}
	w.view.Write(func(f *fleet.Fleet) {
		f.SetLate(late)
		f.NoteLateness(slices.Collect(maps.Keys(late)), epoch.Add(c.Now))
	})
	return next
}

func (w *watches) deliver() {
	c := w.cluster
	w.view.Write(func(f *fleet.Fleet) {
		for _, s := range w.backlog {
			mirror(&f.Machines, s.Name, c.machineFacts(s))
			mirror(&f.Nodes, s.Name, nodeFacts(s))
		}
		for _, name := range c.repairLog[w.repairsSeen:] {
			mirror(&f.Repairs, name, c.repairs[name])
		}
		if w.state != c.state {
			f.States.Put(c.state)
		}
		w.deliverPools(f)
		w.deliverPolicy(f)
		f.SetStalled(fleet.KindMachine, false)
	})
	w.backlog, w.repairsSeen, w.state, w.stalledAt = w.backlog[:0], len(c.repairLog), c.state, 0
}

func (w *watches) deliverPools(f *fleet.Fleet) {
	for i := range w.cluster.Pools {
		p := &w.cluster.Pools[i]
		if w.pools[i] == p.Version+1 {
			continue
		}
		w.pools[i] = p.Version + 1
		f.Sets.Put(w.cluster.setFacts(p))
		if p.HasCheck() {
			f.Checks.Put(checkFacts(p))
		}
	}
}

func (w *watches) deliverPolicy(f *fleet.Fleet) {
	switch policy := w.cluster.policyFacts; {
	case w.policy == policy:
	case policy == nil && w.stalledAt != 0:
		f.Policies.Replace(fleet.Listing[*fleet.Policy]{}, f.Policies.Snapshot())
	default:
		mirror(&f.Policies, v1alpha1.PolicyName, policy)
	}
	w.policy = w.cluster.policyFacts
}

type table[T any] interface {
	Put(row *T)
	Delete(name, asOf string)
}

func mirror[T any](t table[T], name string, row *T) {
	if row == nil {
		t.Delete(name, "")
	} else {
		t.Put(row)
	}
}
