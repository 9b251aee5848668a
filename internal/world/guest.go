package world

import (
	"cmp"
	"iter"
	"time"
)

const (
	bootTime       = 90 * time.Second
	usualNodeGrace = 50 * time.Second
	leaseInterval  = 10 * time.Second
	// nodeControllerTick is how often the cloud node controller looks.
	nodeControllerTick = 5 * time.Second
)

// guest is the truth about an instance.
type guest struct {
	// errored means that it found no host, and never ran.
	errored bool
	// destroyed is when it ended for good, and recordGone when the cloud stopped listing it. A delete on a host that is
	// out of reach removes only the record.
	destroyed, recordGone Time
	// It is cut off but running until cutUntil, booting until offUntil, and stopped in the cloud until stoppedUntil.
	cutUntil, offUntil, stoppedUntil Time
	// It is frozen until hungUntil, and until relapsesUntil it freezes again at relapseAt.
	hungUntil, relapsesUntil, relapseAt Time
	// Its kubelet says that it is not ready until notReadyUntil.
	notReadyUntil Time
	// hostLost says that the cloud cannot reach its host either, while it is cut off.
	hostLost bool

	connected, registered bool
	// contactChanged is when its kubelet last reached the API server or lost it.
	contactChanged Time
}

func (s *Server) mayReturn() bool {
	return !s.errored && s.destroyed == 0 && !s.evacuated && max(s.cutUntil, s.offUntil, s.stoppedUntil, s.notReadyUntil, s.hungUntil) < Forever
}

func (s *Server) serves() bool { return s.connected && s.Node != nil && !s.Node.NotReady }

func (w *World) nodeGrace() time.Duration { return cmp.Or(w.NodeGrace, usualNodeGrace) }

func (w *World) running(s *Server) bool {
	return !s.errored && s.destroyed == 0 && !s.switchedOff && w.due(s.offUntil) && w.due(s.stoppedUntil)
}

func (w *World) runGuest(s *Server) {
	if s.serves() {
		s.lastServed = w.Now
	}
	if connected := w.running(s) && w.due(s.cutUntil) && w.due(s.hungUntil); connected != s.connected {
		s.connected, s.contactChanged, s.registered = connected, w.Now, false
	}
	w.noteBoot(s)
	switch {
	case !s.connected:
	case s.Node == nil && !s.registered:
		s.Node, s.joined = &Node{UID: w.NextVersion(), Created: w.Now, HasVolumes: true}, true
		w.setReady(s, true)
	case s.Node != nil && (!s.Node.Reporting || s.Node.NotReady == w.due(s.notReadyUntil)):
		w.setReady(s, true)
	}
	s.registered = s.connected
}

func (w *World) setReady(s *Server, reporting bool) {
	s.Node.Reporting, s.Node.NotReady = reporting, reporting && !w.due(s.notReadyUntil)
	s.Node.ReadySince, s.Node.ShutDown, s.Node.Version = w.Now, false, w.touch(s)
	if m := s.Machine; m != nil && !w.Active(StockStalls) {
		m.Updated = w.Now
		w.storeMachine(s)
	}
}

// LeaseRenewed is when the kubelet last renewed its Lease.
func (w *World) LeaseRenewed(s *Server) Time {
	if s.connected {
		return w.Now.Truncate(leaseInterval)
	}
	return s.contactChanged.Truncate(leaseInterval)
}

// LeaseRenewals changes whenever it does.
func (w *World) LeaseRenewals(s *Server) int { return int(w.LeaseRenewed(s) / leaseInterval) }

// SilentKubelets returns the servers with a Machine and a Node whose Lease stands still, and when it was last renewed.
func (w *World) SilentKubelets() iter.Seq2[*Server, Time] {
	return func(yield func(*Server, Time) bool) {
		for _, s := range w.present {
			if !s.connected && s.Machine != nil && s.Node != nil && !yield(s, s.contactChanged.Truncate(leaseInterval)) {
				return
			}
		}
	}
}

func (w *World) runNodeControllers(s *Server) {
	n := s.Node
	switch {
	case n == nil || s.connected:
	case n.Reporting:
		if w.due(s.contactChanged + w.nodeGrace()) {
			w.setReady(s, false)
		}
	case w.NodeController == Absent || !w.due(n.ReadySince+nodeControllerTick):
	case w.NodeController == Lying && w.Active(ProviderLies) || !w.listed(s):
		if s.destroyed == 0 {
			s.wronglyRemoved = true
			s.blame(FalseNodeRemoval, "the cloud node controller removed its Node")
		}
		w.removeNode(s)
	case w.off(s) && !n.ShutDown:
		n.ShutDown, n.Version = true, w.touch(s)
	}
}

// removeNode has Kubernetes start the Node's pods elsewhere.
func (w *World) removeNode(s *Server) {
	if s.Pool.VMs && s.HasPod && !s.evacuated {
		w.startElsewhere(s)
	}
	s.Node, s.nodeRemoved = nil, w.Now
	w.touch(s)
}

func (w *World) listed(s *Server) bool { return s.recordGone == 0 || !w.due(s.recordGone) }

// deleteInstance is the cloud's delete. The record stays for a while after the guest has gone.
func (w *World) deleteInstance(s *Server, linger time.Duration) {
	if s.recordGone != 0 {
		return
	}
	s.recordGone = w.Now + linger
	if !s.hostLost || w.Now >= s.cutUntil {
		s.wouldHaveReturned = s.mayReturn() || s.evacuated
		s.destroyed, s.tookMajority = w.Now, s.loseMember()
		if !s.connected && s.joined {
			s.silentSince = s.contactChanged
		}
		w.judgeDestruction(s)
	}
	w.NextVersion()
}

// CloudState is the cloud's answer to machineguard.
type CloudState int

// The answers.
const (
	NoAnswer CloudState = iota
	NeverHeardOfIt
	Active
	Stopping
	Stopped
	Starting
	InError
	Terminated
	RecordDeleted
)

// hidesServers is the variant of CloudWrong in which the cloud finds no server. In the other it calls them all active.
const hidesServers = 0

// AskCloud answers about a server, which is nil if all of it is gone.
func (w *World) AskCloud(s *Server) CloudState {
	switch {
	case w.Active(CloudDown):
		return NoAnswer
	case w.Credentials == WrongProject, w.Active(CloudWrong) && w.variant[CloudWrong] == hidesServers:
		return NeverHeardOfIt
	case w.Active(CloudWrong):
		return Active
	case s == nil || s.destroyed != 0 && w.Now >= s.recordGone:
		return Terminated
	case s.recordGone != 0 && w.Now >= s.recordGone:
		s.cloudDenied = true
		return RecordDeleted
	case s.errored:
		return InError
	}
	s.cloudDenied = s.cloudDenied || s.showsFailure()
	switch {
	case s.stopAsked != 0:
		return Stopping
	case s.startAsked != 0:
		return Starting
	case w.off(s):
		s.shownOff = true
		return Stopped
	}
	return Active
}
