package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
)

const (
	excludeDraining = "machine.openshift.io/exclude-node-draining"
	// lead is the time from setting the deadlines to the first. machineguard needs 15 s to see that a Node is down.
	lead = 30 * time.Second
)

// measureDeadlines puts a tenth of the fleet into a stuck drain on a dead Node, and times each drain's skip from its
// unreachable-drain-timeout.
func (b *scaleBench) measureDeadlines(ctx context.Context) error {
	troubled := b.size / 10
	for round, spread := range []time.Duration{b.spread, time.Second} {
		if round > 0 {
			progress("restoring the fleet")
			if err := b.restore(ctx, troubled); err != nil {
				return err
			}
		}
		progress("%d deadlines within %s", troubled, spread)
		guard, _, err := b.startGuard(ctx)
		if err != nil {
			return err
		}
		delays, err := b.timeSkips(ctx, troubled, spread)
		if err != nil {
			return err
		}
		peak, err := peakMemory(guard.PID())
		if err := errors.Join(err, guard.Terminate()); err != nil {
			return err
		}
		b.deadlines.add(strconv.Itoa(b.size), strconv.Itoa(troubled), fmt.Sprintf("spread over %.0f s", spread.Seconds()),
			seconds(delays.quantile(0.5)), seconds(delays.quantile(0.99)), seconds(delays.quantile(1)), peak)
	}
	return nil
}

// victim takes one Machine in ten, evenly from the pools and so from the zones: fewer than make a storm.
func victim(i int) int { return 10*i + i/10%10 }

func (b *scaleBench) timeSkips(ctx context.Context, troubled int, spread time.Duration) (samples, error) {
	// A wait counts from when machineguard saw the later of the two, which must be the deletion, in a later second.
	if err := each(ctx, 0, troubled, func(ctx context.Context, i int) error { return b.silence(ctx, machineName(victim(i))) }); err != nil {
		return nil, err
	}
	time.Sleep(2 * time.Second)
	machines := make([]*machinev1.Machine, troubled)
	if err := each(ctx, 0, troubled, func(ctx context.Context, i int) (err error) {
		machines[i], err = b.strand(ctx, machineName(victim(i)))
		return err
	}); err != nil {
		return nil, err
	}

	first := time.Now().Add(lead)
	due := map[string]time.Time{}
	for i, m := range machines {
		due[m.Name] = first.Add(spread * time.Duration(i) / time.Duration(troubled))
	}
	if err := each(ctx, 0, troubled, func(ctx context.Context, i int) error {
		timeout := due[machines[i].Name].Sub(machines[i].DeletionTimestamp.Time)
		return b.Annotate(ctx, machines[i], v1alpha1.AnnotationUnreachableDrainTimeout, timeout.String())
	}); err != nil {
		return nil, err
	}

	ctx, cancel := context.WithDeadline(ctx, first.Add(spread+5*time.Minute))
	defer cancel()
	watch, err := b.Client.Watch(ctx, &machinev1.MachineList{},
		&client.ListOptions{Namespace: sandbox.Namespace, Raw: &metav1.ListOptions{ResourceVersion: machines[troubled-1].ResourceVersion}})
	if err != nil {
		return nil, err
	}
	defer watch.Stop()
	if time.Until(first) < lead/3 {
		return nil, errors.New("setting the deadlines took too long: the machine is too busy to measure on")
	}
	var delays samples
	for event := range watch.ResultChan() {
		m, ok := event.Object.(*machinev1.Machine)
		if !ok || !metav1.HasAnnotation(m.ObjectMeta, excludeDraining) || due[m.Name].IsZero() {
			continue
		}
		delay := time.Since(due[m.Name])
		if delay < 0 {
			return nil, fmt.Errorf("the drain of %s was skipped %s early", m.Name, -delay)
		}
		delays = append(delays, delay)
		if delete(due, m.Name); len(due) == 0 {
			return delays, nil
		}
	}
	return nil, fmt.Errorf("%d of %d drains were not seen to be skipped", len(due), troubled)
}

// silence leaves a Node as Kubernetes does when it is dead.
func (b *scaleBench) silence(ctx context.Context, name string) error {
	since := time.Now()
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: name},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: &name, RenewTime: &metav1.MicroTime{Time: since}},
	}
	return errors.Join(
		client.IgnoreAlreadyExists(b.Client.Create(ctx, lease)),
		b.patchReady(ctx, name, fmt.Sprintf(`"status": "Unknown", "lastTransitionTime": %q`, since.UTC().Format(time.RFC3339))))
}

// strand leaves a Machine as the stock controllers do when its drain hangs.
func (b *scaleBench) strand(ctx context.Context, name string) (*machinev1.Machine, error) {
	m := &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: name}}
	return m, errors.Join(
		b.Client.Delete(ctx, m),
		b.Client.Status().Patch(ctx, m, client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "Deleting"}}`))))
}

// restore replaces the stranded Machines with healthy ones, and forgets their Repairs.
func (b *scaleBench) restore(ctx context.Context, troubled int) error {
	if err := b.Client.DeleteAllOf(ctx, &v1alpha1.Repair{}, client.InNamespace(sandbox.Namespace)); err != nil {
		return err
	}
	return each(ctx, 0, troubled, func(ctx context.Context, i int) error {
		name := machineName(victim(i))
		m := &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: sandbox.Namespace, Name: name}}
		return errors.Join(
			b.Client.Patch(ctx, m, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))),
			b.Client.Delete(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}),
			b.add(ctx, victim(i)))
	})
}
