package decide

import (
	"fmt"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// orphan decides about a Node whose Machine is gone or going.
func (c *Case) orphan(now time.Time) Verdict {
	m := c.Machine
	if m != nil && (!m.Deleting() || len(m.PreTerminateHooks) > 0) {
		return Verdict{}
	}
	what := fmt.Sprintf("its Machine %s is gone", c.FormerMachine)
	if m != nil {
		what = fmt.Sprintf("its Machine %s is being deleted and has no hook left", m.Name)
	}
	// The delay comes first because a Machine and its Node leave our two watches a moment apart.
	v, objected := c.first(now,
		tooSoon, nodeDeleting, untouchable, timeoutNever, readFailed, nodeNotDown, orphanTooYoung, orphanUnproven, inStorm)
	switch {
	case !objected:
		v = c.due(v1alpha1.ActionDeleteNode, OrphanNode, what, now)
	case m != nil:
		v = Verdict{Revisit: v.Revisit} // The Machine's own verdict reports what blocks its deletion.
	default:
		v.Message = what + "; " + v.Message
	}
	v.Lost = true
	return v
}

func nodeDeleting(c *Case, _ time.Time) Verdict {
	if !c.Node.Deleting {
		return Verdict{}
	}
	return hold(DeletionStuck, "the Node is being deleted, and waits for its finalizers")
}

func orphanTooYoung(c *Case, now time.Time) Verdict {
	after := c.Config.Repair.OrphanNodeAfter
	end := c.downSince().Add(after)
	if c.Machine != nil {
		// The stock controller deletes the instance first and the Node second, so it gets the first try.
		end = latest(end, c.drainStart().Add(min(after, time.Minute)))
	}
	if !now.Before(end) {
		return Verdict{}
	}
	return wait(Confirming, "the Node must be down for %s (repair.orphanNodeAfter)", text.Duration(after)).until(end)
}

// orphanUnproven objects because deleting a Node frees its pods and volumes, which a running instance may still use.
func orphanUnproven(c *Case, now time.Time) Verdict {
	recorded := slices.ContainsFunc(c.Records, func(r *fleet.Repair) bool {
		// A sign of life after the record shows that the provider was wrong.
		return r.Spec.InstanceMissing && !c.downSince().After(r.Created)
	})
	if c.proved() || (recorded || c.saidMissing(now)) && !c.cloudSeesInstance() {
		return Verdict{}
	}
	return hold(OrphanUnproven, "nothing shows that the instance %s is gone%s", text.Quote(c.Node.ProviderID), c.lastWord())
}
