package world

import "time"

const (
	firstLook = 20 * time.Second
	// A drain moves a virtual machine off a live Node in migrationTime, and evicts other pods in evictionTime.
	migrationTime = 60 * time.Second
	evictionTime  = 20 * time.Second
	// drainRetry is how long a failing drain takes to notice that its Node is gone, unless its Machine changes.
	drainRetry   = 5 * time.Minute
	deletionTime = 10 * time.Second

	// longestBackoff is where the stock controllers' retries stop slowing down.
	longestBackoff = 1000 * time.Second
	// lookupRetry is how long the provider takes to find that it can reach the cloud again.
	lookupRetry = 30 * time.Second
)

func (w *World) runMachineController(s *Server) {
	m := s.Machine
	if s.Node != nil && !m.Linked {
		m.Linked, m.Updated = true, w.Now
		w.storeMachine(s)
	}
	switch {
	case m.Drained != 0:
		w.finishDeletion(s)
	case m.Deleted != 0:
		w.drain(s)
	case m.Failed == 0:
		w.lookAtInstance(s)
	}
}

func (w *World) lookAtInstance(s *Server) {
	m := s.Machine
	for m.resyncAt < w.Now {
		m.resyncAt += time.Hour
	}
	missing := w.Active(ProviderLies) || !w.listed(s)
	// A resync that would find nothing new is not worth waking the world for.
	if !w.due(m.lookAt) && (!missing || !w.due(m.resyncAt)) {
		return
	}
	if cutOff := w.Active(ProviderCutOff); cutOff != m.LookupFailed || m.LookupChanged == 0 {
		m.LookupFailed, m.LookupChanged, m.Version = cutOff, w.Now, w.touch(s)
	}
	state := "ACTIVE"
	switch {
	case m.LookupFailed:
		m.lookAt = w.until[ProviderCutOff] + lookupRetry
		w.due(m.lookAt)
		return
	case missing:
		s.failedByRecheck = m.rechecked && m.resyncAt != w.Now
		w.fail(s, true)
		return
	case s.errored:
		state = "ERROR"
	case w.off(s):
		state = "SHUTOFF"
	}
	if state != m.InstanceState {
		m.InstanceState, m.Version = state, w.touch(s)
	}
	m.lookAt, m.rechecked = Forever, false
}

func (w *World) fail(s *Server, missing bool) {
	m := s.Machine
	m.Failed, m.Updated, m.Missing, m.InstanceState = w.Now, w.Now, missing, "Unknown"
	s.failed, s.calledMissing, s.wasAliveWhenFailed = w.Now, missing, s.destroyed == 0
	w.storeMachine(s)
}

func (w *World) deleteMachine(s *Server) {
	s.Machine.Deleted, s.deleted = w.Now, w.Now
	w.storeMachine(s)
}

func (w *World) drain(s *Server) {
	m := s.Machine
	switch {
	case m.DrainSkipped:
		w.judgeSkipTakingEffect(s)
	case !m.Linked:
	case m.Hook:
		return
	case s.Node == nil:
		if m.lookAt = min(m.lookAt, w.Now+drainRetry); !w.due(m.lookAt) {
			return
		}
	case !w.evict(s):
		return
	}
	m.Drained = w.Now
	w.storeMachine(s)
}

// evictionFails is true of a pod that its budget protects, and of a virtual machine that cannot be moved. A drain does
// not try to evict one that is terminating, and does not wait for it once the Node is unreachable.
func (w *World) evictionFails(s *Server) bool {
	if !s.connected && s.Node.Reporting {
		return true
	}
	return s.HasPod && !s.terminating && (s.Pool.VMs && !s.connected || w.BudgetRefuses(s))
}

// evict reports whether the Node's pods are gone.
func (w *World) evict(s *Server) bool {
	m := s.Machine
	if w.evictionFails(s) {
		m.drainEnds, m.lookAt = 0, Forever
		return false
	}
	if m.drainEnds == 0 {
		if m.lookAt = min(m.lookAt, nextDrainAttempt(m.Deleted, w.Now)); !w.due(m.lookAt) {
			return false
		}
		m.drainEnds, m.lookAt = w.Now+migrationTime, Forever
		if !s.Pool.VMs || s.terminating {
			m.drainEnds, s.terminating = w.Now+evictionTime, true
		}
	}
	if !w.due(m.drainEnds) {
		return false
	}
	s.evacuated = s.connected
	return true
}

// nextDrainAttempt follows the backoff of a drain that fails. A change of its Machine brings one on sooner.
func nextDrainAttempt(began, now Time) Time {
	attempt := began
	for pause := 5 * time.Second; attempt < now; pause = min(2*pause, longestBackoff) {
		attempt += evictionTime + pause
	}
	return attempt
}

// finishDeletion leaks an instance that the provider cannot find, and deletes its Node all the same.
func (w *World) finishDeletion(s *Server) {
	if w.Active(ProviderCutOff) {
		return
	}
	if !w.Active(ProviderLies) {
		w.deleteInstance(s, deletionTime)
		if w.listed(s) {
			return
		}
	}
	if s.Node != nil && s.Machine.Linked {
		w.removeNode(s)
	}
	s.Machine = nil
	w.touch(s)
}

func (w *World) runMachineSet(p *Pool) {
	lacking := p.Replicas
	for _, s := range w.present {
		if s.Pool == p && s.Machine != nil && s.Machine.Deleted == 0 {
			lacking--
		}
	}
	for range lacking {
		w.newServer(p)
	}
}
