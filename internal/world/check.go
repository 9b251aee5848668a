package world

import (
	"slices"
	"strconv"
	"time"
)

// The timeouts of every pool's health check.
const (
	CheckTimeout   = 5 * time.Minute
	StartupTimeout = 10 * time.Minute
)

// HasCheck reports whether a health check covers the pool.
func (p *Pool) HasCheck() bool { return p.CheckPercent+p.CheckCount > 0 }

// MaxUnhealthy is that of its check.
func (p *Pool) MaxUnhealthy() string {
	if p.CheckCount > 0 {
		return strconv.Itoa(p.CheckCount)
	}
	return strconv.Itoa(p.CheckPercent) + "%"
}

// DueUnderCheck is one pass of the stock controller over a pool's servers: it returns those whose Machines it deletes.
// A test holds it to the real controller.
func (w *World) DueUnderCheck(p *Pool, servers []*Server) (due []*Server) {
	var total, unhealthy int
	for _, s := range servers {
		if s.Pool != p || s.Machine == nil {
			continue
		}
		total++
		if s.Machine.Deleted == 0 && w.due(s.checkDeadline()) {
			due = append(due, s)
		}
		if s.Machine.Deleted != 0 || s.checkDeadline() < Forever {
			unhealthy++
		}
	}
	if unhealthy > p.CheckCount+total*p.CheckPercent/100 {
		return nil
	}
	return due
}

// checkDeadline is Forever for a healthy Machine.
func (s *Server) checkDeadline() Time {
	switch m := s.Machine; {
	case m.Failed != 0:
		return m.Failed
	case !m.Linked:
		return m.Updated + StartupTimeout
	case s.Node == nil:
		return s.nodeRemoved
	case !s.Node.Ready():
		return s.Node.ReadySince + CheckTimeout
	}
	return Forever
}

// runHealthCheck has the stock controller's trap: after a refusal it sets no timers, and sleeps until its next retry or
// until one of its objects changes.
func (w *World) runHealthCheck(p *Pool) {
	if !p.HasCheck() || p.refusals > 0 && !p.woken && !w.due(p.retryAt) {
		return
	}
	due := append(w.DueUnderCheck(p, w.present), w.stillListedAsDue(p)...)
	p.refused = nil
	for _, s := range due {
		if w.AdmitDelete != nil && !w.AdmitDelete(s) {
			p.refused, s.refused, p.everRefused = append(p.refused, s), true, true
			continue
		}
		w.judgeHealthCheck(s)
		w.deleteMachine(s)
	}
	p.woken = false
	if p.refused == nil {
		p.refusals = 0
		return
	}
	// Its first dozen retries come too fast to matter.
	p.asleepSince, p.retryAt = w.Now, w.Now+min(20*time.Second<<min(p.refusals, 6), longestBackoff)
	p.refusals++
	w.due(p.retryAt)
}

// stillListedAsDue is for Nodes that return together. The first wakes the check, which goes by its list of the others.
func (w *World) stillListedAsDue(p *Pool) []*Server {
	back := slices.DeleteFunc(slices.Clone(p.refused), func(s *Server) bool {
		return s.Machine == nil || s.Machine.Deleted != 0 || s.checkDeadline() < Forever || s.contactChanged != w.Now || p.listedAt == w.Now
	})
	p.listedAt = w.Now
	return back[min(1, len(back)):]
}

// WakeHealthCheck changes a pool's health check, and so makes the stock controller look.
func (w *World) WakeHealthCheck(p *Pool) {
	p.woken = true
	w.NextVersion()
}
