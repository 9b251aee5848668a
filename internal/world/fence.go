package world

import (
	"slices"
	"time"
)

// These judge a fence, by what docs/fencing.md promises.

const (
	// FenceAfter is that of every fenced pool.
	FenceAfter    = 30 * time.Second
	fencedOncePer = time.Hour
	// approvalCovers is how long after it has lapsed an approval still covers its fence.
	approvalCovers = 3 * time.Minute
)

func (e Excuse) isFence() bool { return e == FencedInVain || e == FencedInDeletion }

// fenceHolds reports whether the guest cannot be using its volume, in a pool that has opted for that to count.
func (s *Server) fenceHolds() bool { return s.Pool.Fenced && s.cold }

func (w *World) fenceApproved(s *Server) bool {
	return s.Pool.Fenced && s.approvalRemoved != 0 && w.Now <= s.approvalRemoved+approvalCovers
}

func (w *World) judgeStop(s *Server) {
	const did = "asked for a stop"
	w.checkMayTouch(s, did)
	w.checkSilent(s, did)
	m := s.Machine
	switch approved := m != nil && m.Approved != 0 || w.fenceApproved(s); {
	case !s.Pool.Fenced || m == nil || s.Node == nil:
		w.broke(s, did+" of what no fenced pool has")
	case w.Now < w.LeaseRenewed(s)+FenceAfter:
		w.broke(s, did+" too soon")
	case approved:
		s.approved = true
	case s.stormy:
		w.broke(s, did+" in a storm")
	case s.Pool.LocalData && m.Deleted == 0 && s.shownOff && w.Now < s.fenced+fencedOncePer:
		w.broke(s, did+" for the second time in an hour, of a Machine that it may not replace")
	case s.Node.Cordoned && m.Deleted == 0:
		w.broke(s, did+" of a cordoned Node")
	case s.everAsked < s.contactChanged && w.othersBeingSwitched(s) >= w.MaxInFlight:
		w.broke(s, did+" with too many fences in flight")
	}
}

func (w *World) othersBeingSwitched(s *Server) (count int) {
	for _, other := range w.present {
		if other != s && other.Pool == s.Pool && w.beingBroughtBack(other) {
			count++
		}
	}
	return count
}

func (w *World) judgeStopLanding(s *Server) {
	w.Stops++
	if w.running(s) && w.Now >= s.hungUntil {
		w.StopsWhileServing++
	}
	// A request has to be repeated if neither its reply nor the cloud has ever shown that it was taken.
	unnoticed := !s.shownOff && (w.until[SwitchFails] != 0 || w.until[GuardDown] != 0)
	if !unnoticed {
		s.fencedBefore = append(s.fencedBefore, s.fenced)
	}
	s.shownOff = false
	// A second stop within the hour is for a Machine that is then replaced, so it takes a third to make a loop.
	if n := len(s.fencedBefore); n >= 2 && w.Now < s.fencedBefore[n-2]+fencedOncePer && s.deleted == 0 && !s.approved {
		w.broke(s, "fenced a Machine in a loop")
	}
}

// judgeStart allows for a request that may have been taken: nobody can then tell a person's stop from ours.
func (w *World) judgeStart(s *Server) {
	mayHaveAsked := s.everAsked != 0 || w.until[GuardDown] != 0 || w.until[SwitchFails] != 0 || w.until[CloudDown] != 0
	if w.Now < s.stoppedUntil && !mayHaveAsked {
		w.broke(s, "switched on an instance that a person had stopped")
	}
}

// judgeFencedRelease holds the release of a Machine that is being deleted to what a skip is held to, since it ends the drain.
func (w *World) judgeFencedRelease(s *Server) {
	s.released = true
	m := s.Machine
	if m == nil || m.Deleted == 0 || m.Drained != 0 {
		return
	}
	if m.Approved != 0 || w.fenceApproved(s) {
		s.approved = true
		s.blameUs(Approved, "its drain was ended by a fence")
		return
	}
	s.blameUs(FencedInDeletion, "its drain was ended by a fence")
	if s.HasLocalData() || s.Pool.Entry == NeverSkips {
		w.broke(s, "ended by a fence a drain that it may not skip")
	}
}

// beingBroughtBack reports whether a stop of machineguard's was taken less than the reboot grace ago, and has yet to cure it.
func (w *World) beingBroughtBack(s *Server) bool {
	return s.everAsked != 0 && !w.waited(rebootGrace-time.Minute, s.everAsked) && !s.connected && s.contactChanged <= s.everAsked &&
		s.destroyed == 0 && s.recordGone == 0 && s.Machine != nil
}

// fencedInVain reports whether it has stayed away for the reboot grace after its fence, or has been switched off again
// within the hour.
func (w *World) fencedInVain(s *Server) bool {
	if s.fenced == 0 || s.stormy || !w.waited(FenceAfter, w.LeaseRenewed(s)) {
		return false
	}
	// The hour counts from when machineguard could confirm the stop.
	blind, margin := max(w.sightSince(), w.until[CloudDown], w.until[CloudWrong]), settleTime
	earlier := slices.Max(append([]Time{0}, s.fencedBefore...))
	stayedAway := s.fenced >= s.contactChanged && w.waited(rebootGrace, s.fenced)
	return stayedAway || s.switchedOff && earlier != 0 && s.everAsked < max(earlier, blind)+fencedOncePer+margin
}

// LeftByAFence lists, at the end of a history, the servers that are off or tainted although their Machines are to stay.
func (w *World) LeftByAFence() []*Server {
	return slices.DeleteFunc(slices.Clone(w.present), func(s *Server) bool {
		m := s.Machine
		if m == nil || s.recordGone != 0 || m.Deleted != 0 && (m.Drained != 0 || m.DrainSkipped || s.released) {
			return true
		}
		off := s.switchedOff && s.startAsked == 0 && !w.switchFails(StartsRefused) && w.waited(settleTime, s.fenced)
		tainted := s.connected && s.Node != nil && s.Node.OutOfService && w.waited(settleTime, s.contactChanged)
		return !off && !tainted
	})
}

// settleTime is ample for any one step of a fence.
const settleTime = 6 * time.Minute
