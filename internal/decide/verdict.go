// Package decide holds every decision about Machines, Nodes and Repairs, as pure functions of facts and the time.
// The controller and the status command both call it.
package decide

import (
	"fmt"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// VerdictState sorts verdicts. The zero value means that all is well.
type VerdictState string

// The states.
const (
	Waiting VerdictState = "Waiting"
	Held    VerdictState = "Held"
	Due     VerdictState = "Due"
)

// Verdict says what to do about one object, and why.
type Verdict struct {
	State  VerdictState
	Reason Reason
	// Message names moments, never spans up to now, so that it stays the same while the facts do.
	Message string
	// Until is when the wait or hold ends by itself; zero if it does not.
	Until time.Time
	// Repair is set when an action is due, and when only Observe mode holds it.
	Repair *v1alpha1.RepairSpec
	// Withdraw names an action of ours that has not taken effect yet and is to be taken back.
	Withdraw v1alpha1.RepairAction
	// Step is the next step of a fence, or nil. It is taken whatever the state.
	Step *FenceStep
	// Workload is what a release is to free.
	Workload fleet.Workload
	// Forget is a removed Machine that has left nothing behind, or nil.
	Forget *fleet.Machine
	// Approve is the command by which a person can lift the hold; empty if none can.
	Approve string
	// Lapse says why the object's approval is to be removed.
	Lapse string
	// News is evidence that is not stored yet, or nil.
	News *evidence.News
	// AskCloud says that the action waits only for a fresh answer of the cloud's.
	AskCloud bool
	// restsOnPower marks an action or a step that is right only while the instance is as the cloud last saw it, on or off.
	restsOnPower bool
	// Annotations are to be set on the Machine.
	Annotations map[string]string
	// Revisit is when the verdict or its annotations may change although no fact does.
	Revisit time.Time
}

// Routine reports whether the object is only coming or going as usual.
func (v Verdict) Routine() bool {
	return v.Reason == Provisioning || v.Reason == Draining || v.Reason == Deleting
}

func hold(reason Reason, format string, args ...any) Verdict {
	return Verdict{State: Held, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func wait(reason Reason, format string, args ...any) Verdict {
	return Verdict{State: Waiting, Reason: reason, Message: fmt.Sprintf(format, args...)}
}

func (v Verdict) until(t time.Time) Verdict {
	v.Until = t
	return v.revisit(t)
}

func (v Verdict) revisit(t time.Time) Verdict {
	v.Revisit = when.Earliest(v.Revisit, t)
	return v
}

// after puts what is known before the reason to hold or wait.
func (v Verdict) after(known string) Verdict {
	v.Message = known + "; " + v.Message
	return v
}

func (v Verdict) annotate(key, value string) Verdict {
	if v.Annotations == nil {
		v.Annotations = map[string]string{}
	}
	v.Annotations[key] = value
	return v
}

// guard is one reason not to act. It returns the zero Verdict if it has no objection.
type guard func() Verdict

// first returns the first objection.
func first(guards ...guard) (Verdict, bool) {
	for _, g := range guards {
		if v := g(); v.State != "" {
			return v, true
		}
	}
	return Verdict{}, false
}

// stopped says why nothing may be changed, or returns "".
func (c *situation) stopped(approved bool) (reason Reason, why string) {
	switch observes := c.Config.Repair.Mode == v1alpha1.RepairObserve && !approved; {
	case len(c.Stalled) > 0:
		return WatchStalled, "the watch of " + text.List(c.Stalled, 3) + " is stalled, so machineguard cannot check its limits"
	case observes && c.Config.PoolObserves:
		return ObserveMode, c.Config.Setting("repair.mode") + " is Observe"
	case observes:
		return ObserveMode, "repair.mode is Observe"
	case c.NoPolicy:
		return NoPolicy, "there is no GuardPolicy"
	}
	return "", ""
}

// ifAllowed turns an action into a hold, and drops the annotations, while nothing may be changed.
// A withdrawal always goes ahead, as does switching on: they only undo what we did.
func (c *situation) ifAllowed(v Verdict) Verdict {
	reason, why := c.stopped(v.State == Due && (c.approved || v.Repair.Approval != ""))
	if reason == "" {
		return v
	}
	v.Annotations = nil
	if v.State == Due {
		v.State, v.Reason, v.Message = Held, reason, fmt.Sprintf("%s; otherwise %s would be done: %s", why, v.Repair.Action, v.Message)
		if reason != ObserveMode {
			v.Repair = nil
		}
	}
	return v
}

// withNews adds the evidence that is to be stored.
func (c *situation) withNews(v Verdict) Verdict {
	news, again := c.evidence.News()
	v.News = news
	return v.revisit(again)
}
