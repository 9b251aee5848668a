package world

import (
	"fmt"
	"maps"
	"time"
)

// These are the writes that machineguard can make. Each is judged, on the truth, as it is made.

// DeleteMachine deletes a Machine.
func (w *World) DeleteMachine(s *Server) {
	w.checkPromises(s, "deleted the Machine")
	w.checkLimits(s)
	s.blameUs(w.excuseForLoss(s), "its Machine was deleted")
	s.Pool.deletions = append(s.Pool.deletions, w.Now)
	w.deleteMachine(s)
}

// SkipDrain skips a Machine's drain.
func (w *World) SkipDrain(s *Server) {
	w.checkPromises(s, "skipped the drain")
	s.skipExcuse = w.excuseForSkip(s)
	s.Machine.DrainSkipped = true
	w.storeMachine(s)
}

// WithdrawSkip takes that back.
func (w *World) WithdrawSkip(s *Server) {
	s.Machine.DrainSkipped = false
	w.storeMachine(s)
}

// DeleteNode deletes a Node.
func (w *World) DeleteNode(s *Server) {
	w.checkPromises(s, "deleted the Node")
	s.blameUs(w.excuseForLoss(s), "its Node was deleted")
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
		s.recheckedLate = !s.connected && w.waited(rebootGrace, s.contactChanged)
	}
	m.Annotations, m.rechecked = all, m.rechecked || m.lookAt == Forever
	if m.Failed == 0 && m.Deleted == 0 && (m.InstanceState == "SHUTOFF" || s.Node != nil && s.Node.ShutDown) &&
		w.Now < s.stoppedUntil && w.sees() {
		w.broke(s, "made the provider look at an instance that is known to be stopped")
	}
	w.storeMachine(s)
}

func (w *World) broke(s *Server, what string) {
	w.Broken = append(w.Broken, fmt.Sprintf("%s at %s: machineguard %s", s.Name, w.Now-Start, what))
}

func (w *World) checkMayTouch(s *Server, did string) {
	switch m := s.Machine; {
	case w.Active(Observe):
		w.broke(s, did+" in Observe mode")
	case s.Pool.ControlPlane:
		w.broke(s, did+" in the control plane")
	case m != nil && (m.Hook || m.HandsOff):
		w.broke(s, did+" in spite of a hook or hands-off")
	}
}

func (w *World) checkPromises(s *Server, did string) {
	w.checkMayTouch(s, did)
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
		w.broke(victim, fmt.Sprintf("deleted the Machine with %d repairs in flight", flying))
	case ownThisHour > 0 && allThisHour >= w.MaxPerHour:
		w.broke(victim, fmt.Sprintf("deleted the Machine after %d others in the hour", allThisHour))
	case n > 0 && !backoffReset && victim.Born >= p.deletions[n-1] && w.Now-p.deletions[n-1] < time.Minute:
		w.broke(victim, "deleted a failed replacement with no backoff")
	}
}

// checkGuardedDelete checks what is promised of the health check's deletions while machineguard is up and may act.
func (w *World) checkGuardedDelete(s *Server) {
	p, m := s.Pool, s.Machine
	// A policy that was lost unseen comes back in Observe mode.
	if w.AdmitDelete == nil || !w.sees() || w.until[Observe] != 0 || w.Active(PolicyDeleted) || p.ControlPlane {
		return
	}
	timedOut := m.Failed == 0 && m.Linked && s.Node != nil && !s.cloudDenied
	switch {
	// The Node of a destroyed guest that has been released says Ready only because Kubernetes has yet to notice.
	case s.calledMissing && s.Node != nil && s.Node.Ready && (s.destroyed == 0 || !s.Node.OutOfService):
		w.broke(s, "let the health check delete a Machine whose Node was alive")
	case s.seenAlive && s.destroyed == 0 && s.Node != nil && (s.Node.Ready || !w.waited(rebootGrace, s.Node.ReadySince)):
		w.broke(s, "let the health check delete a Machine that it knew to be misreported")
	case timedOut && !s.refused && p.refusals > 0 &&
		w.Now > max(s.checkDeadline(), p.asleepSince, w.sightSince(), w.until[StockStalls])+30*time.Second:
		w.broke(s, "left the health check asleep after a refusal")
	}
}
