package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	// stockFirst lets the stock controller finish a drain that has nothing to wait for, which leaves nothing to record.
	stockFirst = 5 * time.Second
	// patientTimeout is the least that a down Node gets while reboots are expected.
	patientTimeout = 30 * time.Minute
	// stuckAfter is how long the steps after the drain may take before they are reported.
	stuckAfter = 10 * time.Minute

	stormNotEnded = "not-yet"
)

// draining reports whether the Machine is being deleted and its drain has yet to end.
func (c *Case) draining() bool {
	m := c.Machine
	return m != nil && m.Deleting() && m.NodeRef != "" && m.DrainedSince.IsZero() && !m.DrainExcluded
}

// NeedsUpgradeState reports whether the verdict depends on Memory.Upgrading.
func (c *Case) NeedsUpgradeState() bool {
	return !c.Orphan && c.draining() && c.Node != nil && c.Node.Unreachable() && !c.proved()
}

// NeedsBlockers reports whether the verdict would show Memory.Blockers.
func (c *Case) NeedsBlockers(now time.Time) bool {
	if c.Orphan || !c.draining() || c.life() != alive {
		return false
	}
	timeout := c.timeouts().Live
	return !timeout.Never && !now.Before(c.drainStart().Add(timeout.Duration))
}

func (c *Case) timeouts() config.Timeouts { return c.Config.Drain.For(c.Machine.Annotations) }

func (c *Case) drainStart() time.Time { return latest(c.Machine.Deleted, c.Machine.DrainableSince) }

// finalize decides about a Machine that is being deleted.
func (c *Case) finalize(now time.Time) Verdict {
	m := c.Machine
	switch {
	case !c.draining():
		return c.afterDrain(now)
	case len(m.PreDrainHooks) > 0:
		return untouchable(c, now)
	case m.Undrainable || m.Ignored:
		// No drain has begun, so no clock runs.
		return c.afterDrain(now)
	case c.Namesake != nil:
		return nameReused(c, now)
	case c.life() == alive:
		return c.liveDrain(now)
	}
	return c.trackStorm(c.deadDrain(now), now)
}

func (c *Case) liveDrain(now time.Time) Verdict {
	timeouts := c.timeouts()
	if timeouts.Live.Never {
		if v := malformed(c, now); v.State != "" {
			return v
		}
		return wait(Draining, "Node %s is alive and draining, and its drain-timeout is never", c.Node.Name)
	}
	limit := text.Duration(timeouts.Live.Duration)
	if end := c.drainStart().Add(timeouts.Live.Duration); now.Before(end) {
		then := "it is reported"
		if timeouts.Force {
			then = "the drain is skipped"
		}
		return wait(Draining, "Node %s is alive and draining; after %s %s", c.Node.Name, limit, then).until(end)
	}
	what := fmt.Sprintf("the drain of Node %s has taken over %s: %s", c.Node.Name, limit, cmp.Or(c.Blockers, "its pods have not been listed"))
	if !timeouts.Force {
		return hold(DrainOverdue, "%s. The Node is alive, so the drain is skipped only if %s is Force", what, v1alpha1.AnnotationDrainTimeoutAction)
	}
	if v, objected := c.first(now, untouchable, readFailed, inStorm); objected {
		v.Message = what + "; " + v.Message
		return v
	}
	return c.due(v1alpha1.ActionSkipDrain, DrainForced, what+"; its drain-timeout-action is Force", now)
}

func (c *Case) deadDrain(now time.Time) Verdict {
	if v, objected := c.first(now, untouchable, timeoutNever, readFailed, nodeNotDown, misreported, inStorm); objected {
		return v
	}
	reason, what, end := NodeMissing, "it has no Node left to drain", c.drainStart().Add(stockFirst)
	switch {
	case c.life() == missing:
	case c.proved():
		reason, what = InstanceDeleted, "its instance is deleted, so its pods cannot finish"
	default:
		timeout, why := c.unreachableTimeout()
		reason, what = NodeDown, fmt.Sprintf("its drain gets %s while its Node is down%s", text.Duration(timeout), why)
		end = latest(c.downSince(), c.drainStart(), c.stormEnd(now)).Add(timeout)
	}
	if now.Before(end) {
		return wait(Draining, "%s; then the drain is skipped", what).until(end)
	}
	if reason == NodeDown {
		what += ", and that time is up"
	}
	return c.due(v1alpha1.ActionSkipDrain, reason, what, now)
}

func timeoutNever(c *Case, now time.Time) Verdict {
	if c.Machine == nil || !c.timeouts().Unreachable.Never {
		return Verdict{}
	}
	if v := malformed(c, now); v.State != "" {
		return v
	}
	return hold(TimeoutNever, "its Node is unreachable or missing, but its unreachable-drain-timeout is never")
}

func (c *Case) unreachableTimeout() (timeout time.Duration, why string) {
	timeout = c.timeouts().Unreachable.Duration
	switch paused := c.pausedCheck(); {
	case timeout >= patientTimeout:
	case c.Upgrading:
		return patientTimeout, " (the cluster is upgrading)"
	case paused != nil:
		return patientTimeout, fmt.Sprintf(" (MachineHealthCheck %s is paused)", paused.Name)
	}
	return timeout, ""
}

// stormEnd is when the last storm that held this drain ended. Nodes come back one by one, and the last gets its full time.
func (c *Case) stormEnd(now time.Time) time.Time {
	value, noted := c.Machine.Annotations[v1alpha1.AnnotationStormEnded]
	end, err := time.Parse(time.RFC3339, value)
	if noted && err != nil && c.Config.Repair.Mode != v1alpha1.RepairObserve {
		return now
	}
	return end
}

// trackStorm keeps the storm's end on the Machine, where a restart cannot lose it.
func (c *Case) trackStorm(v Verdict, now time.Time) Verdict {
	value, noted := c.Machine.Annotations[v1alpha1.AnnotationStormEnded]
	_, err := time.Parse(time.RFC3339, value)
	switch {
	case v.State == Due || !c.touchable():
		return v
	case c.Storm != "" && value != stormNotEnded:
		return v.note(v1alpha1.AnnotationStormEnded, stormNotEnded)
	case c.Storm == "" && noted && err != nil:
		// Rounded up, so that the stored seconds never shorten the wait.
		return v.note(v1alpha1.AnnotationStormEnded, text.Time(now.Add(time.Second-1)))
	}
	return v
}

// afterDrain reports the step that a deletion is stuck at, when the drain is not it.
func (c *Case) afterDrain(now time.Time) Verdict {
	m := c.Machine
	var step string
	switch {
	case m.Ignored:
		step = "the stock controller, which ignores a Machine without a cluster-api-cluster label or a providerSpec"
	case m.Foreign:
		step = "the Cluster API, which is its authority"
	case m.Phase != machinev1.PhaseDeleting || m.DrainedSince.IsZero():
		step = "the stock controller to take it up"
	case len(m.PreTerminateHooks) > 0:
		step = "the preTerminate hook " + text.List(m.PreTerminateHooks, 3)
	case slices.Contains(m.Finalizers, machinev1.MachineFinalizer):
		step = "the provider to delete the instance"
	default:
		step = "the finalizer " + text.List(m.Finalizers, 3)
	}
	since := latest(m.Deleted, m.DrainedSince)
	if now.Before(since.Add(stuckAfter)) {
		return wait(Deleting, "its deletion waits for %s", step).revisit(since.Add(stuckAfter))
	}
	return hold(DeletionStuck, "its deletion has made no progress since %s, and waits for %s", text.Time(since), step)
}
