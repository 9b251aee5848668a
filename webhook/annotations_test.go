package webhook

import (
	"strings"
	"testing"
)

const anyKind = "validate-annotations"

func TestStrayAnnotationsDrawAWarning(t *testing.T) {
	const (
		notes    = `"metadata":{"annotations":{"machineguard.io/handsoff":""}}`
		own      = `{` + notes + `}`
		template = `{"spec":{"template":{` + notes + `}}}`
		check    = `{` + notes + `,"spec":{"selector":{"matchLabels":{"pool":"two"}},"maxUnhealthy":1}}`
		meant    = `metadata.annotations: "machineguard.io/handsoff" has no effect; did you mean machineguard.io/hands-off`
	)
	r := newRig("Enforce")
	for _, c := range []struct{ hook, kind, object, old, want string }{
		{mutateMachine, "Machine", own, "", meant + "?"},
		{validateSet, "MachineSet", own, "{}", meant + "?"},
		{validateSet, "MachineSet", template, "", "spec.template." + meant + "?"},
		{validateSet, "MachineSet", template, template, ""},
		{validateCheck, "MachineHealthCheck", check, "", meant + ", on a Machine, a MachineSet, a Node or the GuardPolicy?"},
		{anyKind, "Node", own, "{}", meant + "?"},
		{anyKind, "Node", own, own, ""},
		{anyKind, "Node", "{}", own, ""},
	} {
		req := request("x", c.object, c.old)
		req.Kind.Kind = c.kind
		if got := r.hooks[c.hook].Handle(t.Context(), req); !got.Allowed || strings.Join(got.Warnings, "\n") != c.want {
			t.Errorf("%+v: got %q, allowed: %v", c, got.Warnings, got.Allowed)
		}
	}
}
