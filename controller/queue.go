package controller

import (
	"context"
	"strings"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/machineguard/machineguard/internal/fleet"
)

const (
	workers             = 16
	sweepPause          = 200 * time.Millisecond
	sweepPausePerObject = 2 * time.Millisecond
)

func (r *reconciler) addTo(mgr manager.Manager) error {
	c, err := controller.NewTyped(strings.ToLower(r.kind), mgr, controller.TypedOptions[string]{
		Reconciler:              r,
		MaxConcurrentReconciles: workers,
	})
	if err != nil {
		return err
	}
	return c.Watch(source.TypedFunc[string](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[string]) error {
		r.enqueue = queue.Add
		go r.follow(ctx, sweepPause, nil, r.sweep)
		return nil
	}))
}

// sweep queues every object in trouble. Storms and limits tie them together, so any change may bear on any of them.
func (r *reconciler) sweep(ctx context.Context) time.Time {
	var names []string
	r.View.Read(func(f *fleet.Fleet) { names = r.candidates(f) })
	// Those that were in trouble come too, so that they can be forgotten.
	for _, name := range append(names, r.files.names()...) {
		r.enqueue(name)
	}
	// The more there are, the rarer the sweeps, which bounds their share of the CPU. Deadlines have timers of their own.
	await(ctx, time.After(time.Duration(len(names))*sweepPausePerObject))
	return time.Time{}
}
