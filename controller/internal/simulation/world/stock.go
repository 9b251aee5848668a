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

	checkTimeout   = 5 * time.Minute
	startupTimeout = 10 * time.Minute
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
	state := "ACTIVE"
	switch {
	case missing:
		s.failedByRecheck = m.rechecked && m.resyncAt != w.Now
		w.fail(s, true)
		return
	case s.errored:
		state = "ERROR"
	case w.Now < s.stoppedUntil:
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
	s.failed, s.calledMissing = w.Now, missing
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
		m.lookAt = Forever
		return
	}
	m.Drained = w.Now
	w.storeMachine(s)
}

// evict reports whether the Node's pods are gone. On an unreachable Node it waits for none, but a virtual machine
// refuses its eviction.
func (w *World) evict(s *Server) bool {
	m, takes := s.Machine, evictionTime
	if s.Pool.VMs {
		takes = migrationTime
	}
	if !s.connected && (s.Pool.VMs || s.Node.Ready) {
		m.drainEnds = 0
		return false
	}
	if m.drainEnds == 0 {
		m.drainEnds = w.Now + takes
	}
	if !w.due(m.drainEnds) {
		return false
	}
	s.evacuated = s.connected
	return true
}

// finishDeletion leaks an instance that the provider cannot find, and deletes its Node all the same.
func (w *World) finishDeletion(s *Server) {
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

// runHealthCheck has the stock controller's trap: after a refusal it sets no timers, and sleeps until its next retry or
// until one of its objects changes.
func (w *World) runHealthCheck(p *Pool) {
	if p.CheckPercent == 0 || p.refusals > 0 && !p.woken && !w.due(p.retryAt) {
		return
	}
	var total, unhealthy int
	var due []*Server
	for _, s := range w.present {
		m := s.Machine
		if s.Pool != p || m == nil {
			continue
		}
		total++
		switch {
		case m.Deleted != 0:
		case m.Failed != 0, m.Linked && s.Node == nil, (!m.Linked || !s.Node.Ready) && w.due(s.checkDeadline()):
			due = append(due, s)
		case m.Linked && s.Node.Ready:
			continue
		}
		unhealthy++
	}
	if unhealthy > total*p.CheckPercent/100 {
		due = nil
	}
	refused := false
	for _, s := range due {
		if w.AdmitDelete != nil && !w.AdmitDelete(s) {
			refused, s.refused = true, true
			continue
		}
		w.judgeHealthCheck(s)
		w.deleteMachine(s)
	}
	p.woken = false
	if !refused {
		p.refusals = 0
		return
	}
	// Its first dozen retries come too fast to matter.
	p.asleepSince, p.retryAt = w.Now, w.Now+min(20*time.Second<<min(p.refusals, 6), 1000*time.Second)
	p.refusals++
	w.due(p.retryAt)
}

func (s *Server) checkDeadline() Time {
	if s.Machine.Linked {
		return s.Node.ReadySince + checkTimeout
	}
	return s.Machine.Updated + startupTimeout
}

// WakeHealthCheck changes a pool's health check, and so makes the stock controller look.
func (w *World) WakeHealthCheck(p *Pool) {
	p.woken = true
	w.NextVersion()
}
