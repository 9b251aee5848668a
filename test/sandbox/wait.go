package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// patience bounds a wait whose context has no deadline. It allows for a small, busy machine.
const patience = 5 * time.Minute

// Until polls until check returns nil. It gives up at the context's deadline or, if there is none, after 5 minutes,
// with check's last error. what completes "waiting for".
func Until(ctx context.Context, what string, check func() error) error {
	if _, bounded := ctx.Deadline(); !bounded {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	var last error
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		// A check that the deadline cut short says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !Sleep(ctx, pause) {
			return fmt.Errorf("gave up waiting for %s: %w", what, last)
		}
	}
}

// Sleep returns false if the context ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// PoolWhole returns a pool's Machines if it has just its replicas, each Running on a Ready Node, or else what is amiss.
func (c *Cluster) PoolWhole(ctx context.Context, pool string) ([]machinev1.Machine, error) {
	var set machinev1.MachineSet
	if err := c.Client.Get(ctx, client.ObjectKey{Namespace: Namespace, Name: pool}, &set); err != nil {
		return nil, err
	}
	machines, err := c.Machines(ctx, pool)
	if err != nil {
		return nil, err
	}
	for _, m := range machines {
		if m.DeletionTimestamp != nil {
			return nil, fmt.Errorf("the Machine %s is being deleted", m.Name)
		}
		if Phase(&m) != machinev1.PhaseRunning || m.Status.NodeRef == nil {
			return nil, fmt.Errorf("the Machine %s is in phase %q", m.Name, Phase(&m))
		}
		if err := c.nodeIs(ctx, m.Status.NodeRef.Name, corev1.ConditionTrue); err != nil {
			return nil, err
		}
	}
	if len(machines) != int(*set.Spec.Replicas) {
		return nil, fmt.Errorf("it has %d of %d Machines", len(machines), *set.Spec.Replicas)
	}
	return machines, nil
}

// WaitForPool waits for PoolWhole. A fault takes a while to show, so after one first wait for its Machine to be gone.
func (c *Cluster) WaitForPool(ctx context.Context, pool string) (machines []machinev1.Machine, err error) {
	err = Until(ctx, "pool "+pool+" to be whole", func() (err error) {
		machines, err = c.PoolWhole(ctx, pool)
		return err
	})
	return machines, err
}

// WaitForPhase waits until a Machine is in a phase.
func (c *Cluster) WaitForPhase(ctx context.Context, machine, phase string) (m *machinev1.Machine, err error) {
	err = Until(ctx, "Machine "+machine+" to be "+phase, func() (err error) {
		if m, err = c.Machine(ctx, machine); err == nil && Phase(m) != phase {
			return fmt.Errorf("its phase is %q", Phase(m))
		}
		return err
	})
	return m, err
}

// WaitForNode waits until a Node's Ready condition has a status.
func (c *Cluster) WaitForNode(ctx context.Context, name string, ready corev1.ConditionStatus) error {
	return Until(ctx, fmt.Sprintf("Node %s to be Ready=%s", name, ready), func() error { return c.nodeIs(ctx, name, ready) })
}

func (c *Cluster) nodeIs(ctx context.Context, name string, ready corev1.ConditionStatus) error {
	node, err := c.Node(ctx, name)
	if err == nil && NodeReady(node) != ready {
		return fmt.Errorf("the Node %s is Ready=%s", name, NodeReady(node))
	}
	return err
}

// WaitUntilGone waits until no object of this one's kind and name exists.
func (c *Cluster) WaitUntilGone(ctx context.Context, object client.Object) error {
	scratch := object.DeepCopyObject().(client.Object)
	return Until(ctx, fmt.Sprintf("%T %s to be gone", object, object.GetName()), func() error {
		if err := c.Client.Get(ctx, client.ObjectKeyFromObject(object), scratch); err != nil {
			return client.IgnoreNotFound(err)
		}
		return errors.New("it still exists")
	})
}
