package world

import (
	"slices"
	"time"
)

// These judge the deletions that a health check makes, or that machineguard makes in its place.

// guardIsOff reports whether the webhook cannot answer, or a person has told it to refuse nothing here.
func (w *World) guardIsOff(p *Pool) bool {
	blindSince := max(w.until[GuardDown], w.until[WatchesStall])
	// If the policy is lost unseen, so is the end of a first rollout.
	observing := w.Active(Observe) || w.Active(PolicyDeleted) && w.until[Observe] != 0 && blindSince != 0
	firstRollout := w.Warn && observing && p.Entry != Refuses
	return w.AdmitDelete == nil || w.Now < blindSince+timeToNotice || p.ControlPlane || p.Entry == Allows || firstRollout
}

// shouldRefuse says which promise a deletion for a health check breaks, or returns "".
func (w *World) shouldRefuse(s *Server) string {
	m, approved := s.Machine, s.Machine.Approved != 0
	uselessForLong := s.Node != nil && !s.Node.Ready() && w.waited(rebootGrace, s.Node.ReadySince)
	switch {
	case w.Active(ReadsFail) && w.Now < s.contactChanged+timeToNotice:
		// Only a watch can tell of its return, and that takes a moment.
	// The Node of a guest that is proved destroyed says Ready only because Kubernetes has yet to notice.
	case s.calledMissing && s.Node != nil && s.Node.Reporting && !uselessForLong && (s.destroyed == 0 || w.Credentials != RightProject):
		return "whose Node was alive"
	case s.seenAlive && s.destroyed == 0 && s.Node != nil && !uselessForLong:
		return "that it knew to be misreported"
	case s.checkDeadline() == Forever:
		return "whose Node had returned"
	case w.Now < m.HandsOffUntil:
		return "in maintenance"
	case s.Pool.Entry == Refuses && !approved:
		return "of a pool that refuses"
	case s.released && s.HasLocalData() && s.destroyed == 0 && !approved:
		return "that was fenced and has local data"
	case w.beingBroughtBack(s) && !approved:
		return "that a fence was bringing back"
	case s.Node == nil && s.contactChanged < w.sightSince():
		// Its Node went unseen, and with it the time at which it fell silent.
	case s.stormy && s.failed == 0 && !approved && !w.waited(stormPatience, s.contactChanged):
		return "that was only silent in a storm"
	}
	return ""
}

// excuseForCheck says why a check may delete a Machine whose instance would have served again.
func (w *World) excuseForCheck(s *Server) Excuse {
	switch m := s.Machine; {
	case m.Approved != 0:
		return Approved
	case w.guardIsOff(s.Pool):
		return GuardOff
	case w.shouldRefuse(s) != "":
		return NoExcuse
	case w.dueAnyway(s) != NoExcuse:
		return w.dueAnyway(s)
	case !s.serves() || !s.calledMissing && !s.seenAlive || s.Node == nil:
		return CheckAtOnce
	}
	return NoExcuse
}

// dueAnyway says why the check would delete a Machine even if it were not Failed.
func (w *World) dueAnyway(s *Server) Excuse {
	switch m := s.Machine; {
	case m.Linked && s.Node == nil && s.wronglyRemoved:
		return FalseNodeRemoval
	case m.Failed == 0, !m.Linked && w.waited(StartupTimeout, m.Updated),
		s.Node != nil && !s.Node.Ready() && w.waited(CheckTimeout, s.Node.ReadySince):
		return TimedOut
	}
	return NoExcuse
}

func (w *World) judgeHealthCheck(s *Server) {
	p, m := s.Pool, s.Machine
	s.approved = s.approved || m.Approved != 0
	if why := w.shouldRefuse(s); why != "" && !w.guardIsOff(p) {
		w.broke(s, "let the health check delete a Machine "+why)
	}
	timedOut := m.Failed == 0 && m.Linked && s.Node != nil && !s.cloudDenied && s.everAsked == 0 && !s.released
	mayWakeAt := max(s.checkDeadline(), p.asleepSince, w.sightSince(), w.until[StockStalls], w.manySilent+stormAftermath, m.HandsOffUntil)
	if timedOut && !s.refused && p.refusals > 0 && !w.guardIsOff(p) && w.Now > mayWakeAt+30*time.Second {
		w.broke(s, "left the health check asleep after a refusal")
	}
	switch excuse := w.excuseForCheck(s); {
	case !s.failedByRecheck || w.dueAnyway(s) != NoExcuse || excuse == Approved:
		s.blame(excuse, "the health check deleted its Machine")
	case s.recheckedLate && s.contactChanged < s.failed && s.connected:
		s.blameUs(LateRecheck, "the health check deleted the Machine that a recheck had made Failed after its return")
	case s.recheckedRemoved && excuse == GuardOff:
		s.blameUs(FalseNodeRemoval, "the health check deleted the Machine that a recheck had made Failed while its Node was gone")
	default:
		s.blameUs(NoExcuse, "the health check deleted the Machine that a recheck had made Failed")
	}
}

// mayStandIn reports whether the pool's check finds the Machine due, and may have been stopped by Machines that we keep.
func (w *World) mayStandIn(s *Server) bool {
	if !s.Pool.HasCheck() || !w.waited(0, s.checkDeadline()) {
		return false
	}
	wronglyFailed := func(other *Server) bool {
		return other.Pool == s.Pool && other.Machine != nil && other.Machine.Failed != 0 && other.wasAliveWhenFailed
	}
	// While the stock controller is stalled, nobody can tell a deletion that it has yet to try from one that was refused.
	return s.Pool.everRefused || w.until[StockStalls] != 0 || w.waited(time.Hour, s.lastServed) && slices.ContainsFunc(w.present, wronglyFailed)
}
