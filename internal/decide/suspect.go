package decide

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	// joinTime is how long a new Machine may take to join before it is reported.
	joinTime = 30 * time.Minute

	recheckInitial = 10 * time.Second
	recheckMax     = 10 * time.Minute
)

// suspect decides about a Machine that is not known to be lost.
func (c *Case) suspect(now time.Time) Verdict {
	m := c.Machine
	switch {
	case c.Namesake != nil && (c.Namesake.ProviderID == "" || m.ProviderID == ""):
		// Linked by address or about to be. Without ids nothing can be told, and nothing is known to be wrong.
		return malformed(c, now)
	case c.Namesake != nil:
		return nameReused(c, now)
	case c.neverJoined() && now.Before(m.Created.Add(joinTime)):
		return wait(Provisioning, "it has not joined yet%s", c.lastWord()).revisit(m.Created.Add(joinTime))
	case c.neverJoined():
		return hold(NotJoining, "it has not joined since %s, but it is neither Failed nor in ERROR%s", text.Time(m.Created), c.lastWord())
	case c.life() == alive:
		return malformed(c, now)
	}
	if v, objected := c.first(now, readFailed, nodeNotDown); objected {
		return v
	}
	v, objected := c.first(now, untouchable, inStorm)
	if !objected {
		v = c.recheck(hold(NotKnownLost, "the provider has not said that the instance is gone%s. %s", c.lastWord(), c.whoElse()), now)
	}
	v.Message = c.nodeEvidence() + "; " + v.Message
	return v
}

// malformed reports an annotation that cannot be read before it matters.
func malformed(c *Case, _ time.Time) Verdict {
	found := config.MalformedAnnotations(c.Machine.Annotations)
	if len(found) == 0 {
		return Verdict{}
	}
	return hold(MalformedAnnotation, "%s, so the drain that it governs is never skipped", found[0])
}

// lastWord adds what the provider and the cloud have said, if anything.
func (c *Case) lastWord() string {
	var words []string
	if c.Machine != nil && c.Machine.Error != "" {
		words = append(words, "the provider says "+strconv.Quote(text.Clip(c.Machine.Error, 300)))
	}
	if c.Cloud.Detail != "" {
		words = append(words, c.Cloud.Detail)
	}
	if fault := strings.TrimSpace(c.Cloud.Fault); fault != "" {
		words = append(words, "its fault is "+strconv.Quote(text.Clip(fault, 300)))
	}
	if c.Cloud.Error != "" {
		words = append(words, "asking the cloud failed: "+c.Cloud.Error)
	}
	if len(words) == 0 {
		return ""
	}
	return " (" + strings.Join(words, "; ") + ")"
}

func (c *Case) whoElse() string {
	if len(c.Checks) == 0 {
		return "No MachineHealthCheck covers it"
	}
	return "While the instance exists, it is up to MachineHealthCheck " + checkNames(c.Checks)
}

// recheck touches the Machine, with backoff: the provider may not look at a Running Machine for an hour,
// but any update makes it ask the cloud. The annotation holds the backoff's state.
func (c *Case) recheck(v Verdict, now time.Time) Verdict {
	stamp, tally, _ := strings.Cut(c.Machine.Annotations[v1alpha1.AnnotationRecheck], "/")
	last, err := time.Parse(time.RFC3339, stamp)
	count, _ := strconv.Atoi(tally)
	earlierTrouble := now.Sub(last) > 2*recheckMax || c.Node != nil && last.Before(c.Node.Ready().Since)
	if err != nil || earlierTrouble || last.After(now.Add(recheckMax)) {
		count = 0
	}
	if next := last.Add(Doubled(recheckInitial, count-1, recheckMax)); count > 0 && now.Before(next) {
		return v.revisit(next)
	}
	return v.note(v1alpha1.AnnotationRecheck, fmt.Sprintf("%s/%d", text.Time(now), max(count, 0)+1))
}
