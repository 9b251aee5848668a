package world

import "time"

// Excuse is a case that docs/repair.md lists as impossible to tell, or as a timeout that the operator opted for.
type Excuse string

// The cases, by their names on that page.
const (
	NoExcuse         Excuse = ""
	LongOutage       Excuse = "Failed, then away for too long"
	SilentDrain      Excuse = "Being deleted, then away for too long"
	FalseNodeRemoval Excuse = "Its Node was wrongly removed"
	CheckTimeout     Excuse = "A health check's timeout ran out"
	CheckAtOnce      Excuse = "A health check took the provider's word"
	LateRecheck      Excuse = "A recheck was answered late"
)

// Excuses lists them.
var Excuses = []Excuse{LongOutage, SilentDrain, FalseNodeRemoval, CheckTimeout, CheckAtOnce, LateRecheck}

// What docs/repair.md promises at the default settings.
const (
	rebootGrace    = 10 * time.Minute
	drainPatience  = 5 * time.Minute
	stormPatience  = 30 * time.Minute
	lifeAfter      = 2 * time.Minute
	discreditSpan  = 15 * time.Minute
	cloudRetry     = 150 * time.Second
	timeToNotice   = 5 * time.Second
	stormMinimum   = 3
	stormThreshold = 0.4
)

// trail is what has happened to a server, as far as the judge needs it.
type trail struct {
	joined, terminated, evacuated bool
	wouldHaveReturned, ranTwice   bool
	lastServed, failed, deleted   Time
	calledMissing                 bool
	failedByRecheck, refused      bool
	// recheckedLate says that the last recheck was sent only after it had been away for the reboot grace.
	recheckedLate bool

	// seenAlive and cloudDenied say that machineguard has been shown that the Machine is not lost.
	seenAlive, cloudDenied bool
	seenFailed             Time
	// inStorm is the last time at which it was one of a storm's lost servers, in machineguard's sight.
	inStorm    Time
	stormy     bool
	skipExcuse Excuse

	// causes are the things that led to its end, in order.
	causes          []cause
	deletedByPerson bool
}

// showsFailure reports whether the Machine says that it failed. Its deletion erases all but the word "missing".
func (s *Server) showsFailure() bool {
	return s.failed != 0 && s.Machine != nil && (s.calledMissing || s.deleted == 0)
}

// sightSince is since when machineguard has been running, with watches that work. It is in the future while it is not.
func (w *World) sightSince() Time { return max(w.until[GuardDown], w.until[WatchesStall]) }

func (w *World) sees() bool { return w.Now >= w.sightSince()+timeToNotice }

// GuardIsDown tells the judge that machineguard has crashed, and will be back after a while.
func (w *World) GuardIsDown(d time.Duration) { w.until[GuardDown] = max(w.until[GuardDown], w.Now+d) }

// watchForEvidence notes what machineguard has had the chance to learn.
func (w *World) watchForEvidence() {
	anyLost := false
	for _, s := range w.present {
		// Only the word "missing" is dated. Any other failure is as old as the Machine's status was when it was first seen.
		if s.showsFailure() && s.seenFailed == 0 && (s.calledMissing || w.due(max(s.failed, w.sightSince())+timeToNotice)) {
			s.seenFailed = s.failed
			if !s.calledMissing {
				s.seenFailed = s.Machine.Updated
			}
		}
		if s.showsFailure() && s.seenFailed != 0 && !s.seenAlive && s.connected && s.Node != nil {
			s.seenAlive = w.due(max(s.seenFailed+lifeAfter, s.contactChanged, w.sightSince()) + timeToNotice)
		}
		anyLost = anyLost || s.stormy || w.lost(s)
	}
	if !anyLost {
		return
	}
	for _, s := range w.present {
		if s.stormy {
			s.inStorm = w.Now
		}
		s.stormy = w.lost(s) && w.sees() && (w.storm(s.Pool.Zone) || w.storm(""))
	}
}

// lost reports whether a worker that had joined has been out of sight for a while, and cannot be proved gone.
func (w *World) lost(s *Server) bool {
	m := s.Machine
	return !s.connected && m != nil && m.Linked && m.Drained == 0 && !s.Pool.ControlPlane &&
		(s.destroyed == 0 || w.Credentials != RightProject) && (s.Node == nil || !s.Node.Ready) && w.due(s.contactChanged+nodeGrace+timeToNotice)
}

// storm compares the lost workers of a zone, or of the cluster, with the number that it is meant to have.
func (w *World) storm(zone string) bool {
	in := func(p *Pool) bool { return !p.ControlPlane && (zone == "" || p.Zone == zone) }
	size, lost := 0, 0
	for i := range w.Pools {
		if in(&w.Pools[i]) {
			size += w.Pools[i].Replicas
		}
	}
	for _, s := range w.present {
		switch {
		case !in(s.Pool):
		case w.lost(s):
			lost++
		case s.Machine != nil && s.Machine.Deleted != 0:
			size++
		}
	}
	return lost >= stormMinimum && float64(lost) > stormThreshold*float64(size)
}

