package controller

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/probe"
)

const (
	cloudCallsAtOnce = 4
	askInitial       = 5 * time.Second
	askMax           = 2 * time.Minute

	resultFailed = "failed"
)

// asker calls the cloud in the background, so that a slow one delays nothing but its own answer.
type asker struct {
	cloud cloud.Reader
	slots chan struct{}
}

// inquiry is the state of the questions about one instance.
type inquiry struct {
	mu       sync.Mutex
	question decide.Question
	answer   decide.Answer
	busy     bool
	asked    int
	next     time.Time
}

func newAsker(reader cloud.Reader) *asker {
	if reader != nil {
		for _, state := range []cloud.State{cloud.Exists, cloud.Errored, cloud.Deleted, cloud.Unproven, cloud.NotFound, resultFailed} {
			metrics.CloudCalls.WithLabelValues(string(state))
		}
	}
	return &asker{cloud: reader, slots: make(chan struct{}, cloudCallsAtOnce)}
}

// ask gives the case the latest answer, starts a call if one is due, and says when the next one is.
func (a *asker) ask(ctx context.Context, c *decide.Case, in *inquiry, answered func()) time.Time {
	if a.cloud == nil {
		return time.Time{}
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	now := time.Now()
	c.Cloud = in.answer
	question, from := c.CloudQuestion(now)
	if from.IsZero() {
		return time.Time{}
	}
	if question.Outdates(in.question) {
		in.answer, c.Cloud = decide.Answer{}, decide.Answer{}
	}
	if in.busy {
		return time.Time{}
	}
	if question != in.question {
		in.question, in.asked, in.next = question, 0, from
	}
	if now.Before(in.next) {
		return in.next
	}
	in.busy = true
	go func() {
		a.call(ctx, question.Ref, in)
		answered()
	}()
	return time.Time{}
}

func (a *asker) call(ctx context.Context, ref cloud.Ref, in *inquiry) {
	select {
	case a.slots <- struct{}{}:
		defer func() { <-a.slots }()
	case <-ctx.Done():
		return
	}
	askedAt := time.Now()
	instance, err := a.cloud.Lookup(ctx, ref)

	in.mu.Lock()
	defer in.mu.Unlock()
	in.busy, in.next = false, time.Now().Add(decide.Doubled(askInitial, in.asked, askMax))
	in.asked++
	if err != nil {
		metrics.CloudCalls.WithLabelValues(resultFailed).Inc()
		log.FromContext(ctx).Error(err, "asking the cloud", "providerID", ref.ProviderID)
		in.answer.Error = probe.Describe(err)
		return
	}
	metrics.CloudCalls.WithLabelValues(string(instance.State)).Inc()
	in.answer = decide.Answer{Instance: instance, AskedAt: askedAt}
}
