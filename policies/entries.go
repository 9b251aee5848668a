package policies

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
)

// UnusedPoolEntry takes the place of a rule id for an entry of the GuardPolicy's pools that governs nothing.
const UnusedPoolEntry = "unused-pool-entry"

// PoolEntry is an entry of the GuardPolicy's pools.
type PoolEntry struct {
	Name string
	// Selector selects nothing if it is invalid, and Invalid then says why.
	Selector labels.Selector
	Invalid  string
}

// UnusedEntries returns a finding for each entry that is not the first to match any Machine, or any MachineSet's template.
func UnusedEntries(f *Fleet, entries []PoolEntry) (found []Finding) {
	matched, governs := make([]bool, len(entries)), make([]bool, len(entries))
	for _, sample := range slices.Concat(f.labels.all, f.templates.all) {
		taken := false
		for i, e := range entries {
			if e.Selector.Matches(labels.Set(sample)) {
				matched[i] = true
				governs[i] = governs[i] || !taken
				taken = true
			}
		}
	}
	for i, e := range entries {
		why := "matches no Machine and no MachineSet's template"
		switch {
		case governs[i]:
			continue
		case e.Invalid != "":
			why = "matches nothing, because its selector is invalid: " + text.Clip(text.Plain(e.Invalid), 300)
		case matched[i]:
			why = "governs nothing, because an earlier entry matches all that it does; move it up"
		}
		field, message := fmt.Sprintf("spec.pools[%d].selector", i), "the entry "+e.Name+" "+why
		found = append(found, Finding{Outcome: Warned, Finding: v1alpha1.Finding{
			Rule: UnusedPoolEntry, Action: warn, Field: field, Message: message}})
	}
	return found
}
