package admit

import (
	"fmt"
	"time"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

// ImminentWarning names the Machines that the stock controller would remediate as soon as the check is stored.
// It is empty if there are none.
func ImminentWarning(f *fleet.Fleet, check *policies.HealthCheck, now time.Time) string {
	const named = 10
	var due []string
	for _, x := range assess.ActionsOf(f, &fleet.HealthCheck{Check: check}) {
		if !x.Due.After(now) {
			due = append(due, x.Machine.Name+" ("+text.Plain(text.Clip(x.Unhealthy, 80))+")")
		}
	}
	if len(due) == 0 {
		return ""
	}
	verb := "delete"
	if check.RemediatesExternally() {
		verb = "remediate"
	}
	return fmt.Sprintf("as soon as this check is stored, the stock controller will try to %s %s: %s",
		verb, text.Count(len(due), "Machine"), text.List(due, named))
}
