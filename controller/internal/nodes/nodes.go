// Package nodes is the job that clears up after dead instances: it releases their pods and volumes, and deletes the
// Nodes that Machines have left behind.
package nodes

import (
	"context"

	"k8s.io/utils/clock"

	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/controller/internal/reconciler"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

// Job returns the job, for the Machines of one namespace.
func Job(api reconciler.Reader, namespace string, steps reconciler.Steps) *job.Job {
	return reconciler.New(fleet.KindNode, source{api, namespace, steps.Clock}, steps)
}

type source struct {
	api       reconciler.Reader
	namespace string
	clock     clock.PassiveClock
}

func (s source) Troubled(f *fleet.Fleet) []string { return decide.TroubledNodes(f, s.clock.Now()) }

func (s source) Gather(f *fleet.Fleet, name string) (*decide.NodeFacts, bool) {
	facts := decide.GatherNode(f, s.namespace, name, s.clock.Now())
	return facts, facts != nil
}

func (source) WithLimits(f *fleet.Fleet, facts *decide.NodeFacts) *decide.NodeFacts {
	return facts.WithLimits(f)
}

func (s source) Reread(ctx context.Context, known *decide.NodeFacts) (_ *decide.NodeFacts, err error) {
	facts := *known
	// Once both are gone, a new Machine of the old one's name has nothing to do with what is left.
	if known.Machine != nil || known.Node != nil {
		if facts.Machine, err = reconciler.RereadMachine(ctx, s.api, known.MachineName, known.Machine); err != nil {
			return nil, err
		}
	}
	if facts.Surroundings, err = reconciler.RereadSurroundings(ctx, s.api, known.Surroundings, facts.Machine); err != nil {
		return nil, err
	}
	return s.RereadNode(ctx, &facts)
}

// RereadNode is also what keeps a release from the pods of a new Node with the old name: it follows the list of pods.
func (s source) RereadNode(ctx context.Context, known *decide.NodeFacts) (_ *decide.NodeFacts, err error) {
	facts := *known
	if facts.Node, err = s.api.Node(ctx, known.Name); err != nil {
		return nil, err
	}
	if was, is := known.Node, facts.Node; was != is && (was == nil || is == nil || is.UID != was.UID || is.Machine != was.Machine) {
		return nil, reconciler.ErrSuperseded
	}
	return &facts, nil
}
