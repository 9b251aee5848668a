package admit

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machineguard/machineguard/internal/fleet"
)

// adopters finds the MachineSet that selects some labels, without trying every set.
type adopters struct {
	sets []*fleet.MachineSet
	// byLabel has each set's position under the rarest label that it demands, or under the zero label if it demands none.
	byLabel map[label][]int
}

type label struct{ key, value string }

func newAdopters(sets []*fleet.MachineSet) adopters {
	demands, uses := make([][]label, len(sets)), map[label]int{}
	for i, s := range sets {
		if s.Selector == nil {
			continue
		}
		terms, _ := s.Selector.Requirements()
		for _, term := range terms {
			if value, exact := s.Selector.RequiresExactMatch(term.Key()); exact {
				l := label{term.Key(), value}
				demands[i], uses[l] = append(demands[i], l), uses[l]+1
			}
		}
	}
	a := adopters{sets, map[label][]int{}}
	for i, s := range sets {
		var rarest label
		for _, l := range demands[i] {
			if rarest == (label{}) || uses[l] < uses[rarest] {
				rarest = l
			}
		}
		if s.Selector != nil && !s.Selector.Empty() {
			a.byLabel[rarest] = append(a.byLabel[rarest], i)
		}
	}
	return a
}

// of returns the first set that selects the labels, or nil.
func (a adopters) of(machine labels.Set) *fleet.MachineSet {
	first := len(a.sets)
	try := func(l label) {
		for _, i := range a.byLabel[l] {
			if i < first && a.sets[i].Selector.Matches(machine) {
				first = i
			}
		}
	}
	try(label{})
	for key, value := range machine {
		try(label{key, value})
	}
	if first == len(a.sets) {
		return nil
	}
	return a.sets[first]
}
