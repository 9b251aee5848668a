package webhook

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

// machineSet also fits a Scale, which has no template and leaves out 0 replicas.
type machineSet struct {
	annotated
	Spec struct {
		Replicas int `json:"replicas"`
		Template struct {
			Metadata struct {
				Labels      map[string]string `json:"labels"`
				Annotations map[string]string `json:"annotations"`
			} `json:"metadata"`
		} `json:"template"`
	} `json:"spec"`
}

func (g guard) validateMachineSet(req admission.Request) (decision, error) {
	var set, old machineSet
	var d decision
	if err := kjson.Unmarshal(req.Object.Raw, &set); err != nil {
		return d, fmt.Errorf("decoding the MachineSet: %w", err)
	}
	if req.Operation == admissionv1.Update {
		if err := kjson.Unmarshal(req.OldObject.Raw, &old); err != nil {
			return d, fmt.Errorf("decoding the stored MachineSet: %w", err)
		}
	}
	d.Findings = newlyMalformed(set, old, req.UserInfo.Username, g.config().Admission)
	d.Notes = append(newStrays(fleet.KindMachineSet, "", set.Metadata.Annotations, old.Metadata.Annotations),
		newStrays(fleet.KindMachine, "spec.template.", set.Spec.Template.Metadata.Annotations, old.Spec.Template.Metadata.Annotations)...)
	d.interventions = admit.ByAnnotation(fleet.KindMachineSet, old.Metadata.Annotations, set.Metadata.Annotations)
	if set.Spec.Replicas == old.Spec.Replicas {
		return d, nil
	}
	// Scaling is never refused: the autoscaler and people in a hurry must be able to do it.
	rules, policy := g.rules()
	d.Findings = append(d.Findings, policies.ScaleWarnings(rules, policy, req.Name, set.Spec.Template.Metadata.Labels, set.Spec.Replicas)...)
	return d, nil
}

// newlyMalformed passes what the stored template already has, so that such a set can still be scaled and edited.
func newlyMalformed(set, old machineSet, user string, policy policies.Policy) []policies.Finding {
	outcome := admit.MalformedOutcome(policy, user)
	before := config.MalformedAnnotations(old.Spec.Template.Metadata.Annotations)
	var found []policies.Finding
	for _, m := range config.MalformedAnnotations(set.Spec.Template.Metadata.Annotations) {
		if !slices.Contains(before, m) {
			found = append(found, policies.Finding{Outcome: outcome, Finding: v1alpha1.Finding{
				Rule: admit.RuleMalformedAnnotation, Action: v1alpha1.RuleDeny, Field: "spec.template.metadata.annotations[" + m.Key + "]",
				Message: fmt.Sprintf("%s cannot be read, so it would never cut a new Machine's drain short; use %s", text.Quote(m.Value), m.Want),
			}})
		}
	}
	return found
}
