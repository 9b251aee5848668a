package reconcile

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

type machines struct{ Parts }

func (machines) Troubled(f *fleet.Fleet) []string { return decide.TroubledMachines(f) }

func (machines) Gather(f *fleet.Fleet, name string) (*decide.MachineFacts, bool) {
	facts := decide.GatherMachine(f, name)
	return facts, facts != nil
}

func (s machines) Reread(ctx context.Context, known *decide.MachineFacts) (_ *decide.MachineFacts, err error) {
	facts := *known
	if facts.Machine, err = s.rereadMachine(ctx, known.Machine.Name, known.Machine); err != nil {
		return nil, err
	}
	if facts.Surroundings, err = s.rereadCommon(ctx, known.Surroundings, facts.Machine); err != nil {
		return nil, err
	}
	if facts.Checks, err = s.rereadChecks(ctx, facts.Machine); err != nil {
		return nil, err
	}
	return s.RereadNode(ctx, &facts)
}

func (s machines) rereadChecks(ctx context.Context, m *fleet.Machine) (checks []*fleet.HealthCheck, err error) {
	var watched []*fleet.HealthCheck
	s.View.Read(func(f *fleet.Fleet) { watched = f.Covering(m.Labels) })
	for _, h := range watched {
		if h, err = s.API.HealthCheck(ctx, h.Name); err != nil {
			return nil, err
		}
		if h != nil && h.Check.Selects(m.Labels) {
			checks = append(checks, h)
		}
	}
	return checks, nil
}

// RereadNode reads every Node that could be the Machine's.
func (s machines) RereadNode(ctx context.Context, known *decide.MachineFacts) (*decide.MachineFacts, error) {
	var candidates []*fleet.Node
	for _, name := range s.nodeNames(known) {
		n, err := s.API.Node(ctx, name)
		if err != nil {
			return nil, err
		}
		candidates = append(candidates, n)
	}
	facts := *known
	facts.Node, facts.Namesake = assess.SortNodes(facts.Machine, candidates...)
	return &facts, nil
}

// nodeNames stands in for a search by providerID or address, which the API server does not offer.
func (s machines) nodeNames(facts *decide.MachineFacts) []string {
	m := facts.Machine
	names := append([]string{cmp.Or(m.NodeRef, m.Name)}, m.Addresses...)
	s.View.Read(func(f *fleet.Fleet) {
		for _, n := range assess.Candidates(f, m) {
			names = append(names, n.Name)
		}
	})
	// An address that cannot be a name would make the read fail.
	names = slices.DeleteFunc(names, func(name string) bool { return strings.ContainsAny(name, "/%") || strings.Trim(name, ".") == "" })
	if facts.Node != nil {
		names = append(names, facts.Node.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
