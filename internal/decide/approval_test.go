package decide

import (
	"strings"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
)

const because = "the host is dead"

func approved(s *scene) {
	s.machine.Approval = &fleet.Approval{Reason: because, Given: ago(time.Second)}
}
func nodeApproved(s *scene) {
	s.node.Approval = &fleet.Approval{Reason: because, Given: ago(time.Second)}
}

// usedFor adds the record of an action that went ahead on an approval with the same reason.
func usedFor(action v1alpha1.RepairAction, before time.Duration, edits ...func(*fleet.Repair)) change {
	used := func(r *fleet.Repair) {
		r.Spec.Action, r.Spec.Approval, r.Spec.ProviderID, r.Spec.Machine.UID = action, because, "openstack:///m", "m"
	}
	return deleted(before, append([]func(*fleet.Repair){used}, edits...)...)
}

var stuckDrain = all(downFor(10*time.Minute), deletingFor(10*time.Minute))

func TestEveryHoldThatAnApprovalLiftsPrintsItsCommand(t *testing.T) {
	const onMachine = "oc annotate --overwrite -n ns machine.machine.openshift.io/m machineguard.io/approve='REASON'"
	const onNode = "oc annotate --overwrite node/m machineguard.io/approve='REASON'"
	for _, tc := range []struct {
		change  change
		hold    Reason
		action  v1alpha1.RepairAction
		command string
	}{
		{all(lost, observing), ObserveMode, v1alpha1.ActionDeleteMachine, onMachine},
		{all(lost, storm), Storm, v1alpha1.ActionDeleteMachine, onMachine},
		{all(lost, storm, observing), Storm, v1alpha1.ActionDeleteMachine, onMachine},
		{all(failedReplacement, deleted(10*time.Second)), Backoff, v1alpha1.ActionDeleteMachine, onMachine},
		{all(lost, deleted(0), deleted(0), deleted(0)), InFlight, v1alpha1.ActionDeleteMachine, onMachine},
		{all(lost, func(s *scene) { s.config.Repair.MaxPerHour = 1 }, deleted(0, replaced)), HourlyLimit, v1alpha1.ActionDeleteMachine, onMachine},
		{all(stuckDrain, observing), ObserveMode, v1alpha1.ActionSkipDrain, onMachine},
		{all(stuckDrain, storm, annotated(v1alpha1.AnnotationStormEnded, stormNotEnded)), Storm, v1alpha1.ActionSkipDrain, onMachine},
		{all(dead, observing), ObserveMode, v1alpha1.ActionReleaseWorkload, onNode},
		{all(dead, downFor(time.Hour), machineGone, observing), ObserveMode, v1alpha1.ActionDeleteNode, onNode},
	} {
		decide, approve := (*scene).machineVerdict, approved
		if tc.command == onNode {
			decide, approve = (*scene).orphanVerdict, nodeApproved
		}
		if v := decide(newScene(tc.change)); v.Reason != tc.hold || !strings.HasSuffix(v.WithCommand(), tc.command) ||
			!strings.Contains(v.WithCommand(), "accepts any loss of local data") {
			t.Errorf("%s, %s: got %+v", tc.action, tc.hold, v)
		}
		v := decide(newScene(tc.change, approve))
		if v.State != Due || v.Repair.Action != tc.action || v.Repair.Approval != because || v.Lapse != "" || len(v.Annotations) > 0 {
			t.Errorf("%s, %s, approved: got %+v", tc.action, tc.hold, v)
		}
	}
}

func TestAnApprovalOverridesNothingElseAndLapses(t *testing.T) {
	for name, c := range map[string]change{
		"healthy":                all(),
		"its Node is alive":      missingFor(time.Minute),
		"its Lease moves":        all(lost, leases("1", "2")),
		"contradicted":           all(lost, wasMisreported),
		"not credible":           all(lost, wrongAboutAnother(time.Minute)),
		"unproven":               all(lost, cloudSays(cloud.Unproven)),
		"only silent":            downFor(time.Hour),
		"only silent in a storm": all(downFor(time.Hour), storm),
		"it may be rebooting":    justLost,
		"a hook":                 all(lost, hooked),
		"hands-off":              all(lost, handsOff),
		"a paused check":         all(lost, paused),
		"a live drain":           deletingFor(2 * time.Hour),
		"a timeout of never":     all(stuckDrain, annotated(v1alpha1.AnnotationUnreachableDrainTimeout, "never")),
	} {
		held, v := newScene(c, observing).machineVerdict(), newScene(c, observing, approved).machineVerdict()
		if held.WithCommand() != held.Message || v.State != held.State || v.Reason != held.Reason || v.Repair != nil || v.Lapse == "" {
			t.Errorf("%s: got %+v, and with an approval %+v", name, held, v)
		}
	}
	if v := newScene(lost, observing, isMaster, approved).machineVerdict(); v.Reason != ControlPlane || v.Lapse != "" {
		t.Errorf("the control plane: got %+v", v)
	}
	if v := newScene(lost, observing, approved, func(s *scene) { s.node.ControlPlane = true }).machineVerdict(); v.Reason != ControlPlane || v.Lapse != "" {
		t.Errorf("the control plane, by its Node: got %+v", v)
	}
	if v := newScene(lost, noNode, observing, handsOff, approved).machineVerdict(); v.Reason != HandsOff || !strings.Contains(v.Lapse, "hold HandsOff") {
		t.Errorf("hands-off, without a Node: got %+v", v)
	}
	if v := newScene(lost, observing, stalled, approved).machineVerdict(); v.Reason != WatchStalled || v.Lapse != "" {
		t.Errorf("a stalled watch: got %+v", v)
	}
	if v := newScene(nodeApproved).orphanVerdict(); v.State != "" || v.Lapse == "" {
		t.Errorf("a healthy Node: got %+v", v)
	}
}

