package world

import "time"

// HealingDelay is how much later than the stock controllers alone docs/repair.md allows a Machine to be healed, counted
// from the end of the last fault.
const HealingDelay = 4 * time.Hour

func (s *Server) broken() bool {
	return s.Machine != nil && !s.Pool.ControlPlane && (s.Machine.Deleted != 0 || !s.serves())
}

// Unhealed lists the workers' Machines that do not serve, or are stuck being deleted.
func (w *World) Unhealed() (broken []*Server) {
	for _, s := range w.present {
		if s.broken() {
			broken = append(broken, s)
		}
	}
	return broken
}

// Whole reports whether nothing is broken, and nothing more will happen.
func (w *World) Whole() bool {
	for _, s := range w.present {
		if s.Machine == nil || s.Machine.Failed != 0 || !s.connected || s.Node != nil && (s.Node.NotReady || s.Node.OutOfService) {
			return false
		}
	}
	return w.Next >= Forever
}

// policySaysLeave reports whether a person has told machineguard to leave a server, or to go slowly.
func (w *World) policySaysLeave(s *Server) bool {
	m, entry := s.Machine, s.Pool.Entry
	// A policy that was lost unseen comes back in Observe mode.
	mayBeImposed := w.Active(PolicyDeleted) && (w.until[Observe] != 0 || w.sightSince() != 0)
	return m.Hook || m.HandsOff || w.Now < m.HandsOffUntil || w.Active(Observe) || mayBeImposed || w.MaxPerHour < len(w.Servers) ||
		entry == Observes || entry == Refuses && m.Deleted == 0 || entry == NeverSkips && m.Deleted != 0
}

// MustHaveHealed reports whether nothing entitles machineguard to leave a server of Unhealed so: the cloud can prove its
// instance gone, nobody has asked for it to be left, and no limit applies.
func (w *World) MustHaveHealed(s *Server) bool {
	for _, other := range w.Servers[w.original:] {
		if other.Pool == s.Pool && (other.errored || other.failed != 0 || other.deleted != 0 || other.destroyed != 0 || !other.connected) {
			return false
		}
	}
	return s.destroyed != 0 && w.Credentials == RightProject && !w.policySaysLeave(s)
}

// HealedOnlyByStock lists the servers that are broken with machineguard, although the stock controllers alone healed the
// same fault and no policy says to leave it.
func HealedOnlyByStock(stock, guarded *World) (left []*Server) {
	for i, s := range guarded.Servers {
		if !s.broken() || guarded.policySaysLeave(s) {
			continue
		}
		// A later server has no twin. A fault that hits it would have hit another server there, or none.
		healed := i >= guarded.original && s.errored || i < guarded.original && stock.Servers[i].Machine == nil
		if healed && stock.poolIsWhole(s.Pool.Name) && !sparedByItsEnd(stock, guarded, s.Pool) {
			left = append(left, s)
		}
	}
	return left
}

// sparedByItsEnd reports whether a fault broke a server of the pool whose twin had been deleted before. The arms then had
// different faults to heal.
func sparedByItsEnd(stock, guarded *World, p *Pool) bool {
	for i, s := range guarded.Servers[:guarded.original] {
		if twin := stock.Servers[i]; s.Pool == p && s.broken() && twin.deleted != 0 && twin.deleted < s.lastServed {
			return true
		}
	}
	return false
}

func (w *World) poolIsWhole(name string) bool {
	for _, s := range w.present {
		if s.Pool.Name == name && s.broken() {
			return false
		}
	}
	return true
}

// AwaitsApproval reports whether healing a server takes a loss that only a person may accept: that of its local data, or
// of its quorum's majority.
func (w *World) AwaitsApproval(s *Server) bool {
	return s.Pool.LocalData || s.Machine.Deleted != 0 && w.BudgetRefuses(s)
}
