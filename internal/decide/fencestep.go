package decide

import (
	"cmp"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/retry"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	// approvalCovers keeps an old approval from overruling a later emergency stop.
	approvalCovers = 3 * time.Minute

	requestPauseInitial, requestPauseMax = 5 * time.Second, 2 * time.Minute
)

// FenceStep is done in this order: the taint comes off, the record gets its status, and the cloud is asked.
// So whatever is switched off has a record that says so.
type FenceStep struct {
	Record  *fleet.Repair
	Untaint bool
	Status  v1alpha1.RepairStatus
	// Request is PowerOff, PowerOn or empty.
	Request cloud.Power
}

// AfterRequest returns the status that the record should have once the cloud has answered the request.
// refused says that the cloud has certainly not taken it.
func (s *FenceStep) AfterRequest(err error, refused bool, now time.Time) v1alpha1.RepairStatus {
	status := s.Status
	status.Message = text.Clip(text.Error(err), 1024)
	switch {
	case s.Request == cloud.PowerOn:
	case err == nil:
		status.Fence.Step, status.Fence.Since = v1alpha1.FenceSwitchingOff, &metav1.Time{Time: now}
	case refused && status.Fence.Requests == 1:
		// After an earlier request, which may have been taken, a refusal settles nothing.
		return EndFence(status, status.Message, now)
	}
	return status
}

// EndFence is the status of a fence that is over although its Node is not back.
func EndFence(status v1alpha1.RepairStatus, why string, now time.Time) v1alpha1.RepairStatus {
	if status.Outcome == v1alpha1.OutcomePending {
		status.Outcome = v1alpha1.OutcomeAbandoned
	}
	status.Message = text.Clip(why, 1024)
	status.Fence.Step, status.Fence.Since = v1alpha1.FenceEnded, &metav1.Time{Time: now}
	return status
}

// continueFence decides about a Machine whose fence is not over.
func (c *machineDecision) continueFence(unfenced func() Verdict) Verdict {
	if c.evidence.Gone() {
		return unfenced()
	}
	if c.Fence.Status.Outcome == v1alpha1.OutcomePending {
		return c.whileSwitchingOff(unfenced)
	}
	back := c.ifBack()
	switch step := c.Fence.Status.Fence.Step; {
	case back.State != "":
		return back
	case pastItsDrain(c.machine) || c.machine.SkippedByUs:
		return unfenced() // It stays off.
	case step == v1alpha1.FenceOff:
		return c.whileOff(unfenced).revisit(back.Revisit)
	case step == v1alpha1.FenceSwitchingOn:
		return c.whileSwitchingOn(unfenced).revisit(back.Revisit)
	case c.neverCameOn():
		return c.request(c.moveTo(v1alpha1.FenceSwitchingOn, "its instance is still off, and is being switched on"), cloud.PowerOn)
	}
	return c.whileBooting(unfenced).revisit(back.Revisit)
}

// asApproved lets the approval of a fence cover its stop and its release, and nothing else.
func (c *machineDecision) asApproved() *machineDecision {
	approved := *c
	approved.approved = c.approved || c.Fence.Spec.Approval != "" && c.now.Before(c.Fence.Created.Add(approvalCovers))
	return &approved
}

func (c *machineDecision) moveTo(step v1alpha1.FenceStep, format string, args ...any) Verdict {
	v, status := wait(Fencing, format, args...), c.Fence.Status
	status.Message, status.Fence = "", v1alpha1.FenceProgress{Step: step, Since: &metav1.Time{Time: c.now}, Stopped: status.Fence.Stopped}
	v.Step = &FenceStep{Record: c.Fence, Status: status}
	return v
}

func (c *machineDecision) request(v Verdict, power cloud.Power) Verdict {
	if v.Step == nil {
		v.Step = &FenceStep{Record: c.Fence, Status: c.Fence.Status}
	}
	if power == cloud.PowerOn {
		// The cloud's answer replaces this. If it stays, as after a crash, the start does not count as taken.
		v.Step.Status.Message = cmp.Or(v.Step.Status.Message, "the cloud has not answered the start")
	}
	v.Step.Request = power
	v.Step.Status.Fence.Requests++
	v.Step.Status.Fence.Requested = &metav1.Time{Time: c.now}
	return v
}

func (c *machineDecision) nextRequest() time.Time {
	requests := int(c.Fence.Status.Fence.Requests)
	if requests == 0 {
		return time.Time{}
	}
	return c.Fence.LastRequest().Add(retry.Doubled(requestPauseInitial, requests-1, requestPauseMax))
}

func (c *machineDecision) abandon(why string) Verdict {
	v := wait(Fencing, "its fence is given up: %s", why)
	v.Step = &FenceStep{Record: c.Fence, Status: EndFence(c.Fence.Status, why, c.now)}
	return v
}

// ifAhead returns the zero time for one that has passed, which would wake us without end.
func (c *situation) ifAhead(t time.Time) time.Time {
	if c.now.Before(t) {
		return t
	}
	return time.Time{}
}
