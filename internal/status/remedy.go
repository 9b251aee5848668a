package status

import (
	"cmp"
	"slices"
)

// Remedy is something that a person can do about an incident. Unlike an incident's Command, it always changes the cluster.
type Remedy struct {
	Kind RemedyKind `json:"kind"`
	// Object is the name of what it is done to.
	Object string `json:"object"`
	// Purpose says what it does, and on what condition.
	Purpose  string   `json:"purpose"`
	Commands []string `json:"commands"`
	// Undo is the command that takes it back, and UndoWhen says when to run that. Both are empty if it cannot be undone.
	Undo     string `json:"undo,omitempty"`
	UndoWhen string `json:"undoWhen,omitempty"`
	// LastResort is true if the cause should be fixed, or waited out, instead.
	LastResort bool `json:"lastResort,omitempty"`
}

// RemedyKind is a stable word for what a Remedy does.
type RemedyKind string

// The kinds.
const (
	PauseHealthCheck  RemedyKind = "PauseHealthCheck"
	ApproveFence      RemedyKind = "ApproveFence"
	TaintNode         RemedyKind = "TaintNode"
	FreeWorkload      RemedyKind = "FreeWorkload"
	DrainNode         RemedyKind = "DrainNode"
	CordonNode        RemedyKind = "CordonNode"
	PowerOnHost       RemedyKind = "PowerOnHost"
	RemoveTaint       RemedyKind = "RemoveTaint"
	ApproveCSR        RemedyKind = "ApproveCSR"
	ApproveAction     RemedyKind = "ApproveAction"
	DeleteMachine     RemedyKind = "DeleteMachine"
	Recheck           RemedyKind = "Recheck"
	UncordonNode      RemedyKind = "UncordonNode"
	ResumeHealthCheck RemedyKind = "ResumeHealthCheck"
	ResumeRepairs     RemedyKind = "ResumeRepairs"
)

// mostUrgentFirst stops what cannot be taken back, then moves the workload, and then sees to the Machine.
var mostUrgentFirst = []RemedyKind{
	PauseHealthCheck, ApproveFence, TaintNode, FreeWorkload, DrainNode, CordonNode, PowerOnHost, RemoveTaint, ApproveCSR, ApproveAction,
	DeleteMachine, Recheck, UncordonNode, ResumeHealthCheck, ResumeRepairs,
}

const undoIfMistaken = "To undo"

func (s symptom) offering(r Remedy) symptom {
	s.remedies = slices.Concat(s.remedies, []Remedy{r})
	return s
}

// curedBy also makes the remedy the symptom's one command, for readers of the JSON that take no other.
func (s symptom) curedBy(r Remedy) symptom {
	s.command = r.Commands[0]
	return s.offering(r)
}

// remediesOf gives each once: a health check is paused for many Machines.
func remediesOf(group []symptom) (found []Remedy) {
	seen := map[string]bool{}
	for _, s := range group {
		for _, r := range s.remedies {
			if !seen[r.Commands[0]] {
				found = append(found, r)
			}
			seen[r.Commands[0]] = true
		}
	}
	slices.SortStableFunc(found, func(x, y Remedy) int {
		return cmp.Compare(slices.Index(mostUrgentFirst, x.Kind), slices.Index(mostUrgentFirst, y.Kind))
	})
	return found
}
