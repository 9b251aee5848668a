package job

import (
	"context"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/machineguard/machineguard/internal/fleet"
)

// Runner runs each job as a controller of a manager, which starts them when this replica leads.
type Runner struct {
	Manager manager.Manager
	View    *fleet.View
	Clock   clock.Clock
	// Ready holds every job back until it is closed.
	Ready <-chan struct{}
}

type queue = workqueue.TypedRateLimitingInterface[string]

// Add registers a job.
func (r Runner) Add(j *Job) error {
	// A failure is no error here: it is part of the verdict, where operators see it.
	run := reconcile.TypedFunc[string](func(ctx context.Context, key string) (reconcile.Result, error) {
		if next := j.Run(ctx, key); !next.IsZero() {
			return reconcile.Result{RequeueAfter: max(next.Sub(r.Clock.Now()), time.Millisecond)}, nil
		}
		return reconcile.Result{}, nil
	})
	c, err := controller.NewTyped(j.Name, r.Manager, controller.TypedOptions[string]{Reconciler: run, MaxConcurrentReconciles: j.Workers})
	if err != nil {
		return err
	}
	j.wakes = make(chan struct{}, 1)
	return c.Watch(source.TypedFunc[string](func(ctx context.Context, q queue) error {
		go r.feed(ctx, q, j.wakes, j.TakeWoken, func(int) time.Duration { return 0 })
		if j.Sweep != nil {
			go r.feed(ctx, q, r.View.Changes(), j.Sweep, SweepPause)
		}
		return nil
	}))
}

// feed queues keys after each signal, and then pauses.
func (r Runner) feed(ctx context.Context, q queue, signal <-chan struct{}, keys func() []string, pause func(keys int) time.Duration) {
	for more := Await(ctx, r.Ready); more && Await(ctx, signal); {
		batch := keys()
		for _, key := range batch {
			q.Add(key)
		}
		more = Await(ctx, r.Clock.After(pause(len(batch))))
	}
}

// Await reports whether c became ready before ctx ended.
func Await[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}
