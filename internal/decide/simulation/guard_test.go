package simulation

import (
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

// guard stands for the controller: it follows the same steps around the real decisions, and can crash between them.
type guard struct {
	*world
	crashes  bool
	memories map[subject]decide.Memory
	verdicts map[subject]decide.Verdict
	seen     map[decide.Reason]int
}

type subject struct {
	name   string
	orphan bool
}

func (s subject) gather(f *fleet.Fleet) *decide.Case {
	if s.orphan {
		return decide.OrphanCase(f, namespace, s.name)
	}
	return decide.MachineCase(f, s.name)
}

func (g *guard) restart() {
	clear(g.memories)
	g.catchUp(len(g.backlog))
}

// turn decides every case once, and returns the first rule that an action broke.
func (g *guard) turn() error {
	clear(g.verdicts)
	var subjects []subject
	for _, name := range slices.Sorted(slices.Values(decide.TroubledMachines(g.watched))) {
		subjects = append(subjects, subject{name, false})
	}
	for _, name := range slices.Sorted(slices.Values(decide.PossibleOrphans(g.watched))) {
		subjects = append(subjects, subject{name, true})
	}
	for s := range g.memories {
		if !slices.Contains(subjects, s) {
			delete(g.memories, s)
		}
	}
	for _, s := range subjects {
		if err := g.reconcile(s); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	g.keepBooks()
	return nil
}

func (g *guard) reconcile(s subject) error {
	c := s.gather(g.watched)
	if c == nil {
		return nil
	}
	c.Memory = g.memories[s]
	v := g.decide(c, false)
	if v.Repair != nil || len(v.Notes) > 0 {
		live := s.gather(g.api)
		if live == nil {
			return nil
		}
		// As in the controller, the storm and the replacements come from the watches.
		live.Memory, live.Storm, live.History = c.Memory, c.Storm, c.History
		c, v = live, g.decide(live, true)
	}
	c.Remember(v, g.now)
	g.memories[s], g.verdicts[s] = c.Memory, v
	g.seen[v.Reason]++
	target := g.server(s.name)
	if len(v.Notes) > 0 {
		if err := g.mayTouch(target); err != nil {
			return fmt.Errorf("noted %v: %w", v.Notes, err)
		}
		g.annotate(target, v.Notes)
	}
	if v.State != decide.Due {
		return nil
	}
	return g.act(target, *v.Repair)
}

func (g *guard) decide(c *decide.Case, live bool) decide.Verdict {
	c.ReadError, c.Upgrading = "", g.upgrading
	if due := c.LeaseDue(g.now); !due.IsZero() && (live || !g.now.Before(due)) {
		var version string
		if s := g.server(c.Node.Name); s != nil {
			version = s.renewed.Format(time.RFC3339)
		}
		if g.leasesUnreadable {
			c.ReadError = "no answer"
		} else {
			c.Lease.Observe(c.Node, version, g.now, g.now)
		}
	}
	if _, from := c.CloudQuestion(g.now); g.hasCloud && !g.cloudDown && !from.IsZero() && !g.now.Before(from) {
		c.Cloud = decide.Answer{Instance: cloud.Instance{State: g.lookup(c.Subject().Name)}, AskedAt: g.now}
	}
	return c.Decide(g.now)
}

func (g *guard) lookup(name string) cloud.State {
	switch s := g.server(name); {
	case s == nil || g.wrongCredentials:
		return cloud.NotFound
	case s.destroyed:
		return cloud.Deleted
	case s.errored:
		return cloud.Errored
	}
	return cloud.Exists
}

func (g *guard) act(s *server, spec v1alpha1.RepairSpec) error {
	record := fleet.Repair{Meta: fleet.Meta{Name: decide.RecordName(spec)}, Created: g.now, Spec: spec}
	if old := g.api.Repairs.Get(record.Name); old != nil && old.Status.Outcome == v1alpha1.OutcomePending {
		record.Created = old.Created
	}
	g.write(record, v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomePending})
	if g.crashed() {
		return nil
	}
	if err := g.audit(s, record); err != nil {
		return fmt.Errorf("%s (%s): %w", spec.Action, decide.Account(spec), err)
	}
	switch spec.Action {
	case v1alpha1.ActionDeleteMachine:
		g.deleteMachine(s)
	case v1alpha1.ActionSkipDrain:
		g.editMachine(s, func(m *fleet.Machine) { m.DrainExcluded = true })
	case v1alpha1.ActionDeleteNode:
		g.removeNode(s)
	}
	if !g.crashed() {
		g.write(record, v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeExecuted, ExecutedAt: &metav1.MicroTime{Time: g.now}})
	}
	return nil
}

func (g *guard) crashed() bool {
	if !g.crashes || !g.chance(8) {
		return false
	}
	g.restart()
	return true
}

// write reaches the watched fleet at once, as the ledger's writes do.
func (g *guard) write(r fleet.Repair, status v1alpha1.RepairStatus) {
	r.Status = status
	g.api.Repairs.Put(&r)
	g.watched.Repairs.Put(&r)
}

func (g *guard) keepBooks() {
	for _, r := range g.watched.Repairs.Sorted() {
		status := r.Status
		switch {
		case status.Outcome == v1alpha1.OutcomePending:
			status, _ = decide.Settle(r, decide.TookEffect(r.Spec, g.api.Machines.Get(r.Spec.Machine.Name), g.api.Nodes.Get(r.Spec.Node.Name)), g.now)
		case decide.Following(r):
			status, _ = decide.Follow(decide.HistoryOf(g.watched, r.Spec.Pool.UID), r, g.now)
		}
		if status != r.Status {
			g.write(*r, status)
		}
	}
}
