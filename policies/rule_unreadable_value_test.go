package policies

import "testing"

func TestUnreadableValue(t *testing.T) {
	const blind = "the stock controller is blind to every MachineHealthCheck and cannot restart until it is fixed"
	startup := func(value any) fields { return fields{"nodeStartupTimeout": value} }
	testRule(t, unreadableValue, usualFleet(), defaults(), []ruleCase{
		{"readable", fields{"nodeStartupTimeout": "1.5h", "maxUnhealthy": "02"}, nil},
		{"zero without a unit", startup("0"), nil},
		{"a space", startup("1h 30m"), want(`Deny spec.nodeStartupTimeout: "1h 30m" is not a duration…` + blind + `; use "1h30m"`)},
		{"days", startup("1d12h"), want(`Deny spec.nodeStartupTimeout: "1d12h" is not…; use "10m"`)},
		{"ISO 8601", startup("PT10m"), want(`Deny spec.nodeStartupTimeout: "PT10m"…`)},
		{"no unit", startup("05"), want(`Deny spec.nodeStartupTimeout: "05"…`)},
		{"a number", startup(0), want(`Deny spec.nodeStartupTimeout: 0 is not a string…`)},
		{"negative", startup("-5m"), want(`Deny spec.nodeStartupTimeout: "-5m" is negative…at once; use "10m"`)},
		{"control characters", startup("0\x1b[2J\n"), want(`Deny spec.nodeStartupTimeout: "0\x1b[2J\n" is not…`)},
		{"overflow", when("Ready=False 5m", "Ready=Unknown 9999999h"), want(`Deny spec.unhealthyConditions[1].timeout: "9999999h"…; use "5m"`)},
		{"over 32 bits", limited("big", 3000000000), want(`Deny spec.maxUnhealthy: 3000000000 is neither…` + blind + `; use 1`)},
		{"over 64 bits", limited("big", "99999999999999999999"), want(`Deny spec.maxUnhealthy: "99999999999999999999" is not…never remediates; use 1`)},
		{"negative count", limited("big", -1), want(`Deny spec.maxUnhealthy: -1 is negative, so this check never remediates; use 1`)},
		{"operator", fields{"selector": term("a", "in", "b")}, want(`Deny spec.selector.matchExpressions[0]: "in" is not an operator…`)},
		{"no values", fields{"selector": term("a", "In")}, want(`Deny spec.selector.matchExpressions[0]: "In" has no values…`)},
		{"stray values", fields{"selector": term("a", "Exists", "b")}, want(`Deny spec.selector.matchExpressions[0]: "Exists" takes no values…`)},
		{"every bad label", fields{"selector": fields{"matchLabels": fields{"a b": "x", "pool": "<name>"}}},
			want(`Deny spec.selector.matchLabels: "a b" is not a label key…`, `Deny spec.selector.matchLabels: "<name>" is not a label value…`)},
		{"wrong shape", fields{"selector": "worker"}, want(`Deny spec: the object does not fit…`)},
	})
}
