package evidence

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/retry"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	askInitial = 5 * time.Second
	askMax     = 2 * time.Minute
	// patience bounds the wait for an answer, so that a broken cloud delays a repair and does not stop it.
	patience = time.Minute

	// An instance that is ending is asked about often, to have proof before the cloud node controller deletes its Node.
	// So is one that a fence is switching, since its workload waits for the answer.
	// The account's other users share the cloud's rate limit, so these calls are bounded for each instance and in all.
	hurryEvery     = time.Second
	hurryAtMost    = 300
	hurryPerSecond = 2
	// A switch that is not done at once is asked about less often, for longer than the 60 s that Nova gives a hung guest.
	quickSwitchCalls, slowSwitchCalls = 5, 25
	slowSwitchEvery                   = 3 * time.Second

	resultFailed = "failed"
)

// Question is an instance to ask the cloud about, and the provider's word on it. When that changes we ask again.
// The zero value asks nothing.
type Question struct {
	Ref             cloud.Ref
	Failed, Errored bool
	// Fence changes with each step of a fence, and with each request that it makes.
	Fence fenceStep
}

// QuestionAbout is the one about a Machine's instance.
func QuestionAbout(m *fleet.Machine) Question {
	return Question{Ref: m.CloudRef(), Failed: m.Failed(), Errored: m.Errored()}
}

// Answer is the cloud's latest clear word on an instance. A failed call leaves it standing.
type Answer struct {
	instance cloud.Instance
	// The call ran from askedAt to answeredAt.
	askedAt, answeredAt time.Time
	// fence is that of the question that was put.
	fence fenceStep
	// failure is the error of the latest call, if it failed.
	failure string
	// awaitedUntil is when we give up waiting for an answer to the latest question; zero if we are not waiting.
	awaitedUntil time.Time
}

// Note takes the result of a call. Gone lasts: only an answer that sees the instance ends a proof.
func (a *Answer) Note(instance cloud.Instance, err error, askedAt, answeredAt time.Time) {
	next := Answer{instance: instance, askedAt: askedAt, answeredAt: answeredAt}
	switch {
	case a.proves() && (err != nil || !next.proves() && !next.seesInstance()):
	case err != nil:
		a.failure = text.Error(err)
	default:
		*a = next
	}
}

// WasTo notes the question that it answers.
func (a *Answer) WasTo(q Question) { a.fence = q.Fence }

// Await says that a newer one is waited for, from now.
func (a *Answer) Await(now time.Time) { a.awaitedUntil = now.Add(patience) }

func (a Answer) proves() bool { return a.instance.State == cloud.Deleted }

func (a Answer) seesInstance() bool {
	return a.instance.State == cloud.Exists || a.instance.State == cloud.Errored
}

// Asker asks the cloud in the background, so that a slow one delays nothing but its own answer.
type Asker struct {
	cloud   cloud.Reader
	clock   clock.PassiveClock
	enqueue func(key string)
	hurry   *rate.Limiter

	mu      sync.Mutex
	waiting map[string]*Inquiry
}

// NewAsker needs someone to call Run with each key that it passes to enqueue.
func NewAsker(reader cloud.Reader, c clock.PassiveClock, enqueue func(key string)) *Asker {
	for _, state := range []cloud.InstanceState{cloud.Exists, cloud.Errored, cloud.Deleted, cloud.Unproven, cloud.NotFound, resultFailed} {
		metrics.CloudCalls.WithLabelValues(string(state))
	}
	hurry := rate.NewLimiter(hurryPerSecond, 5*hurryPerSecond)
	return &Asker{cloud: reader, clock: c, enqueue: enqueue, hurry: hurry, waiting: map[string]*Inquiry{}}
}

// Inquiry is the state of the calls about one instance.
type Inquiry struct {
	// Answered is called, from another goroutine, when a call has ended.
	Answered func()

	mu       sync.Mutex
	question Question
	// life is that of the Node when the question was put. When it changes we ask again at once.
	life   Life
	answer Answer
	busy   bool
	// calls counts those under backoff, and hurried the others.
	calls, hurried int
	next           time.Time
	// unasked is true until a call with this question has begun. The wait for its answer counts from then.
	unasked bool
	// endingSince is when the cloud first said that a delete had yet to be confirmed.
	endingSince time.Time
}

// Latest returns the last answer, unless the provider has seen the instance change since.
func (i *Inquiry) Latest(q Question, now time.Time) Answer {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.answerTo(q, now)
}

