package policies

import "testing"

func TestControlPlaneQuorum(t *testing.T) {
	onMasters := func(limit any) fields {
		return fields{"selector": labelled(labelRole, "master"), "maxUnhealthy": limit}
	}
	notInfra := fields{"selector": term(labelRole, "NotIn", "infra"), "maxUnhealthy": "10%"}
	found := want("Deny spec.maxUnhealthy: …; use 1")
	testRule(t, controlPlaneQuorum, usualFleet(), defaults(), []ruleCase{
		{"one", onMasters(1), nil},
		{"66% of 3 is 1", onMasters("66%"), nil},
		{"67% of 3 is 2", onMasters("67%"), found},
		{"two", onMasters("2"), want(`Deny spec.maxUnhealthy: "2" lets this check remediate 2 of the 3 control-plane Machines selected at once, ` +
			`which can cost etcd its quorum; use 1`)},
		{"omitted", onMasters(nil), want(`Deny spec.maxUnhealthy: "100%" (the default when omitted)…`)},
		{"workers raise the budget", notInfra, found},
		{"workers alone", limited("big", 3), nil},
	})
	testRule(t, controlPlaneQuorum, NewFleet([]Pool{masters(1)}, nil), defaults(), []ruleCase{
		{"a single master", onMasters("100%"), nil},
	})
	testRule(t, controlPlaneQuorum, NewFleet([]Pool{set("big", 30, 0)}, nil), defaults(), []ruleCase{
		{"masters asked for and not seen", onMasters(2), found},
		{"masters neither asked for nor seen", notInfra, nil},
	})
	inSet := set("cp", 3, 0)
	inSet.Template.ControlPlane = true
	testRule(t, controlPlaneQuorum, NewFleet([]Pool{inSet}, nil), defaults(), []ruleCase{
		{"a MachineSet of masters", limited("cp", 2), found},
	})
}
