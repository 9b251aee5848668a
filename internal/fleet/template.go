package fleet

import (
	"slices"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/policies"
)

// RuleMalformedAnnotation takes the place of a rule id when a MachineSet's template has an annotation of ours that cannot be read.
const RuleMalformedAnnotation = "malformed-annotation"

// MalformedOutcome says what comes of such an annotation, at admission and in the check of files alike.
func MalformedOutcome(policy policies.Policy, user string) policies.Outcome {
	switch {
	case slices.Contains(policy.ExemptUsers, user):
		return policies.Exempt
	case policy.Mode == v1alpha1.AdmissionWarn:
		return policies.WouldDeny
	}
	return policies.Denied
}
