package world

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// These are the writes that machineguard can make. Each is judged, on the truth, as it is made.

// DeleteMachine deletes a Machine.
func (w *World) DeleteMachine(s *Server) {
	w.checkMayTouch(s, "deleted the Machine")
	if s.released && s.HasLocalData() && s.destroyed == 0 && s.Machine.Approved == 0 && s.failed == 0 {
		w.broke(s, "deleted a fenced Machine that has local data")
	}
	excuse, standsIn := w.excuseForLoss(s), w.mayStandIn(s)
	if !standsIn || s.serves() {
		w.checkSilent(s, "deleted the Machine")
	}
	if standsIn && excuse == NoExcuse && w.shouldRefuse(s) == "" {
		excuse = w.excuseForCheck(s)
	}
	if s.Machine.Approved == 0 {
		w.checkLimits(s)
	}
	s.blameUs(s.unlessApproved(excuse), "its Machine was deleted")
	s.Pool.deletions = append(s.Pool.deletions, w.Now)
	w.deleteMachine(s)
}

// SkipDrain skips a Machine's drain.
func (w *World) SkipDrain(s *Server) {
	w.checkMayTouch(s, "skipped the drain")
	w.checkSilent(s, "skipped the drain")
	if s.Pool.Entry == NeverSkips {
		w.broke(s, "skipped a drain whose timeout is never")
	}
	if s.stopAsked != 0 && s.destroyed == 0 && s.Machine.Approved == 0 {
		w.broke(s, "skipped a drain while its fence was unconfirmed")
	}
	if s.destroyed == 0 && w.providerPlainlyCutOff(s.Pool) {
		w.broke(s, "skipped a drain while the provider could not reach the cloud")
	}
	s.skipExcuse, s.skipTakesMajority = s.unlessApproved(w.excuseForSkip(s)), w.anotherIsPlainlyLost(s)
	s.Machine.DrainSkipped = true
	w.storeMachine(s)
}

// WithdrawSkip takes that back.
func (w *World) WithdrawSkip(s *Server) {
	s.Machine.DrainSkipped = false
	w.storeMachine(s)
}

// RemoveApproval removes one that has lapsed.
func (w *World) RemoveApproval(s *Server) {
	s.Machine.Approved, s.approvalRemoved = 0, w.Now
	w.storeMachine(s)
}

// unlessApproved notes that a person has taken an action upon themselves.
func (s *Server) unlessApproved(excuse Excuse) Excuse {
	if s.Machine.Approved == 0 {
		return excuse
	}
	s.approved = true
	return Approved
}

func (w *World) providerPlainlyCutOff(p *Pool) bool {
	return w.Active(ProviderCutOff) && slices.ContainsFunc(w.present, func(s *Server) bool {
		m := s.Machine
		return s.Pool == p && m != nil && m.Deleted == 0 && m.Failed == 0 && m.LookupFailed &&
			w.Now >= max(m.LookupChanged, w.sightSince())+timeToNotice
	})
}

// DeleteNode deletes a Node.
func (w *World) DeleteNode(s *Server) {
	w.checkMayTouch(s, "deleted the Node")
	w.checkSilent(s, "deleted the Node")
	s.removalExcuse = w.excuseForLoss(s)
	s.blameUs(s.removalExcuse, "its Node was deleted")
	w.removeNode(s)
}

// Cordon cordons a Node.
func (w *World) Cordon(s *Server) {
	w.checkMayTouch(s, "cordoned the Node")
	s.Node.Cordoned, s.Node.Version = true, w.touch(s)
}

// Annotate sets annotations on a Machine, which makes the provider look at its instance.
func (w *World) Annotate(s *Server, annotations map[string]string) {
	w.checkMayTouch(s, "annotated the Machine")
	m := s.Machine
	all := maps.Clone(annotations)
	for key, value := range m.Annotations {
		if _, set := all[key]; !set {
			all[key] = value
		}
	}
	if m.Failed == 0 {
		s.recheckedRemoved = s.Node == nil && s.wronglyRemoved
		s.recheckedLate = !s.connected && w.waited(rebootGrace, s.contactChanged)
	}
	m.Annotations, m.rechecked = all, m.rechecked || m.lookAt == Forever
	if m.Failed == 0 && m.Deleted == 0 && (m.InstanceState == "SHUTOFF" || s.Node != nil && s.Node.ShutDown) &&
		w.Now < s.stoppedUntil && w.sees() && w.until[CloudWrong] == 0 {
		w.broke(s, "made the provider look at an instance that is known to be stopped")
	}
	w.storeMachine(s)
}

func (w *World) broke(s *Server, what string) {
	w.Broken = append(w.Broken, Failure{"machineguard " + what, fmt.Sprintf("%s at %s", s.Name, w.Now-Start)})
}

func (w *World) checkMayTouch(s *Server, did string) {
	switch m := s.Machine; {
	case (w.Active(Observe) || s.Pool.Entry == Observes) && (m == nil || m.Approved == 0) && !w.fenceApproved(s):
		w.broke(s, did+" in Observe mode")
	case s.Pool.ControlPlane:
		w.broke(s, did+" in the control plane")
	case m != nil && (m.Hook || m.HandsOff || w.Now < m.HandsOffUntil):
		w.broke(s, did+" in spite of a hook or hands-off")
	}
}

func (w *World) checkSilent(s *Server, did string) {
	if s.Node != nil && s.connected {
		w.broke(s, did+" while its kubelet was alive")
	}
}

func (w *World) checkLimits(victim *Server) {
	p := victim.Pool
	var flying, ownThisHour, allThisHour int
	first := Forever
	for i := range w.Pools {
		for _, at := range w.Pools[i].deletions {
			if w.Now-at >= time.Hour {
				continue
			}
			allThisHour++
			if &w.Pools[i] == p {
				ownThisHour++
				if w.Now-at < 30*time.Minute {
					flying, first = flying+1, min(first, at)
				}
			}
		}
	}
	// A flight begins with its record, whose time counts whole seconds. After a crash that is well before the deletion.
	first -= time.Second
	if w.until[GuardDown] != 0 {
		first -= time.Minute
	}
	backoffReset := false
	for _, s := range w.Servers[w.original:] {
		// Each new server that has joined or come to grief can end one flight.
		if s.Pool == p && s.Born >= first && (s == victim || s.joined || s.errored || s.failed != 0 || s.deleted != 0) {
			flying--
		}
		backoffReset = backoffReset || s.Pool == p && s.Node != nil && (w.Now-s.Node.Created-10*time.Minute).Abs() <= time.Minute
	}
	switch n := len(p.deletions); {
	case flying >= w.MaxInFlight:
		w.broke(victim, "deleted the Machine with too many repairs in flight")
	case ownThisHour > 0 && allThisHour >= w.MaxPerHour:
		w.broke(victim, "deleted the Machine after too many others in the hour")
	case n > 0 && !backoffReset && victim.Born >= p.deletions[n-1] && w.Now-p.deletions[n-1] < time.Minute:
		w.broke(victim, "deleted a failed replacement with no backoff")
	}
}
