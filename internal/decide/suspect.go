package decide

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/retry"
	"github.com/machineguard/machineguard/internal/text"
)

// suspect decides about a Machine that is not known to be lost.
func (c *machineDecision) suspect() Verdict {
	m, joinEnd := c.machine, c.machine.Created.Add(c.Config.Repair.JoinTimeout)
	switch {
	case c.facts.Namesake != nil && (m.ProviderID == "" || m.NodeRef != "" && c.facts.Namesake.ProviderID == ""):
		// Linked by address or about to be. Without ids nothing can be told, and nothing is known to be wrong.
		return c.malformed()
	case c.facts.Namesake != nil && m.NodeRef != "":
		return c.nameReused()
	case c.facts.unlinked() && c.now.Before(joinEnd):
		return wait(Provisioning, "it has not joined yet%s", c.evidence.LastWord()).revisit(joinEnd)
	case c.facts.unlinked():
		return hold(NotJoining, "it has not joined since %s, but it is neither Failed nor in ERROR%s", text.Time(m.Created), c.evidence.LastWord())
	case c.evidence.Life() == evidence.Alive:
		return c.malformed()
	}
	if v, objected := first(c.readFailed, c.nodeNotDown); objected {
		return v
	}
	v, objected := first(c.untouchable, c.doubted, c.inStorm, c.awaitingCloud)
	if !objected {
		v = c.recheck(hold(NotKnownLost, "the provider has not said that the instance is gone%s. %s", c.evidence.LastWord(), c.whoElse()))
	}
	return v.after(c.nodeEvidence())
}

// malformed reports an annotation that cannot be read before it matters.
func (c *situation) malformed() Verdict {
	found := config.MalformedAnnotations(c.machine.Annotations)
	if len(found) == 0 {
		return Verdict{}
	}
	return hold(MalformedAnnotation, "%s, so the drain that it governs is never skipped", found[0])
}

func (c *machineDecision) whoElse() string {
	if c.facts.NodeCheck != nil {
		return "It is up to NodeHealthCheck " + c.facts.NodeCheck.Name
	}
	switch stock := c.facts.Forecast; {
	case stock.Outcome == assess.NotCovered:
		return "No MachineHealthCheck covers it"
	case stock.Acts():
		return "While the instance exists, it is up to MachineHealthCheck " + stock.Check
	case stock.Outcome == assess.ShortCircuited:
		return "MachineHealthCheck " + stock.Check + " selects it, but will not act on it while it is over its maxUnhealthy"
	}
	return "MachineHealthCheck " + checkNames(c.facts.Checks) + " selects it, but will not act on it"
}

const (
	recheckInitial = 10 * time.Second
	recheckMax     = 10 * time.Minute
)

// recheck touches the Machine, with backoff: the provider may not look at a Running Machine for an hour,
// but any update makes it ask the cloud. The annotation holds the backoff's state.
func (c *machineDecision) recheck(v Verdict) Verdict {
	if why, until := c.recheckMayHarm(); why != "" {
		v.Message += ". The provider is not asked to look again " + why
		return v.revisit(until)
	}
	stamp, tally, _ := strings.Cut(c.machine.Annotations[v1alpha1.AnnotationRecheck], "/")
	last, err := time.Parse(time.RFC3339, stamp)
	count, _ := strconv.Atoi(tally)
	earlierTrouble := c.now.Sub(last) > 2*recheckMax || c.node != nil && last.Before(c.evidence.OurTime(c.node.Ready().Since).Truncate(time.Second))
	if err != nil || earlierTrouble || last.After(c.now.Add(recheckMax)) {
		count = 0
	}
	if next := last.Add(retry.Doubled(recheckInitial, count-1, recheckMax)); count > 0 && c.now.Before(next) {
		return v.revisit(next)
	}
	return v.annotate(v1alpha1.AnnotationRecheck, fmt.Sprintf("%s/%d", text.Time(c.now), max(count, 0)+1))
}

// recheckMayHarm says why the provider should not look, and when that may end.
func (c *machineDecision) recheckMayHarm() (why string, until time.Time) {
	why, until = c.evidence.RecheckMayHarm()
	if why == "" && c.node != nil && len(c.facts.Checks) > 0 && c.now.Before(c.graceEnd()) {
		return "while it may be rebooting, because a health check may delete a Failed Machine at once", c.graceEnd()
	}
	return why, until
}
