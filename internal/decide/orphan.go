package decide

import (
	"fmt"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// orphan decides about a Node whose Machine is gone or going.
func (c *nodeDecision) orphan() Verdict {
	f := c.facts
	// The delay comes first because a Machine and its Node leave our two watches a moment apart.
	v, objected := first(
		c.tooSoon, c.nodeDeleting, c.untouchable, c.timeoutNever, c.readFailed, c.nodeNotDown,
		c.tooYoung, c.unproven, c.stateInDoubt, c.inStorm, c.awaitingCloud, c.mayComeBack)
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
	end := when.Latest(when.Latest(c.evidence.DownByOurClock(), c.Storm.Ended).Add(after), c.drainSeenToStart().Add(min(after, time.Minute)))
	if !c.now.Before(end) {
		return Verdict{}
	}
	return wait(Confirming, "the Node must be down for %s (repair.orphanNodeAfter)", text.Duration(after)).until(end)
}

// unproven objects because deleting a Node frees its pods and volumes, which a running instance may still use.
func (c *nodeDecision) unproven() Verdict {
	if c.evidence.Gone() || c.evidence.AllegedGone() {
		return Verdict{}
	}
	return hold(OrphanUnproven, "nothing shows that the instance %s is gone%s", text.Quote(c.node.ProviderID), c.evidence.LastWord())
}

func (c *nodeDecision) mayComeBack() Verdict {
	if c.evidence.Gone() || !c.now.Before(c.graceEnd()) {
		return Verdict{}
	}
	return wait(RebootGrace, "only the provider says that the instance is gone, so it gets %s to come back (repair.rebootGrace)",
		text.Duration(c.rebootGrace())).until(c.graceEnd())
}
