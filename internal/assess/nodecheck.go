package assess

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

const labelExcludedFromNodeChecks = "remediation.medik8s.io/exclude-from-remediation"

// NodeCheckOf returns a NodeHealthCheck that is at work and selects the Node, or nil. The Node may be nil.
func NodeCheckOf(f *fleet.Fleet, n *fleet.Node) *fleet.NodeCheck {
	if n == nil {
		return nil
	}
	return firstSelecting(workingNodeChecks.Of(f), n.Labels)
}

func firstSelecting(checks []*fleet.NodeCheck, node labels.Labels) *fleet.NodeCheck {
	for _, c := range checks {
		if c.Selector.Matches(node) && node.Get(labelExcludedFromNodeChecks) != "true" {
			return c
		}
	}
	return nil
}

var workingNodeChecks = fleet.Derive(func(f *fleet.Fleet) []*fleet.NodeCheck {
	for h := range f.Checks.All() {
		if policies.DisablesNodeHealthChecks([]*policies.HealthCheck{specOf(h)}) {
			return nil
		}
	}
	return slices.DeleteFunc(f.NodeChecks.Sorted(), func(c *fleet.NodeCheck) bool { return c.Disabled })
}, fleet.KindHealthCheck, fleet.KindNodeCheck)

// NodeChecked reports whether one selects a Node of the set or, while it has none, the Node that it would make.
func NodeChecked(f *fleet.Fleet, s *fleet.MachineSet) bool {
	checks := workingNodeChecks.Of(f)
	if len(checks) == 0 {
		return false
	}
	hasNodes := false
	for m := range f.MachinesOf(s.UID) {
		n := OwnNode(f, m)
		if NodeCheckOf(f, n) != nil {
			return true
		}
		hasNodes = hasNodes || n != nil
	}
	expected := labels.Set{"node-role.kubernetes.io/worker": ""}
	maps.Copy(expected, s.NodeLabels)
	return !hasNodes && firstSelecting(checks, expected) != nil
}
