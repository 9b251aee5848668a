package world

import (
	"errors"
	"time"
)

const (
	switchTime = time.Second
	// slowStopTime is what Nova gives a hung guest.
	slowStopTime = time.Minute
	// relapseTime is how long a guest that relapses runs after a boot.
	relapseTime = 4 * time.Minute
)

// power is the truth about an instance's switch. A person's stop is in guest.stoppedUntil.
type power struct {
	// stopAsked and startAsked are when the cloud took a request that has yet to land; zero if there is none.
	stopAsked, startAsked Time
	switchedOff           bool
	// cold is true if it has been off since its kubelet was last in contact. Such a guest runs no pod.
	cold  bool
	boots int

	// everAsked is when machineguard last asked for a stop, and fenced when the last one landed.
	everAsked, fenced Time
	// fencedBefore has when the earlier ones did.
	fencedBefore []Time
	// shownOff says that the cloud has since told machineguard that it is off.
	shownOff bool
	// released says that machineguard has freed its pod while it was cold.
	released        bool
	approvalRemoved Time
}

// SwitchFault is the Count of a SwitchFails.
type SwitchFault int

// The ways in which a request goes wrong.
const (
	StopsRefused SwitchFault = iota
	StartsRefused
	// RepliesLost has the cloud take a request and answer with an error. RequestsLost gives the same error, and does not take it.
	RepliesLost
	RequestsLost
	switchFaults
)

// The errors of a request.
var (
	ErrRefused = errors.New("the cloud refuses")
	errNoReply = errors.New("the cloud did not reply")
)

func (w *World) switchFails(how SwitchFault) bool {
	return w.Active(SwitchFails) && SwitchFault(w.variant[SwitchFails]) == how
}

func (w *World) off(s *Server) bool { return s.switchedOff || w.Now < s.stoppedUntil }

// SwitchOff is machineguard's request. The server is nil if all of it is gone.
func (w *World) SwitchOff(s *Server) error {
	if s == nil {
		return ErrRefused
	}
	w.judgeStop(s)
	return w.takeRequest(s, StopsRefused, !w.off(s), func() { s.stopAsked, s.everAsked = w.Now, w.Now })
}

// SwitchOn is the other.
func (w *World) SwitchOn(s *Server) error {
	if s == nil {
		return ErrRefused
	}
	w.judgeStart(s)
	return w.takeRequest(s, StartsRefused, w.off(s), func() { s.startAsked = w.Now })
}

func (w *World) takeRequest(s *Server, refused SwitchFault, fitsState bool, take func()) error {
	switch {
	case w.Active(CloudDown), w.switchFails(RequestsLost):
		return errNoReply
	case w.switchFails(refused), !fitsState, s.stopAsked != 0, s.startAsked != 0, s.recordGone != 0:
		return ErrRefused
	}
	take()
	w.NextVersion()
	if w.switchFails(RepliesLost) {
		return errNoReply
	}
	return nil
}

// runSwitch lands the requests. On a host that the cloud cannot reach they land when it returns.
func (w *World) runSwitch(s *Server) {
	if s.relapseAt != 0 && w.due(s.relapseAt) {
		s.relapseAt, s.hungUntil = 0, max(s.hungUntil, s.relapsesUntil)
	}
	if s.stopAsked == 0 && s.startAsked == 0 || s.hostLost && !w.due(s.cutUntil) {
		return
	}
	stopTime := switchTime
	if w.SlowStops && w.Now < s.hungUntil {
		stopTime = slowStopTime
	}
	switch {
	case s.destroyed != 0:
		s.stopAsked, s.startAsked = 0, 0
	case s.stopAsked != 0 && w.due(s.stopAsked+stopTime):
		w.judgeStopLanding(s)
		s.stopAsked, s.switchedOff, s.hungUntil, s.fenced = 0, true, 0, w.Now
		w.NextVersion()
	case s.startAsked != 0 && w.due(s.startAsked+switchTime):
		w.start(s)
	}
}

func (w *World) personStarts(s *Server) {
	if w.off(s) && s.stopAsked == 0 && (!s.hostLost || w.Now >= s.cutUntil) {
		w.start(s)
	}
}

func (w *World) start(s *Server) {
	s.startAsked, s.switchedOff, s.stoppedUntil = 0, false, min(s.stoppedUntil, w.Now)
	s.offUntil = max(s.offUntil, w.Now+bootTime)
	s.relapseAt = s.offUntil + relapseTime
	w.NextVersion()
}

// noteBoot gives a guest that has been off a new bootID, which its Node shows once its kubelet is in contact.
func (w *World) noteBoot(s *Server) {
	switch {
	case w.off(s):
		s.cold = true
	case s.connected && s.cold:
		s.cold, s.released = false, false
		s.boots++
	}
	if s.connected && s.Node != nil && s.Node.Boot != s.boots && s.Pool.Fenced {
		s.Node.Boot, s.Node.Version = s.boots, w.touch(s)
	}
}

// runsItsPod gives no credit for a stop that a fence had no part in, so that the arms are judged alike.
func (w *World) runsItsPod(s *Server) bool {
	return w.running(s) && (!s.cold || !s.released && s.fenced < s.contactChanged)
}
