package decide

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

// releaseFollowed is how long after its record a release may have more to do. By then Kubernetes has freed all that it ever will.
const releaseFollowed = 15 * time.Minute

// NodeFacts are the Facts of what an instance may have left behind under a Node's name: the Node, its pods and its volumes.
type NodeFacts struct {
	CommonFacts
	Name string
	// Node is nil once it has been deleted.
	Node *fleet.Node
	// MachineName is empty if the Node has had no Machine of ours.
	MachineName string
	// Machine is nil once it is gone. Removed is then what is still known of it, or nil.
	Machine, Removed *fleet.Machine
	// OtherOwner says what else has had a Node of this name, once there is none to tell whose the pods are.
	OtherOwner string
}

// TroubledNodes names the Nodes that GatherNode may have facts for.
func TroubledNodes(f *fleet.Fleet, now time.Time) []string {
	var names []string
	for n := range f.Nodes.All() {
		if nodeTroubled(f, n) {
			names = append(names, n.Name)
		}
	}
	addIfDeleted := func(name string) {
		if name != "" && f.Nodes.Get(name) == nil {
			names = append(names, name)
		}
	}
	for m := range f.Machines.All() {
		addIfDeleted(m.NodeRef)
	}
	for _, m := range f.RemovedMachines() {
		addIfDeleted(m.NodeRef)
	}
	for _, r := range recentReleases(f, now) {
		addIfDeleted(r.Spec.Node.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func nodeTroubled(f *fleet.Fleet, n *fleet.Node) bool {
	if n.Released || n.Approval != nil || evidence.Awaiting(f, fleet.InstanceID(n.ProviderID)) {
		return true
	}
	if m := f.MachineOf(n); m != nil {
		return m.Deleting() && n.Unreachable()
	}
	return n.Machine != "" || n.Unreachable()
}

func recentReleases(f *fleet.Fleet, now time.Time) (found []*fleet.Repair) {
	for r := range f.Repairs.All() {
		if r.Spec.Action == v1alpha1.ActionReleaseWorkload && now.Sub(r.Created) < releaseFollowed {
			found = append(found, r)
		}
	}
	return found
}

// removedMachine is the Machine that last had a Node of this name, or nil. After a restart only a release that was begun
// still tells of one.
func removedMachine(f *fleet.Fleet, node string, now time.Time) *fleet.Machine {
	if m := f.RemovedMachine(node); m != nil {
		return m
	}
	records := slices.DeleteFunc(recentReleases(f, now), func(r *fleet.Repair) bool { return r.Spec.Node.Name != node })
	if len(records) == 0 {
		return nil
	}
	spec := slices.MaxFunc(records, fleet.Older).Spec
	return &fleet.Machine{
		Meta: fleet.Meta{Name: spec.Machine.Name, UID: spec.Machine.UID},
		Set:  spec.Pool.Name, SetUID: spec.Pool.UID, ProviderID: spec.ProviderID, NodeRef: node,
	}
}

// GatherNode returns the facts under a Node's name, or nil if there is nothing to decide. namespace is the Machines'.
func GatherNode(f *fleet.Fleet, namespace, name string, now time.Time) *NodeFacts {
	n := f.Nodes.Get(name)
	switch {
	case n == nil:
		return gatherDeletedNode(f, name, now)
	case !nodeTroubled(f, n):
		return nil
	}
	if m := f.MachineOf(n); m != nil {
		return &NodeFacts{CommonFacts: commonFactsOfMachine(f, m), Name: name, Node: n, MachineName: m.Name, Machine: m}
	}
	return gatherOrphan(f, namespace, n)
}

func gatherOrphan(f *fleet.Fleet, namespace string, n *fleet.Node) *NodeFacts {
	facts, instance, pool := &NodeFacts{Name: n.Name, Node: n}, fleet.InstanceID(n.ProviderID), ""
	for _, r := range f.RepairsOf(instance) {
		if r.StandsFor(n) && facts.MachineName == "" {
			facts.MachineName, pool = r.Spec.Machine.Name, r.Spec.Pool.Name
		}
	}
	ours := true
	if n.Machine != "" {
		facts.MachineName, ours = strings.CutPrefix(n.Machine, namespace+"/")
	}
	// A Machine of that name with another id has a verdict of its own.
	if !ours || f.Machines.Get(facts.MachineName) != nil || f.Machines.Unreadable(facts.MachineName) != "" {
		facts.MachineName = ""
	}
	if facts.MachineName == "" && !n.Released && n.Approval == nil {
		return nil
	}
	// A MachineSet names its Machines after itself, which may be all that still shows whose settings apply.
	pool = cmp.Or(pool, facts.MachineName[:max(strings.LastIndexByte(facts.MachineName, '-'), 0)])
	var labels map[string]string
	if m := f.RemovedMachine(n.Name); m != nil {
		facts.Removed, pool, labels = m, m.Set, m.Labels
	}
	facts.CommonFacts = commonFactsOf(f, f.Sets.Get(pool), labels, n.Zone, instance)
	facts.Unreadable = unreadableSet(f, pool)
	return facts
}

func gatherDeletedNode(f *fleet.Fleet, name string, now time.Time) *NodeFacts {
	facts, claimants := &NodeFacts{Name: name}, f.MachinesAt(name)
	for _, m := range claimants {
		if facts.Machine == nil && (m.Deleting() || evidence.Awaiting(f, m.Instance())) {
			facts.Machine = m
		} else {
			facts.OtherOwner = "Machine " + m.Name
		}
	}
	if len(claimants) == 0 {
		facts.Removed = removedMachine(f, name, now)
	}
	m := cmp.Or(facts.Machine, facts.Removed)
	if m == nil || m.ProviderID == "" || assess.OwnNode(f, m) != nil || f.Nodes.Unreadable(name) != "" {
		return nil
	}
	if f.LastOwnedByAnother(name, m.Instance()) {
		facts.OtherOwner = cmp.Or(facts.OtherOwner, "another instance")
	}
	facts.CommonFacts, facts.MachineName = commonFactsOfMachine(f, m), m.Name
	return facts
}

// WithLimits returns the facts with the latest storms, evidence and records.
func (f *NodeFacts) WithLimits(from *fleet.Fleet) *NodeFacts {
	facts := *f
	facts.Stalled, facts.Known = from.Stalled(), f.Current(from)
	return &facts
}

// Subject implements Facts. A deleted Node has no UID, so its instance's id tells it from another of its name.
func (f *NodeFacts) Subject() fleet.Ref {
	if f.Node == nil {
		return fleet.Ref{Kind: fleet.KindNode, Meta: fleet.Meta{Name: f.Name, UID: types.UID(f.Instance())}}
	}
	return fleet.Ref{Kind: fleet.KindNode, Meta: f.Node.Meta}
}

// Objects implements Facts.
func (f *NodeFacts) Objects() (*fleet.Machine, *fleet.Node) { return f.Machine, f.Node }

// Needs implements Facts. While a Machine's own job asks the cloud, the proof comes through the State.
func (f *NodeFacts) Needs() Needs {
	var needs Needs
	if f.mayRelease() {
		needs.Workload = f.Name
	}
	switch m := cmp.Or(f.Machine, f.Removed); {
	case f.Node == nil:
		if f.Machine == nil || pastItsDrain(m) {
			needs.Cloud, needs.CloudIfWorkload = evidence.QuestionAbout(m), true
		}
	case !f.orphaned() || !f.Node.Unreachable() && !f.WorthAsking():
	case f.Machine != nil:
		needs.Cloud = evidence.QuestionAbout(m)
	default:
		needs.Cloud = evidence.Question{Ref: cloud.Ref{ProviderID: f.Node.ProviderID, Region: f.Node.Region}}
	}
	return needs
}

// LooksLost implements Facts.
func (f *NodeFacts) LooksLost(*evidence.Case) bool {
	return f.orphaned() && (f.Machine == nil || len(f.Machine.PreTerminateHooks) == 0)
}

// orphaned reports whether there is a Node whose Machine is gone or going.
func (f *NodeFacts) orphaned() bool {
	return f.Node != nil && f.MachineName != "" && (f.Machine == nil || f.Machine.Deleting() && f.Node.Unreachable())
}

// nodeDecision is one decision about a Node, in the making.
type nodeDecision struct {
	situation
	facts *NodeFacts
}

// Decide implements Facts.
func (f *NodeFacts) Decide(o Observation, now time.Time) Verdict {
	c := &nodeDecision{newSituation(f, &f.CommonFacts, o, now), f}
	v := c.withApproval(nodeApproval(f.Node), c.decide)
	if f.Node == nil && o.ReadError == "" && o.Workload.Empty() {
		v.Forget = f.Removed
	}
	if f.Node == nil {
		return v
	}
	return c.withNews(v)
}

// decide puts an orphan's deletion first, so that a release which keeps failing cannot stop it. What is then left is
// released from the deleted Node.
func (c *nodeDecision) decide() Verdict {
	var orphan Verdict
	if c.facts.LooksLost(c.evidence) {
		orphan = c.orphan()
	}
	release := c.release()
	if release.Withdraw == "" && (orphan.State == Due || release.State == "") {
		return orphan.revisit(release.Revisit)
	}
	return release.revisit(orphan.Revisit)
}
