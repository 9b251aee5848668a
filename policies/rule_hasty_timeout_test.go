package policies

import (
	"testing"
	"time"
)

func TestHastyTimeout(t *testing.T) {
	testRule(t, hastyTimeout, usualFleet(), defaults(), []ruleCase{
		{"five minutes", when("Ready=False 300s"), nil},
		{"just under", when("Ready=False 299s"), want(`Warn spec.unhealthyConditions[0].timeout: "299s" on Ready=False is under 5m…; use "5m"`)},
		{"at the minimum", when("Ready=False 60s"), want(`Warn …`)},
		{"under it", when("Ready=Unknown 59s"), want(`Deny spec.unhealthyConditions[0].timeout: "59s" on Ready=Unknown is under the minimum of 1m, ` +
			`so a kubelet restart or a network blip gets a Machine remediated; use "5m"`)},
		{"missing", when("Ready=False 5m", "MemoryPressure=True"), want(`Deny spec.unhealthyConditions[1].timeout: a missing timeout…`)},
		{"each one", when("NetworkUnavailable=True 0s", "PIDPressure=True 1s"), want(`Deny …`, `Deny …`)},
		{"not the kubelet's", when("Terminating=True 0s", "KernelDeadlock=True"), nil},
		{"cannot match", when("Ready 0s", "ready=False 0s", "Ready=NotReady 0s"), nil},
		{"unreadable is another rule's", when("Ready=False 9999999h"), nil},
	})
	p := defaults()
	p.MinConditionTimeout = 8 * time.Minute
	testRule(t, hastyTimeout, usualFleet(), p, []ruleCase{{"a higher minimum", when("Ready=False 6m"), want(`Deny …; use "8m"`)}})
}
