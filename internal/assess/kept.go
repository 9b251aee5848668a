package assess

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

// StillKept returns the Machines that we kept from a stored check, and that still use up its budget.
func StillKept(f *fleet.Fleet, h *fleet.HealthCheck) (kept []types.UID) {
	if !f.KeepsAny() {
		return nil
	}
	for _, use := range budgets.Of(f)[h.Name]().UsedBy {
		if f.Kept(use.machine.UID) {
			kept = append(kept, use.machine.UID)
		}
	}
	return kept
}

// failedByRecheck reports whether the provider failed a Machine when we made it look, and was wrong. Left alone, it would
// use up no budget.
func failedByRecheck(m *fleet.Machine) bool {
	_, rechecked := m.Annotations[v1alpha1.AnnotationRecheck]
	_, wrongly := m.Annotations[v1alpha1.AnnotationMisreported]
	return rechecked && wrongly
}

var anyFailedByRecheck = fleet.Derive(func(f *fleet.Fleet) bool {
	return slices.ContainsFunc(slices.Collect(f.Machines.All()), failedByRecheck)
}, fleet.KindMachine)

// BlockedChecks names, by Machine, a check that would delete it in time, if it were not short-circuited through us.
var BlockedChecks = fleet.Derive(func(f *fleet.Fleet) map[string]string {
	if !f.KeepsAny() && !anyFailedByRecheck.Of(f) {
		return nil
	}
	checks := map[string]string{}
	for _, h := range f.Checks.Sorted() {
		budget := budgets.Of(f)[h.Name]()
		withoutUs := budget
		withoutUs.UsedBy = slices.DeleteFunc(slices.Clone(budget.UsedBy), func(use Use) bool {
			return f.Kept(use.machine.UID) || failedByRecheck(use.machine)
		})
		if !budget.exceeded() || withoutUs.exceeded() {
			continue
		}
		for _, x := range DeletionsOf(f, h) {
			checks[x.Machine.Name] = h.Name
		}
	}
	return checks
}, fleet.KindMachine, fleet.KindNode, fleet.KindHealthCheck, fleet.KindState)
