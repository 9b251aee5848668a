package main

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/test/sandbox"
)

const (
	leasePeriod = 10 * time.Second
	// mostLeases are renewed every leasePeriod. An API server on two cores cannot take many more writes, so a larger fleet
	// has longer Leases.
	mostLeases = 500
)

// withLeases runs a measurement while each Node's Lease is renewed as its kubelet would, evenly spread over the period.
// The Leases exist only for that time, so that the other sections have a still fleet and no late Lease.
func (f *fleet) withLeases(ctx context.Context, measure func(context.Context) error) error {
	g, failed := errgroup.WithContext(ctx)
	renewing, stop := context.WithCancel(failed)
	defer stop()
	start, period := time.Now(), leasePeriod*time.Duration(max(1, f.size/mostLeases))
	for i := range f.size {
		g.Go(func() error {
			lease := nodeLease(machineName(i), period)
			for due := start.Add(period * time.Duration(i) / time.Duration(f.size)); sandbox.Sleep(renewing, time.Until(due)); due = due.Add(period) {
				lease.Spec.RenewTime = new(metav1.NowMicro())
				// An update creates a Lease that does not exist.
				if err := f.Client.Update(failed, lease); err != nil {
					return err
				}
				f.renewals.Add(1)
			}
			return nil
		})
	}
	g.Go(func() error {
		defer stop()
		if err := pause(failed, period+time.Second); err != nil {
			return err
		}
		return measure(failed)
	})
	return errors.Join(g.Wait(), f.deleteLeases(ctx))
}

func (f *fleet) deleteLeases(ctx context.Context) error {
	return f.Client.DeleteAllOf(ctx, &coordinationv1.Lease{}, client.InNamespace(corev1.NamespaceNodeLease))
}

// nodeLease is as large as that of a kubelet that renews it every period. No controller runs that would check its owner.
func nodeLease(node string, period time.Duration) *coordinationv1.Lease {
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: node, UID: uuid.NewUUID()}
	return &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: node, OwnerReferences: []metav1.OwnerReference{owner}},
		Spec: coordinationv1.LeaseSpec{
			HolderIdentity:       &node,
			LeaseDurationSeconds: new(int32(4 * period / time.Second)),
			RenewTime:            new(metav1.NowMicro()),
		},
	}
}
