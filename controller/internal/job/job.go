// Package job says when the leader's work runs. A Job names its own wake-ups and starts no goroutine, so that the
// Runner can run it on the wall clock and a test on a fake one.
package job

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// RetryPause is the wait after a failed call.
const RetryPause = 5 * time.Second

// Job is work that is split by key. No key is run twice at once.
type Job struct {
	Name    string
	Workers int
	// Sweep lists the keys to run after the fleet has changed. It is nil for a job that is only woken.
	Sweep func() []string
	// Run does the work for one key. It returns when to run it again although nothing has changed; zero for never.
	Run func(ctx context.Context, key string) time.Time

	mu    sync.Mutex
	woken []string
	// wakes tells the Runner that there are woken keys. It is nil without one.
	wakes chan struct{}
}

// SweepPause is the least time from a sweep of so many keys to the next. It merges bursts of changes, and bounds the
// sweeps' share of the CPU however many objects are in trouble. Deadlines do not wait for it: Run returns them.
func SweepPause(keys int) time.Duration {
	return 200*time.Millisecond + time.Duration(keys)*2*time.Millisecond
}

// Wake has a key run soon. Any goroutine may call it.
func (j *Job) Wake(key string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.woken = append(j.woken, key)
	select {
	case j.wakes <- struct{}{}:
	default:
	}
}

// TakeWoken returns the keys that were woken since it was last called.
func (j *Job) TakeWoken() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	keys := j.woken
	j.woken = nil
	return keys
}

// Single makes a job of one key, its name, that runs after any change and at most once in a pause.
func Single(name string, c clock.PassiveClock, pause time.Duration, step func(context.Context) time.Time) *Job {
	keys := []string{name}
	var earliest time.Time
	return &Job{Name: name, Workers: 1, Sweep: func() []string { return keys }, Run: func(ctx context.Context, _ string) time.Time {
		if c.Now().Before(earliest) {
			return earliest
		}
		next := step(ctx)
		earliest = c.Now().Add(pause)
		return next
	}}
}
