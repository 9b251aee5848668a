package policies

import (
	"fmt"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
)

// waiver is what a check's two waiver annotations say.
type waiver struct {
	rules  []string
	reason string
}

func parseWaiver(list, reason string) waiver {
	w := waiver{reason: strings.TrimSpace(reason)}
	for id := range strings.SplitSeq(list, ",") {
		if id = strings.TrimSpace(id); id != "" {
			w.rules = append(w.rules, id)
		}
	}
	slices.Sort(w.rules)
	w.rules = slices.Compact(w.rules)
	return w
}

func (w waiver) covers(r *rule, p Policy) bool {
	return p.AllowWaivers && w.reason != "" && !r.noWaiver && slices.Contains(w.rules, r.id)
}

// problems says which parts of the waiver have no effect, and why.
func (w waiver) problems(p Policy) []string {
	const waive, reason = v1alpha1.AnnotationWaive, v1alpha1.AnnotationWaiveReason
	switch {
	case len(w.rules) == 0 && w.reason == "":
		return nil
	case !p.AllowWaivers:
		return []string{waive + " has no effect: the GuardPolicy does not allow waivers"}
	case len(w.rules) == 0:
		return []string{reason + " has no effect without " + waive + "; set both or neither"}
	case w.reason == "":
		return []string{waive + " has no effect without " + reason + "; set both or neither"}
	}
	var found, unknown []string
	for _, id := range w.rules {
		switch i := slices.IndexFunc(checkRules, func(r *rule) bool { return r.id == id }); {
		case id == uncoveredPool || i >= 0 && checkRules[i].noWaiver:
			found = append(found, fmt.Sprintf("%s: %s cannot be waived", waive, id))
		case i < 0:
			unknown = append(unknown, text.Quote(id))
		}
	}
	if len(unknown) > 0 {
		found = append(found, fmt.Sprintf("%s: no rule has the id %s", waive, text.List(unknown, 3)))
	}
	return found
}
