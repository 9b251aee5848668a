package assess

import (
	"slices"

	"github.com/machineguard/machineguard/internal/fleet"
)

// StillKept returns a refusal for each Machine that we kept from a stored check, and that still uses up its budget.
func StillKept(f *fleet.Fleet, h *fleet.HealthCheck) (kept []fleet.Refusal) {
	if !f.KeepsAny() {
		return nil
	}
	for _, use := range budgets.Of(f)[h.Name]().UsedBy {
		if r := refusalOf(f, h, use.machine); r != nil {
			kept = append(kept, *r)
		}
	}
	return kept
}

// KeptFrom reports whether this check, with this budget, would have deleted the Machine for its present fault but for us.
func KeptFrom(f *fleet.Fleet, h *fleet.HealthCheck, m *fleet.Machine) bool {
	return refusalOf(f, h, m) != nil
}

// refusalOf has none for a Machine that is being deleted: it uses up the budget as it would without us.
func refusalOf(f *fleet.Fleet, h *fleet.HealthCheck, m *fleet.Machine) *fleet.Refusal {
	for _, r := range f.RefusalsOf(m.UID) {
		t := TimeoutOf(h, m, f.Nodes.Get(m.NodeRef))
		sameFault := !t.Due.IsZero() && !t.Due.Add(-t.Length).After(r.At)
		if sameFault && r.Check == h.UID && r.MaxUnhealthy == h.Check.MaxUnhealthy() {
			return &r
		}
	}
	return nil
}

// failedButAlive reports whether a Machine is Failed although its Node reports. The guard would refuse its deletion.
func failedButAlive(f *fleet.Fleet, m *fleet.Machine) bool {
	if !m.Failed() {
		return false
	}
	n := f.Nodes.Get(m.NodeRef)
	return n != nil && !n.Unreachable()
}

// silentSinceItFailed reports whether a Machine has had a fault of its own since, which a successor might have had too.
func silentSinceItFailed(f *fleet.Fleet, m *fleet.Machine) bool {
	n := f.Nodes.Get(m.NodeRef)
	return m.Failed() && n != nil && n.Unreachable() && n.Ready().Since.After(m.FailedSince)
}

// BlockedCheck is a health check that would delete a Machine in time, if it were not short-circuited by Machines that
// we keep from it.
type BlockedCheck struct {
	Name string
	// Untried is true if it has never tried to delete some of those, so that it might be short-circuited without us too.
	Untried bool
}

// BlockedChecks is keyed by the name of a Machine.
var BlockedChecks = fleet.Derive(func(f *fleet.Fleet) map[string]BlockedCheck {
	wronglyFailed := func(m *fleet.Machine) bool { return failedButAlive(f, m) }
	if !f.KeepsAny() && !slices.ContainsFunc(slices.Collect(f.Machines.All()), wronglyFailed) {
		return nil
	}
	checks := map[string]BlockedCheck{}
	for _, h := range f.Checks.Sorted() {
		budget := budgets.Of(f)[h.Name]()
		if !budget.exceeded() || budget.Budget == 0 {
			continue
		}
		withoutKept := budget.without(func(m *fleet.Machine) bool { return KeptFrom(f, h, m) && !silentSinceItFailed(f, m) })
		overAnyway := withoutKept.without(wronglyFailed).exceeded()
		for _, x := range DeletionsOf(f, h) {
			// One that we kept would be gone, whatever has used up the budget since.
			if KeptFrom(f, h, x.Machine) || !withoutKept.exceeded() {
				checks[x.Machine.Name] = BlockedCheck{Name: h.Name}
			} else if _, found := checks[x.Machine.Name]; !found && !overAnyway {
				checks[x.Machine.Name] = BlockedCheck{Name: h.Name, Untried: true}
			}
		}
	}
	return checks
}, fleet.KindMachine, fleet.KindNode, fleet.KindHealthCheck, fleet.KindState)

func (b Budget) without(drop func(*fleet.Machine) bool) Budget {
	b.UsedBy = slices.DeleteFunc(slices.Clone(b.UsedBy), func(use Use) bool { return drop(use.machine) })
	return b
}
