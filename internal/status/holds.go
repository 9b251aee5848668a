package status

import (
	"slices"
	"strings"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
)

// Holds are those of an incident that are in one family.
type Holds struct {
	Family  decide.Family   `json:"family"`
	Reasons []decide.Reason `json:"reasons"`
}

// holdsOf has every hold, also one whose line is cut.
func holdsOf(group []symptom) (found []Holds) {
	held := map[decide.Reason]bool{}
	for _, s := range group {
		for _, r := range s.next {
			held[r.hold] = true
		}
	}
	for _, f := range decide.HoldFamilies {
		if reasons := slices.DeleteFunc(slices.Clone(f.Reasons), func(r decide.Reason) bool { return !held[r] }); len(reasons) > 0 {
			found = append(found, Holds{Family: f.Family, Reasons: reasons})
		}
	}
	return found
}

func sayHolds(holds []Holds) string {
	var said []string
	for _, h := range holds {
		var reasons []string
		for _, r := range h.Reasons {
			reasons = append(reasons, string(r))
		}
		said = append(said, strings.ToLower(h.Family.Title())+" ("+strings.Join(reasons, ", ")+")")
	}
	return strings.Join(said, "; ")
}

// approveOnlyIf says what a person vouches for by lifting a hold.
var approveOnlyIf = map[decide.Reason]string{
	decide.Maintenance:      ", only if nobody is working on the Node",
	decide.LocalData:        ", only if its local data may be lost",
	decide.DisruptionBudget: ", only if the quorum can bear the loss",
	decide.Storm:            ", only if the host is really down and not just cut off",
	decide.FenceUnconfirmed: ", only once the guest is known to be off",
}

// withHoldApproval adds the approval that lifts a verdict's hold, if one does.
func (s symptom) withHoldApproval(t Trouble) symptom {
	r := Remedy{Kind: ApproveAction, Object: t.Name, LastResort: t.Reason.Family() != decide.FamilyApprove}
	r.Purpose = "To lift the hold " + string(t.Reason) + " for one action" + approveOnlyIf[t.Reason]
	if t.Reason == decide.Maintenance || t.Action == v1alpha1.ActionFence {
		r.Kind = ApproveFence
	}
	return s.withApproval(r, t.Approve)
}

// withApproval completes a remedy with the command of a verdict or a refusal, which may be empty.
func (s symptom) withApproval(r Remedy, approve string) symptom {
	// The command does not quote the name. Only a file that was edited can hold one that needs it.
	if approve == "" || !plainWord.MatchString(r.Object) {
		return s
	}
	annotate, _, _ := strings.Cut(approve, v1alpha1.AnnotationApprove)
	r.Purpose += " (replace REASON). " + decide.ApprovalLiftsAll
	r.Commands = []string{approve}
	r.Undo, r.UndoWhen = annotate+v1alpha1.AnnotationApprove+"-", "Until it is acted on"
	return s.offering(r)
}