// Otherwise it would be left over to lift a hold on the Machine's drain.
func TestAnActionThatNeededNoApprovalUsesItUp(t *testing.T) {
	if v := newScene(lost, approved).machineVerdict(); v.State != Due || v.Repair.Approval != because {
		t.Errorf("got %+v", v)
	}
}

func TestAnApprovalIsForOneAction(t *testing.T) {
	covered := check("", `"maxUnhealthy": 1, "unhealthyConditions": [{"type": "Ready", "status": "Unknown", "timeout": "5m"}]`)
	refuse := func(s *scene) { s.config.Repair.HealthCheckDeletes = v1alpha1.DeletesRefuse }
	skipped := func(s *scene) { s.machine.DrainExcluded, s.machine.SkippedByUs = true, true }
	for name, tc := range map[string]struct {
		change change
		state  VerdictState
		lapse  string
	}{
		"used for the deletion":              {all(stuckDrain, observing, usedFor(v1alpha1.ActionDeleteMachine, 0)), Held, "used for DeleteMachine"},
		"used by a health check":             {all(stuckDrain, observing, usedFor(v1alpha1.ActionHealthCheckDelete, 0)), Held, "used for HealthCheckDelete"},
		"given again in the same words":      {all(stuckDrain, observing, usedFor(v1alpha1.ActionDeleteMachine, time.Minute)), Due, ""},
		"another was used":                   {all(stuckDrain, observing, usedFor(v1alpha1.ActionDeleteMachine, 0, func(r *fleet.Repair) { r.Spec.Approval = "another reason" })), Due, ""},
		"its action was abandoned":           {all(stuckDrain, observing, usedFor(v1alpha1.ActionDeleteMachine, 0, outcome(v1alpha1.OutcomeAbandoned))), Due, ""},
		"the Node's was used":                {all(stuckDrain, observing, usedFor(v1alpha1.ActionReleaseWorkload, 0)), Due, ""},
		"it has no set":                      {all(stuckDrain, observing, func(s *scene) { s.set = nil }), Due, ""},
		"its own action was interrupted":     {all(lost, observing, usedFor(v1alpha1.ActionDeleteMachine, 0)), Due, ""},
		"its skip has yet to take effect":    {all(stuckDrain, storm, skipped, usedFor(v1alpha1.ActionSkipDrain, 0)), Held, ""},
		"in a storm, before the grace":       {all(justLost, storm), Waiting, ""},
		"just after a restart, a read fails": {all(lost, observing, unreadable), Held, ""},
		"with no reason, and none is needed": {all(lost, func(s *scene) { s.machine.Approval.Reason = "" }), Due, ""},
		"just after a restart":               {all(lost, observing, leases("1")), Waiting, ""},
		"with no reason":                     {all(lost, observing, func(s *scene) { s.machine.Approval.Reason = " " }), Held, "no reason"},
		"from the template":                  {all(lost, observing, func(s *scene) { s.set.TemplateApproves = true }), Held, "template"},
		"a refused check is due":             {all(covered, refuse, downFor(time.Hour)), Held, ""},
		"a refused check is not due yet":     {all(covered, refuse, downFor(time.Minute)), Held, "NotKnownLost"},
		"a check that needs none is due":     {all(covered, downFor(time.Hour)), Held, "NotKnownLost"},
		"a check that it cannot help":        {all(covered, refuse, missingFor(0)), Held, "NodeAlive"},
	} {
		v := newScene(approved, tc.change).machineVerdict()
		if v.State != tc.state || (v.Lapse == "") != (tc.lapse == "") || !strings.Contains(v.Lapse, tc.lapse) || v.Withdraw != "" {
			t.Errorf("%s: got %+v", name, v)
		}
	}
}
