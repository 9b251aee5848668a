package simulation

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

// ledger is the auditor's own account of a pool. It shares no code with the limits that it checks.
type ledger struct {
	made      []*server
	deletions []deletion
	// resetAt is the last time that the backoff may have been reset.
	resetAt time.Time
}

type deletion struct {
	recorded, done time.Time
	victim         *server
}

func (l *ledger) reset(at time.Time) {
	if at.After(l.resetAt) {
		l.resetAt = at
	}
}

func (d deletion) replacedBy(s *server) bool { return s != d.victim && !s.created.Before(d.recorded) }

// audit checks an action against the truth, just before it is done.
func (w *world) audit(s *server, r fleet.Repair) error {
	if err := w.mayTouch(s); err != nil {
		return err
	}
	m := s.machine
	alive := s.node != nil && (!s.node.Unreachable() || w.now.Sub(s.renewed) < decide.LeaseWindow)
	proved := w.hasCloud && s.destroyed
	forced := r.Spec.Action == v1alpha1.ActionSkipDrain && m.Annotations[v1alpha1.AnnotationDrainTimeoutAction] == "Force"
	switch {
	case alive && !forced:
		return errors.New("its Node is alive")
	case !alive && !proved && m != nil && has(m, v1alpha1.AnnotationMisreported):
		return errors.New("it is misreported, and there is no proof")
	case !proved && (s.node != nil || m.NodeRef != "") && len(w.backlog) == 0 && w.storm(s):
		return errors.New("it is in a storm")
	}
	switch r.Spec.Action {
	case v1alpha1.ActionDeleteMachine:
		return w.auditDeletion(s, deletion{r.Created, w.now, s})
	case v1alpha1.ActionSkipDrain:
		return w.auditSkip(s, alive, proved)
	}
	if m != nil && !m.Deleting() || w.now.Sub(s.renewed) < w.config.Repair.OrphanNodeAfter {
		return errors.New("it is no orphan, or has not been down for long")
	}
	return nil
}

func (w *world) mayTouch(s *server) error {
	switch m := s.machine; {
	case w.config.Repair.Mode != v1alpha1.RepairAct:
		return errors.New("the mode is Observe")
	case s.pool.set.ControlPlane:
		return errors.New("it is part of the control plane")
	case m != nil && (len(m.PreDrainHooks) > 0 || has(m, v1alpha1.AnnotationHandsOff)):
		return errors.New("it has a hook or is hands-off")
	}
	return nil
}

func has(m *fleet.Machine, annotation string) bool {
	_, ok := m.Annotations[annotation]
	return ok
}

func (w *world) storm(at *server) bool {
	const zone = "machine.openshift.io/zone"
	stormy := func(in func(*server) bool) bool {
		joined, lost := 0, 0
		for _, s := range w.servers {
			m := s.machine
			if m == nil || m.ControlPlane || !in(s) || s.node == nil && (m.NodeRef == "" || !m.DrainedSince.IsZero()) {
				continue
			}
			if joined++; s.node == nil || s.node.Unreachable() {
				lost++
			}
		}
		return lost >= w.config.Repair.StormMinNodes && float64(lost) > float64(joined*w.config.Repair.StormPercent)/100
	}
	return stormy(func(*server) bool { return true }) ||
		stormy(func(s *server) bool { return s.pool.set.TemplateLabels[zone] == at.pool.set.TemplateLabels[zone] })
}

func (w *world) auditSkip(s *server, alive, proved bool) error {
	m := s.machine
	timeout := 5 * time.Minute
	switch own := m.Annotations[v1alpha1.AnnotationUnreachableDrainTimeout]; {
	case !m.Deleting():
		return errors.New("it is not being deleted")
	case alive && w.now.Sub(m.Deleted) < 2*time.Minute:
		return errors.New("its live drain is not overdue")
	case alive:
		return nil
	case own == "never" || own == "soon":
		return errors.New("its timeout is never, or malformed")
	case s.node == nil || proved:
		return nil
	case w.upgrading || s.pool.paused:
		timeout = 30 * time.Minute
	case own == "1m":
		timeout = time.Minute
	}
	if w.now.Sub(m.Deleted) < timeout || w.now.Sub(s.node.Ready().Since) < timeout {
		return fmt.Errorf("its drain has not had %s", timeout)
	}
	return nil
}

