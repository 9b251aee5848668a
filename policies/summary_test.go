package policies

import "testing"

func TestEveryRuleHasASummary(t *testing.T) {
	for _, id := range RuleIDs() {
		if Summary(id) == "" {
			t.Errorf("%s has none", id)
		}
	}
}
