package policies

import (
	"fmt"

	"github.com/machineguard/machineguard/internal/text"
)

// neverRemediates finds a percentage that is too small for its pool.
var neverRemediates = &rule{id: "never-remediates", find: func(s *subject) []flaw {
	if !s.roundsToZero(s.limit) {
		return nil
	}
	f := flaw{action: deny, excess: -float64(s.limit.value * s.size)}
	consequence := "can never replace one"
	if s.limit.budget(s.maxSize) > 0 {
		f.action = warn
		consequence = fmt.Sprintf("cannot replace one until the autoscaler has grown the pool to %d", (100+s.limit.value-1)/s.limit.value)
	}
	f.message = fmt.Sprintf("%s of the %s selected rounds down to 0, so this check %s", s.limit, text.Count(s.size, "Machine"), consequence)
	return s.useLimit(f)
}}

func (s *subject) roundsToZero(l limit) bool {
	return l.percent && l.value > 0 && s.size > 0 && l.budget(s.size) == 0
}
