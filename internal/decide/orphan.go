package decide

import (
	"fmt"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// isAbout reports whether a record was made about a Node's instance while its Machine existed, and still stands.
func isAbout(r *fleet.Repair, n *fleet.Node) bool {
	stands := r.Status.Outcome == v1alpha1.OutcomeExecuted || r.Status.Outcome == v1alpha1.OutcomeObserved
	ofMachine := slices.Contains(machineActions, r.Spec.Action)
	return stands && ofMachine && n.ProviderID != "" && fleet.InstanceID(r.Spec.ProviderID) == fleet.InstanceID(n.ProviderID)
}

// recordedAccusation is what a record says that the provider said of this very Node's instance, unless the Node has
// shown life since.
func recordedAccusation(r *fleet.Repair, n *fleet.Node) accusation {
	if !isAbout(r, n) || !r.Spec.InstanceMissing || r.Spec.Node.UID != n.UID || !n.Unreachable() || n.Ready().Since.After(r.Created) {
		return accusation{}
	}
	a := accusation{r.Created, r.Created, r.Created}
	if r.Spec.TroubleSince != nil {
		a.missingFrom = r.Spec.TroubleSince.Time
	}
	return a
}

// orphanAccusation is what the Machine says that the provider said or, once it is gone, what its records say.
func (c *nodeDecision) orphanAccusation() accusation {
	a := accusationOf(c.machine, c.Known)
	for _, r := range c.Records {
		if c.facts.Machine == nil && c.node != nil && !a.missing() && !c.downSince().After(r.Created) {
			a = recordedAccusation(r, c.node)
		}
	}
	return a
}

// orphan decides about a Node whose Machine is gone or going.
func (c *nodeDecision) orphan() Verdict {
	f := c.facts
	// The delay comes first because a Machine and its Node leave our two watches a moment apart.
	v, objected := first(
		c.tooSoon, c.nodeDeleting, c.untouchable, c.timeoutNever, c.readFailed, c.nodeNotDown, c.tooYoung, c.unproven, c.inStorm, c.awaitingCloud, c.mayComeBack)
	if objected && f.Machine != nil {
		return Verdict{Revisit: v.Revisit} // The Machine's own verdict reports what blocks its deletion.
	}
	what := fmt.Sprintf("its Machine %s is gone", f.MachineName)
	if f.Machine != nil {
		what = fmt.Sprintf("its Machine %s is being deleted and has no hook left", f.MachineName)
	}
	if objected {
		return v.after(what)
	}
	v = c.due(v1alpha1.ActionDeleteNode, OrphanNode, what)
	v.Repair.Machine.Name = f.MachineName
	return v
}

func (c *nodeDecision) nodeDeleting() Verdict {
	if !c.node.Deleting {
		return Verdict{}
	}
	return hold(DeletionStuck, "the Node is being deleted, and waits for its finalizers")
}

func (c *nodeDecision) tooYoung() Verdict {
	after := c.Config.Repair.OrphanNodeAfter
	// The stock controller deletes the instance first and the Node second, so it gets the first try.
	end := when.Latest(c.downSince().Add(after), c.Storm.Ended.Add(after), drainStart(c.machine).Add(min(after, time.Minute)))
	if !c.now.Before(end) {
		return Verdict{}
	}
	return wait(Confirming, "the Node must be down for %s (repair.orphanNodeAfter)", text.Duration(after)).until(end)
}

// unproven objects because deleting a Node frees its pods and volumes, which a running instance may still use.
func (c *nodeDecision) unproven() Verdict {
	if g := c.grade(); g == proved || g == alleged && c.accused.missing() && c.platform().missingMeansGone && !c.Cloud.seesInstance() {
		return Verdict{}
	}
	return hold(OrphanUnproven, "nothing shows that the instance %s is gone%s", text.Quote(c.node.ProviderID), c.lastWord())
}

func (c *nodeDecision) mayComeBack() Verdict {
	if c.grade() == proved || !c.now.Before(c.graceEnd()) {
		return Verdict{}
	}
	return wait(RebootGrace, "only the provider says that the instance is gone, so it gets %s to come back (repair.rebootGrace)",
		text.Duration(c.rebootGrace())).until(c.graceEnd())
}
