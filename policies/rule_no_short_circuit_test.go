package policies

import "testing"

func TestNoShortCircuit(t *testing.T) {
	spot := func(selector fields) fields { return fields{"selector": selector, "maxUnhealthy": "100%"} }
	testRule(t, noShortCircuit, usualFleet(), defaults(), []ruleCase{
		{"at the limit", limited("big", "50%"), nil},
		{"above it", limited("big", "51%"), want(`Deny spec.maxUnhealthy: "51%" is above the limit of 50%, so a fault that many Nodes share, ` +
			`such as a network outage, gets them all replaced together; use "50%"`)},
		{"omitted", limited("big", nil), want(`Deny spec.maxUnhealthy: "100%" (the default when omitted) is above…`)},
		{"half of one is none", limited("one", "100%"), want(`Deny …; use 1`)},
		{"a percentage needs no size", limited("empty", "100%"), want(`Deny …; use "50%"`)},
		{"a count at the share", limited("big", 5), nil},
		{"a count above it", limited("big", "6"), want(`Deny spec.maxUnhealthy: "6" is above both 3 and 50% of the 10 Machines selected…; use 5`)},
		{"three suits any pool", limited("two", 3), nil},
		{"four does not", limited("two", 4), want(`Deny …; use 3`)},
		{"a count needs a size", limited("empty", 100), nil},
		{"no kubelet trigger", fields{"maxUnhealthy": "100%", "unhealthyConditions": on("Terminating=True 0s", "Ready 5m")}, want(`Warn …`)},
		{"spot by label", spot(labelled(labelSpot, "")), nil},
		{"spot by In", spot(term(labelSpot, "In", "")), nil},
		{"spot by Exists", spot(term(labelSpot, "Exists")), nil},
		{"anything but spot", spot(term(labelSpot, "DoesNotExist")), want(`Deny …; use 1`)},
		{"spot only by chance", spot(inPool("spot")), want(`Deny …`)},
	})
	p := defaults()
	p.MaxUnhealthyPercent = 20
	testRule(t, noShortCircuit, usualFleet(), p, []ruleCase{{"a lower limit", limited("big", "40%"), want(`Deny …; use "20%"`)}})
}
