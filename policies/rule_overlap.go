package policies

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/machineguard/machineguard/internal/text"
)

const rivalsNamed = 3

// overlap finds other checks that the same fault on the same Machine sets off. Each spends its own budget.
var overlap = &rule{id: "overlap", find: func(s *subject) []flaw {
	var names []string
	var shared trigger
	count := 0
	triggers := s.triggers()
	for _, r := range s.fleet.rivals.on(s.groups) {
		i := slices.IndexFunc(r.triggers, func(t trigger) bool { return triggers[t] })
		others := len(r.names)
		if _, own := slices.BinarySearch(r.names, s.name); own {
			others--
		}
		if i < 0 || others == 0 {
			continue
		}
		if count == 0 {
			shared = r.triggers[i]
		}
		count += others
		for _, name := range r.names {
			if len(names) == rivalsNamed {
				break
			}
			if name != s.name {
				names = append(names, text.Quote(name))
			}
		}
	}
	if count == 0 {
		return nil
	}
	list := strings.Join(names, ", ")
	if count > len(names) {
		list += fmt.Sprintf(" and %d more", count-len(names))
	}
	return []flaw{{action: warn, field: fieldSelector, excess: float64(count), message: fmt.Sprintf(
		"it shares Machines and a trigger (%s) with %s, so the shortest timeout and the largest budget win; give each Machine one check for a trigger",
		shared, list)}}
}}

// rival stands for all the stored checks that have the same triggers on the same Machines.
type rival struct {
	triggers []trigger
	// names are sorted.
	names []string
}

// rivals finds the stored checks by group, so that judging a check does not mean comparing it with every other.
type rivals struct {
	all     []rival
	byGroup [][]int
}

// indexRivals takes the checks sorted by name.
func indexRivals(checks []storedCheck, groups int) rivals {
	x := rivals{byGroup: make([][]int, groups)}
	known := map[string]int{}
	for _, c := range checks {
		var triggers []trigger
		var key []byte
		for _, condition := range c.conditions {
			if condition.canMatch() {
				triggers = append(triggers, condition.trigger)
				key = append(strconv.AppendQuote(key, condition.conditionType), condition.status...)
			}
		}
		for _, g := range c.groups {
			key = strconv.AppendInt(append(key, ' '), int64(g), 10)
		}
		i, seen := known[string(key)]
		if !seen {
			i = len(x.all)
			known[string(key)] = i
			x.all = append(x.all, rival{triggers: triggers})
			for _, g := range c.groups {
				x.byGroup[g] = append(x.byGroup[g], i)
			}
		}
		x.all[i].names = append(x.all[i].names, c.name)
	}
	return x
}

// on returns the rivals that select any of the groups, in the order of their first names.
func (x *rivals) on(groups []int) []*rival {
	var indexes []int
	for _, g := range groups {
		indexes = append(indexes, x.byGroup[g]...)
	}
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	found := make([]*rival, len(indexes))
	for n, i := range indexes {
		found[n] = &x.all[i]
	}
	return found
}
