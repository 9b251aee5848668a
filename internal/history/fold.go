package history

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

// foldWithin is the most time that one line spans.
const foldWithin = time.Minute

// group is events that share a line, the earliest first.
type group []Event

// fold lets an event join an earlier line only if that puts it ahead of nothing that a reader would take for its cause:
// a line of another incident, a storm, or a line about the same object.
func fold(events []Event) (groups []group) {
	incidents := findIncidents(events)
	var current incident
	// open has the lines that may be joined, by what they say, and lastLine the last one about each object.
	open, lastLine := map[string]int{}, map[string]int{}
	for _, e := range events {
		if e.toldByResult {
			continue
		}
		if of := incidents.of(e); of != current || e.standsAlone() {
			current, open = of, map[string]int{}
		}
		like := e.likeness()
		i, joins := open[like]
		overtakes := func(o v1alpha1.EntryObject) bool {
			last, seen := lastLine[o.Name]
			// A Node has many workloads, but two fences of it need a line each.
			return seen && (last > i || last == i && e.Workload == nil)
		}
		if joins && e.Time.Sub(groups[i][0].Time) <= foldWithin && !slices.ContainsFunc(e.Objects, overtakes) {
			groups[i] = append(groups[i], e)
		} else {
			i = len(groups)
			groups, open[like] = append(groups, group{e}), i
		}
		for _, o := range e.Objects {
			lastLine[o.Name] = i
		}
	}
	return groups
}

func (e Event) standsAlone() bool {
	return e.Type == v1alpha1.EntryStorm || e.Type == v1alpha1.EntryPolicy || byHand(e.Type)
}

// likeness is the same for events that one line can tell.
func (e Event) likeness() string {
	words := []string{string(e.Type), e.Reason, string(e.Action), string(e.Outcome), e.Kind, e.User, e.By, e.Approval}
	switch e.Type {
	case v1alpha1.EntryFault, EventRefusal:
		words = append(words, e.Message)
	case v1alpha1.EntryAdmission, v1alpha1.EntryIntervention:
		words = append(words, e.Message, strings.Join(e.Details, "\n"))
	}
	return fmt.Sprintf("%q %t", words, e.BeganUnseen)
}
