package assess

import (
	"cmp"
	"slices"
	"sync"

	"github.com/machineguard/machineguard/internal/fleet"
)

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
