package evidence

import (
	"cmp"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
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

const (
	// lastBeats are a Failed Machine's signs of life that do not count: the provider may have seen a death that was still under way.
	lastBeats = time.Minute
	// LifeAfter is when those are judged that only timestamps show.
	LifeAfter = 2 * time.Minute
	// datedLifeLasts is how long life counts that only the timestamps of others show.
	datedLifeLasts = time.Hour
)

// Doubt says what is wrong with the provider's word on a contradicted or discredited instance, or returns "".
func (c *Case) Doubt() (doubt Doubt, why string) {
	const missing = "the provider says that the instance is missing, but "
	advice := "; " + c.platform.AdviceIfCalledMissing()
	found := c.contradiction()
	detail := cmp.Or(found.Detail, "it was not lost")
	switch {
	case c.Grade() > Discredited:
		return "", ""
	case found.Doubt == "":
		return ProviderNotCredible, missing + c.discredit() + advice
	case found.Doubt == InstanceUnproven:
		return found.Doubt, detail + ", so the guest may still run"
	case found.CalledMissing.IsZero():
		return found.Doubt, "the provider has given up on the instance, but " + detail
	}
	return found.Doubt, missing + detail + advice
}

// DoubtLapses is when the doubt about a Node that stays down ends by itself; zero if it does not.
func (c *Case) DoubtLapses() time.Time {
	if c.entry.Doubt == "" || c.Life() == Alive {
		return time.Time{}
	}
	return c.entry.Lapses
}

// WronglyFailed reports whether the provider has failed the Machine of an instance that was seen to live on.
func (c *Case) WronglyFailed() bool {
	return !c.Gone() && !c.claim.failed.IsZero() && c.entry.settled() && c.contradiction().Doubt != InstanceUnproven
}

// contradiction has no Doubt if nothing speaks against the instance being lost.
func (c *Case) contradiction() contradiction {
	switch found := c.cloudContradiction(); {
	case found.Doubt != "":
		return found
	case c.entry.Doubt == "" && c.judgesLife() && !c.node.Unreachable() && c.liveRead().Version == "":
		// Ready can be 5 minutes stale, so this holds only while there is no Lease to go by, and is never stored.
		return contradiction{Doubt: Misreported, Detail: "its Node is still Ready", CalledMissing: c.claim.missingFrom}
	}
	return c.entry.contradiction
}

func (c *Case) cloudContradiction() contradiction {
	found := contradiction{Detail: c.cloud.instance.Detail, CalledMissing: c.claim.missingFrom}
	joined := c.node != nil || c.machine.NodeRef != ""
	switch failed := c.claim.failed; {
	case c.cloud.seesInstance() && !failed.IsZero() && !c.cloud.askedAt.Before(failed) && (joined || c.claim.missing()):
		found.Doubt = InstanceExists
		if c.cloud.askedAt.Before(c.claim.seen) {
			// Only the provider's clock says that the answer came later.
			found.Lapses = c.claim.seen.Add(datedLifeLasts)
			if !c.now.Before(found.Lapses) {
				return contradiction{}
			}
		}
	case c.entry.Outlived:
		found.Doubt, found.Detail = InstanceUnproven, outlived
	case c.cloud.instance.State == cloud.Unproven && joined:
		found.Doubt = InstanceUnproven
	default:
		return contradiction{}
	}
	return found
}

func (c *Case) judgesLife() bool {
	return c.node != nil && !c.claim.failed.IsZero() && !c.now.Before(c.claim.failed.Add(LifeAfter))
}

// lifeAfterFailure finds a Machine whose Lease was renewed well after it had Failed.
func (c *Case) lifeAfterFailure() contradiction {
	found := contradiction{Doubt: Misreported, Detail: "it showed life after that", CalledMissing: c.claim.missingFrom}
	read, from := c.liveRead(), c.claim.failed.Add(lastBeats)
	switch {
	case c.node == nil || c.claim.failed.IsZero():
	case !read.movedAfter.Before(c.claim.seen.Add(lastBeats)):
		return found
	case !c.judgesLife():
	case !read.movedAfter.Before(from), !read.Renewed.Before(from) && !read.firstSeen.Before(from):
		// That rests on the provider's clock or the kubelet's, and either may be wrong.
		found.Lapses = c.now.Add(datedLifeLasts)
		return found
	}
	return contradiction{}
}

// annotated is what a Machine says that an earlier leader found.
func annotated(m *fleet.Machine) contradiction {
	if _, noted := m.Annotations[v1alpha1.AnnotationMisreported]; !noted {
		return contradiction{}
	}
	return contradiction{Doubt: Misreported, Detail: "it showed life after that", CalledMissing: m.MissingSince}
}

// missingButReady are the Machines that the provider calls missing while their Nodes may be alive, by name.
var missingButReady = fleet.Derive(func(f *fleet.Fleet) (found []*fleet.Machine) {
	for m := range f.Machines.All() {
		if m.MissingSince.IsZero() || entryOf(f, m.Instance()).Proof != "" {
			continue
		}
		if n := assess.OwnNode(f, m); n != nil && !n.Unreachable() {
			found = append(found, m)
		}
	}
	slices.SortFunc(found, func(a, b *fleet.Machine) int { return cmp.Compare(a.Name, b.Name) })
	return found
}, fleet.KindMachine, fleet.KindNode, fleet.KindState)

// discredit says why the provider's "missing" is not believed although nothing contradicts it, or returns "". The cloud
// node controller asks the same cloud, so a Node that it has removed adds nothing then.
func (c *Case) discredit() string {
	switch {
	case c.claim.near(c.known.misreports):
		return "within " + text.Duration(discreditSpan) + " it said so of one that was not"
	case !c.claim.missing() || c.node != nil && !c.node.Unreachable():
		return ""
	}
	for _, other := range c.known.missingButReady {
		if other.Instance() != c.known.instance && c.claim.near([]time.Time{other.MissingSince}) {
			return "it also says so of Machine " + other.Name + ", whose Node is still Ready"
		}
	}
	return ""
}
