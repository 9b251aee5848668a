package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	keepFor  = 30 * 24 * time.Hour
	keepMost = 200

	pruneEvery         = time.Hour
	pruneAfterCreating = 50
	pruneTimeout       = time.Minute
)

// prune deletes the records that were last seen long ago, and the oldest beyond the count.
func (c *counter[T]) prune(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, pruneTimeout)
	defer cancel()
	list := c.kind.newList()
	if err := c.client.List(ctx, list, client.InNamespace(c.namespace), c.kind.labels); err != nil {
		return fmt.Errorf("listing: %w", err)
	}
	items, err := meta.ExtractList(list)
	if err != nil {
		return fmt.Errorf("listing: %w", err)
	}
	age := func(item runtime.Object) time.Duration { return now.Sub(c.kind.lastSeen(item.(T))) }
	// The list comes by name, so both replicas find the same order.
	slices.SortStableFunc(items, func(a, b runtime.Object) int { return cmp.Compare(age(a), age(b)) })
	for i, item := range items {
		old := item.(T)
		if i < keepMost && age(old) <= keepFor {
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
