package decide

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/retry"
	"github.com/machineguard/machineguard/internal/text"
)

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
	earlierTrouble := c.now.Sub(last) > 2*recheckMax || c.node != nil && last.Before(c.node.Ready().Since)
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
