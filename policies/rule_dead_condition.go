package policies

import (
	"cmp"
	"slices"

	"github.com/machineguard/machineguard/internal/text"
)

// deadCondition finds a condition that no Node can ever be in. The stock controller compares strings and says nothing.
var deadCondition = &rule{id: "dead-condition", find: func(s *subject) []flaw {
	var found []flaw
	for i, c := range s.conditions {
		report := func(field, typed, problem, meant string) {
			message := "it is missing"
			if typed != "" {
				message = text.Quote(typed) + " " + problem
			}
			found = append(found, useString(flaw{action: warn, field: conditionField(i, field), key: field + c.String(),
				message: message + ", so this condition can never match"}, meant))
		}
		if meant := cmp.Or(c.meantType(), typeReady); meant != c.conditionType {
			report("type", c.conditionType, "is not spelt as Nodes report it", meant)
			c.conditionType = meant
		}
		if !slices.Contains(statuses, c.status) {
			report("status", c.status, `is not "True", "False" or "Unknown"`, c.meantStatus())
		}
	}
	return found
}}
