package status

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/install"
)

const policyObject = fleet.KindPolicy + " " + v1alpha1.PolicyName

// lacksPolicy reports whether machineguard is known to have no GuardPolicy that it can read. A must-gather never has one,
// so there only the leader's note in the stored state tells.
func (b *builder) lacksPolicy(installation install.Report) bool {
	if b.fleet.Policy() != nil || installation.Summary == install.NotInstalled {
		return false
	}
	runs := installation.Installed || installation.Leader != ""
	return runs && !b.gaps.has(fleet.KindPolicy) || !b.fleet.State().PolicyMissingSince.IsZero()
}

// policySymptoms are the ways in which the GuardPolicy stops every repair with no end set.
func (b *builder) policySymptoms() (found []symptom) {
	// One that cannot be decoded has a hold of its own.
	if b.noPolicy && b.fleet.Policies.Unreadable(v1alpha1.PolicyName) == "" {
		found = append(found, b.missingPolicy())
	}
	if policy := b.fleet.Policy(); policy != nil {
		if annotation, end := policy.Config.HandsOff.At(b.time); annotation != "" && end.IsZero() {
			found = append(found, pausedRepairs(policy, annotation))
		}
	}
	return found
}

func (b *builder) missingPolicy() symptom {
	s := symptom{cause: PolicyMissing, object: policyObject}
	next := remark{key: "apply", hold: decide.NoPolicy, text: "apply your GuardPolicy again"}
	if since := b.fleet.State().PolicyMissingSince; !since.IsZero() {
		s = s.saying(fact("the leader has found none " + b.since(since)))
		if b.idle == "" {
			next.text += "; otherwise machineguard creates one " + b.when(since.Add(decide.PolicyWait))
		}
	}
	s.next = []remark{next}
	return s
}

func pausedRepairs(policy *fleet.Policy, annotation string) symptom {
	key, value := v1alpha1.AnnotationHandsOff, ""
	if handsOff := policy.Config.HandsOff; !handsOff.Always {
		key, value = v1alpha1.AnnotationHandsOffUntil, handsOff.Until
	}
	const object = "guardpolicy/" + v1alpha1.PolicyName
	s := symptom{cause: PausedRepairs, object: policyObject}.saying(fact("it has the annotation " + annotation))
	s.next = []remark{{key: "paused", hold: decide.HandsOff, text: "machineguard repairs nothing until that is removed"}}
	return s.curedBy(Remedy{
		Kind: ResumeRepairs, Object: v1alpha1.PolicyName, Purpose: "To resume repairs, if the outage or maintenance is over",
		Commands: []string{command("oc", "annotate", object, key+"-")},
		Undo:     command("oc", "annotate", object, key+"="+value), UndoWhen: undoIfMistaken,
	})
}

// impairments are the holds on machineguard as a whole. Only the leader knows of a stalled watch, of state that it cannot
// save, or that it lacks a permission or a cloud to fence with.
func (b *builder) impairments() (found []*v1alpha1.Hold) {
	if h := reported(b.fleet, fleet.KindPolicy, v1alpha1.PolicyName); h != nil && h.Reason == string(decide.ReleaseNotPermitted) {
		found = append(found, h)
	}
	policy := b.fleet.Policy()
	if policy == nil || b.idle != "" || !meta.IsStatusConditionFalse(policy.Status.Conditions, v1alpha1.ConditionReady) {
		return found
	}
	ready := meta.FindStatusCondition(policy.Status.Conditions, v1alpha1.ConditionReady)
	return append(found, &v1alpha1.Hold{Kind: fleet.KindPolicy, Name: policy.Name, Reason: ready.Reason, Message: ready.Message})
}
