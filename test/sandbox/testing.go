package sandbox

import (
	"testing"
	"time"
)

// StartForTest starts a cluster that stops when the test ends. A race or crash in machineguard fails the test, and a
// failed test keeps the logs.
func StartForTest(t testing.TB, opts Options) *Cluster {
	t.Helper()
	c, err := Start(t.Context(), opts)
	Must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			c.KeepFiles()
			t.Logf("the sandbox's logs are in %s", c.Dir)
			for _, r := range c.Replicas() {
				t.Logf("%s ends:\n%s", r.LogPath, lastLines(r.Logs(), 20))
			}
		}
		if err := c.Stop(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually ends the test unless check returns nil within 5 minutes. what completes "waiting for".
func Eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	Must(t, Until(t.Context(), what, check))
}

// Consistently ends the test unless check returns nil for the whole time.
func Consistently(t testing.TB, d time.Duration, what string, check func() error) {
	t.Helper()
	for start := time.Now(); ; time.Sleep(500 * time.Millisecond) {
		if err := check(); err != nil {
			t.Fatalf("expected %s for %s, but after %s: %v", what, d, time.Since(start).Round(time.Second), err)
		}
		if time.Since(start) >= d {
			return
		}
	}
}
