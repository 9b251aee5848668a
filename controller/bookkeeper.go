package controller

import (
	"context"
	"errors"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
)

const (
	bookPause  = 500 * time.Millisecond
	pruneEvery = 10 * time.Minute
)

// bookkeeper looks after the Repairs once they are written: it settles interrupted ones, notes replacements and prunes.
type bookkeeper struct {
	*shared
	pruneAt time.Time
}

// entry is a status that a record should have.
type entry struct {
	record *fleet.Repair
	status v1alpha1.RepairStatus
}

func (b *bookkeeper) step(ctx context.Context) time.Time {
	now := time.Now()
	var pending, prunable []*fleet.Repair
	var entries []entry
	var next time.Time
	b.View.Read(func(f *fleet.Fleet) {
		pending, entries, next = survey(f, now)
		if !now.Before(b.pruneAt) {
			prunable, b.pruneAt = decide.Prunable(f, now), now.Add(pruneEvery)
		}
	})

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	var failures []error
	for _, r := range pending {
		again, err := b.settle(ctx, r.Name)
		next, failures = decide.Earliest(next, again), append(failures, err)
	}
	for _, e := range entries {
		failures = append(failures, b.enter(ctx, e))
	}
	for _, r := range prunable {
		failures = append(failures, b.ledger.discard(ctx, r))
	}
	if err := errors.Join(failures...); err != nil {
		log.FromContext(ctx).Error(err, "will try again")
		return now.Add(retryPause)
	}
	return decide.Earliest(next, b.pruneAt)
}

func survey(f *fleet.Fleet, now time.Time) (pending []*fleet.Repair, entries []entry, next time.Time) {
	histories := map[types.UID]decide.History{}
	for r := range f.Repairs.All() {
		if r.Status.Outcome == v1alpha1.OutcomePending {
			pending = append(pending, r)
		}
		if !decide.Following(r) {
			continue
		}
		pool := r.Spec.Pool.UID
		if _, known := histories[pool]; !known {
			histories[pool] = decide.HistoryOf(f, pool)
		}
		status, again := decide.Follow(histories[pool], r, now)
		if next = decide.Earliest(next, again); !equality.Semantic.DeepEqual(status, r.Status) {
			entries = append(entries, entry{r, status})
		}
	}
	return pending, entries, next
}

func (b *bookkeeper) enter(ctx context.Context, e entry) error {
	if err := b.ledger.setStatus(ctx, e.record, e.status); err != nil {
		return err
	}
	landed, since := e.status.Replacement, e.record.Spec.TroubleSince
	if e.record.Status.Replacement == nil && landed != nil && landed.Result == v1alpha1.ReplacementJoined && since != nil {
		metrics.TimeToHeal.Observe(time.Since(since.Time).Seconds())
	}
	return nil
}

// settle finds out what became of a pending record that no worker is busy with.
func (b *bookkeeper) settle(ctx context.Context, name string) (time.Time, error) {
	if !b.ledger.claim(name) {
		return time.Now().Add(retryPause), nil
	}
	defer b.ledger.release(name)
	r := b.ledger.find(name)
	if r == nil || r.Status.Outcome != v1alpha1.OutcomePending {
		return time.Time{}, nil
	}
	m, machineErr := get(ctx, b.Client, b.Namespace, r.Spec.Machine.Name, &machinev1.Machine{}, fleet.NewMachine)
	n, nodeErr := get(ctx, b.Client, "", r.Spec.Node.Name, &corev1.Node{}, fleet.NewNode)
	if err := errors.Join(machineErr, nodeErr); err != nil {
		return time.Time{}, err
	}
	status, again := decide.Settle(r, decide.TookEffect(r.Spec, m, n), time.Now())
	if status.Outcome == v1alpha1.OutcomePending {
		return again, nil
	}
	return again, b.ledger.setStatus(ctx, r, status)
}
