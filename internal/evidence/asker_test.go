package evidence

import (
	"context"
	"fmt"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"github.com/machineguard/machineguard/internal/cloud"
)

type countingCloud struct {
	answer cloud.Instance
	calls  int
}

func (c *countingCloud) Lookup(context.Context, cloud.Ref) (cloud.Instance, error) {
	c.calls++
	return c.answer, nil
}

func TestHowOftenTheCloudIsAsked(t *testing.T) {
	for name, tc := range map[string]struct {
		ending      bool
		instances   int
		during      time.Duration
		least, most int
	}{
		"one that exists":          {false, 1, time.Minute, 4, 4},
		"one that is ending":       {true, 1, time.Minute, 60, 60},
		"five that are ending":     {true, 5, time.Minute, 2 * 60, 5 + 10 + 2*60},
		"one that never ends":      {true, 1, time.Hour, 300, 335},
		"a zone that ends at once": {true, 100, time.Minute, 400, 400 + 10 + 2*60},
	} {
		clock := clocktesting.NewFakePassiveClock(time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC))
		reader := &countingCloud{answer: cloud.Instance{State: cloud.Exists, Ending: tc.ending}}
		var queued []string
		asker := NewAsker(reader, clock, func(key string) { queued = append(queued, key) })
		inquiries := make([]Inquiry, tc.instances)
		for range tc.during / time.Second {
			for i := range inquiries {
				id := fmt.Sprint(i)
				inquiries[i].Answered = func() {}
				asker.Ask(id, &inquiries[i], Question{Ref: cloud.Ref{ProviderID: id}}, time.Time{}, Alive)
			}
			for _, key := range queued {
				asker.Run(t.Context(), key)
			}
			queued = nil
			clock.SetTime(clock.Now().Add(time.Second))
		}
		if reader.calls < tc.least || reader.calls > tc.most {
			t.Errorf("%s: %d calls, want %d to %d", name, reader.calls, tc.least, tc.most)
		}
	}
}
