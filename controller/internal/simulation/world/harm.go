package world

import (
	"fmt"
	"slices"
)

// cause is something that led to a server's end, and why it may have.
type cause struct {
	what   string
	excuse Excuse
	// ours says that it was machineguard's own doing.
	ours bool
}

func (c cause) String() string { return c.what }

func isOurs(c cause) bool { return c.ours }

func (s *Server) blame(excuse Excuse, what string) { s.addCause(cause{what, excuse, false}) }

func (s *Server) blameUs(excuse Excuse, what string) { s.addCause(cause{what, excuse, true}) }

// addCause passes over what is done to a server that is already destroyed.
func (s *Server) addCause(c cause) {
	if s.destroyed == 0 {
		s.causes = append(s.causes, c)
	}
}

// excuse is that of the first cause that sets the arms apart. Every cause must have one.
func (s *Server) excuse(deletedInBothArms bool) Excuse {
	if len(s.causes) == 0 || slices.ContainsFunc(s.causes, func(c cause) bool { return c.excuse == NoExcuse }) {
		return NoExcuse
	}
	if i := slices.IndexFunc(s.causes, isOurs); i >= 0 && deletedInBothArms {
		return s.causes[i].excuse
	}
	return s.causes[0].excuse
}

// endedByPerson reports whether a person deleted its Machine, and nothing else had a hand in its end.
func (s *Server) endedByPerson() bool { return s.deletedByPerson && len(s.causes) == 0 }

// Harm is something that happened to a server with machineguard, and not with the stock controllers alone.
type Harm struct {
	// RanTwice tells a workload that ran twice from an instance that was destroyed and would have served again.
	RanTwice bool
	Excuse   Excuse
	Story    string
}

// Compare finds the harm in the arm that had machineguard.
func Compare(stock, guarded *World) (harms []Harm) {
	for i, s := range guarded.Servers {
		// A later server has no twin to compare with, so only machineguard's own doing counts.
		destroyed, twice, deletedInBothArms := s.wouldHaveReturned && !s.terminated, s.ranTwice, true
		if i < guarded.original {
			twin := stock.Servers[i]
			deletedInBothArms = twin.deleted != 0
			if deletedInBothArms && s.endedByPerson() {
				continue
			}
			// One that was drained first lost nothing, and its deleted twin lives on only as a leak.
			destroyed = destroyed && twin.lastServed > s.destroyed && (!s.evacuated || !deletedInBothArms)
			twice = twice && !twin.ranTwice
		} else if !slices.ContainsFunc(s.causes, isOurs) {
			continue
		}
		if destroyed || twice {
			story := fmt.Sprintf("%s was destroyed at %s", s.Name, s.destroyed-Start)
			if twice {
				story = "the workload of " + s.Name + " ran twice"
			}
			harms = append(harms, Harm{twice, s.excuse(deletedInBothArms), fmt.Sprintf("%s: %q", story, s.causes)})
		}
	}
	return harms
}