func (i *Inquiry) answerTo(q Question, now time.Time) Answer {
	answer := i.answer
	switch {
	case q.Ref.ProviderID == "" || answer.proves():
		answer.awaitedUntil = time.Time{}
	case q.Errored != i.question.Errored || q.Ref != i.question.Ref:
		answer = Answer{}
		answer.Await(now)
	case q != i.question || i.unasked:
		answer.Await(now)
	}
	return answer
}

// Ask queues a call if one is due, and otherwise says when one will be. It makes none before from.
func (a *Asker) Ask(key string, i *Inquiry, q Question, from time.Time, life Life) time.Time {
	i.mu.Lock()
	defer i.mu.Unlock()
	if q.Ref.ProviderID == "" || i.busy {
		return time.Time{}
	}
	if !i.answer.proves() && (q != i.question || life != i.life) {
		i.answer, i.unasked = i.answerTo(q, a.clock.Now()), i.unasked || q != i.question
		if q.Fence != i.question.Fence {
			i.hurried = 0
		}
		i.question, i.life, i.calls, i.next = q, life, 0, from
	}
	if a.clock.Now().Before(i.next) {
		return i.next
	}
	i.busy = true
	a.mu.Lock()
	defer a.mu.Unlock()
	a.waiting[key] = i
	a.enqueue(key)
	return time.Time{}
}

// AskAtOnce makes the next call due, and reports whether it was not already.
func (i *Inquiry) AskAtOnce() bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	was := i.next
	i.next = time.Time{}
	return !i.busy && !was.IsZero()
}

// Run makes one queued call.
func (a *Asker) Run(ctx context.Context, key string) {
	a.mu.Lock()
	i := a.waiting[key]
	delete(a.waiting, key)
	a.mu.Unlock()
	if i == nil {
		return
	}
	defer i.Answered()

	// The question stands still while the inquiry is busy.
	askedAt := a.clock.Now()
	i.begin(askedAt)
	instance, err := a.cloud.Lookup(ctx, i.question.Ref)
	if err != nil {
		instance = cloud.Instance{State: resultFailed}
		log.FromContext(ctx).Error(err, "asking the cloud", "providerID", i.question.Ref.ProviderID)
	}
	metrics.CloudCalls.WithLabelValues(string(instance.State)).Inc()

	i.mu.Lock()
	defer i.mu.Unlock()
	if instance.State == cloud.Unproven && instance.Ending {
		i.endingSince = when.Earliest(i.endingSince, askedAt)
	}
	// An ordinary delete is unproven for a moment. Until it has had its time, that is no answer yet.
	if instance.State == cloud.Unproven && instance.Ending && askedAt.Before(i.endingSince.Add(patience)) {
		i.answer.Await(askedAt)
	} else {
		i.answer.Note(instance, err, askedAt, a.clock.Now())
	}
	if i.answer.askedAt.Equal(askedAt) && err == nil {
		i.answer.WasTo(i.question)
	}
	i.busy, i.next = false, a.nextCall(i, i.hurryAfter(instance))
}

// hurryAfter returns the pause before the next call if the instance is about to change, and otherwise 0.
func (i *Inquiry) hurryAfter(instance cloud.Instance) time.Duration {
	switching := i.question.Fence != fenceStep{} && (instance.Power == cloud.PowerGoingOff || instance.Power == cloud.PowerGoingOn)
	switch {
	case instance.Ending && i.hurried < hurryAtMost, switching && i.hurried < quickSwitchCalls:
		return hurryEvery
	case switching && i.hurried < slowSwitchCalls:
		return slowSwitchEvery
	}
	return 0
}

func (i *Inquiry) begin(now time.Time) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.unasked {
		i.unasked = false
		i.answer.Await(now)
	}
}

// nextCall counts a call, and says when the next is due. When too many are ending at once, the backoff applies to them too.
func (a *Asker) nextCall(i *Inquiry, hurried time.Duration) time.Time {
	now, backoff := a.clock.Now(), retry.Doubled(askInitial, i.calls, askMax)
	if i.answer.proves() {
		return now.Add(askMax)
	}
	if hurried > 0 {
		turn := a.hurry.ReserveN(now, 1)
		if wait := max(hurried, turn.DelayFrom(now)); wait < askInitial {
			i.hurried++
			return now.Add(wait)
		}
		turn.CancelAt(now)
	}
	i.calls++
	return now.Add(backoff)
}
