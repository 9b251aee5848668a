package decide

import (
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	// smallestQuorum is the fewest pods of which some can be lost while a majority is left.
	smallestQuorum = 3
	// staleErrorLasts outlasts the providers' resync, after which other Machines show the error if it goes on.
	staleErrorLasts = time.Hour
)

// mayBeAlive guards a skip. Only proof lifts it: on a wrong word of the provider's, the skip would destroy a running guest.
func (c *machineDecision) mayBeAlive() Verdict {
	if c.evidence.Gone() {
		return Verdict{}
	}
	v, _ := first(c.providerCutOff, c.stakeUnread, c.hasLocalData, c.budgetSpent)
	if v.Reason == LocalData || v.Reason == DisruptionBudget {
		v.Message += ". This holds only the skip: the stock drain still finishes once no PodDisruptionBudget refuses the evictions, or the pods' toleration ends"
	}
	return v
}

// deletionMayDestroy guards our deletion of a Machine that nobody calls gone. Its drain keeps to the budgets, but not to the data.
func (c *machineDecision) deletionMayDestroy() Verdict {
	if c.evidence.Gone() || c.evidence.ProviderSaysGone() && c.evidence.Grade() >= evidence.Alleged || c.facts.unlinked() {
		return Verdict{}
	}
	v, _ := first(c.providerCutOff, c.stakeUnread, c.hasLocalData)
	return v
}

// providerCutOff objects because the deletion would wait for the provider, and then destroy a Node that may have returned.
func (c *machineDecision) providerCutOff() Verdict {
	witness := c.facts.ProviderError
	if witness == nil {
		return Verdict{}
	}
	v := hold(ProviderNotCredible, "the provider cannot reach the cloud (Machine %s has ErrorCheckingProvider), "+
		"so the instance would be destroyed later, even if its Node had returned; %s", witness.Name, c.evidence.Platform().AdviceIfLookupFails())
	if !witness.Deleting() {
		return v
	}
	// The provider no longer updates that condition.
	if end := c.evidence.OurTime(witness.Deleted).Add(staleErrorLasts); c.now.Before(end) {
		return v.until(end)
	}
	return Verdict{}
}

func (c *machineDecision) stakeUnread() Verdict {
	if c.StakeError == "" || c.approved {
		return Verdict{}
	}
	return hold(ReadFailed, "machineguard cannot tell what would be lost with it: %s", c.StakeError)
}

// unlistedData stands in a fence's record for what could not be read.
const unlistedData = "any local volumes, which could not be listed before its fence"

// dataAt returns the local data that a fence found. If it could not look, and released nothing, the pods still tell.
func (c *machineDecision) dataAt(fence *fleet.Repair) []string {
	if slices.Contains(fence.Spec.LocalData, unlistedData) && c.releaseOf(fence) == nil {
		return nil
	}
	return fence.Spec.LocalData
}

// localData includes what a recent fence found, since a hostPath no longer shows once its pod is released.
func (c *machineDecision) localData() []string {
	data := slices.Clone(c.Stake.LocalData)
	for _, r := range c.Records {
		if r == c.Fence || r.ConfirmedFence() && c.now.Sub(r.At()) < fencedOncePer {
			data = append(data, c.dataAt(r)...)
		}
	}
	slices.Sort(data)
	return slices.Compact(data)
}

func (c *machineDecision) hasLocalData() Verdict {
	data := c.localData()
	if len(data) == 0 || c.approved {
		return Verdict{}
	}
	return hold(LocalData, "its instance may be alive, and holds the only copy of %s", text.List(data, 3))
}

