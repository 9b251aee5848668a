package controller

import (
	"context"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/manager"
)

const (
	// retryPause follows a failed call.
	retryPause = 5 * time.Second
	// callTimeout bounds a batch of API calls, and so the age of the facts that an action rests on.
	callTimeout = 10 * time.Second
)

// await reports whether c became ready before ctx ended.
func await[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

// loop makes a job of follow.
func (s *shared) loop(pause time.Duration, wake <-chan struct{}, step func(context.Context) time.Time) manager.RunnableFunc {
	return func(ctx context.Context) error {
		s.follow(ctx, pause, wake, step)
		return nil
	}
}

// follow calls step after the fleet changes, after wake is signalled, and at the time that step last returned.
// The pause between calls merges bursts.
func (s *shared) follow(ctx context.Context, pause time.Duration, wake <-chan struct{}, step func(context.Context) time.Time) {
	if !await(ctx, s.ready) {
		return
	}
	changes := s.View.Changes()
	var timer <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-changes:
		case <-wake:
		case <-timer:
		}
		timer = nil
		if next := step(ctx); !next.IsZero() {
			timer = time.After(time.Until(next))
		}
		if !await(ctx, time.After(pause)) {
			return
		}
	}
}
