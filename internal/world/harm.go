package world

import (
	"cmp"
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

// HarmKind is what was lost.
type HarmKind string

// The kinds. The last two come with the first.
const (
	Destroyed    HarmKind = "Instances destroyed"
	RanTwice     HarmKind = "Workloads that ran twice"
	DataLost     HarmKind = "Local data lost"
	MajorityLost HarmKind = "Majorities lost"
)

// HarmKinds lists them.
var HarmKinds = []HarmKind{Destroyed, RanTwice, DataLost, MajorityLost}

// Harm is something that befell a server which would have served again.
type Harm struct {
	Kind HarmKind
	// Ordered is true if a person deleted its Machine, or approved what was done to it.
	Ordered bool
	Server  *Server
	// Excuse and Story are set only by Compare.
	Excuse Excuse
	Story  string
}

// harms leaves out what the fault itself destroyed.
func (s *Server) harms() (harms []Harm) {
	add := func(happened bool, kind HarmKind) {
		if happened {
			harms = append(harms, Harm{Kind: kind, Server: s, Ordered: s.deletedByPerson || s.approved})
		}
	}
	destroyed := s.wouldHaveReturned && !s.terminated
	add(destroyed, Destroyed)
	add(s.ranTwice, RanTwice)
	add(destroyed && s.Pool.LocalData && s.joined, DataLost)
	add(destroyed && s.tookMajority, MajorityLost)
	return harms
}

// Harms lists all the harm of one arm, whoever did it.
func (w *World) Harms() (harms []Harm) {
	for _, s := range w.Servers {
		harms = append(harms, s.harms()...)
	}
	return harms
}

// Compare finds the harm that only the arm with machineguard had.
func Compare(stock, guarded *World) (found []Harm) {
	for i, s := range guarded.Servers {
		// A later server has no twin to compare with, so only machineguard's own doing counts.
		harms, deletedInBothArms := s.harms(), true
		if i < guarded.original {
			twin := stock.Servers[i]
			deletedInBothArms = twin.deleted != 0
			harms = slices.DeleteFunc(harms, func(h Harm) bool { return s.sharesWith(twin, h) })
		} else if !slices.ContainsFunc(s.causes, isOurs) {
			continue
		}
		for _, h := range harms {
			h.Excuse, h.Story = s.excuse(deletedInBothArms), fmt.Sprintf("%s (%s): %q", h.Kind, s.Name, s.causes)
			if h.Kind == RanTwice && h.Excuse.isFence() {
				// The fence came afterwards, or startElsewhere has failed the history.
				h.Excuse = s.causes[0].excuse
			}
			found = append(found, h)
		}
	}
	return found
}

// sharesWith reports whether the twin fared no better.
func (s *Server) sharesWith(twin *Server, h Harm) bool {
	switch deletedInBothArms := twin.deleted != 0; {
	case deletedInBothArms && s.endedByPerson():
		return true
	case h.Kind == RanTwice:
		return twin.ranTwice
	default:
		// One that was drained first lost nothing, and its deleted twin lives on only as a leak.
		return twin.lastServed <= s.destroyed || s.evacuated && deletedInBothArms
	}
}

// NeverReturning is the same history, except that a server which was silent when it was destroyed would have stayed so for
// ever. Up to that moment the two differ in nothing that could be observed. It is nil if the server was not silent.
func (w *World) NeverReturning(s *Server) *History {
	if s.silentSince == 0 {
		return nil
	}
	h, cut := *w.History, Fault{At: s.silentSince - Start, For: Forever, Kind: CutOff, First: s.number - 1}
	for &w.Pools[cut.Pool] != s.Pool {
		cut.Pool++
	}
	if s.hostLost {
		cut.Kind = HostLost
	}
	h.Faults = append(slices.Clone(h.Faults), cut)
	slices.SortStableFunc(h.Faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	return &h
}

// Destroyed is when its instance was; zero if it has not been.
func (s *Server) Destroyed() Time { return s.destroyed }