// couldHaveKnown reports whether machineguard has been shown, or had only to ask, that a Failed Machine is not lost.
func (w *World) couldHaveKnown(s *Server) bool {
	if s.seenAlive || s.cloudDenied || w.Credentials == RightProject && w.Now >= w.until[CloudDown]+cloudRetry {
		return true
	}
	for _, other := range w.Servers {
		if s.calledMissing && other.calledMissing && other.seenAlive && (other.failed-s.failed).Abs() < discreditSpan-time.Second {
			return true
		}
	}
	return false
}

// waited allows for stored times, which count whole seconds.
func (w *World) waited(d time.Duration, since ...Time) bool {
	for _, t := range since {
		if w.Now < t+d-time.Second {
			return false
		}
	}
	return true
}

// excuseForLoss says why a server that may yet serve could be taken for lost.
func (w *World) excuseForLoss(s *Server) Excuse {
	switch {
	case s.failed == 0 || w.couldHaveKnown(s) || s.stormy:
	case !s.joined && w.waited(rebootGrace, s.Born):
		return LongOutage
	case s.joined && s.Node == nil && s.calledMissing:
		return FalseNodeRemoval
	case s.joined && w.waited(rebootGrace, s.failed, s.contactChanged, s.inStorm):
		return LongOutage
	}
	return NoExcuse
}

func (w *World) excuseForSkip(s *Server) Excuse {
	wasStopped := s.stoppedUntil > s.contactChanged || s.Machine.InstanceState == "SHUTOFF"
	switch {
	case s.seenAlive || s.cloudDenied:
	case s.stormy && !wasStopped && !w.waited(stormPatience, s.deleted, s.contactChanged):
	case s.Node == nil:
		return FalseNodeRemoval
	case w.waited(drainPatience, s.deleted, s.contactChanged) &&
		(wasStopped || s.stormy || w.waited(drainPatience, s.inStorm) || w.waited(stormPatience, s.deleted)):
		return SilentDrain
	}
	return NoExcuse
}

func (w *World) judgeSkipTakingEffect(s *Server) {
	if s.connected && w.Now >= max(s.contactChanged, w.sightSince())+timeToNotice {
		s.blameUs(NoExcuse, "its drain stayed skipped after its Node had returned")
	} else {
		s.blameUs(s.skipExcuse, "its drain was skipped")
	}
}

// judgeHealthCheck holds machineguard to account for a deletion by the stock health check that its recheck brought on.
// Any other that the stock arm did not make is one that a repair let loose, by ending a short circuit.
func (w *World) judgeHealthCheck(s *Server) {
	w.checkGuardedDelete(s)
	switch {
	case s.Machine.Linked && s.Node == nil:
		s.blame(FalseNodeRemoval, "the health check deleted its Machine")
	case (!s.Machine.Linked || !s.Node.Ready) && w.Now >= s.checkDeadline():
		s.blame(CheckTimeout, "the health check deleted its Machine")
	case !s.failedByRecheck:
		s.blame(CheckAtOnce, "the health check deleted its Failed Machine")
	case s.recheckedLate && s.contactChanged < s.failed && s.connected:
		s.blameUs(LateRecheck, "the health check deleted the Machine that a recheck had made Failed after its return")
	default:
		s.blameUs(NoExcuse, "the health check deleted the Machine that a recheck had made Failed")
	}
}

// Unhealed lists the workers' Machines that do not serve, or are stuck being deleted.
func (w *World) Unhealed() (broken []*Server) {
	for _, s := range w.present {
		if s.Machine != nil && !s.Pool.ControlPlane && (s.Machine.Deleted != 0 || !s.connected || s.Node == nil) {
			broken = append(broken, s)
		}
	}
	return broken
}

// Whole reports whether nothing is broken, and nothing more will happen.
func (w *World) Whole() bool {
	for _, s := range w.present {
		if s.Machine == nil || s.Machine.Failed != 0 || !s.connected {
			return false
		}
	}
	return w.Next >= Forever
}

// MustHaveHealed reports whether nothing entitles machineguard to leave a server of Unhealed so: the cloud can prove its
// instance gone, nobody has asked for it to be left, and no limit applies.
func (w *World) MustHaveHealed(s *Server) bool {
	for _, other := range w.Servers[w.original:] {
		if other.Pool == s.Pool && (other.errored || other.failed != 0 || other.deleted != 0 || other.destroyed != 0 || !other.connected) {
			return false
		}
	}
	policyInDoubt := w.Active(PolicyDeleted) && (w.until[Observe] != 0 || w.sightSince() != 0)
	return s.destroyed != 0 && w.Credentials == RightProject && !s.Machine.Hook && !s.Machine.HandsOff &&
		!w.Active(Observe) && !policyInDoubt && w.MaxPerHour >= len(w.Servers)
}
