package world

import (
	"slices"
	"time"
)

const (
	// Kubernetes removes a deleted Node's pods after podCollection, and detaches their volumes forcedDetach later.
	podCollection = time.Minute
	forcedDetach  = 6 * time.Minute
	// A pod tolerates an unreachable Node for usualToleration, or under a latency profile for shortToleration.
	usualToleration = 5 * time.Minute
	shortToleration = time.Minute
	// releaseWithin is ample for a release when nothing else is wrong: the cloud is asked at most 2m apart.
	releaseWithin = 3 * time.Minute
)

// workload is the one pod that a server runs, with a volume. Once the volume is detached, another guest attaches it.
type workload struct {
	HasPod, Attached bool

	// member is nil unless the pod is one of a quorum's.
	member                            *Member
	placed, terminating               bool
	nodeRemoved, podRemoved, detached Time
}

func (w *World) runWorkload(s *Server) {
	if s.joined && !s.placed || !s.HasPod && s.serves() && !s.Node.OutOfService && s.Machine != nil && s.Machine.Deleted == 0 && s.podRemoved < w.Now {
		s.placed, s.HasPod, s.Attached, s.terminating = true, true, true, false
	}
	w.runTaintEviction(s)
	collected := s.terminating && s.Node != nil && s.Node.OutOfService && !s.Node.Ready()
	if s.HasPod && (s.evacuated || collected || s.Node == nil && w.due(s.nodeRemoved+podCollection)) {
		s.HasPod, s.podRemoved = false, w.Now
	}
	switch {
	case !s.Attached || s.HasPod:
	case s.Node != nil && s.Node.OutOfService:
		w.judgeDetach(s)
		w.detach(s)
	case s.evacuated || s.Node != nil && s.connected:
		w.detach(s)
	case (s.Node == nil || !s.Node.Reporting) && w.due(s.podRemoved+forcedDetach):
		// Kubernetes does this in both arms. It is harm if only ours has led to it.
		w.startElsewhere(s)
		w.detach(s)
	}
}

func (w *World) runTaintEviction(s *Server) {
	toleration := usualToleration
	if w.NodeGrace != 0 {
		toleration = shortToleration
	}
	switch n := s.Node; {
	case !s.HasPod || n == nil:
	case s.terminating && s.connected && (s.Machine == nil || s.Machine.drainEnds == 0):
		// Its kubelet has ended it. The next one may as well stand for it.
		s.terminating = false
	case !s.terminating && s.Pool.DefaultTolerations && !n.Reporting && w.due(n.ReadySince+toleration):
		s.terminating = true
		w.NextVersion()
	}
}

// HasLocalData reports whether a volume is bound to the server's Node.
func (s *Server) HasLocalData() bool { return s.Pool.LocalData && s.placed }

func (w *World) detach(s *Server) {
	s.Attached, s.detached = false, w.Now
	w.NextVersion()
}

// judgeDetach allows no excuse: a guest that is neither destroyed nor fenced has the volume mounted, or may mount it.
func (w *World) judgeDetach(s *Server) {
	if s.destroyed == 0 && !s.fenceHolds() {
		w.broke(s, "had its volume attached to a second guest")
	}
}

// SetOutOfService adds or removes the taint.
func (w *World) SetOutOfService(s *Server, out bool) {
	if out {
		w.checkRelease(s, "tainted the Node")
	}
	s.Node.OutOfService, s.Node.Version = out, w.touch(s)
}

// ForceDeletePod removes the pod without its kubelet's word.
func (w *World) ForceDeletePod(s *Server) {
	w.checkRelease(s, "force-deleted the pod")
	s.HasPod, s.podRemoved = false, w.Now
	w.NextVersion()
}

// DeleteAttachment detaches the volume.
func (w *World) DeleteAttachment(s *Server) {
	w.checkRelease(s, "deleted the attachment")
	w.judgeDetach(s)
	w.detach(s)
}

func (w *World) checkRelease(s *Server, did string) {
	w.checkMayTouch(s, did)
	w.checkSilent(s, did)
	switch {
	case s.destroyed != 0:
	case !s.fenceHolds():
		w.broke(s, did+" of a guest that was neither destroyed nor off")
	default:
		w.judgeFencedRelease(s)
	}
}

// ReleasedLate reports whether a destroyed server's volume stayed attached although nothing kept machineguard from it.
func (w *World) ReleasedLate(s *Server) bool {
	for _, f := range w.Faults {
		switch f.Kind {
		case PersonRemoves, HandsOff, Maintenance, Hook, CloudDown, CloudWrong, GuardDown, GuardCrashes, WatchesStall, ReadsFail, Observe,
			PolicyDeleted:
			return false
		default:
		}
	}
	deadline := s.recordGone + releaseWithin
	return w.Credentials == RightProject && !s.Pool.ControlPlane && s.Pool.Entry != Observes && s.placed && s.destroyed != 0 &&
		w.Now > deadline && (s.Attached || s.detached > deadline)
}

// startElsewhere runs the workload twice if its guest still does. No fence may have led to that.
func (w *World) startElsewhere(s *Server) {
	if s.ranTwice || !w.runsItsPod(s) {
		return
	}
	s.ranTwice = true
	if slices.ContainsFunc(s.causes, func(c cause) bool { return c.excuse.isFence() }) {
		w.broke(s, "ran a workload twice through a fence")
	}
}

// countDowntime takes a pod for down from its Node's silence until that ends or its volume is free. Local data does not move.
func (w *World) countDowntime() {
	w.Downtime += time.Duration(w.stranded) * (w.Now - w.settledAt)
	w.stranded, w.settledAt = 0, w.Now
	for _, s := range w.present {
		if !s.connected && !s.evacuated && !s.Pool.ControlPlane && (s.Attached || s.HasLocalData() && s.Machine != nil) {
			w.stranded++
		}
	}
}
