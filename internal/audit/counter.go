package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/pace"
)

const (
	// At most writesPerTick records are written each tick, whatever comes in.
	tick          = 250 * time.Millisecond
	writesPerTick = 5

	maxOwed     = 1000
	callTimeout = 10 * time.Second
)

var errBacklog = errors.New("too many distinct requests are waiting to be written")

// countedKind is a kind of object that counts the repeats of a request.
type countedKind[T client.Object] struct {
	name     string
	failures prometheus.Counter
	// own selects those of the kind that are the counter's to prune.
	own      []client.ListOption
	newItem  func() T
	newList  func() client.ObjectList
	from     func(r *Record, namespace string) T
	merge    func(into, more T)
	lastSeen func(T) time.Time
}

// counter gathers repeats in memory, so that the writes depend on time and not on the number of requests.
type counter[T client.Object] struct {
	kind      countedKind[T]
	client    client.Client
	namespace string
	log       logr.Logger
	// created counts the records made since the last pruning. Only the writer touches it.
	created int

	owed    pace.Writer[T]
	dropped atomic.Int64
}

func newCounter[T client.Object](api client.Client, namespace string, log logr.Logger, kind countedKind[T]) *counter[T] {
	return &counter[T]{
		kind: kind, client: api, namespace: namespace, log: log.WithValues("kind", kind.name),
		owed: pace.Writer[T]{Merge: kind.merge, Limit: maxOwed},
	}
}

func (c *counter[T]) add(line *Record) { c.owe(c.kind.from(line, c.namespace)) }

func (c *counter[T]) owe(record T) {
	if !c.owed.Owe(record.GetName(), record) {
		c.dropped.Add(1)
		c.kind.failures.Inc()
	}
}

func (c *counter[T]) run(ctx context.Context) {
	// A write that is under way when ctx ends must finish: cut short, it may be lost or counted twice.
	writing, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	context.AfterFunc(ctx, func() { time.AfterFunc(flushTimeout, stop) })

	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var pruned time.Time
	for {
		select {
		case <-ctx.Done():
			c.flush(writing, time.Now().Add(pace.LongestWait), maxOwed)
			return
		case now := <-ticker.C:
			c.flush(writing, now, writesPerTick)
			if now.Sub(pruned) >= pruneEvery || c.created >= pruneAfterCreating {
				pruned, c.created = now, 0
				if err := c.prune(ctx, now); err != nil && ctx.Err() == nil {
					c.log.Error(err, "Pruning records")
				}
			}
		}
	}
}

// flush writes up to limit of the records that are due. One that fails waits for its next turn, with its count.
func (c *counter[T]) flush(ctx context.Context, now time.Time, limit int) {
	if dropped := c.dropped.Swap(0); dropped > 0 {
		c.log.Error(errBacklog, "Dropped records", "count", dropped)
	}
	for range limit {
		record, _, due := c.owed.Take(now)
		if !due {
			return
		}
		if err := c.write(ctx, record); err != nil {
			c.kind.failures.Inc()
			c.log.Error(err, "Writing a record", "name", record.GetName())
			c.owe(record)
		}
	}
}

// write adds to the stored count under its resourceVersion, as the other replica adds to it too.
func (c *counter[T]) write(ctx context.Context, record T) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	return retry.OnError(retry.DefaultRetry, raced, func() error {
		stored := c.kind.newItem()
		err := c.client.Get(ctx, client.ObjectKeyFromObject(record), stored)
		if apierrors.IsNotFound(err) {
			c.created++
			return c.client.Create(ctx, record.DeepCopyObject().(T))
		}
		if err != nil {
			return err
		}
		c.kind.merge(stored, record)
		return c.client.Update(ctx, stored)
	})
}

const (
	keepFor  = 30 * 24 * time.Hour
	keepMost = 200

	pruneEvery         = time.Hour
	pruneAfterCreating = 50
	pruneTimeout       = time.Minute
)

// prune deletes the records that were last seen long ago, and the oldest of each type beyond the count.
func (c *counter[T]) prune(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, pruneTimeout)
	defer cancel()
	list := c.kind.newList()
	if err := c.client.List(ctx, list, append(c.kind.own, client.InNamespace(c.namespace))...); err != nil {
		return fmt.Errorf("listing: %w", err)
	}
	items, err := meta.ExtractList(list)
	if err != nil {
		return fmt.Errorf("listing: %w", err)
	}
	age := func(item runtime.Object) time.Duration { return now.Sub(c.kind.lastSeen(item.(T))) }
	// The list comes by name, so both replicas find the same order.
	slices.SortStableFunc(items, func(a, b runtime.Object) int { return cmp.Compare(age(a), age(b)) })
	ofType := map[string]int{}
	for _, item := range items {
		old := item.(T)
		entryType := old.GetLabels()[v1alpha1.LabelType]
		ofType[entryType]++
		if ofType[entryType] <= keepMost && age(old) <= keepFor {
			continue
		}
		// The other replica may have pruned it meanwhile, or raised its count.
		err := c.client.Delete(ctx, old, client.Preconditions{ResourceVersion: new(old.GetResourceVersion())})
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return fmt.Errorf("deleting %s: %w", old.GetName(), err)
		}
	}
	return nil
}
