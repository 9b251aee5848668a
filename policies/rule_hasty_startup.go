package policies

import (
	"fmt"
	"time"

	"github.com/machineguard/machineguard/internal/text"
)

// advisedStartup is the Machine API's own default.
const advisedStartup = 10 * time.Minute

// hastyStartup finds a nodeStartupTimeout that runs out while a new Machine is still booting. Zero turns that timeout off.
var hastyStartup = &rule{id: "hasty-startup", find: func(s *subject) []flaw {
	t := s.startup
	if t.value <= 0 || t.value >= s.policy.calmStartup() {
		return nil
	}
	shown := text.Quote(t.typed) + s.defaultHint(t.typed == defaultStartup && !s.typed.NodeStartupTimeout)
	f := flaw{action: warn, field: fieldStartup, exposes: true, excess: -t.value.Seconds(), message: fmt.Sprintf(
		"%s is under %s, so a new Machine that boots slowly may be deleted before its Node joins", shown, text.Duration(advisedStartup))}
	if t.value < s.policy.MinNodeStartupTimeout {
		f.action = deny
		f.message = fmt.Sprintf("%s is under the minimum of %s, so new Machines are deleted before their Nodes can join, again and again",
			shown, text.Duration(s.policy.MinNodeStartupTimeout))
	}
	return []flaw{useTimeout(f, s.policy.calmStartup(), func(h *HealthCheck) *timeout { return &h.startup })}
}}

// calmStartup is the shortest nodeStartupTimeout above 0 that has no finding.
func (p Policy) calmStartup() time.Duration { return max(p.MinNodeStartupTimeout, advisedStartup) }
