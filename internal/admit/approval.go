package admit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

// placeholder stands for the reason in the command that a hold prints.
const placeholder = "REASON"

// ApprovalWarnings says what is amiss with an approval that is being set on a Machine or a Node.
func ApprovalWarnings(f *fleet.Fleet, kind, name, reason string, now time.Time) (warnings []string) {
	if strings.TrimSpace(reason) == "" {
		return []string{"this approval gives no reason, so it lifts nothing and will be removed"}
	}
	if strings.Trim(reason, ` '"`) == placeholder {
		warnings = append(warnings, "the reason of this approval is the placeholder "+placeholder+
			". That does not stop it, but the record will not say why it was given")
	}
	if why := whyUseless(f, kind, name, now); why != "" {
		warnings = append(warnings, "this approval lifts nothing: "+why)
	}
	return warnings
}

// whyUseless goes by the holds that the leader has published, since only it has asked the cloud. It is empty if in doubt.
func whyUseless(f *fleet.Fleet, kind, name string, now time.Time) string {
	policy := f.Policy()
	if policy == nil {
		return ""
	}
	m, otherKind, other := f.Machines.Get(name), "", ""
	switch n := f.Nodes.Get(name); {
	case kind == fleet.KindMachine && m != nil:
		if set := f.SetOf(m); set != nil && set.TemplateApproves {
			return "the template of MachineSet " + set.Name + " has the annotation too; remove it there"
		}
		if refusal := decide.FactsOf(f, m).CheckDelete(now); refusal.Stands() && refusal.Approve != "" && isDue(f, m, now) {
			return ""
		}
		otherKind, other = fleet.KindNode, m.NodeRef
	case kind == fleet.KindNode && n != nil && f.MachineOf(n) != nil:
		otherKind, other = fleet.KindMachine, f.MachineOf(n).Name
	}
	status := policy.Status
	hold, held := holdOn(status, kind, name)
	otherHold, _ := holdOn(status, otherKind, other)
	switch listsAll := int(status.HoldCount) <= len(status.Holds); {
	case offersApproval(hold), !held && !listsAll:
		return ""
	case offersApproval(otherHold):
		return fmt.Sprintf("the hold %s is on %s %s, so annotate that", otherHold.Reason, otherKind, other)
	case held:
		return fmt.Sprintf("no approval lifts the hold %s here; machineguard status %s says what does", hold.Reason, name)
	}
	return fmt.Sprintf("no action on this %s is held now, and an approval is not kept for a later one", kind)
}

// isDue reports whether a health check is trying to delete the Machine.
func isDue(f *fleet.Fleet, m *fleet.Machine, now time.Time) bool {
	forecast := assess.ForecastOf(f, m)
	return forecast.Outcome == assess.Deletes && !now.Before(forecast.Due)
}

func holdOn(status v1alpha1.GuardPolicyStatus, kind, name string) (v1alpha1.Hold, bool) {
	i := slices.IndexFunc(status.Holds, func(h v1alpha1.Hold) bool { return h.Kind == kind && h.Name == name })
	if i < 0 {
		return v1alpha1.Hold{}, false
	}
	return status.Holds[i], true
}

// offersApproval reports whether a hold ends with the command that lifts it.
func offersApproval(h v1alpha1.Hold) bool {
	return strings.Contains(h.Message, v1alpha1.AnnotationApprove+"=")
}
