package connect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	firstPause   = time.Second
	longestPause = 5 * time.Minute
)

// ThrottledError is a cloud's request to slow down.
type ThrottledError struct {
	Service string
	// RetryAfter is the reply's header of that name, if it had one.
	RetryAfter string
}

func (e *ThrottledError) Error() string { return e.Service + " is limiting our requests" }

// IsThrottled reports whether err is or wraps a ThrottledError.
func IsThrottled(err error) bool {
	var throttled *ThrottledError
	return errors.As(err, &throttled)
}

func (e *ThrottledError) pause() time.Duration {
	if seconds, err := strconv.ParseInt(e.RetryAfter, 10, 32); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if at, err := http.ParseTime(e.RetryAfter); err == nil {
		return time.Until(at)
	}
	return 0
}

// throttle pauses all calls together: they share a quota with the provider, which needs it more.
type throttle struct {
	mu    sync.Mutex
	cause *ThrottledError
	pause time.Duration
	until time.Time
}

// do repeats a throttled call for as long as the pauses fit before ctx's deadline.
func (t *throttle) do(ctx context.Context, call func() (cloud.Instance, error)) (cloud.Instance, error) {
	for {
		if err := t.wait(ctx); err != nil {
			return cloud.Instance{}, err
		}
		instance, err := call()
		t.note(err)
		if !IsThrottled(err) {
			return instance, err
		}
	}
}

func (t *throttle) wait(ctx context.Context) error {
	for {
		t.mu.Lock()
		until, cause := t.until, t.cause
		t.mu.Unlock()
		if !time.Now().Before(until) {
			return nil
		}
		if deadline, _ := ctx.Deadline(); !until.Before(deadline) {
			return pausedUntil(until, cause)
		}
		select {
		case <-time.After(time.Until(until)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// paused returns an error during a pause.
func (t *throttle) paused() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if time.Now().Before(t.until) {
		return pausedUntil(t.until, t.cause)
	}
	return nil
}

func pausedUntil(until time.Time, cause *ThrottledError) error {
	return fmt.Errorf("%w; the next is due at %s", cause, text.Time(until))
}

// note takes the result of a call.
func (t *throttle) note(result error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Calls that were already under way when a pause began neither double it nor end it.
	if time.Now().Before(t.until) {
		return
	}
	var cause *ThrottledError
	if !errors.As(result, &cause) {
		t.pause = 0
		return
	}
	t.pause = min(max(2*t.pause, firstPause, cause.pause()), longestPause)
	t.cause, t.until = cause, time.Now().Add(t.pause)
}
