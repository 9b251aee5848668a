package policies

import (
	"strings"
	"testing"
)

func TestSelectsEverything(t *testing.T) {
	found := want("Deny spec.selector: an empty or missing selector selects every Machine…")
	testRule(t, selectsEverything, usualFleet(), defaults(), []ruleCase{
		{"a pool", nil, nil},
		{"missing", fields{"selector": nil}, found},
		{"empty", fields{"selector": fields{}}, found},
		{"empty parts", fields{"selector": fields{"matchLabels": fields{}, "matchExpressions": []fields{}}}, found},
		{"invalid is not empty", fields{"selector": term("a", "Near")}, nil},
	})
	// The API server drops "Spec", and so must we.
	for _, raw := range []string{`{}`, `{"Spec":{"selector":{"matchLabels":{"a":"b"}}}}`} {
		if got := summary(Review(Request{Check: Parse([]byte(raw))}, usualFleet(), defaults())); !strings.Contains(got, "selects-everything:denied") {
			t.Errorf("%s: got %q", raw, got)
		}
	}
}
