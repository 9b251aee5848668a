package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/check/document"
	"github.com/machineguard/machineguard/internal/check/wrapper"
)

// hidden says which parts of an object a template or a patch leaves unknown.
type hidden struct {
	name bool
	// selector and conditions are a check's, and size and labels a set's. A policy's pools count as its selector.
	selector, conditions, size, labels bool
	// target is true for a patch whose object is not in the input.
	target bool
}

// standIn is a name or label value in the place of one that is unknown.
const standIn = "templated"

const fieldConditions = "spec.unhealthyConditions"

// conditionStandIns let the rest of a condition be judged: "5s" is too short for Ready, whatever the status.
var conditionStandIns = map[string]string{"type": standIn, "status": "Unknown", "timeout": "9999h"}

// literal returns the object as far as it is known, and warns of the rest. Where leaving a field out would have a
// finding of its own, a value that has none takes its place.
func (o *object) literal(n *document.Node) *document.Node {
	known, gaps := wrapper.Literal(n, func(field string) string {
		if _, inEntry, _ := strings.Cut(field, "]."); strings.HasPrefix(field, fieldConditions) {
			return conditionStandIns[inEntry]
		}
		if strings.HasSuffix(field, v1alpha1.AnnotationWaiveReason) {
			return standIn
		}
		return ""
	})
	o.warnOfGaps(gaps)
	fill := func(value string, keys ...string) { known = withValue(known, n.Saying(value), keys) }
	if o.hidden.name = wrapper.Hides(n, "metadata", "name"); o.hidden.name {
		o.Name = cmp.Or(o.Name, wrapper.Unknown)
		if o.Kind == kindPolicy {
			o.id = v1alpha1.PolicyName
			fill(o.id, "metadata", "name")
		} else {
			o.id = fmt.Sprintf("%s at %s:%d", o.Name, o.File, o.Line)
			fill(strings.ReplaceAll(o.Name, wrapper.Unknown, standIn), "metadata", "name")
		}
	}
	switch o.Kind {
	case kindHealthCheck:
		o.hidden.conditions = wrapper.Hides(n, "spec", "unhealthyConditions") &&
			slices.ContainsFunc(gaps, func(g wrapper.Gap) bool {
				return related(g.Field, fieldConditions) && !strings.HasSuffix(g.Field, ".timeout")
			})
		if listed := cmp.Or(known.Get("spec", "unhealthyConditions"), n.Empty(document.List)); o.hidden.conditions {
			// Nearly every check has a kubelet trigger, and without one a limit of 100% would pass.
			trigger, _ := document.ParseAll([]byte(`{type: PIDPressure, status: "True", timeout: 9999h}`))
			known = withValue(known, listed.Plus(trigger[0].MovedTo(listed)), []string{"spec", "unhealthyConditions"})
		}
		if o.hidden.selector = wrapper.Hides(n, "spec", "selector"); o.hidden.selector {
			fill(standIn, "spec", "selector", "matchLabels", standIn)
		}
		if wrapper.Hides(n, "spec", "maxUnhealthy") {
			fill("1", "spec", "maxUnhealthy")
		}
		if wrapper.Hides(n, "spec", "nodeStartupTimeout") {
			fill("0", "spec", "nodeStartupTimeout")
		}
	case kindPolicy:
		o.hidden.selector = wrapper.Hides(n, "spec", "pools")
	case kindMachineSet:
		o.hidden.size = wrapper.Hides(n, "spec", "replicas") || o.hidden.name && o.Conditional
		o.hidden.labels = wrapper.Hides(n, "spec", "template", "metadata", "labels")
	}
	return known
}

// withValue makes the maps that are missing on the way, and leaves a value of another type for the schema to refuse.
func withValue(n, value *document.Node, keys []string) *document.Node {
	switch {
	case len(keys) == 0:
		return value
	case n == nil || n.Kind == document.Null:
		n = value.Empty(document.Map)
	case n.Kind != document.Map:
		return n
	}
	return n.With(keys[0], withValue(n.Get(keys[0]), value, keys[1:]))
}

// decisive holds the starts of the fields that verdicts depend on.
var decisive = map[string][]string{
	kindHealthCheck: {"spec", "metadata.name", "metadata.annotations." + annotationPrefix},
	kindPolicy:      {"spec", "metadata.name"},
	kindMachineSet:  {"spec.replicas", "spec.template.metadata.labels", "spec.template.metadata.annotations." + annotationPrefix},
}

// related reports whether one field lies within the other.
func related(a, b string) bool { return strings.HasPrefix(a, b) || strings.HasPrefix(b, a) }

func (o *object) warnOfGaps(gaps []wrapper.Gap) {
	// A set is only the background to checks, so one warning will do.
	enough := map[string]int{kindHealthCheck: 20, kindPolicy: 20, kindMachineSet: 1}[o.Kind]
	for _, gap := range gaps {
		matters := slices.ContainsFunc(decisive[o.Kind], func(f string) bool { return related(f, gap.Field) })
		if matters && !o.hidden.target && len(o.Findings) < enough {
			o.add(Finding{File: gap.At.File, Line: gap.At.Line, Severity: SeverityWarning, Field: gap.Field,
				Message: "has a template expression, so what depends on it is not judged" + renderIt})
		}
	}
}