// budgetSpent keeps a quorum's majority from going at once.
func (c *machineDecision) budgetSpent() Verdict {
	if c.approved {
		return Verdict{}
	}
	for _, budget := range c.Stake.Budgets {
		lost, here, all := c.countLosses(budget)
		for _, r := range c.earlierOverrides() {
			// A successor that is missed would show by now, so the workload may have been scaled down instead.
			if lost == 0 && c.troubleSince().After(r.At().Add(stuckAfter)) {
				continue
			}
			if pods := c.withoutSuccessor(budget, r); len(pods) > 0 {
				return hold(DisruptionBudget, "PodDisruptionBudget %s was overridden for Node %s, and its pod %s has no Ready successor yet",
					budget.Name, r.Spec.Node.Name, text.List(pods, 3))
			}
		}
		if all >= smallestQuorum && 2*(lost+here) >= all {
			return hold(DisruptionBudget, "PodDisruptionBudget %s would lose its majority: of its %d pods, %d on this Node and %d lost already",
				budget.Name, all, here, lost)
		}
	}
	return Verdict{}
}

// earlierOverrides leaves out those that came after this Machine's own, which must not take back its skip.
func (c *machineDecision) earlierOverrides() []*fleet.Repair {
	all := c.facts.Limits.Overrides
	own := func(r *fleet.Repair) bool { return r.Spec.Machine.UID == c.machine.UID }
	if i := slices.IndexFunc(all, own); i >= 0 && c.machine.SkippedByUs {
		return all[:i]
	}
	return c.others(all)
}

// withoutSuccessor names the pods for which a record overrode the budget, and that are still missed. A successor that
// has fallen silent with its Node counts, or two such Nodes would wait for each other.
func (c *machineDecision) withoutSuccessor(budget fleet.Budget, r *fleet.Repair) (pods []string) {
	successors := slices.DeleteFunc(slices.Clone(budget.Members), func(m fleet.Member) bool {
		return m.Created.Before(r.Created) || !m.Ready && m.Node != c.machine.NodeRef && !c.facts.Limits.MayReturn[m.Node]
	})
	for _, override := range r.Spec.Overrides {
		if override.Budget != budget.Name {
			continue
		}
		i := slices.IndexFunc(successors, func(m fleet.Member) bool { return !m.KeepsName || m.Name == override.Pod })
		if i < 0 {
			pods = append(pods, override.Pod)
		} else {
			successors = slices.Delete(successors, i, i+1)
		}
	}
	return pods
}

// countLosses does not count a pod on another silent Node as lost: it may return, and its own skip will wait for this one.
func (c *machineDecision) countLosses(budget fleet.Budget) (lost, here, all int) {
	all = max(budget.Expected, len(budget.Members))
	lost = all - len(budget.Members)
	for _, m := range budget.Members {
		if m.Node == c.machine.NodeRef {
			here++
		} else if !m.Ready && !c.facts.Limits.MayReturn[m.Node] {
			lost++
		}
	}
	return lost, here, all
}

// skip is the verdict to skip the drain, unless that may destroy what is alive.
func (c *machineDecision) skip(reason Reason, what string) Verdict {
	if v, objected := first(c.stopUnconfirmed, c.mayBeAlive); objected {
		return v.after(what)
	}
	v := c.due(v1alpha1.ActionSkipDrain, reason, what)
	v.Repair.Overrides = c.overrides()
	return v
}

// overrides lists the Node's pods whose eviction a budget would refuse.
func (c *machineDecision) overrides() (found []v1alpha1.Override) {
	for _, budget := range c.Stake.Budgets {
		for _, m := range budget.Members {
			if m.Node == c.machine.NodeRef && len(found) < namesKept {
				found = append(found, v1alpha1.Override{Budget: budget.Name, Pod: m.Name})
			}
		}
	}
	return found
}

// skipOutlived reports a Node that has returned after the stock controller acted on our skip, which is never taken back.
func (c *machineDecision) skipOutlived() Verdict {
	skippedAsDead := slices.ContainsFunc(c.Records, func(r *fleet.Repair) bool {
		return r.Spec.Action == v1alpha1.ActionSkipDrain && r.UnderWay() && r.Spec.Reason != string(DrainForced)
	})
	m := c.machine
	if !m.SkippedByUs || m.DrainedSince.IsZero() || !skippedAsDead || c.evidence.Life() != evidence.Alive {
		return Verdict{}
	}
	return hold(NodeAlive, "Node %s has returned, but its drain was skipped and that can no longer be taken back: "+
		"the provider will destroy its instance, with no drain, as soon as it can. Move its pods and data now", c.node.Name)
}
