package decide

import (
	"cmp"
	"slices"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// namesKept bounds each list of a record. It is as many pods as a kubelet runs by default.
const namesKept = 250

// releaseRecord is the instance's one record of a release on proof, or nil.
func (f *NodeFacts) releaseRecord() *fleet.Repair {
	for _, r := range f.Records {
		if r.Spec.Action == v1alpha1.ActionReleaseWorkload && r.Spec.Silence == nil {
			return r
		}
	}
	return nil
}

// mayRelease passes over the Nodes whose workload is never released, or has been. That is done once while the Node
// exists and once after, because its taint goes with it. More would fight a pod that tolerates the taint for ever.
func (f *NodeFacts) mayRelease() bool {
	m, r := cmp.Or(f.Machine, f.Removed, noMachine), f.releaseRecord()
	done := r != nil && r.Status.Outcome == v1alpha1.OutcomeExecuted && (f.Node != nil || r.Spec.Node.UID == "") &&
		!f.GoneAgainSince(r.At())
	return f.MachineName != "" && f.Config.Repair.Release == v1alpha1.ReleaseProved && !done &&
		!m.ControlPlane && (f.Node == nil || !f.Node.ControlPlane)
}

// release decides about the pods and volumes. Nothing less than proof will do, since they will be started elsewhere.
func (c *nodeDecision) release() Verdict {
	f, n := c.facts, c.node
	// A fence takes its own taint off.
	mayUntaint := n != nil && n.Released && c.Fence == nil
	if mayUntaint && c.evidence.Life() == evidence.Alive {
		return Verdict{Withdraw: v1alpha1.ActionReleaseWorkload, Message: "Node " + n.Name + " is alive"}
	}
	if mayUntaint && c.evidence.ProofVoid() {
		return Verdict{Withdraw: v1alpha1.ActionReleaseWorkload, Message: "the proof that its instance was deleted is void"}
	}
	if !f.mayRelease() || !c.evidence.Gone() || c.ReadError == "" && c.Workload.Empty() && !wantsTaint(n) {
		return Verdict{}
	}
	// What the Machine forbade still holds when it has gone.
	s := c.situation
	s.machine = cmp.Or(f.Machine, f.Removed, noMachine)
	const what = "its instance is deleted, so its pods and volumes can be released"
	if v, objected := first(s.untouchable, c.ownedByAnother, s.readFailed, s.stateInDoubt, s.nodeNotDown, c.notPermitted); objected {
		return v.after(what)
	}
	v := s.due(v1alpha1.ActionReleaseWorkload, InstanceDeleted, what)
	v.Workload, v.Repair.Machine.Name = c.Workload, f.MachineName
	pods, volumes := c.Workload.Names()
	if r := f.releaseRecord(); r != nil && r.Status.Outcome != v1alpha1.OutcomeObserved {
		pods, volumes = append(pods, r.Spec.Pods...), append(volumes, r.Spec.Volumes...)
		if r.Status.Outcome == v1alpha1.OutcomeExecuted && r.Status.Message != "" {
			v.Repair.Evidence = append(v.Repair.Evidence, "of the release at "+text.Time(r.At())+": "+r.Status.Message)
		}
	}
	v.Repair.Pods, v.Repair.Volumes = firstNames(pods), firstNames(volumes)
	v.Message = Account(*v.Repair)
	return v
}

// wantsTaint reports whether the taint would do something by itself: keep new pods away, or have volumes detached.
func wantsTaint(n *fleet.Node) bool {
	return n != nil && !n.OutOfService && (!n.Cordoned || n.HasVolumes)
}

func firstNames(names []string) []string {
	slices.Sort(names)
	names = slices.Compact(names)
	return names[:min(len(names), namesKept)]
}

func (c *nodeDecision) ownedByAnother() Verdict {
	if c.facts.OtherOwner == "" {
		return Verdict{}
	}
	return hold(NodeNameReused, "%s has also had a Node of this name, so these pods may belong to it", c.facts.OtherOwner)
}

func (c *situation) notPermitted() Verdict {
	if len(c.Forbidden) == 0 {
		return Verdict{}
	}
	return hold(ReleaseNotPermitted, "machineguard may not %s, so they wait for Kubernetes", text.List(c.Forbidden, 3))
}

// ReportLeasesForbidden reports that a dead Node cannot be noticed early.
func ReportLeasesForbidden(f *fleet.Fleet) Verdict {
	if !f.LeasesForbidden() || !f.Config().Anywhere(func(r config.Repair) bool { return r.Release == v1alpha1.ReleaseProved }) {
		return Verdict{}
	}
	return hold(ReleaseNotPermitted, "machineguard may not list the Nodes' Leases, so it notices a dead Node no sooner than Kubernetes does")
}

// ReportNoCloud is for a replica without one. It reports that the policy asks for fences.
func ReportNoCloud(f *fleet.Fleet) Verdict {
	if !f.Config().Anywhere(config.Repair.Fences) && len(f.OpenFences()) == 0 {
		return Verdict{}
	}
	advice := "a fence needs the platform's component and the fencing component"
	if platform, known := evidence.PlatformOfCluster(f); known {
		advice = platform.HowToFence()
	}
	return hold(ReleaseNotPermitted, "machineguard runs without --cloud, so it cannot switch an instance off or on, and repair.fenceAfter "+
		"has no effect; %s", advice)
}
