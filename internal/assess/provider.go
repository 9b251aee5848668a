package assess

import (
	"cmp"
	"slices"

	"github.com/machineguard/machineguard/internal/fleet"
)

// failedLookups are the Machines whose last lookup failed, and that the provider goes on trying, by name.
var failedLookups = fleet.Derive(func(f *fleet.Fleet) (found []*fleet.Machine) {
	for m := range f.Machines.All() {
		if m.LookupFailed && !m.Deleting() && !m.Failed() && !m.Ignored && !m.Foreign {
			found = append(found, m)
		}
	}
	slices.SortFunc(found, func(a, b *fleet.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return found
}, fleet.KindMachine)

// ProviderErrorOf returns a Machine which shows that the provider cannot reach this one's cloud, or nil. Another pool may
// have other credentials, so only its own and the control plane count. An error counts until another's lookup has
// succeeded: it may be about one instance alone, and the provider looks no Machine up once it is being deleted.
// Its own error comes last, because that one cannot show that the trouble goes on.
func ProviderErrorOf(f *fleet.Fleet, m *fleet.Machine) *fleet.Machine {
	sameCloud := func(other *fleet.Machine) bool { return other.SetUID == m.SetUID || other.ControlPlane }
	counts := func(witness *fleet.Machine) bool {
		for other := range f.Machines.All() {
			if sameCloud(other) && !other.LookupFailed && other.LookupChanged.After(witness.LookupChanged) {
				return false
			}
		}
		return true
	}
	var latest *fleet.Machine
	for _, other := range failedLookups.Of(f) {
		if sameCloud(other) && (latest == nil || !other.LookupChanged.Before(latest.LookupChanged)) {
			latest = other
		}
	}
	switch {
	case latest != nil && counts(latest):
		return latest
	case m.LookupFailed && counts(m):
		return m
	}
	return nil
}
