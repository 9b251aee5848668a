// Package reconcile takes an object in trouble from its facts, through one observation and a verdict, to the action.
// Machines and Nodes differ only in their source of facts.
package reconcile

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/controller/internal/records"
	"github.com/machineguard/machineguard/controller/internal/report"
	"github.com/machineguard/machineguard/internal/action"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/observe"
	"github.com/machineguard/machineguard/internal/retry"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

const workers = 16

// errSuperseded is a source's word that the object is gone or has become another. The watches will tell what followed.
var errSuperseded = errors.New("the object is gone or has another owner")

// source gives the facts of one kind of object. Its functions return new facts, and change none that they are given.
type source[F decide.Facts] struct {
	kind string
	// troubled names the objects that gather may have facts for.
	troubled func(*fleet.Fleet) []string
	// gather takes an object's facts from the watches. It returns nil if there is nothing to decide.
	gather func(f *fleet.Fleet, name string) F
	// rereadAll reads the facts live, the Node last so that it is the freshest. rereadNode reads only the Node.
	rereadAll, rereadNode reread[F]
}

// API is what this package needs of the cluster.
type API interface {
	Policy(ctx context.Context) (*fleet.Policy, error)
	MachineSet(ctx context.Context, name string) (*fleet.MachineSet, error)
	Machine(ctx context.Context, name string) (*fleet.Machine, error)
	Node(ctx context.Context, name string) (*fleet.Node, error)
	HealthCheck(ctx context.Context, name string) (*fleet.HealthCheck, error)
	WakeHealthCheck(ctx context.Context, name string, now time.Time) error
	action.Writer
}

// Parts are what the jobs work with.
type Parts struct {
	API API
	// Cloud is nil without one.
	Cloud    cloud.Switch
	View     *fleet.View
	Observer *observe.Observer
	Verdicts *report.Verdicts
	Records  *records.StateKeeper
	Clock    clock.PassiveClock
	// Namespace is the Machines'.
	Namespace string
}

// MachineJob fences silent Machines, replaces lost ones and ends their stuck drains.
func (p Parts) MachineJob() *job.Job {
	return newJob(p, source[*decide.MachineFacts]{
		fleet.KindMachine, decide.TroubledMachines, decide.GatherMachine, p.rereadMachineFacts, p.rereadMachinesNode,
	})
}

// NodeJob releases the pods and volumes of dead instances, and deletes the Nodes that Machines have left behind.
func (p Parts) NodeJob() *job.Job {
	troubled := func(f *fleet.Fleet) []string { return decide.TroubledNodes(f, p.Clock.Now()) }
	gather := func(f *fleet.Fleet, name string) *decide.NodeFacts {
		return decide.GatherNode(f, p.Namespace, name, p.Clock.Now())
	}
	return newJob(p, source[*decide.NodeFacts]{fleet.KindNode, troubled, gather, p.rereadNodeFacts, p.rereadNodeAlone})
}

// kindFacts are the facts of one kind of object.
type kindFacts[F decide.Facts] interface {
	comparable
	decide.Facts
	// WithLimits brings up to date what ties the object to others, which no live read can give.
	WithLimits(*fleet.Fleet) F
}

type reconciler[F kindFacts[F]] struct {
	Parts
	source[F]
	job *job.Job

	// The queue gives each name to one worker at a time, so only the map needs a lock.
	mu      sync.Mutex
	tracked map[string]*tracked
}

// tracked is what is kept of one object from one run to the next.
type tracked struct {
	uid types.UID
	// instance is the one that was observed. A Machine can be given another.
	instance string
	tracker  observe.Tracker
	writes   retry.Backoff
}

func newJob[F kindFacts[F]](parts Parts, from source[F]) *job.Job {
	r := &reconciler[F]{Parts: parts, source: from, tracked: map[string]*tracked{}}
	r.job = &job.Job{Name: strings.ToLower(from.kind), Workers: workers, Sweep: r.sweep, Run: r.run}
	return r.job
}

// sweep names every object in trouble. Storms and limits tie them together, so any change may bear on any of them.
// Those that were in trouble come too, so that they can be forgotten.
func (r *reconciler[F]) sweep() (names []string) {
	r.View.Read(func(f *fleet.Fleet) { names = r.troubled(f) })
	r.mu.Lock()
	names = slices.AppendSeq(names, maps.Keys(r.tracked))
	r.mu.Unlock()
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *reconciler[F]) run(ctx context.Context, name string) time.Time {
	var facts, none F
	r.View.Read(func(f *fleet.Fleet) { facts = r.gather(f, name) })
	if facts == none {
		r.forget(ctx, name)
		return time.Time{}
	}
	t := r.track(facts.Subject(), facts.Evidence().Instance())
	observed := r.Observer.Observe(ctx, facts, &t.tracker)
	v := facts.Decide(observed, r.Clock.Now())
	r.learn(facts, v)
	if r.needsWrite(v) {
		ctx := log.IntoContext(ctx, log.FromContext(ctx).WithValues("kind", r.kind, "name", name))
		v = r.attempt(ctx, facts, t, v)
		r.learn(facts, v)
	}
	if v.AskCloud && t.tracker.Cloud.AskAtOnce() {
		r.job.Wake(name)
	}
	v.Message = v.WithCommand()
	r.Verdicts.Set(ctx, facts.Subject(), v)
	return when.Earliest(v.Revisit, t.tracker.Next())
}

func (r *reconciler[F]) learn(facts F, v decide.Verdict) {
	if v.News != nil {
		r.Records.Learn(facts.Subject(), v.News)
	}
	if v.Forget != nil {
		r.View.Write(func(f *fleet.Fleet) { f.ForgetRemoved(v.Forget) })
	}
}

// attempt carries a verdict out unless the last try failed too lately, and returns the verdict that then stands.
func (r *reconciler[F]) attempt(ctx context.Context, facts F, t *tracked, v decide.Verdict) decide.Verdict {
	if !r.Clock.Now().Before(t.writes.At) {
		live, err := r.carryOut(ctx, facts, t, v)
		t.writes.Note(err, r.Clock.Now())
		if err == nil {
			return live
		}
		if !apierrors.IsConflict(err) {
			log.FromContext(ctx).Error(err, "will try again", "at", t.writes.At)
		}
	}
	v.Revisit = t.writes.At
	// A conflict is the precondition at work: the facts moved on, and the next try reads them.
	if err := t.writes.Err; !apierrors.IsConflict(err) {
		v.State, v.Reason, v.Until, v.Approve = decide.Held, decide.ActionFailed, time.Time{}, ""
		if errors.Is(err, errRead) {
			v.Reason = decide.ReadFailed
		}
		v.Message = cmp.Or(v.Message, v.Lapse) + "; but " + text.Error(err)
	}
	return v
}

func (r *reconciler[F]) track(subject fleet.Ref, instance string) *tracked {
	r.mu.Lock()
	defer r.mu.Unlock()
	t := r.tracked[subject.Name]
	if t == nil || t.uid != subject.UID || t.instance != instance {
		t = &tracked{uid: subject.UID, instance: instance}
		t.tracker.Cloud.Answered = func() { r.job.Wake(subject.Name) }
		r.tracked[subject.Name] = t
	}
	return t
}

func (r *reconciler[F]) forget(ctx context.Context, name string) {
	r.mu.Lock()
	delete(r.tracked, name)
	r.mu.Unlock()
	r.Verdicts.Set(ctx, fleet.Ref{Kind: r.kind, Meta: fleet.Meta{Name: name}}, decide.Verdict{})
}
