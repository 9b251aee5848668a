package world

import "time"

// Excuse is a case that docs/repair.md lists as impossible to tell, or as a timeout that the operator opted for.
type Excuse string

// The cases, by their names on that page.
const (
	NoExcuse         Excuse = ""
	LongOutage       Excuse = "Wrongly Failed, and unreachable past the grace"
	SilentDrain      Excuse = "Deleted, and unreachable past the timeout"
	FalseNodeRemoval Excuse = "Its Node was wrongly removed"
	TimedOut         Excuse = "A health check's timeout ran out"
	CheckAtOnce      Excuse = "A health check took the provider's word"
	LateRecheck      Excuse = "A recheck was answered late"
	GuardOff         Excuse = "The delete guard was off"
	Approved         Excuse = "A person approved it"
	FencedInVain     Excuse = "Fenced, and did not stay back"
	FencedInDeletion Excuse = "Being deleted, then fenced"
)

// Excuses lists them.
var Excuses = []Excuse{
	LongOutage, SilentDrain, FalseNodeRemoval, TimedOut, CheckAtOnce, LateRecheck, GuardOff, Approved, FencedInVain, FencedInDeletion,
}

// What docs/repair.md promises at the default settings.
const (
	rebootGrace    = 10 * time.Minute
	drainPatience  = 5 * time.Minute
	stormPatience  = 30 * time.Minute
	stormAftermath = 5 * time.Minute
	lifeAfter      = 2 * time.Minute
	discreditSpan  = 15 * time.Minute
	cloudRetry     = 150 * time.Second
	readRetry      = time.Minute
	timeToNotice   = 5 * time.Second
	stormMinimum   = 3
	stormThreshold = 0.4
)

// trail is what has happened to a server, as far as the judge needs it.
type trail struct {
	joined, terminated, evacuated bool
	wouldHaveReturned, ranTwice   bool
	lastServed, failed, deleted   Time
	// silentSince is zero unless its kubelet was silent when it was destroyed.
	silentSince              Time
	calledMissing            bool
	failedByRecheck, refused bool
	// recheckedLate says that the last recheck was sent only after it had been away for the reboot grace.
	recheckedLate bool
	// recheckedRemoved says that it was sent while its Node was wrongly removed.
	recheckedRemoved   bool
	wasAliveWhenFailed bool

	// seenAlive and cloudDenied say that machineguard has been shown that the Machine is not lost.
	seenAlive, cloudDenied bool
	seenFailed             Time
	// inStorm is the last time at which it was one of a storm's lost servers, in machineguard's sight.
	inStorm Time
	stormy  bool
	// removalExcuse is that of machineguard's deletion of its Node.
	skipExcuse, removalExcuse Excuse
	// skipTakesMajority says that another member of its quorum was plainly lost when its drain was skipped.
	skipped, skipTakesMajority, tookMajority bool
	// wronglyRemoved says that the cloud node controller removed the Node of a guest that existed.
	wronglyRemoved bool

	// causes are the things that led to its end, in order.
	causes                    []cause
	deletedByPerson, approved bool
}

// showsFailure reports whether the Machine says that it failed. Its deletion erases all but the word "missing".
func (s *Server) showsFailure() bool {
	return s.failed != 0 && s.Machine != nil && (s.calledMissing || s.deleted == 0)
}

// sightSince is since when machineguard has been running, with watches and reads that work. It is in the future while it is not.
func (w *World) sightSince() Time {
	since := max(w.until[GuardDown], w.until[WatchesStall])
	if w.until[ReadsFail] != 0 {
		return max(since, w.until[ReadsFail]+readRetry)
	}
	return since
}

// cloudCanTell reports whether machineguard has only to ask the cloud.
func (w *World) cloudCanTell() bool {
	return w.Credentials == RightProject && w.Now >= max(w.until[CloudDown], w.until[CloudWrong])+cloudRetry
}

func (w *World) sees() bool { return w.Now >= w.sightSince()+timeToNotice }

// GuardIsDown tells the judge that machineguard has crashed, and will be back after a while.
func (w *World) GuardIsDown(d time.Duration) { w.until[GuardDown] = max(w.until[GuardDown], w.Now+d) }

// watchForEvidence notes what machineguard has had the chance to learn.
func (w *World) watchForEvidence() {
	anyLost, unreachable := false, 0
	for _, s := range w.present {
		if m := s.Machine; m != nil && m.Linked && (s.Node == nil || !s.Node.Reporting) {
			unreachable++
		}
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
	if w.unreachable >= stormMinimum {
		w.manySilent = w.Now
	}
	w.unreachable = unreachable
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
		(s.destroyed == 0 || w.Credentials != RightProject) && (s.Node == nil || !s.Node.Reporting) &&
		w.due(s.contactChanged+w.nodeGrace()+timeToNotice)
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
	if s.seenAlive || s.cloudDenied || w.cloudCanTell() {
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
	case w.fencedInVain(s):
		return FencedInVain
	case s.failed == 0 || w.couldHaveKnown(s) || s.stormy:
	case !s.joined && w.waited(rebootGrace, s.Born):
		return LongOutage
	case s.Node == nil && s.wronglyRemoved && s.calledMissing:
		return FalseNodeRemoval
	case s.joined && w.waited(rebootGrace, s.failed, s.contactChanged, s.inStorm):
		return LongOutage
	}
	return NoExcuse
}

func (w *World) excuseForSkip(s *Server) Excuse {
	wasStopped := s.stoppedUntil > s.contactChanged || s.Machine.InstanceState == "SHUTOFF"
	switch {
	case s.switchedOff || s.released && w.off(s):
		return FencedInDeletion
	case s.seenAlive || s.cloudDenied:
	case s.stormy && !wasStopped && !w.waited(stormPatience, s.deleted, s.contactChanged):
	case s.Node == nil && s.removalExcuse != NoExcuse:
		return s.removalExcuse
	case s.Node == nil && s.wronglyRemoved && (!w.cloudCanTell() || s.recordGone != 0):
		return FalseNodeRemoval
	case w.waited(drainPatience, s.deleted, s.contactChanged) &&
		(wasStopped || s.stormy || w.waited(drainPatience, s.inStorm) || w.waited(stormPatience, s.deleted)):
		return SilentDrain
	}
	return NoExcuse
}

func (w *World) judgeSkipTakingEffect(s *Server) {
	s.skipped = true
	if s.connected && w.Now >= max(s.contactChanged, w.sightSince())+timeToNotice {
		s.blameUs(NoExcuse, "its drain stayed skipped after its Node had returned")
	} else {
		s.blameUs(s.skipExcuse, "its drain was skipped")
	}
}

// judgeDestruction allows no excuse for what a skip that nobody approved must never cost.
func (w *World) judgeDestruction(s *Server) {
	if !s.skipped || s.skipExcuse == Approved || !s.wouldHaveReturned || s.terminated {
		return
	}
	if s.HasLocalData() {
		w.broke(s, "lost local data by skipping a drain")
	}
	if s.skipTakesMajority {
		w.broke(s, "lost a quorum's majority by skipping a drain")
	}
}
