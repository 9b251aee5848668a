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
	Timeout
	// deletes is true if the check deletes it while its budget allows.
	deletes bool
}

// Timeout is how a check regards one Machine, whatever its budget.
type Timeout struct {
	// Unhealthy says why the Machine uses up the check's budget. It is empty if it does not.
	Unhealthy string
	// Due is when its timeout runs out, whether or not the check can then act; zero if none runs.
	Due    time.Time
	Length time.Duration
}

// Acts reports whether the check does something when the Machine is due.
func (f Forecast) Acts() bool { return f.Outcome == Deletes || f.Outcome == Remediates }

func specOf(h *fleet.HealthCheck) *policies.HealthCheck { return h.Check.(*policies.HealthCheck) }

// ForecastOf answers "will a check delete this Machine, and when?". The Machine may be newer than the fleet's version of it.
func ForecastOf(f *fleet.Fleet, m *fleet.Machine) Forecast {
	all := []Forecast{{Outcome: NotCovered}}
	for _, h := range f.Covering(m.Labels) {
		all = append(all, forecast(f, h, m, budgets.Of(f)[h.Name]))
	}
	return slices.MinFunc(all, func(a, b Forecast) int {
		return cmp.Or(cmp.Compare(slices.Index(precedence, a.Outcome), slices.Index(precedence, b.Outcome)), a.Due.Compare(b.Due))
	})
}

// ActionsOf returns, by name, the Machines that a check will act on. The check need not be stored.
func ActionsOf(f *fleet.Fleet, h *fleet.HealthCheck) []Forecast {
	return forecastsOf(f, h, sync.OnceValue(func() Budget { return BudgetOf(f, h) }), Forecast.Acts)
}

// DeletionsOf returns, by name, the Machines that a stored check will delete, or would if it were not short-circuited.
func DeletionsOf(f *fleet.Fleet, h *fleet.HealthCheck) []Forecast {
	return forecastsOf(f, h, budgets.Of(f)[h.Name], func(x Forecast) bool { return x.deletes })
}

func forecastsOf(f *fleet.Fleet, h *fleet.HealthCheck, budget func() Budget, wanted func(Forecast) bool) (found []Forecast) {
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
	found = slices.DeleteFunc(found, func(x Forecast) bool { return !wanted(x) })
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
	spec := specOf(h)
	x := Forecast{Outcome: Deletes, Machine: m, Check: h.Name, Timeout: TimeoutOf(h, m, f.Nodes.Get(m.NodeRef))}
	switch {
	case x.Due.IsZero():
		x.Outcome = NotWatched
		return x
	case spec.Undecodable():
		x.Outcome = Unpredictable
		return x
	case spec.Paused():
		x.Outcome = Paused
		return x
	case spec.HasRemediationTemplate() || spec.RemediatesExternally() && !m.Failed():
		x.Outcome = Remediates
	case !m.Owned:
		x.Outcome = NoOwner
	}
	x.deletes = x.Outcome == Deletes
	if budget().exceeded() {
		x.Outcome = ShortCircuited
	}
	return x
}

// TimeoutOf takes the Node that nodeRef names, or nil. Like the stock controller, it counts a Machine as unhealthy
// before any timeout has passed.
func TimeoutOf(h *fleet.HealthCheck, m *fleet.Machine, n *fleet.Node) (t Timeout) {
	spec := specOf(h)
	switch startup := spec.StartupTimeout(); {
	case m.Deleting():
		return Timeout{Unhealthy: "deleting"}
	case m.Failed():
		return Timeout{Unhealthy: "Failed", Due: m.Created}
	case m.NodeRef == "" && (startup == 0 || m.UnlinkedSince.IsZero()):
		return Timeout{Unhealthy: "no Node yet"}
	case m.NodeRef == "":
		return Timeout{Unhealthy: "no Node yet", Due: m.UnlinkedSince.Add(startup), Length: startup}
	case n == nil:
		return Timeout{Unhealthy: "Node missing", Due: m.Created}
	}
	for _, c := range n.Conditions {
		length, watched := spec.ConditionTimeout(string(c.Type), string(c.Status))
		if watched && (t.Unhealthy == "" || c.Since.Add(length).Before(t.Due)) {
			t = Timeout{Unhealthy: string(c.Type) + "=" + string(c.Status), Due: c.Since.Add(length), Length: length}
		}
	}
	if m.Remediating {
		t.Unhealthy = "being remediated"
	}
	return t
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

	machine *fleet.Machine
}

func (b Budget) exceeded() bool { return len(b.UsedBy) > b.Budget }

// budgets counts a stored check's Machines only if someone asks. It goes by name, since a check whose status
// alone has changed is a new row with the same facts.
var budgets = fleet.Derive(func(f *fleet.Fleet) map[string]func() Budget {
	all := map[string]func() Budget{}
	for h := range f.Checks.All() {
		all[h.Name] = sync.OnceValue(func() Budget { return BudgetOf(f, h) })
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
		if t := TimeoutOf(h, m, f.Nodes.Get(m.NodeRef)); t.Unhealthy != "" {
			b.UsedBy = append(b.UsedBy, Use{m.Name, t.Unhealthy, m})
		}
	}
	slices.SortFunc(b.UsedBy, func(a, b Use) int { return cmp.Compare(a.Machine, b.Machine) })
	b.Budget = specOf(h).Budget(b.Machines)
	switch {
	case specOf(h).Undecodable():
		b.State = "Unreadable"
	case h.Check.Paused():
		b.State = "Paused"
	case b.exceeded():
		b.State = "ShortCircuited"
	case b.Budget == 0 && b.Machines > 0:
		b.State = "NoBudget"
	default:
		b.State = "Active"
	}
	return b
}
