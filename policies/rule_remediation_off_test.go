package policies

import "testing"

func TestRemediationOff(t *testing.T) {
	testRule(t, remediationOff, usualFleet(), defaults(), []ruleCase{
		{"count", limited("big", 0), want(`Warn spec.maxUnhealthy: 0 turns remediation off…; use 1`)},
		{"string", limited("big", "0"), want(`Warn spec.maxUnhealthy: "0" turns…`)},
		{"percentage", limited("big", "0%"), want(`Warn spec.maxUnhealthy: "0%" turns…`)},
		{"rounding is another rule's", limited("two", "40%"), nil},
		{"so is negative", limited("big", -1), nil},
	})
}
