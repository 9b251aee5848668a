package evidence

import (
	"slices"
	"time"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

// discreditSpan is how far on either side of a misreport the provider's "missing" is not believed.
const discreditSpan = 15 * time.Minute

// claim is what the provider has said against an instance. Each time is zero if it has not.
type claim struct {
	// failed is the earliest time that it may have been given up, and seen when we knew of that, by our own clock.
	failed, seen time.Time
	// It was called missing at some time from missingFrom to missingTo.
	missingFrom, missingTo time.Time
}

func claimOf(m *fleet.Machine, known entry, seen time.Time) claim {
	if m.FailedSince.IsZero() {
		return claim{}
	}
	return claim{when.Earliest(m.FailedSince, known.Failed, seen), when.Earliest(known.Failed, seen), m.MissingSince, m.MissingSince}
}

// recordedClaim is what a record says that the provider said of this very Node's instance, unless the Node has shown life since.
func recordedClaim(r *fleet.Repair, n *fleet.Node) claim {
	if !r.StandsFor(n) || !r.Spec.InstanceMissing || r.Spec.Node.UID != n.UID || !n.Unreachable() || n.Ready().Since.After(r.Created) {
		return claim{}
	}
	c := claim{r.Created, r.Created, r.Created, r.Created}
	if r.Spec.TroubleSince != nil {
		c.missingFrom = r.Spec.TroubleSince.Time
	}
	return c
}

func (c claim) missing() bool { return !c.missingFrom.IsZero() }

// near reports whether the instance was called missing at about one of some times, which are in order.
func (c claim) near(times []time.Time) bool {
	i, _ := slices.BinarySearchFunc(times, c.missingFrom.Add(-discreditSpan), time.Time.Compare)
	return c.missing() && i < len(times) && !times[i].After(c.missingTo.Add(discreditSpan))
}
