package reconcile

import (
	"context"

	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

// rereadCommon reads the policy and the MachineSet live. m is the Machine as it was just read, or nil.
func (p Parts) rereadCommon(ctx context.Context, s decide.Surroundings, m *fleet.Machine) (decide.Surroundings, error) {
	if m != nil {
		s.Labels = m.Labels
	}
	policy, err := p.API.Policy(ctx)
	if s.NoPolicy = policy == nil; policy != nil {
		s.Config = policy.Config.For(s.Labels)
	}
	if err != nil || s.Set == nil {
		return s, err
	}
	set, err := p.API.MachineSet(ctx, s.Set.Name)
	if set != nil && set.UID != s.Set.UID {
		set = nil
	}
	s.Set = set
	return s, err
}

// rereadMachine reads a Machine live. It must still be the one that is known, or still be gone if that is nil.
func (p Parts) rereadMachine(ctx context.Context, name string, known *fleet.Machine) (*fleet.Machine, error) {
	m, err := p.API.Machine(ctx, name)
	switch {
	case err != nil || m == nil && known == nil:
		return nil, err
	case m == nil || known == nil || m.UID != known.UID || m.SetUID != known.SetUID || m.ProviderID != known.ProviderID:
		return nil, errSuperseded
	}
	return m, nil
}
