package reconcile

import (
	"context"

	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

type nodes struct{ Parts }

func (s nodes) Troubled(f *fleet.Fleet) []string { return decide.TroubledNodes(f, s.Clock.Now()) }

func (s nodes) Gather(f *fleet.Fleet, name string) (*decide.NodeFacts, bool) {
	facts := decide.GatherNode(f, s.Namespace, name, s.Clock.Now())
	return facts, facts != nil
}

func (s nodes) Reread(ctx context.Context, known *decide.NodeFacts) (_ *decide.NodeFacts, err error) {
	facts := *known
	// Once both are gone, a new Machine of the old one's name has nothing to do with what is left.
	if known.Machine != nil || known.Node != nil {
		if facts.Machine, err = s.rereadMachine(ctx, known.MachineName, known.Machine); err != nil {
			return nil, err
		}
	}
	if facts.Surroundings, err = s.rereadCommon(ctx, known.Surroundings, facts.Machine); err != nil {
		return nil, err
	}
	return s.RereadNode(ctx, &facts)
}

// RereadNode is also what keeps a release from the pods of a new Node with the old name: it follows the list of pods.
func (s nodes) RereadNode(ctx context.Context, known *decide.NodeFacts) (_ *decide.NodeFacts, err error) {
	facts := *known
	if facts.Node, err = s.API.Node(ctx, known.Name); err != nil {
		return nil, err
	}
	if was, is := known.Node, facts.Node; was != is && (was == nil || is == nil || is.UID != was.UID || is.Machine != was.Machine) {
		return nil, errSuperseded
	}
	return &facts, nil
}
