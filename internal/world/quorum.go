package world

import "time"

const (
	// QuorumSize is the number of pods of a quorum's StatefulSet. Its disruption budget asks for a majority.
	QuorumSize = 3
	majority   = QuorumSize/2 + 1
	// catchUpTime is how long a member's successor takes to be Ready.
	catchUpTime = 45 * time.Second
)

// Member is one pod of a quorum. It is the pod of the server that hosts it.
type Member struct {
	// Host is nil while it waits for one.
	Host    *Server
	Created Time

	readyAt Time
	// former is the server that had its volume last.
	former *Server
	// lost is true from the destruction of its instance until its successor is Ready.
	lost bool
}

// MemberReady is what the API server says of the pod.
func (w *World) MemberReady(m *Member) bool {
	s := m.Host
	return s != nil && w.Now >= m.readyAt && !s.terminating && s.Node != nil && s.Node.Ready()
}

// BudgetRefuses reports whether the quorum's disruption budget would refuse the eviction of a server's pod.
func (w *World) BudgetRefuses(s *Server) bool {
	if s.member == nil {
		return false
	}
	others := 0
	for i := range s.Pool.Members {
		if m := &s.Pool.Members[i]; m != s.member && w.MemberReady(m) {
			others++
		}
	}
	return others < majority
}

// runQuorum is the StatefulSet's controller and the scheduler. No two members share a server.
func (w *World) runQuorum(p *Pool) {
	for i := range p.Members {
		m := &p.Members[i]
		if s := m.Host; s != nil && !s.HasPod {
			m.Host, m.former, m.Created, s.member = nil, s, w.Now, nil
			w.NextVersion()
		}
		if m.Host == nil {
			w.schedule(p, m)
		}
		if m.Host != nil && w.due(m.readyAt) && m.Host.serves() {
			m.lost = false
		}
	}
}

func (w *World) schedule(p *Pool, m *Member) {
	for _, s := range w.present {
		free := s.Pool == p && s.HasPod && s.member == nil && s.serves() && s.Machine != nil && s.Machine.Deleted == 0
		if free && (m.former == nil || m.former == s || !p.LocalData && (!m.former.Attached || m.former.serves())) {
			m.Host, m.readyAt, s.member = s, w.Now+catchUpTime, m
			w.NextVersion()
			return
		}
	}
}

// loseMember notes the destruction of a server, and reports whether that costs its quorum the majority.
func (s *Server) loseMember() bool {
	if s.member == nil || s.evacuated {
		return false
	}
	s.member.lost = true
	lost := 0
	for i := range s.Pool.Members {
		if s.Pool.Members[i].lost {
			lost++
		}
	}
	return lost == majority
}

// anotherIsPlainlyLost reports whether the cluster shows that another member of the server's quorum will not return
// as it was, and that its successor is not Ready. Of one whose Node is merely silent nobody can tell.
func (w *World) anotherIsPlainlyLost(s *Server) bool {
	for i := range s.Pool.Members {
		m := &s.Pool.Members[i]
		if s.member == nil || m == s.member || w.MemberReady(m) {
			continue
		}
		if h := m.Host; h == nil || h.Node == nil || h.Machine != nil && (h.Machine.DrainSkipped || h.Machine.Drained != 0) {
			return true
		}
	}
	return false
}
