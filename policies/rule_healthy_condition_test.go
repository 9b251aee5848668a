package policies

import "testing"

func TestHealthyCondition(t *testing.T) {
	testRule(t, healthyCondition, usualFleet(), defaults(), []ruleCase{
		{"unhealthy states", when("Ready=False 5m", "DiskPressure=True 5m", "DiskPressure=Unknown 5m", "Terminating=True 0s"), nil},
		{"ready", when("Ready=True 5m"), want(`Deny spec.unhealthyConditions[0].status: Ready=True is the state of a healthy Node, ` +
			`so this check replaces healthy Machines, and then their replacements; use "False"`)},
		{"no pressure", when("Ready=False 5m", "DiskPressure=False 5m"), want(`Deny spec.unhealthyConditions[1].status: DiskPressure=False…use "True"`)},
		{"network", when("NetworkUnavailable=False 5m"), want(`Deny …use "True"`)},
		{"problem detector", when("KernelDeadlock=False 5m"), want(`Deny …use "True"`)},
		{"cannot match", when("ready=True 5m", "Ready=true 5m", "diskPressure=False 5m"), nil},
		{"a type that we do not know", when("GPUHealthy=False 5m", "GPUBroken=True 5m"), nil},
	})
}
