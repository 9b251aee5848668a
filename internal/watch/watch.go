// Package watch fills the fleet from the API server: once, or for as long as a replica runs.
package watch

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/retry"
)

const (
	// Each watch asks the API server to end it after watchLength. That end is the only sign of life on a quiet kind,
	// so a watch that is still open watchSlack later has stalled.
	watchLength = 30 * time.Second
	watchSlack  = 15 * time.Second
	// trialLength is that of the first watch after a failure, so that a recovery shows soon.
	trialLength = 2 * time.Second

	relistInitial, relistMax = 250 * time.Millisecond, 15 * time.Second
)

var (
	errEndedEarly = errors.New("the watch ended early")
	errOverdue    = errors.New("the watch has stopped delivering")
)

// Watcher keeps a View current. It runs on every replica, because admission needs the fleet too.
//
// It uses neither informers, which keep a second copy of every object, nor reflectors, which resume a broken watch where
// it stopped. After etcd is restored that place is in the future, and the watch stays silent. So every break means a new list.
type Watcher struct {
	View      *fleet.View
	client    client.WithWatch
	namespace string
	// listed has the kinds that have been listed. The View guards it.
	listed map[string]bool
}

// New returns a Watcher whose View is not synced yet.
func New(c client.WithWatch, namespace string) *Watcher {
	view := fleet.NewEmptyView()
	view.Write(func(f *fleet.Fleet) { f.DateBy(clock.RealClock{}) })
	return &Watcher{View: view, client: c, namespace: namespace, listed: map[string]bool{}}
}

func (w *Watcher) noteListed(f *fleet.Fleet, kind string) {
	w.listed[kind] = true
	lacking := len(kinds) - len(w.listed)
	if !w.listed[fleet.KindRepair] {
		lacking--
	}
	if !w.listed[fleet.KindState] && f.Policy() != nil {
		lacking--
	}
	if lacking == 0 {
		w.View.SetListed(len(w.listed) == len(kinds))
	}
}

// Start watches until ctx ends.
func (w *Watcher) Start(ctx context.Context) error {
	var running sync.WaitGroup
	for _, k := range kinds {
		running.Go(func() { k.watch(ctx, w) })
	}
	running.Go(func() { w.watchNodeChecks(ctx) })
	running.Wait()
	return nil
}

// NeedLeaderElection implements manager.LeaderElectionRunnable.
func (*Watcher) NeedLeaderElection() bool { return false }

// mirror keeps one Table current.
type mirror[O client.Object, T fleet.Fact] struct {
	source[O, T]
	*Watcher

	version string
	// untyped is true while an object of the kind cannot be decoded, which would end a typed watch.
	untyped bool
	// failures counts the breaks since a watch last worked.
	failures int
}

func (s source[O, T]) watch(ctx context.Context, w *Watcher) {
	m := &mirror[O, T]{source: s, Watcher: w}
	m.setFailures(0)
	for {
		err := m.follow(ctx)
		if ctx.Err() != nil {
			return
		}
		log.FromContext(ctx).Error(err, "listing again; no action is taken meanwhile", "kind", s.kind.Kind)
		m.setFailures(m.failures + 1)
		m.pause(ctx)
	}
}

// follow lists, and then watches until something breaks.
func (m *mirror[O, T]) follow(ctx context.Context) error {
	err := m.relist(ctx)
	for err == nil {
		err = m.watchOnce(ctx)
	}
	return err
}

func (m *mirror[O, T]) pause(ctx context.Context) {
	select {
	case <-ctx.Done():
	case <-time.After(retry.Doubled(relistInitial, m.failures-1, relistMax)):
	}
}

func (m *mirror[O, T]) setFailures(n int) {
	m.failures = n
	m.View.Write(func(f *fleet.Fleet) { f.SetStalled(m.kind.Kind, n > 0) })
	metrics.WatchStalled.WithLabelValues(m.kind.Kind).Set(float64(min(n, 1)))
}

func (m *mirror[O, T]) relist(ctx context.Context) error {
	var before fleet.Snapshot[T]
	m.View.Read(func(f *fleet.Fleet) { before = m.table(f).Snapshot() })
	listing, err := m.list(ctx, m.client, m.namespace)
	if err != nil {
		return err
	}
	m.version, m.untyped = listing.Version, len(listing.Unreadable) > 0
	m.View.Write(func(f *fleet.Fleet) {
		m.table(f).Replace(listing, before)
		if !m.optional {
			m.noteListed(f, m.kind.Kind)
		}
	})
	return nil
}

// watchOnce returns nil if the API server ended the watch when it was asked to.
func (m *mirror[O, T]) watchOnce(ctx context.Context) error {
	length, list := watchLength, m.newList()
	if m.failures > 0 {
		length = trialLength
	}
	if m.untyped {
		list = untypedList(m.kind)
	}
	start := time.Now()
	ctx, cancel := context.WithTimeout(ctx, length+watchSlack)
	defer cancel()
	options := m.scope(m.namespace)
	options.Raw = &metav1.ListOptions{ResourceVersion: m.version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(length.Seconds()))}
	w, err := m.client.Watch(ctx, list, options)
	if err != nil {
		return err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		if event.Type == apiwatch.Error && ctx.Err() == nil {
			return apierrors.FromObject(event.Object)
		}
		if object, ok := event.Object.(client.Object); ok {
			m.apply(event.Type, object)
		}
	}
	switch {
	case ctx.Err() != nil:
		return errOverdue
	case time.Since(start) < length-time.Second:
		return errEndedEarly
	}
	m.setFailures(0)
	return nil
}

func (m *mirror[O, T]) apply(change apiwatch.EventType, object client.Object) {
	m.version = object.GetResourceVersion()
	switch change {
	case apiwatch.Deleted:
		m.View.Write(func(f *fleet.Fleet) { m.table(f).Delete(object.GetName(), m.version) })
	case apiwatch.Added, apiwatch.Modified:
		row, bad := m.read(object)
		m.View.Write(func(f *fleet.Fleet) {
			if bad != nil {
				m.table(f).PutUnreadable(*bad)
			} else {
				m.table(f).Put(row)
			}
		})
	}
}
