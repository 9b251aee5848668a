package policies

import "testing"

func TestDeadCondition(t *testing.T) {
	const at = "Warn spec.unhealthyConditions[0]."
	testRule(t, deadCondition, usualFleet(), defaults(), []ruleCase{
		{"can match", when("Ready=Unknown 5m", "GPUBroken=True 5m"), nil},
		{"no status", when("Ready 5m"), want(at + `status: it is missing, so this condition can never match; use "False"`)},
		{"status in lower case", when("Ready=unknown 5m"), want(at + `status: "unknown" is not…; use "Unknown"`)},
		{"never suggests a healthy state", when("Ready=true 5m"), want(at + `status: …; use "False"`)},
		{"invented status", when("DiskPressure=High 5m"), want(at + `status: "High"…; use "True"`)},
		{"type in the wrong case", when("PidPressure=True 5m"), want(at + `type: "PidPressure"…; use "PIDPressure"`)},
		{"empty", when(""), want(at+`type: it is missing…"Ready"`, at+`status: it is missing…"False"`)},
	})
}
