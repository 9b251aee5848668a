package connect

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/machineguard/machineguard/internal/cloud"
)

func TestAThrottledSwitchIsNotRepeatedAndPausesEveryCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		calls := 0
		c := wrap(t, func(context.Context) (cloud.Instance, error) {
			calls++
			if calls == 1 {
				return cloud.Instance{}, Refused(&ThrottledError{Service: "Nova", RetryAfter: "3"})
			}
			return cloud.Instance{}, nil
		})
		if err := c.SwitchOff(t.Context(), cloud.Ref{}); !IsThrottled(err) || calls != 1 {
			t.Errorf("%v after %d calls", err, calls)
		}
		err := c.SwitchOn(t.Context(), cloud.Ref{})
		if !errors.Is(err, cloud.ErrRefused) || !strings.Contains(err.Error(), "the next is due at") || calls != 1 || time.Since(start) != 0 {
			t.Errorf("in the pause: %v after %d calls and %v", err, calls, time.Since(start))
		}
		if _, err := c.Lookup(t.Context(), cloud.Ref{}); err != nil || time.Since(start) != 3*time.Second {
			t.Errorf("a lookup: %v after %v", err, time.Since(start))
		}
		if err := c.SwitchOn(t.Context(), cloud.Ref{}); err != nil || calls != 3 {
			t.Errorf("after the pause: %v after %d calls", err, calls)
		}
	})
}

func TestASwitchKeepsToItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		calls := 0
		c := wrap(t, func(ctx context.Context) (cloud.Instance, error) {
			calls++
			<-ctx.Done()
			return cloud.Instance{}, ctx.Err()
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		err := c.SwitchOff(ctx, cloud.Ref{})
		if !errors.Is(err, context.DeadlineExceeded) || errors.Is(err, cloud.ErrRefused) || time.Since(start) != time.Second {
			t.Errorf("%v after %v", err, time.Since(start))
		}
		if err := c.SwitchOff(ctx, cloud.Ref{}); !errors.Is(err, cloud.ErrRefused) || calls != 1 {
			t.Errorf("past the deadline: %v after %d calls", err, calls)
		}
		if err := c.SwitchOff(t.Context(), cloud.Ref{}); err == nil || time.Since(start) != time.Second+callTimeout {
			t.Errorf("without a deadline: %v after %v", err, time.Since(start))
		}
	})
}
