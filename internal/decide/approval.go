package decide

import (
	"slices"
	"strings"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

var (
	// approvable are the holds that a person can judge: a setting, a limit, or what would be lost.
	approvable = []Reason{ObserveMode, Storm, Backoff, InFlight, HourlyLimit, LocalData, DisruptionBudget, Maintenance, FenceUnconfirmed}
	// undecided are the reasons for which we cannot yet tell what is held, as just after a restart.
	undecided = []Reason{Confirming, ReadFailed}
)

// approval is the place on one object where a person can approve its next action.
type approval struct {
	// given is nil if nobody has.
	given *fleet.Approval
	// void says why it does not count, whatever is held.
	void string
	// object is how oc names the object; empty if there is none.
	object string
	// actions are those that are done to that object.
	actions []v1alpha1.RepairAction
}

var (
	machineDeletions = []v1alpha1.RepairAction{v1alpha1.ActionDeleteMachine, v1alpha1.ActionHealthCheckDelete}
	machineActions   = append(slices.Clone(machineDeletions), v1alpha1.ActionSkipDrain, v1alpha1.ActionFence)
	nodeActions      = []v1alpha1.RepairAction{v1alpha1.ActionReleaseWorkload, v1alpha1.ActionDeleteNode}
)

func (f *MachineFacts) approval() approval {
	m := f.Machine
	a := approval{given: m.Approval, object: "-n " + m.Namespace + " machine.machine.openshift.io/" + m.Name, actions: machineActions}
	if a.given != nil && f.Set != nil && f.Set.TemplateApproves {
		a.void = "the template of MachineSet " + f.Set.Name + " has one too, so no person may have given it"
	}
	return a
}

func nodeApproval(n *fleet.Node) approval {
	if n == nil {
		return approval{}
	}
	return approval{given: n.Approval, object: "node/" + n.Name, actions: nodeActions}
}

func (a approval) command() string {
	return "oc annotate --overwrite " + a.object + " " + v1alpha1.AnnotationApprove + "='REASON'"
}

// whyNot says why an approval that was given does not cover an action, or returns "".
func (a approval) whyNot(action v1alpha1.RepairAction, records []*fleet.Repair) string {
	for _, r := range records {
		used := r.UnderWay() && slices.Contains(a.actions, r.Spec.Action) && r.Spec.Approval == a.given.Reason && !a.given.Given.After(r.At())
		if used && r.Spec.Approval != "" && !sameStep(r.Spec.Action, action) {
			return "it has been used for " + string(r.Spec.Action)
		}
	}
	if strings.TrimSpace(a.given.Reason) == "" {
		return "it gives no reason"
	}
	return a.void
}

func (a approval) covers(action v1alpha1.RepairAction, records []*fleet.Repair) bool {
	return a.given != nil && a.whyNot(action, records) == ""
}

// sameStep takes our deletion of a Machine and a health check's for one action, since both go for it at once.
func sameStep(a, b v1alpha1.RepairAction) bool {
	return a == b || slices.Contains(machineDeletions, a) && slices.Contains(machineDeletions, b)
}

// withApproval decides, and decides again without the holds that a person may lift. If that would lead to an action,
// an approval lets it go ahead, and without one the verdict says how to give it. Any other approval lapses, so that it
// cannot cover a later fault.
func (c *situation) withApproval(a approval, decide func() Verdict) Verdict {
	v := c.ifAllowed(decide())
	lifted := v
	if v.State == Held && slices.Contains(approvable, v.Reason) && a.object != "" {
		c.approved = true
		lifted = c.ifAllowed(decide())
		// An approved skip that has yet to take effect must stand, whatever its deletion then waits for.
		c.approved = false
		if lifted.State != Held || v.Withdraw != "" && lifted.Withdraw == "" {
			v.Approve = a.command()
		}
	}
	if a.given == nil {
		return v
	}
	why := a.whyNot(c.nextAction(lifted), c.Records)
	switch {
	case why == "" && (v.Approve != "" || v.State == Due):
		if lifted.Repair != nil {
			lifted.Repair.Approval = a.given.Reason
			lifted.Message = Account(*lifted.Repair)
		}
		return lifted
	case c.machine.ControlPlane || c.node != nil && c.node.ControlPlane, len(c.Stalled) > 0, v.State == Due:
	case why != "":
		v.Lapse = why
	case v.State == Held && !slices.Contains(undecided, v.Reason):
		v.Lapse = "no approval lifts the hold " + string(v.Reason) + " here"
	case !slices.Contains(undecided, v.Reason):
		v.Lapse = "no action is being held"
	}
	return v
}

// nextAction is the action that a verdict is on the way to.
func (c *situation) nextAction(v Verdict) v1alpha1.RepairAction {
	switch {
	case v.Repair != nil:
		return v.Repair.Action
	case draining(c.machine):
		return v1alpha1.ActionSkipDrain
	case c.machine != noMachine && !c.machine.Deleting():
		return v1alpha1.ActionDeleteMachine
	}
	return ""
}

// ApprovalLiftsAll goes with every offer of an approval. What would be lost is read only just before an action, so the
// hold that is shown can hide it.
const ApprovalLiftsAll = "An approval also accepts any loss of local data or of a quorum"

// WithCommand is the message, and how to approve the action if that would help.
func (v Verdict) WithCommand() string {
	if v.Approve == "" {
		return v.Message
	}
	// The command comes last, and must outlast the cut that makes an Event fit.
	return text.Clip(v.Message, 560) + ". " + ApprovalLiftsAll + ". To let it go ahead: " + v.Approve
}
