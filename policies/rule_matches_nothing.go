package policies

import (
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/machineguard/machineguard/internal/text"
)

// matchesNothing finds a selector with a typo, or one whose pool is gone. Spot Machines come and go, so those pass.
var matchesNothing = &rule{id: "matches-nothing", find: func(s *subject) []flaw {
	if len(s.groups) > 0 || len(s.selector) == 0 || s.spotOnly() || slices.ContainsFunc(s.fleet.templates, s.Selects) {
		return nil
	}
	shown := strconv.Quote(text.Clip(labels.NewSelector().Add(s.selector...).String(), 300))
	return []flaw{{action: warn, field: fieldSelector,
		message: shown + " matches no Machine and no MachineSet's template, so this check guards nothing; use labels that the Machines have"}}
}}
