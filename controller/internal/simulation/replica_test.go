package simulation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/controller/internal/leader"
	"github.com/machineguard/machineguard/controller/internal/simulation/world"
	"github.com/machineguard/machineguard/internal/fleet"
)

var quiet = log.IntoContext(context.Background(), logr.Discard())

// replica is one leader, from its take-over until it is killed. It runs the jobs when job.Runner would, one at a time.
type replica struct {
	*leader.Leader
	cluster *cluster
	view    *fleet.View
	changes <-chan struct{}
	sweeps  []sweep
	queue   []queued

	// backlog is what the watches have yet to deliver.
	backlog []*world.Server
	policy  *v1alpha1.GuardPolicy
	pools   []int
	// stalledAt is when the watches stopped delivering; zero while they work.
	stalledAt world.Time
	began     world.Time
}

// sweep is the state of one job's sweeps.
type sweep struct {
	job      *job.Job
	wanted   bool
	earliest world.Time
}

type queued struct {
	job *job.Job
	key string
	at  world.Time
}

// fakeClock reads the world's time.
type fakeClock struct{ world *world.World }

func (c fakeClock) Now() time.Time                  { return epoch.Add(c.world.Now) }
func (c fakeClock) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// takeOver starts a leader whose watch has missed every Repair, so that it knows only those that it reads itself.
// The history is left out and, unless it is to report, so are the two other jobs that only report.
func takeOver(c *cluster, reports bool) (*replica, error) {
	c.crashed = false
	r := &replica{cluster: c, began: c.Now, view: fleet.NewView(fleet.New()), backlog: slices.Clone(c.Servers), pools: make([]int, len(c.Pools))}
	r.view.Write(func(f *fleet.Fleet) { f.DateBy(fakeClock{c.World}) })
	r.changes = r.view.Changes()
	r.deliver()
	parts := leader.Parts{API: c, View: r.view, Events: &record.FakeRecorder{}, Audit: c.audit, Clock: fakeClock{c.World}, Namespace: namespace}
	if c.Credentials != world.NoCredentials {
		parts.Cloud = c
	}
	r.Leader = leader.New(parts)
	for _, j := range r.Jobs {
		if j.Name != "history" && (reports || j.Name != "policy-status" && j.Name != "report") {
			r.sweeps = append(r.sweeps, sweep{job: j})
		}
	}
	return r, r.TakeOver(quiet)
}

// stallNoticed is how long a replica takes, at worst, to find that its watches have stalled.
const stallNoticed = 45 * time.Second

// watch passes the cluster's changes on to the view, unless the watches are stalled. It says when to call it again.
func (r *replica) watch() world.Time {
	c := r.cluster
	r.backlog = append(r.backlog, c.TakeChanged()...)
	if !c.Active(world.WatchesStall) {
		r.deliver()
		return r.watchLeases()
	}
	if r.stalledAt = cmp.Or(r.stalledAt, c.Now); c.Now < r.stalledAt+stallNoticed {
		return r.stalledAt + stallNoticed
	}
	r.view.Write(func(f *fleet.Fleet) { f.SetStalled(fleet.KindMachine, true) })
	return world.Forever
}

// leaseLateAfter is when the watch of the Leases finds one late.
const leaseLateAfter = 13 * time.Second

// watchLeases says when the next Lease will be late.
func (r *replica) watchLeases() world.Time {
	c, next := r.cluster, world.Forever
	if c.Credentials == world.NoCredentials {
		return next
	}
	late := map[string]fleet.LateLease{}
	for s, renewed := range c.SilentKubelets() {
		if seen := max(renewed, r.began); c.Now < seen+leaseLateAfter {
			next = min(next, seen+leaseLateAfter)
		} else {
			late[s.Name] = fleet.LateLease{Version: strconv.Itoa(c.LeaseRenewals(s)), Since: epoch.Add(seen)}
		}
	}
	r.view.Write(func(f *fleet.Fleet) { f.SetLate(late) })
	return next
}

func (r *replica) deliver() {
	c := r.cluster
	r.view.Write(func(f *fleet.Fleet) {
		for _, s := range r.backlog {
			mirror(&f.Machines, s.Name, c.machineFacts(s))
			mirror(&f.Nodes, s.Name, nodeFacts(s))
		}
		for i := range c.Pools {
			if p := &c.Pools[i]; r.pools[i] != p.Version+1 {
				r.pools[i] = p.Version + 1
				if f.Sets.Put(c.setFacts(p)); p.CheckPercent != 0 {
					f.Checks.Put(checkFacts(p))
				}
			}
		}
		if r.policy != c.policy {
			r.policy = c.policy
			if policy, _ := c.Policy(quiet); policy == nil && r.stalledAt != 0 {
				f.Policies.Replace(fleet.Listing[*fleet.Policy]{}, f.Policies.Snapshot())
			} else {
				mirror(&f.Policies, v1alpha1.PolicyName, policy)
			}
		}
		f.SetStalled(fleet.KindMachine, false)
	})
	r.backlog, r.stalledAt = r.backlog[:0], 0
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

// add keeps one entry for each key, at the earliest time asked for.
func (r *replica) add(j *job.Job, key string, at world.Time) {
	for i := range r.queue {
		if q := &r.queue[i]; q.job == j && q.key == key {
			q.at = min(q.at, at)
			return
		}
	}
	r.queue = append(r.queue, queued{j, key, at})
}

// work runs all that is due, and says when there is more.
func (r *replica) work() (next world.Time, err error) {
	now := r.cluster.Now
	for round := 0; !r.cluster.crashed; round++ {
		if round > 100 {
			return 0, fmt.Errorf("at %s the jobs keep waking each other", now-world.Start)
		}
		next = r.fillQueue(now)
		ran := false
		for i := 0; i < len(r.queue) && !r.cluster.crashed; i++ {
			q := r.queue[i]
			if q.at > now {
				next = min(next, q.at)
				continue
			}
			r.queue, ran = slices.Delete(r.queue, i, i+1), true
			i--
			if again := q.job.Run(quiet, q.key); !again.IsZero() {
				r.add(q.job, q.key, max(again.Sub(epoch), now+time.Millisecond))
			}
		}
		if !ran {
			return next, nil
		}
	}
	return now, nil
}

// fillQueue adds the woken keys and those of the sweeps that are due, and says when the next sweep is.
func (r *replica) fillQueue(now world.Time) (next world.Time) {
	var changed bool
	select {
	case <-r.changes:
		changed = true
	default:
	}
	next = world.Forever
	for i := range r.sweeps {
		s := &r.sweeps[i]
		keys := s.job.TakeWoken()
		s.wanted = s.job.Sweep != nil && (s.wanted || changed)
		if s.wanted && s.earliest <= now {
			swept := s.job.Sweep()
			keys, s.wanted, s.earliest = append(keys, swept...), false, now+job.SweepPause(len(swept))
		} else if s.wanted {
			next = min(next, s.earliest)
		}
		for _, key := range keys {
			r.add(s.job, key, now)
		}
	}
	return next
}
