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

// rereadCommon reads the State, the policy and the MachineSet live. m is the Machine as it was just read, or nil.
func (p Parts) rereadCommon(ctx context.Context, s decide.CommonFacts, m *fleet.Machine) (decide.CommonFacts, error) {
	if m != nil {
		s.Labels = m.Labels
	}
	if err := p.Records.StillLeads(ctx); err != nil {
		return s, err
	}
	policy, err := p.API.Policy(ctx)
	s.NoPolicy = policy == nil
	if policy != nil {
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

func (p Parts) rereadMachineFacts(ctx context.Context, known *decide.MachineFacts) (_ *decide.MachineFacts, err error) {
	facts := *known
	if facts.Machine, err = p.rereadMachine(ctx, known.Machine.Name, known.Machine); err != nil {
		return nil, err
	}
	if facts.CommonFacts, err = p.rereadCommon(ctx, known.CommonFacts, facts.Machine); err != nil {
		return nil, err
	}
	if facts.Checks, err = p.rereadChecks(ctx, facts.Machine); err != nil {
		return nil, err
	}
	return p.rereadMachinesNode(ctx, &facts)
}

func (p Parts) rereadChecks(ctx context.Context, m *fleet.Machine) (checks []*fleet.HealthCheck, err error) {
	var watched []*fleet.HealthCheck
	p.View.Read(func(f *fleet.Fleet) { watched = f.Covering(m.Labels) })
	for _, h := range watched {
		if h, err = p.API.HealthCheck(ctx, h.Name); err != nil {
			return nil, err
		}
		if h != nil && h.Check.Selects(m.Labels) {
			checks = append(checks, h)
		}
	}
	return checks, nil
}

// rereadMachinesNode reads every Node that could be the Machine's.
func (p Parts) rereadMachinesNode(ctx context.Context, known *decide.MachineFacts) (*decide.MachineFacts, error) {
	var candidates []*fleet.Node
	for _, name := range p.nodeNames(known) {
		n, err := p.API.Node(ctx, name)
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
func (p Parts) nodeNames(facts *decide.MachineFacts) []string {
	m := facts.Machine
	names := append([]string{cmp.Or(m.NodeRef, m.Name)}, m.Addresses...)
	p.View.Read(func(f *fleet.Fleet) {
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

func (p Parts) rereadNodeFacts(ctx context.Context, known *decide.NodeFacts) (_ *decide.NodeFacts, err error) {
	facts := *known
	// Once both are gone, a new Machine of the old one's name has nothing to do with what is left.
	if known.Machine != nil || known.Node != nil {
		if facts.Machine, err = p.rereadMachine(ctx, known.MachineName, known.Machine); err != nil {
			return nil, err
		}
	}
	if facts.CommonFacts, err = p.rereadCommon(ctx, known.CommonFacts, facts.Machine); err != nil {
		return nil, err
	}
	return p.rereadNodeAlone(ctx, &facts)
}

// rereadNodeAlone is also what keeps a release from the pods of a new Node with the old name: it follows the list of pods.
func (p Parts) rereadNodeAlone(ctx context.Context, known *decide.NodeFacts) (_ *decide.NodeFacts, err error) {
	facts := *known
	if facts.Node, err = p.API.Node(ctx, known.Name); err != nil {
		return nil, err
	}
	if was, is := known.Node, facts.Node; was != is && (was == nil || is == nil || is.UID != was.UID || is.Machine != was.Machine) {
		return nil, errSuperseded
	}
	return &facts, nil
}
