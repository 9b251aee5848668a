package evidence

import (
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

// Doubt is why an instance that seems lost may not be. Each is the reason of a hold too.
type Doubt string

// The doubts.
const (
	Misreported         Doubt = "Misreported"
	InstanceExists      Doubt = "InstanceExists"
	InstanceUnproven    Doubt = "InstanceUnproven"
	ProviderNotCredible Doubt = "ProviderNotCredible"
)

// Doubt says what is wrong with the provider's word on a contradicted or discredited instance, or returns "".
func (c *Case) Doubt() (doubt Doubt, why string) {
	const missing, advice = "the provider says that the instance is missing, but ", "; check the provider's cloud credentials"
	switch found := c.contradiction(); {
	case c.Grade() > Discredited:
		return "", ""
	case found.Doubt == "":
		return ProviderNotCredible, missing + "within " + text.Duration(discreditSpan) + " it said so of one that was not" + advice
	case found.Doubt == InstanceUnproven:
		return found.Doubt, found.Detail + ", so the guest may still run"
	case found.CalledMissing.IsZero():
		return found.Doubt, "the provider has given up on the instance, but " + found.Detail
	default:
		return found.Doubt, missing + found.Detail + advice
	}
}

// WronglyFailed reports whether the provider has failed the Machine of an instance that lived on.
func (c *Case) WronglyFailed() bool {
	doubt, _ := c.Doubt()
	return !c.claim.failed.IsZero() && (doubt == Misreported || doubt == InstanceExists)
}

// contradiction is the zero value if nothing speaks against the instance being lost.
func (c *Case) contradiction() contradiction {
	joined := c.node != nil || c.machine.NodeRef != ""
	switch failed := c.claim.failed; {
	case c.cloud.seesInstance() && !failed.IsZero() && !c.cloud.askedAt.Before(failed) && (joined || c.claim.missing()):
		return contradiction{InstanceExists, c.cloud.instance.Detail, c.claim.missingFrom}
	case c.cloud.instance.State == cloud.Unproven && joined:
		return contradiction{InstanceUnproven, c.cloud.instance.Detail, c.claim.missingFrom}
	case c.known.entry.Doubt != "":
		return c.known.entry.contradiction
	case c.node == nil:
		return lifeAfterFailure(c.machine, c.claim, time.Time{})
	case c.node.Unreachable():
		return lifeAfterFailure(c.machine, c.claim, c.DownSince())
	}
	return lifeAfterFailure(c.machine, c.claim, c.now)
}

// lifeAfterFailure finds a Machine that was alive well after it had Failed. Going by the time of its last sign of life
// also finds one that we were not running to see.
func lifeAfterFailure(m *fleet.Machine, c claim, lastAlive time.Time) contradiction {
	_, noted := m.Annotations[v1alpha1.AnnotationMisreported]
	if !noted && (c.failed.IsZero() || lastAlive.Before(c.failed.Add(LifeAfter))) {
		return contradiction{}
	}
	return contradiction{Misreported, "it showed life after that", c.missingFrom}
}

// discreditSpan is how far on either side of a misreport the provider's "missing" is not believed.
const discreditSpan = 15 * time.Minute

// claim is what the provider has said against an instance. Each time is zero if it has not.
type claim struct {
	failed time.Time
	// It was called missing at some time from missingFrom to missingTo.
	missingFrom, missingTo time.Time
}

func claimOf(m *fleet.Machine, known entry) claim {
	if m.FailedSince.IsZero() {
		return claim{}
	}
	return claim{when.Earliest(m.FailedSince, known.Failed), m.MissingSince, m.MissingSince}
}

// recordedClaim is what a record says that the provider said of this very Node's instance, unless the Node has shown life since.
func recordedClaim(r *fleet.Repair, n *fleet.Node) claim {
	if !r.StandsFor(n) || !r.Spec.InstanceMissing || r.Spec.Node.UID != n.UID || !n.Unreachable() || n.Ready().Since.After(r.Created) {
		return claim{}
	}
	c := claim{r.Created, r.Created, r.Created}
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
