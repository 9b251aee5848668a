package baremetal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/retry"
)

// followFencesEvery paces a look at the view, which costs no request.
const followFencesEvery = time.Second

// Start takes our annotation off the hosts whose fence is over: when this replica begins to lead, and whenever a fence
// ends. The fence of a deleted Machine ends with its host off, and from version 0.14 the operator keeps the annotation
// through deprovisioning, so it would keep the host's next Machine off for good.
func (h *Hosts) Start(ctx context.Context) error {
	var open []types.UID
	var failures retry.Backoff
	due := true
	for ticks := time.Tick(followFencesEvery); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
		}
		before := open
		open = h.openFences()
		due = due || slices.ContainsFunc(before, func(fence types.UID) bool { return !slices.Contains(open, fence) })
		if !due || time.Now().Before(failures.At) {
			continue
		}
		err := h.removeLeftovers(ctx)
		failures.Note(err, time.Now())
		due = err != nil
		if err != nil {
			log.FromContext(ctx).Error(err, "a host may stay off after its fence; will try again")
		}
	}
}

func (h *Hosts) openFences() (records []types.UID) {
	h.view.Read(func(f *fleet.Fleet) {
		for _, r := range f.OpenFences() {
			records = append(records, r.UID)
		}
	})
	return records
}

// removeLeftovers reads the Repairs live, and after the hosts. A fence is recorded before its annotation is put, so an
// annotation that has no open fence by then has outlived it.
func (h *Hosts) removeLeftovers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	annotated, err := h.annotatedHosts(ctx)
	if err != nil || len(annotated) == 0 {
		return err
	}
	var repairs v1alpha1.RepairList
	if err := h.api.List(ctx, &repairs, client.InNamespace(h.namespace)); err != nil {
		return fmt.Errorf("listing the Repairs: %w", err)
	}
	var failures []error
	for _, found := range annotated {
		machine, _ := found.requestedFor()
		fenced := func(r v1alpha1.Repair) bool { return r.Spec.Machine.UID == machine && fleet.NewRepair(&r).OpenFence() }
		if slices.ContainsFunc(repairs.Items, fenced) {
			continue
		}
		if err := h.annotate(ctx, found, nil); err != nil {
			failures = append(failures, err)
			continue
		}
		log.FromContext(ctx).Info("removed the annotation of a fence that is over", "bareMetalHost", found.Name, "machineUID", machine)
	}
	return errors.Join(failures...)
}

// annotatedHosts have only their metadata. A host's status holds its whole inventory.
func (h *Hosts) annotatedHosts(ctx context.Context) ([]*host, error) {
	var all metav1.PartialObjectMetadataList
	all.SetGroupVersionKind(hostKind.GroupVersion().WithKind(hostKind.Kind + "List"))
	if err := h.api.List(ctx, &all, client.InNamespace(h.namespace)); err != nil {
		return nil, fmt.Errorf("listing the BareMetalHosts: %w", err)
	}
	var annotated []*host
	for _, item := range all.Items {
		if metav1.HasAnnotation(item.ObjectMeta, annotationOurs) {
			annotated = append(annotated, &host{ObjectMeta: item.ObjectMeta})
		}
	}
	return annotated, nil
}
