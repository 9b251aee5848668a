package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	// stockFirst lets the stock controller finish a drain that has nothing to wait for, which leaves nothing to record.
	stockFirst = 5 * time.Second
	// patientTimeout is the least that a down Node gets while reboots are expected.
	patientTimeout = 30 * time.Minute
	// stuckAfter is how long the steps after the drain may take before they are reported.
	stuckAfter = 10 * time.Minute
)

func (c *situation) timeouts() config.Timeouts { return c.Config.Drain.For(c.machine.Annotations) }

func drainStart(m *fleet.Machine) time.Time { return when.Latest(m.Deleted, m.DrainableSince) }

// drainSeenToStart is the same by our own clock, for a wait that ends in an action.
func (c *situation) drainSeenToStart() time.Time {
	if !c.machine.Deleting() {
		return time.Time{}
	}
	return when.Latest(c.evidence.OurTime(c.machine.Deleted), c.evidence.OurTime(c.machine.DrainableSince))
}

// finalize decides about a Machine that is being deleted.
func (c *machineDecision) finalize() Verdict {
	if !draining(c.machine) {
		v, _ := first(c.skipOutlived, c.afterDrain)
		return v
	}
	v := c.drain()
	if !c.machine.SkippedByUs {
		return v
	}
	// The stock controller has yet to act on our skip. It stands while it would be made again, or while we cannot tell.
	if v.State == Due || v.Reason == Confirming || v.Reason == ReadFailed {
		return c.afterDrain().revisit(v.Revisit)
	}
	v.Withdraw, v.Annotations = v1alpha1.ActionSkipDrain, nil
	return v
}

func (c *machineDecision) drain() Verdict {
	switch m := c.machine; {
	case len(m.PreDrainHooks) > 0:
		return c.untouchable()
	case m.Undrainable || m.Ignored:
		// No drain has begun, so no clock runs.
		return c.afterDrain()
	case c.facts.Namesake != nil:
		return c.nameReused()
	case c.evidence.Life() == evidence.Alive:
		return c.liveDrain()
	}
	return c.annotateStorm(c.deadDrain())
}

func (c *machineDecision) liveDrain() Verdict {
	timeouts := c.timeouts()
	if timeouts.Live.Never {
		if v := c.malformed(); v.State != "" {
			return v
		}
		return wait(Draining, "Node %s is alive and draining, and its drain-timeout is never", c.node.Name)
	}
	limit := text.Duration(timeouts.Live.Duration)
	start, then := drainStart(c.machine), "it is reported"
	if timeouts.Force {
		start, then = c.drainSeenToStart(), "the drain is skipped"
	}
	if end := start.Add(timeouts.Live.Duration); c.now.Before(end) {
		return wait(Draining, "Node %s is alive and draining; after %s %s", c.node.Name, limit, then).until(end)
	}
	what := fmt.Sprintf("the drain of Node %s has taken over %s: %s", c.node.Name, limit, cmp.Or(c.Blockers, "its pods have not been listed"))
	if !timeouts.Force {
		return hold(DrainOverdue, "%s. The Node is alive, so the drain is skipped only if %s is Force", what, v1alpha1.AnnotationDrainTimeoutAction)
	}
	if v, objected := first(c.untouchable, c.readFailed, c.stateInDoubt, c.inStorm); objected {
		return v.after(what)
	}
	return c.skip(DrainForced, what+"; its drain-timeout-action is Force")
}

func (c *machineDecision) deadDrain() Verdict {
	v, objected := first(c.untouchable, c.timeoutNever, c.readFailed, c.nodeNotDown, c.doubted, c.guestMaySurvive, c.skipWouldWedge)
	if objected {
		return v
	}
	v = c.timedSkip()
	if awaited := c.awaitingCloud(); v.State == Due && awaited.State != "" {
		return awaited
	}
	return v
}

// timedSkip skips the drain of a Node that is down or missing once it has had its time.
func (c *machineDecision) timedSkip() Verdict {
	start := c.drainSeenToStart()
	reason, what, end := NodeMissing, "it has no Node left to drain", start.Add(stockFirst)
	timeout, why := c.unreachableTimeout()
	if c.node != nil {
		start = when.Latest(start, c.evidence.DownByOurClock())
	}
	switch {
	case c.fencedOff():
		reason, what = InstanceOff, "its instance is fenced and off, so its pods cannot finish"
	case c.node != nil && !c.node.Unreachable() && !c.evidence.Gone():
		// Only a fence goes ahead of Kubernetes.
		return wait(Draining, "the Lease of Node %s stands still; its drain gets %s from Ready=Unknown", c.node.Name, text.Duration(timeout))
	case c.inStorm().State != "" && !c.evidence.Off():
		return c.drainInStorm(start, timeout)
	case c.node == nil && !c.evidence.SeenByCloud():
	case c.evidence.Gone():
		reason, what = InstanceDeleted, "its instance is deleted, so its pods cannot finish"
	default:
		// A stopped instance is not waiting for a network to come back, so a storm changes nothing for it.
		if !c.evidence.Off() && !c.approved {
			start = when.Latest(start, c.stormEnd())
		}
		reason, what, end = NodeDown, fmt.Sprintf("its drain gets %s while its Node is down%s", text.Duration(timeout), why), start.Add(timeout)
	}
	if c.now.Before(end) {
		return wait(Draining, "%s; then the drain is skipped", what).until(end)
	}
	if reason == NodeDown {
		what += ", and that time is up"
	}
	v := c.skip(reason, what)
	stormWouldHold := !c.approved && (c.Storm.Ongoing != "" || c.now.Before(c.stormEnd().Add(timeout)))
	v.restsOnPower = reason == InstanceOff || c.evidence.Off() && stormWouldHold
	return v
}

func (c *situation) timeoutNever() Verdict {
	if c.machine == noMachine || !c.timeouts().Unreachable.Never {
		return Verdict{}
	}
	if v := c.malformed(); v.State != "" {
		return v
	}
	return hold(TimeoutNever, "its Node is unreachable or missing, but its unreachable-drain-timeout is never")
}

func (c *machineDecision) unreachableTimeout() (timeout time.Duration, why string) {
	timeout = c.timeouts().Unreachable.Duration
	switch paused := c.pausedCheck(); {
	case timeout >= patientTimeout:
	case c.Upgrading:
		return patientTimeout, " (the cluster is upgrading)"
	case c.node != nil && c.node.Updating:
		return patientTimeout, " (the Node is getting a new machine config)"
	case paused != nil:
		return patientTimeout, fmt.Sprintf(" (MachineHealthCheck %s is paused)", paused.Name)
	}
	return timeout, ""
}

// afterDrain reports the step that a deletion is stuck at, when the drain is not it.
func (c *machineDecision) afterDrain() Verdict {
	m := c.machine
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
	since := when.Latest(m.Deleted, m.DrainedSince)
	if c.now.Before(since.Add(stuckAfter)) {
		return wait(Deleting, "its deletion waits for %s", step).revisit(since.Add(stuckAfter))
	}
	return hold(DeletionStuck, "its deletion has made no progress since %s, and waits for %s", text.Time(since), step)
}
