// Package machines is the job that replaces lost Machines and ends their stuck drains.
package machines

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/controller/internal/reconciler"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

// API is what this package reads live.
type API interface {
	reconciler.Reader
	HealthCheck(ctx context.Context, name string) (*fleet.HealthCheck, error)
}

// Job returns the job.
func Job(api API, steps reconciler.Steps) *job.Job {
	return reconciler.New(fleet.KindMachine, source{api, steps.View}, steps)
}

type source struct {
	api  API
	view *fleet.View
}

func (source) Troubled(f *fleet.Fleet) []string { return decide.TroubledMachines(f) }

func (source) Gather(f *fleet.Fleet, name string) (*decide.MachineFacts, bool) {
	facts := decide.GatherMachine(f, name)
	return facts, facts != nil
}

func (source) WithLimits(f *fleet.Fleet, facts *decide.MachineFacts) *decide.MachineFacts {
	return facts.WithLimits(f)
}

func (s source) Reread(ctx context.Context, known *decide.MachineFacts) (_ *decide.MachineFacts, err error) {
	facts := *known
	if facts.Machine, err = reconciler.RereadMachine(ctx, s.api, known.Machine.Name, known.Machine); err != nil {
		return nil, err
	}
	if facts.Surroundings, err = reconciler.RereadSurroundings(ctx, s.api, known.Surroundings, facts.Machine); err != nil {
		return nil, err
	}
	if facts.Checks, err = s.rereadChecks(ctx, facts.Machine); err != nil {
		return nil, err
	}
	return s.RereadNode(ctx, &facts)
}

func (s source) rereadChecks(ctx context.Context, m *fleet.Machine) (checks []*fleet.HealthCheck, err error) {
	var watched []*fleet.HealthCheck
	s.view.Read(func(f *fleet.Fleet) { watched = f.Covering(m.Labels) })
	for _, h := range watched {
		if h, err = s.api.HealthCheck(ctx, h.Name); err != nil {
			return nil, err
		}
		if h != nil && h.Check.Selects(m.Labels) {
			checks = append(checks, h)
		}
	}
	return checks, nil
}

// RereadNode reads every Node that could be the Machine's.
func (s source) RereadNode(ctx context.Context, known *decide.MachineFacts) (*decide.MachineFacts, error) {
	var candidates []*fleet.Node
	for _, name := range s.nodeNames(known) {
		n, err := s.api.Node(ctx, name)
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
func (s source) nodeNames(facts *decide.MachineFacts) []string {
	m := facts.Machine
	names := append([]string{cmp.Or(m.NodeRef, m.Name)}, m.Addresses...)
	s.view.Read(func(f *fleet.Fleet) {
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
