package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

const (
	keepFor  = 7 * 24 * time.Hour
	keepMost = 200

	pruneEvery         = time.Hour
	pruneAfterCreating = 50
	pruneTimeout       = time.Minute
)

// prune deletes the Rejections that were last seen long ago, and the oldest beyond the count.
func (r *rejections) prune(ctx context.Context, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, pruneTimeout)
	defer cancel()
	var list v1alpha1.RejectionList
	if err := r.client.List(ctx, &list, client.InNamespace(r.namespace)); err != nil {
		return fmt.Errorf("listing: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b v1alpha1.Rejection) int {
		return cmp.Or(b.Status.LastSeen.Compare(a.Status.LastSeen.Time), cmp.Compare(a.Name, b.Name))
	})
	for i := range list.Items {
		old := &list.Items[i]
		if i < keepMost && now.Sub(old.Status.LastSeen.Time) <= keepFor {
			continue
		}
		// The other replica may have pruned it meanwhile, or raised its count.
		err := r.client.Delete(ctx, old, client.Preconditions{ResourceVersion: &old.ResourceVersion})
		if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return fmt.Errorf("deleting %s: %w", old.Name, err)
		}
	}
	return nil
}
