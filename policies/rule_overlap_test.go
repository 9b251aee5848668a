package policies

import (
	"fmt"
	"testing"
)

func TestOverlap(t *testing.T) {
	stored := []*HealthCheck{
		named("check", limited("big", 1)),
		named("other", fields{"selector": term(labelPool, "In", "two", "empty"), "unhealthyConditions": on("Ready=Unknown 9m", "Ready=false 5m")}),
		named("termination", fields{"selector": labelled(labelSpot, ""), "unhealthyConditions": on("Terminating=True 0s")}),
	}
	for i := range 5 {
		stored = append(stored, named(fmt.Sprint("copy-", i), limited("one", 1)))
	}
	testRule(t, overlap, usualFleet(stored...), defaults(), []ruleCase{
		{"its own stored version", nil, nil},
		{"same trigger and Machines", limited("two", 1), want(`Warn spec.selector: it shares Machines and a trigger (Ready=Unknown) with "other", so…`)},
		{"Machines yet to be made", limited("empty", 1), want(`Warn …`)},
		{"another trigger", limited("spot", 1), nil},
		{"the same dead condition", fields{"selector": inPool("two"), "unhealthyConditions": on("Ready=false 5m")}, nil},
		{"names are capped", limited("one", 1),
			want(`Warn spec.selector: it shares Machines and a trigger (Ready=False) with "copy-0", "copy-1", "copy-2" and 2 more, so…`)},
	})
	// The template has no instance type, so it matches NotIn. The Machines that it makes do not.
	metal := NewFleet([]Pool{set("metal", 3, 0, running(3, "metal", labelType, "m5.metal"))},
		[]*HealthCheck{named("virtual", fields{"selector": term(labelType, "NotIn", "m5.metal")})})
	testRule(t, overlap, metal, defaults(), []ruleCase{{"split by instance type", fields{"selector": term(labelType, "In", "m5.metal")}, nil}})
}
