package report

import (
	"context"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/history"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/retry"
	"github.com/machineguard/machineguard/internal/when"
)

// The job has two keys, so that a first look never waits for the list of a large namespace.
const (
	keyNotice = "notice"
	keyFollow = "follow"
)

const (
	firstLooksAtOnce = 10
	// The pause after each later read holds them to 10 a second, and to 500 pods a second, however much is lost.
	pausePerRead = 100 * time.Millisecond
	pausePerPod  = 2 * time.Millisecond
)

// workloads reads the pods of silent Nodes, and then those that may be their successors. It makes no other read.
type workloads struct {
	Reporter
	job *job.Job
	// hasNews is called when the history has something to take.
	hasNews func()

	// Only the key that follows uses these.
	pausedUntil time.Time
	failures    retry.Backoff

	mu       sync.Mutex
	follower history.Follower
	gauge    poolGauge
}

func newWorkloads(r Reporter) *workloads {
	w := &workloads{Reporter: r}
	w.job = &job.Job{Name: "workloads", Workers: 2, Sweep: func() []string { return []string{keyNotice} }, Run: w.run}
	return w
}

func (w *workloads) run(ctx context.Context, key string) time.Time {
	if key == keyNotice {
		return w.notice(ctx)
	}
	return w.follow(ctx)
}

// with is the only way to the follower.
func (w *workloads) with(use func(*fleet.Fleet, *history.Follower, time.Time)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.View.Read(func(f *fleet.Fleet) { use(f, &w.follower, w.Clock.Now()) })
}

func (w *workloads) notice(ctx context.Context) (again time.Time) {
	var nodes []string
	w.with(func(f *fleet.Fleet, follower *history.Follower, now time.Time) {
		again = follower.See(f, now)
		nodes = follower.FirstLooks(firstLooksAtOnce)
		if _, due := follower.NextRead(now); !due.IsZero() {
			w.job.Wake(keyFollow)
		}
		w.show(f, follower)
	})
	for _, node := range nodes {
		// The Lease comes first, since it goes with its Node. Without it the entry says that its beginning is not known.
		lease, err := w.API.Lease(ctx, node)
		w.logFailure(ctx, err)
		w.with(func(_ *fleet.Fleet, follower *history.Follower, _ time.Time) { follower.SeeLease(node, lease) })
		_, err = w.read(ctx, history.Read{Node: node})
		w.logFailure(ctx, err)
		again = w.Clock.Now()
	}
	return again
}

func (w *workloads) follow(ctx context.Context) time.Time {
	var next history.Read
	var due time.Time
	w.with(func(_ *fleet.Fleet, follower *history.Follower, now time.Time) { next, due = follower.NextRead(now) })
	if due.IsZero() {
		return due
	}
	if due = when.Latest(due, w.pausedUntil, w.failures.At); w.Clock.Now().Before(due) {
		return due
	}
	pods, err := w.read(ctx, next)
	w.logFailure(ctx, err)
	w.failures.Note(err, w.Clock.Now())
	w.pausedUntil = w.Clock.Now().Add(pausePerRead + time.Duration(pods)*pausePerPod)
	return w.pausedUntil
}

// read returns how many pods the API server sent.
func (w *workloads) read(ctx context.Context, what history.Read) (sent int, err error) {
	var pods []history.Pod
	take := func(page []corev1.Pod) {
		pods = history.AppendPods(pods, page)
		sent += len(page)
	}
	asked := w.Clock.Now()
	if what.Node != "" {
		err = w.API.PodsOn(ctx, what.Node, take)
	} else {
		err = w.API.PodsIn(ctx, what.Namespace, take)
	}
	w.with(func(f *fleet.Fleet, follower *history.Follower, now time.Time) {
		follower.Tried(what, now)
		if err == nil {
			follower.SeePods(f, what, pods, asked)
			w.show(f, follower)
		}
	})
	return sent, err
}

func (w *workloads) logFailure(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "stranded workloads may be missing from the metrics and the history")
	}
}

func (w *workloads) show(f *fleet.Fleet, follower *history.Follower) {
	counts := follower.Stranded()
	for set := range f.Sets.All() {
		counts[set.Name] += 0 // A healthy pool has a series too.
	}
	w.gauge.set(f, metrics.StrandedPods, counts)
	if follower.HasNews() {
		w.hasNews()
	}
}

func (w *workloads) inherit(stored []v1alpha1.HistoryEntry, now time.Time) {
	w.with(func(_ *fleet.Fleet, follower *history.Follower, _ time.Time) { follower.Inherit(stored, now) })
	w.job.Wake(keyNotice)
}

func (w *workloads) takeNews() (news []v1alpha1.HistoryEntrySpec) {
	w.with(func(_ *fleet.Fleet, follower *history.Follower, _ time.Time) { news = follower.TakeNews() })
	return news
}
