package policies

import "testing"

func TestMatchesNothing(t *testing.T) {
	relabelled := set("big", 2, 0, running(2, "big", labelType, "large"))
	relabelled.Template.Labels["team"] = "new"
	testRule(t, matchesNothing, NewFleet([]Pool{relabelled, set("empty", 0, 0)}, nil), defaults(), []ruleCase{
		{"a typo", limited("bgi", 1), want(`Warn spec.selector: "` + labelPool + ` in (bgi)" matches no Machine…`)},
		{"a set with no Machines", limited("empty", 1), nil},
		{"only the Machines", fields{"selector": labelled(labelType, "large")}, nil},
		{"only the template", fields{"selector": labelled("team", "new")}, nil},
		{"spot", fields{"selector": labelled(labelSpot, "")}, nil},
		{"invalid is another rule's", fields{"selector": term("a", "Near")}, nil},
	})
}
