package policies

import "testing"

func TestMissesDeadNodes(t *testing.T) {
	found := want("Warn spec.unhealthyConditions: Ready=False is listed without…add {type: Ready, status: Unknown, timeout: 5m}")
	testRule(t, missesDeadNodes, usualFleet(), defaults(), []ruleCase{
		{"both", nil, nil},
		{"only False", when("Ready=False 5m"), found},
		{"Unknown misspelt", when("Ready=False 5m", "Ready=unknown 5m"), found},
		{"only Unknown", when("Ready=Unknown 5m"), nil},
		{"neither", when("Terminating=True 0s"), nil},
	})
}
