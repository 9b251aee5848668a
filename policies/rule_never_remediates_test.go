package policies

import "testing"

func TestNeverRemediates(t *testing.T) {
	testRule(t, neverRemediates, usualFleet(), defaults(), []ruleCase{
		{"40% of 2", limited("two", "40%"),
			want(`Deny spec.maxUnhealthy: "40%" of the 2 Machines selected rounds down to 0, so this check can never replace one; use 1`)},
		{"50% of 2", limited("two", "50%"), nil},
		{"99% of 1", limited("one", "99%"), want(`Deny spec.maxUnhealthy: "99%" of the 1 Machine selected…; use 1`)},
		{"0% is meant", limited("two", "0%"), nil},
		{"size unknown", limited("empty", "40%"), nil},
		{"the autoscaler can grow it", limited("growing", "40%"), want(`Warn …until the autoscaler has grown the pool to 3; use 1`)},
		{"but not far enough", limited("capped", "40%"), want(`Deny …`)},
	})
}