func (w *world) auditDeletion(s *server, d deletion) error {
	p := s.pool
	s.deletions++
	switch neverJoined := s.node == nil && s.machine.NodeRef == ""; {
	case s.deletions > 1 || s.machine.Deleting():
		return errors.New("it is deleted twice")
	case !s.machine.Failed() && !s.errored && !s.destroyed:
		return errors.New("it is not lost")
	case p.paused:
		return errors.New("its health check is paused")
	case neverJoined && p.set.AutoscaleMax > 0 && w.now.Sub(s.created) < 20*time.Minute:
		return errors.New("the autoscaler has not had its time")
	}
	err := errors.Join(w.auditHour(p), w.auditFlights(p, s), w.auditBackoff(p, s))
	p.deletions = append(p.deletions, d)
	return err
}

func (w *world) auditHour(p *pool) error {
	total, own := 0, 0
	for _, other := range w.pools {
		for _, d := range other.deletions {
			if w.now.Sub(d.done) >= time.Hour {
				continue
			}
			if total++; other == p {
				own++
			}
		}
	}
	if own > 0 && total >= w.config.Repair.MaxPerHour {
		return fmt.Errorf("there were already %d deletions this hour", total)
	}
	return nil
}

func (w *world) auditFlights(p *pool, victim *server) error {
	flying := 0
	for _, d := range p.deletions {
		landed := slices.ContainsFunc(p.made, func(s *server) bool { return d.replacedBy(s) && (s.settled || s == victim) })
		if !landed && w.now.Sub(d.done) < 30*time.Minute {
			flying++
		}
	}
	if flying >= w.config.Repair.MaxInFlight {
		return fmt.Errorf("%d repairs were already in flight", flying)
	}
	return nil
}

func (w *world) auditBackoff(p *pool, victim *server) error {
	for _, s := range p.made {
		if stable := s.joined.Add(10 * time.Minute); !s.joined.IsZero() && !w.now.Before(stable) {
			p.reset(stable)
		}
		if s.node != nil && !w.now.Before(s.node.Created.Add(10*time.Minute)) {
			p.reset(s.node.Created.Add(10 * time.Minute))
		}
	}
	streak := slices.DeleteFunc(slices.Clone(p.deletions), func(d deletion) bool { return !d.recorded.After(p.resetAt) })
	if len(streak) == 0 || !streak[0].replacedBy(victim) {
		return nil
	}
	wait := w.config.Repair.BackoffInitial
	for _, d := range streak[1:] {
		if streak[0].replacedBy(d.victim) && wait < w.config.Repair.BackoffMax {
			wait *= 2
		}
	}
	if wait, waited := min(wait, w.config.Repair.BackoffMax), w.now.Sub(streak[len(streak)-1].done); waited < wait {
		return fmt.Errorf("the backoff is %s, and only %s have passed", wait, waited)
	}
	return nil
}

// unhealed returns a server that is still broken although nothing entitles us to leave it so.
func (w *world) unhealed() *server {
	for _, s := range w.servers {
		m := s.machine
		proved := w.hasCloud && s.destroyed
		switch {
		case w.mayTouch(s) != nil:
		case m == nil && !proved, s.kubeletRuns():
		case m != nil && !proved && has(m, v1alpha1.AnnotationMisreported):
		case !proved && !s.joined.IsZero() && w.storm(s):
		case m != nil && m.Deleting() && slices.Contains([]string{"never", "soon"}, m.Annotations[v1alpha1.AnnotationUnreachableDrainTimeout]):
		default:
			return s
		}
	}
	return nil
}
