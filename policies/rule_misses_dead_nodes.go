package policies

import (
	"fmt"

	"github.com/machineguard/machineguard/internal/text"
)

// missesDeadNodes finds a check that only sees a kubelet that is well enough to report its own trouble.
var missesDeadNodes = &rule{id: "misses-dead-nodes", find: func(s *subject) []flaw {
	if !s.Watches(typeReady, statusFalse) || s.Watches(typeReady, statusUnknown) {
		return nil
	}
	return []flaw{{action: warn, field: fieldConditions, message: fmt.Sprintf(
		"Ready=False is listed without Ready=Unknown, so this check never remediates a Node that dies or loses its network; "+
			"add {type: Ready, status: Unknown, timeout: %s}",
		text.Duration(s.policy.calmTimeout()))}}
}}
