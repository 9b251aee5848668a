package decide

import (
	"cmp"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	// lifeAfter is longer than a dead Node takes to turn Ready=Unknown.
	lifeAfter = 2 * time.Minute
	// discreditSpan is how far on either side of a misreport the provider's "missing" is not believed.
	discreditSpan = 15 * time.Minute
)

// grade is how well it is known that an instance is lost. Every decision reads it from situation.grade.
type grade int

const (
	// contradicted means that it seemed lost and was not. Nothing is done until there is proof.
	contradicted grade = iota
	// discredited means that the provider called it missing at a time when it was wrong about another. That needs proof too.
	discredited
	// silent means that its Node is down or missing, and no more.
	silent
	// alleged means that the provider has failed the Machine, and nobody else has spoken.
	alleged
	// corroborated means that the provider says it is missing, and someone else has removed its Node.
	corroborated
	// proved means that the cloud says that the guest cannot be running.
	proved
)

// accusation is what the provider has said against an instance. Each time is zero if it has not.
type accusation struct {
	failed time.Time
	// It was called missing at some time from missingFrom to missingTo.
	missingFrom, missingTo time.Time
}

func accusationOf(m *fleet.Machine, known fleet.Evidence) accusation {
	a := accusation{m.FailedSince, m.MissingSince, m.MissingSince}
	if !a.failed.IsZero() {
		a.failed = when.Earliest(a.failed, known.Failed)
	}
	return a
}

func (a accusation) missing() bool { return !a.missingFrom.IsZero() }

func (c *situation) grade() grade {
	switch a := c.accused; {
	case c.Cloud.Proves():
		return proved
	case c.contradiction().Contradiction != "":
		return contradicted
	case a.missing() && c.misreportNear(a.missingFrom, a.missingTo):
		return discredited
	case a.failed.IsZero():
		return silent
	case a.missing() && c.node == nil && c.platform().missingMeansGone:
		return corroborated
	}
	return alleged
}

// misreportNear reports whether the provider was wrong about any instance in a stretch of time, or close to it.
func (s *FleetWide) misreportNear(from, to time.Time) bool {
	i, _ := slices.BinarySearchFunc(s.Misreports, from.Add(-discreditSpan), time.Time.Compare)
	return i < len(s.Misreports) && !s.Misreports[i].After(to.Add(discreditSpan))
}

// contradiction says what speaks against the instance being lost. It is the zero Evidence if nothing does.
func (c *situation) contradiction() fleet.Evidence {
	found := func(reason Reason, detail string) fleet.Evidence {
		return fleet.Evidence{Contradiction: string(reason), Detail: detail, CalledMissing: c.accused.missingFrom}
	}
	joined := c.node != nil || c.machine.NodeRef != ""
	switch failed := c.accused.failed; {
	case c.Cloud.seesInstance() && !failed.IsZero() && !c.Cloud.AskedAt.Before(failed) && (joined || c.accused.missing()):
		return found(InstanceExists, c.Cloud.Detail)
	case c.Cloud.State == cloud.Unproven && joined:
		return found(InstanceUnproven, c.Cloud.Detail)
	case c.Known.Contradiction != "":
		return c.Known
	case c.node == nil:
		return lifeAfterFailure(c.machine, c.accused, time.Time{})
	case c.node.Unreachable():
		return lifeAfterFailure(c.machine, c.accused, c.downSince())
	}
	return lifeAfterFailure(c.machine, c.accused, c.now)
}

// lifeAfterFailure finds a Machine that was alive well after it had Failed. Going by the time of its last sign of life
// also finds one that we were not running to see.
func lifeAfterFailure(m *fleet.Machine, a accusation, lastAlive time.Time) fleet.Evidence {
	_, noted := m.Annotations[v1alpha1.AnnotationMisreported]
	if !noted && (a.failed.IsZero() || lastAlive.Before(a.failed.Add(lifeAfter))) {
		return fleet.Evidence{}
	}
	return fleet.Evidence{Contradiction: string(Misreported), Detail: "it showed life after that", CalledMissing: a.missingFrom}
}

// doubted objects to acting on a contradicted or discredited instance. Wrong cloud credentials make a whole healthy
// cluster look deleted.
func (c *situation) doubted() Verdict {
	if c.grade() > discredited {
		return Verdict{}
	}
	return hold(cmp.Or(Reason(c.contradiction().Contradiction), ProviderNotCredible), "%s. Only the cloud's proof of deletion releases it", c.doubt())
}

// doubt says what is wrong with the provider's word on a contradicted or discredited instance.
func (c *situation) doubt() string {
	const missing, advice = "the provider says that the instance is missing, but ", "; check the provider's cloud credentials"
	switch e := c.contradiction(); {
	case e.Contradiction == "":
		return missing + "within " + text.Duration(discreditSpan) + " it said so of one that was not" + advice
	case Reason(e.Contradiction) == InstanceUnproven:
		return e.Detail + ", so the guest may still run"
	case e.CalledMissing.IsZero():
		return "the provider has given up on the instance, but " + e.Detail
	default:
		return missing + e.Detail + advice
	}
}

// awaitingCloud objects to acting on less than proof while the cloud may be about to contradict it.
func (c *situation) awaitingCloud() Verdict {
	if c.grade() == proved || !c.now.Before(c.CloudAwaitedUntil) {
		return Verdict{}
	}
	return wait(Confirming, "the cloud has yet to answer%s", c.lastWord()).until(c.CloudAwaitedUntil)
}

// knownStopped reports whether the instance was last seen switched off. The cloud's word stands even if a later call
// failed, because what the Machine says can be an hour old.
func (c *situation) knownStopped() bool {
	if c.Cloud.seesInstance() {
		return c.Cloud.Stopped
	}
	return c.markedStopped()
}

// mayBeStopped also allows for a stop that the cloud could not tell us of. It is only ever a reason to hold back.
func (c *situation) mayBeStopped() bool {
	return c.knownStopped() || c.Cloud.Error != "" && c.markedStopped()
}

func (c *situation) markedStopped() bool {
	return c.machine.Stopped() || c.node != nil && c.node.ShutDown
}

// withEvidence adds to a verdict what is to be stored for good, so that a later reboot does not look like a death.
func (c *situation) withEvidence(v Verdict) Verdict {
	e := c.Known
	switch g := c.grade(); {
	case g == proved && e.Proof == "":
		e.Proof = cmp.Or(c.Cloud.Detail, "the cloud says that the instance is deleted")
	case g == contradicted && e.Contradiction == "":
		e = c.contradiction()
	case g != contradicted && g != proved && !c.accused.failed.IsZero() && c.now.Before(c.accused.failed.Add(lifeAfter)):
		return v.revisit(c.accused.failed.Add(lifeAfter))
	default:
		return v
	}
	v.Learnt = &Learnt{c.instance(), e}
	return v
}

// annotateMisreport shows on the Machine too that it was not lost. Failed is final, so the write can do no harm.
func (c *machineDecision) annotateMisreport(v Verdict) Verdict {
	_, noted := c.machine.Annotations[v1alpha1.AnnotationMisreported]
	if noted || c.accused.failed.IsZero() || c.grade() != contradicted || Reason(c.contradiction().Contradiction) == InstanceUnproven ||
		v.State == Due || !c.touchable() {
		return v
	}
	return v.annotate(v1alpha1.AnnotationMisreported, text.Time(c.now))
}
