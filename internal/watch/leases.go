package watch

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/retry"
)

const (
	// A kubelet renews its Lease after a quarter of its duration, which is 40 s unless it was changed.
	usualLeaseSeconds = 40
	renewalSlack      = 3 * time.Second
	// Each late Lease costs a few calls to the cloud, so only so many are noticed at once, and then one every so often.
	lateAtOnce = 100
	lateEvery  = 6 * time.Second

	// The Leases are listed, because to wake for each renewal of a watch costs several times the CPU.
	listLeasesEvery  = 2 * time.Second
	leaseListTimeout = 10 * time.Second
)

// renewals keeps when each Lease was last seen to change. A renewal stays in here, so that it wakes nobody.
type renewals struct {
	seen   map[string]renewal
	budget *rate.Limiter
}

type renewal struct {
	fleet.LateLease
	due time.Time
}

func newRenewals() *renewals {
	return &renewals{seen: map[string]renewal{}, budget: rate.NewLimiter(rate.Every(lateEvery), lateAtOnce)}
}

// note takes all the Leases that there are.
func (r *renewals) note(leases []coordinationv1.Lease, now time.Time) {
	seen := make(map[string]renewal, len(leases))
	for _, lease := range leases {
		last := r.seen[lease.Name]
		if version := fleet.NewLease(&lease).Version; last.Version != version {
			interval := time.Duration(ptr.Deref(lease.Spec.LeaseDurationSeconds, usualLeaseSeconds)) * time.Second / 4
			last = renewal{fleet.LateLease{Version: version, Since: now}, now.Add(interval + renewalSlack)}
		}
		seen[lease.Name] = last
	}
	r.seen = seen
}

// late finds the late Leases of the Nodes that have a Machine.
func (r *renewals) late(f *fleet.Fleet, now time.Time) map[string]fleet.LateLease {
	late := map[string]fleet.LateLease{}
	for name, last := range r.seen {
		if now.Before(last.due) {
			continue
		}
		// The cloud is asked about an unreachable Node in any case.
		n := f.Nodes.Get(name)
		if n != nil && f.MachineOf(n) != nil && (f.Late(name) == last.LateLease || n.Unreachable() || r.budget.AllowN(now, 1)) {
			late[name] = last.LateLease
		}
	}
	return late
}

// allLate names every Node whose Lease is late, with a Machine or without.
func (r *renewals) allLate(f *fleet.Fleet, now time.Time) (names []string) {
	for name, last := range r.seen {
		if !now.Before(last.due) && f.Nodes.Get(name) != nil {
			names = append(names, name)
		}
	}
	return names
}

// FollowLeases tells the View of late Leases until ctx ends, long before Kubernetes says Ready=Unknown. They are the
// busiest objects of a cluster, and only a replica with a cloud has a use for them. A standby follows them too, so that
// a Lease has already stood still for long enough when it takes over.
func (w *Watcher) FollowLeases(ctx context.Context) error {
	r, failures := newRenewals(), 0
	for ctx.Err() == nil {
		leases, err := w.listLeases(ctx)
		now, pause := time.Now(), listLeasesEvery
		r.note(leases, now)
		w.View.Write(func(f *fleet.Fleet) {
			f.SetLate(r.late(f, now))
			f.NoteLateness(r.allLate(f, now), now)
			f.SetLeasesForbidden(apierrors.IsForbidden(err))
		})
		if err != nil && failures == 0 && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "until the Leases can be listed, a dead Node is noticed only when it is Ready=Unknown")
		}
		if err == nil {
			failures = 0
		} else {
			pause = retry.Doubled(listLeasesEvery, failures, relistMax)
			failures++
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
	return nil
}

// listLeases asks the API server's cache. A stale version does no harm: a live read must still find it unchanged.
func (w *Watcher) listLeases(ctx context.Context) ([]coordinationv1.Lease, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseListTimeout)
	defer cancel()
	var list coordinationv1.LeaseList
	cached := &client.ListOptions{Namespace: corev1.NamespaceNodeLease, Raw: &metav1.ListOptions{ResourceVersion: "0"}}
	err := w.client.List(ctx, &list, cached)
	return list.Items, err
}
