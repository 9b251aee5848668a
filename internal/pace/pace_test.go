package pace

import (
	"testing"
	"time"
)

func TestAQuietRecordIsForgottenAndStartsAnew(t *testing.T) {
	var w Writer[string]
	now := time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)
	waitAfterWriting := func() time.Duration {
		w.Owe("a", "a")
		_, _, due := w.Take(now)
		w.Owe("a", "a")
		if _, next, again := w.Take(now); due && !again {
			return next.Sub(now)
		}
		return 0
	}
	for _, want := range []time.Duration{FirstWait, 2 * FirstWait, 4 * FirstWait} {
		if got := waitAfterWriting(); got != want {
			t.Fatalf("waits %s, want %s", got, want)
		}
		now = now.Add(want)
	}
	w.Take(now)
	now = now.Add(2 * LongestWait)
	w.Take(now)
	if len(w.slots) != 0 || waitAfterWriting() != FirstWait {
		t.Error("a record that has long been quiet is still held")
	}
}
