package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/probe"
)

var (
	// errMoot means that the case no longer exists. The watches will tell what has taken its place.
	errMoot = errors.New("the object is gone or has another owner")
	errRead = errors.New("a live read failed")
)

func failureReason(err error) decide.Reason {
	if errors.Is(err, errRead) {
		return decide.ReadFailed
	}
	return decide.ActionFailed
}

// get reads one object live and extracts its facts. It returns nil if there is none.
func get[O client.Object, F any](ctx context.Context, api client.Reader, namespace, name string, into O, extract func(O) *F) (*F, error) {
	if name == "" {
		return nil, nil
	}
	err := api.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, into)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("%w: %w", errRead, err)
	}
	return extract(into), nil
}

// reread replaces the watched facts of a case with live ones. The Node comes last, to be the freshest.
func (s *shared) reread(ctx context.Context, c *decide.Case) error {
	for _, step := range []func(context.Context, *decide.Case) error{
		s.rereadPolicy, s.rereadMachine, s.rereadSet, s.rereadChecks, s.rereadNode, s.rereadUpgrade,
	} {
		if err := step(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (s *shared) rereadPolicy(ctx context.Context, c *decide.Case) error {
	policy, err := get(ctx, s.Client, "", v1alpha1.PolicyName, &v1alpha1.GuardPolicy{}, fleet.NewPolicy)
	if c.Config = config.Default(); policy != nil {
		c.Config = policy.Config
	}
	return err
}

func (s *shared) rereadMachine(ctx context.Context, c *decide.Case) error {
	name := c.FormerMachine
	if c.Machine != nil {
		name = c.Machine.Name
	}
	m, err := get(ctx, s.Client, s.Namespace, name, &machinev1.Machine{}, fleet.NewMachine)
	switch {
	case err != nil:
		return err
	case m == nil && c.Machine == nil:
		return nil
	case m == nil || c.Machine == nil || m.UID != c.Machine.UID || m.SetUID != c.Machine.SetUID || m.ProviderID != c.Machine.ProviderID:
		return errMoot
	}
	c.Machine = m
	return nil
}

func (s *shared) rereadSet(ctx context.Context, c *decide.Case) error {
	if c.Set == nil {
		return nil
	}
	set, err := get(ctx, s.Client, s.Namespace, c.Set.Name, &machinev1.MachineSet{}, fleet.NewMachineSet)
	if set != nil && set.UID != c.Set.UID {
		set = nil
	}
	c.Set = set
	return err
}

func (s *shared) rereadChecks(ctx context.Context, c *decide.Case) error {
	if c.Machine == nil {
		return nil
	}
	var known []*fleet.HealthCheck
	s.View.Read(func(f *fleet.Fleet) { known = f.Covering(c.Machine.Labels) })
	c.Checks = nil
	for _, h := range known {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(machinev1.GroupVersion.WithKind("MachineHealthCheck"))
		live, err := get(ctx, s.Client, s.Namespace, h.Name, object, fleet.NewHealthCheck)
		if err != nil {
			return err
		}
		if live != nil && live.Check.Selects(c.Machine.Labels) {
			c.Checks = append(c.Checks, live)
		}
	}
	return nil
}

// rereadNode reads every Node that could be the Machine's, and then the Lease.
func (s *shared) rereadNode(ctx context.Context, c *decide.Case) error {
	var found []*fleet.Node
	for _, name := range s.nodeNames(c) {
		n, err := get(ctx, s.Client, "", name, &corev1.Node{}, fleet.NewNode)
		if err != nil {
			return err
		}
		if n != nil {
			found = append(found, n)
		}
	}
	if c.Orphan {
		if len(found) == 0 || found[0].UID != c.Node.UID || found[0].Machine != c.Node.Machine {
			return errMoot
		}
		c.Node = found[0]
	} else {
		c.Node, c.Namesake = nil, nil
		for _, n := range found {
			c.Link(n)
		}
	}
	if err := probe.Lease(ctx, s.Client, c); err != nil {
		return fmt.Errorf("%w: %w", errRead, err)
	}
	return nil
}

// nodeNames stands in for a search by providerID, which the API server does not offer.
func (s *shared) nodeNames(c *decide.Case) []string {
	if c.Orphan {
		return []string{c.Node.Name}
	}
	names := append([]string{decide.NamedNode(c.Machine)}, c.Machine.Hostnames...)
	s.View.Read(func(f *fleet.Fleet) {
		for n := range f.NodesOf(c.Machine.ProviderID) {
			names = append(names, n.Name)
		}
	})
	if c.Node != nil {
		names = append(names, c.Node.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *shared) rereadUpgrade(ctx context.Context, c *decide.Case) (err error) {
	if !c.NeedsUpgradeState() {
		return nil
	}
	if c.Upgrading, err = probe.Upgrading(ctx, s.Client); err != nil {
		return fmt.Errorf("%w: %w", errRead, err)
	}
	return nil
}
