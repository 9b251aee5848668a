package assess

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

// Outcome is what a stock health check does about a Machine.
type Outcome string

// The outcomes.
const (
	Deletes        Outcome = "Deletes"
	Remediates     Outcome = "RemediatesExternally"
	Unpredictable  Outcome = "Unpredictable"
	ShortCircuited Outcome = "ShortCircuited"
	Paused         Outcome = "Paused"
	NoOwner        Outcome = "NoOwner"
	NotWatched     Outcome = "NotWatched"
	NotCovered     Outcome = "NotCovered"
)

// precedence orders the outcomes. Checks act independently, so the first that any of them has decides.
var precedence = []Outcome{Deletes, Remediates, Unpredictable, ShortCircuited, Paused, NoOwner, NotWatched, NotCovered}

// Forecast is what a stock health check will do about a Machine if nothing else changes.
type Forecast struct {
	Outcome Outcome
	Machine *fleet.Machine
	Check   string
	// Unhealthy says why the Machine uses up the check's budget. It is empty if it does not.
	Unhealthy string
	// Due is when its timeout runs out, whether or not the check can then act; zero if none runs.
	Due time.Time
}

// Acts reports whether the check does something when the Machine is due.
func (f Forecast) Acts() bool { return f.Outcome == Deletes || f.Outcome == Remediates }

func specOf(h *fleet.HealthCheck) *policies.HealthCheck { return h.Check.(*policies.HealthCheck) }

// ForecastOf answers "will a check delete this Machine, and when?". The Machine may be newer than the fleet's version of it.
func ForecastOf(f *fleet.Fleet, m *fleet.Machine) Forecast {
	all := []Forecast{{Outcome: NotCovered}}
	for _, h := range f.Covering(m.Labels) {
		all = append(all, forecast(f, h, m, budgets.Of(f)[h]))
	}
	return slices.MinFunc(all, func(a, b Forecast) int {
		return cmp.Or(cmp.Compare(slices.Index(precedence, a.Outcome), slices.Index(precedence, b.Outcome)), a.Due.Compare(b.Due))
	})
}

// ActionsOf returns, by name, the Machines that a check will act on. The check need not be stored.
func ActionsOf(f *fleet.Fleet, h *fleet.HealthCheck) (found []Forecast) {
	budget := sync.OnceValue(func() Budget { return BudgetOf(f, h) })
	for condition, machines := range machinesByCondition.Of(f) {
		if condition != (fleet.Condition{}) && !specOf(h).Watches(string(condition.Type), string(condition.Status)) {
			continue
		}
		for _, m := range machines {
			if h.Check.Selects(m.Labels) {
				found = append(found, forecast(f, h, m, budget))
			}
		}
	}
	found = slices.DeleteFunc(found, func(x Forecast) bool { return !x.Acts() })
	slices.SortFunc(found, func(a, b Forecast) int { return cmp.Compare(a.Machine.Name, b.Machine.Name) })
	return slices.Compact(found)
}

// machinesByCondition saves looking at every Machine for every check. Its keys have no time. Under the zero key are the
// Machines that are Failed or have no Node, which matters whatever conditions a check lists.
var machinesByCondition = fleet.Derive(func(f *fleet.Fleet) map[fleet.Condition][]*fleet.Machine {
	index := map[fleet.Condition][]*fleet.Machine{}
	for m := range f.Machines.All() {
		conditions := []fleet.Condition{{}}
		if n := f.Nodes.Get(m.NodeRef); n != nil && !m.Failed() {
			conditions = n.Conditions
		} else if m.NodeRef == "" && m.UnlinkedSince.IsZero() && !m.Failed() {
			continue // Its startup timeout has not begun.
		}
		for _, c := range conditions {
			c.Since = time.Time{}
			index[c] = append(index[c], m)
		}
	}
	return index
}, fleet.KindMachine, fleet.KindNode)

func forecast(f *fleet.Fleet, h *fleet.HealthCheck, m *fleet.Machine, budget func() Budget) Forecast {
	spec, x := specOf(h), Forecast{Outcome: Deletes, Machine: m, Check: h.Name}
	x.Unhealthy, x.Due = unhealthy(f, spec, m)
	switch {
	case x.Due.IsZero():
		x.Outcome = NotWatched
	case spec.Undecodable():
		x.Outcome = Unpredictable
	case spec.Paused():
		x.Outcome = Paused
	case len(budget().UsedBy) > budget().Budget:
		x.Outcome = ShortCircuited
	case spec.HasRemediationTemplate() || spec.RemediatesExternally() && !m.Failed():
		x.Outcome = Remediates
	case !m.Owned:
		x.Outcome = NoOwner
	}
	return x
}

// unhealthy goes by nodeRef, and counts a Machine before any timeout has passed, as the stock controller does.
func unhealthy(f *fleet.Fleet, spec *policies.HealthCheck, m *fleet.Machine) (why string, due time.Time) {
	n := f.Nodes.Get(m.NodeRef)
	switch startup := spec.StartupTimeout(); {
	case m.Deleting():
		return "deleting", time.Time{}
	case m.Failed():
		return "Failed", m.Created
	case m.NodeRef == "" && (startup == 0 || m.UnlinkedSince.IsZero()):
		return "no Node yet", time.Time{}
	case m.NodeRef == "":
		return "no Node yet", m.UnlinkedSince.Add(startup)
	case n == nil:
		return "Node missing", m.Created
	}
	for _, c := range n.Conditions {
		timeout, watched := spec.ConditionTimeout(string(c.Type), string(c.Status))
		if watched && (why == "" || c.Since.Add(timeout).Before(due)) {
			why, due = string(c.Type)+"="+string(c.Status), c.Since.Add(timeout)
		}
	}
	if m.Remediating {
		why = "being remediated"
	}
	return why, due
}

// Budget is a MachineHealthCheck as the stock controller sees it.
type Budget struct {
	Name         string `json:"name"`
	MaxUnhealthy string `json:"maxUnhealthy"`
	// Machines counts all that it selects, deleting and Failed ones too.
	Machines int `json:"machines"`
	// Budget is how many of them may be unhealthy before it stops remediating.
	Budget int `json:"budget"`
	// State is Active, ShortCircuited, NoBudget, Paused or Unreadable.
	State  string `json:"state"`
	UsedBy []Use  `json:"usedBy"`
}

// Use is a Machine that counts against a budget.
type Use struct {
	Machine string `json:"machine"`
	Why     string `json:"why"`
}

// budgets counts a stored check's Machines only if someone asks.
var budgets = fleet.Derive(func(f *fleet.Fleet) map[*fleet.HealthCheck]func() Budget {
	all := map[*fleet.HealthCheck]func() Budget{}
	for h := range f.Checks.All() {
		all[h] = sync.OnceValue(func() Budget { return BudgetOf(f, h) })
	}
	return all
}, fleet.KindMachine, fleet.KindNode, fleet.KindHealthCheck)

// BudgetOf counts them.
func BudgetOf(f *fleet.Fleet, h *fleet.HealthCheck) Budget {
	b := Budget{Name: h.Name, MaxUnhealthy: h.Check.MaxUnhealthy(), UsedBy: []Use{}}
	for m := range f.Machines.All() {
		if !h.Check.Selects(m.Labels) {
			continue
		}
		b.Machines++
		if why, _ := unhealthy(f, specOf(h), m); why != "" {
			b.UsedBy = append(b.UsedBy, Use{m.Name, why})
		}
	}
	slices.SortFunc(b.UsedBy, func(a, b Use) int { return cmp.Compare(a.Machine, b.Machine) })
	b.Budget = specOf(h).Budget(b.Machines)
	switch {
	case specOf(h).Undecodable():
		b.State = "Unreadable"
	case h.Check.Paused():
		b.State = "Paused"
	case len(b.UsedBy) > b.Budget:
		b.State = "ShortCircuited"
	case b.Budget == 0 && b.Machines > 0:
		b.State = "NoBudget"
	default:
		b.State = "Active"
	}
	return b
}
