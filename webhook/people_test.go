package webhook

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

func annotatedWith(annotations string) string {
	return `{"metadata":{"annotations":{` + annotations + `}}}`
}

func TestWhoStepsInIsAudited(t *testing.T) {
	var (
		approved = annotatedWith(`"machineguard.io/approve":"it is dead"`)
		handsOff = annotatedWith(`"machineguard.io/hands-off":""`)
		paused   = annotatedWith(`"cluster.x-k8s.io/paused":""`)
	)
	const (
		taint   = `{"key":"node.kubernetes.io/out-of-service","effect":"NoExecute"}`
		tainted = `{"spec":{"taints":[` + taint + `]}}`
		observe = `{"spec":{"repair":{"mode":"Observe"}}}`
	)
	for _, c := range []struct{ hook, kind, old, object, want string }{
		{anyKind, "Machine", "{}", approved, `approved "it is dead" []`},
		{anyKind, "Node", annotatedWith(`"machineguard.io/approve":"an older one"`), approved, `approved "it is dead" []`},
		{anyKind, "Machine", approved, approved, ""},
		{anyKind, "Machine", approved, "{}", ""},
		{anyKind, "MachineHealthCheck", "{}", approved, ""},
		{anyKind, "Node", handsOff, "{}", `hands-off-changed "" [machineguard.io/hands-off: "" -> unset]`},
		{validateSet, "MachineSet", "{}", handsOff, `hands-off-changed "" [machineguard.io/hands-off: unset -> ""]`},
		{anyKind, "MachineHealthCheck", "{}", paused, `paused "" []`},
		{anyKind, "MachineHealthCheck", paused, "{}", `resumed "" []`},
		{anyKind, "Machine", "{}", paused, ""},
		{anyKind, "Node", "{}", tainted, `tainted "" []`},
		{anyKind, "Node", tainted, `{"spec":{"taints":[` + taint + "," + taint + `]}}`, `tainted "" []`},
		{anyKind, "Node", tainted, `{"spec":{"taints":[{"key":"other"}]}}`, `untainted "" []`},
		{anyKind, "GuardPolicy", "{}", observe, `policy-changed "" [spec.repair.mode: unset -> "Observe"]`},
		{anyKind, "GuardPolicy", "", observe, `policy-changed "" [spec.repair.mode: unset -> "Observe"]`},
		{anyKind, "GuardPolicy", observe, "", `policy-changed "" []`},
		{anyKind, "GuardPolicy", "{}", annotatedWith(`"note":"x"`), ""},
	} {
		r, req := newRig("Enforce"), request("x", c.object, c.old)
		req.Kind.Kind = c.kind
		if c.object == "" {
			req.Operation = admissionv1.Delete
		}
		response := r.hooks[c.hook].Handle(t.Context(), req)
		got := ""
		for _, line := range r.records {
			got += fmt.Sprintf("%s %q %s", line.Verdict, line.Approval, line.Changes)
			if line.User != "ann" || !line.Intervention || line.Spec != nil && c.kind != "GuardPolicy" {
				t.Errorf("%+v: the line is %+v", c, line)
			}
		}
		if !response.Allowed || got != c.want {
			t.Errorf("%+v: got %s, allowed: %t", c, got, response.Allowed)
		}
	}
}

func TestAnApprovalThatIsAmissDrawsAWarning(t *testing.T) {
	f := fleet.New()
	f.Sets.Put(&fleet.MachineSet{Meta: fleet.Meta{Name: "slip", UID: "slip"}, TemplateApproves: true})
	for _, name := range []string{"sound", "observed", "alive"} {
		f.Machines.Put(&fleet.Machine{Meta: fleet.Meta{Name: name}, ProviderID: name, NodeRef: name})
		f.Nodes.Put(&fleet.Node{Meta: fleet.Meta{Name: name}, ProviderID: name})
	}
	f.Machines.Put(&fleet.Machine{Meta: fleet.Meta{Name: "born-approved"}, Set: "slip", SetUID: "slip"})
	f.Machines.Put(&fleet.Machine{
		Meta: fleet.Meta{Name: "refused"}, Owned: true, Set: "other", Phase: "Failed", Labels: map[string]string{"pool": "gpu"},
		Created: time.Now().Add(-time.Hour), FailedSince: time.Now().Add(-time.Minute),
	})
	f.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: "gpu"},
		Check: policies.Parse([]byte(`{"metadata":{"name":"gpu"},"spec":{"selector":{"matchLabels":{"pool":"gpu"}},"maxUnhealthy":1}}`))})
	publish := func(unlisted int32) {
		policy := &v1alpha1.GuardPolicy{Status: v1alpha1.GuardPolicyStatus{HoldCount: 2 + unlisted, Holds: []v1alpha1.Hold{
			{Kind: "Machine", Name: "observed", Reason: "ObserveMode", Message: "To let it go ahead: oc annotate machineguard.io/approve='REASON'"},
			{Kind: "Machine", Name: "alive", Reason: "NodeAlive", Message: "its Node is alive"},
		}}}
		policy.Name, policy.Spec.Repair.HealthCheckDeletes = v1alpha1.PolicyName, v1alpha1.DeletesRefuse
		f.Policies.Put(fleet.NewPolicy(policy))
	}
	r := rigOn(fleet.NewView(f))
	for _, c := range []struct {
		kind, name, reason string
		unlisted           int32
		want               []string
	}{
		{"Machine", "observed", "it is dead", 0, nil},
		{"Machine", "refused", "it is dead", 0, nil},
		{"Machine", "observed", "REASON", 0, []string{"the placeholder REASON"}},
		{"Machine", "observed", " ", 0, []string{"gives no reason"}},
		{"Machine", "sound", "'REASON'", 0, []string{"the placeholder REASON", "lifts nothing: no action on this Machine is held"}},
		{"Machine", "sound", "it is dead", 1, nil},
		{"Machine", "alive", "it is dead", 1, []string{"no approval lifts the hold NodeAlive"}},
		{"Machine", "born-approved", "it is dead", 0, []string{"the template of MachineSet slip"}},
		{"Node", "observed", "it is dead", 0, []string{"the hold ObserveMode is on Machine observed, so annotate that"}},
		{"Node", "sound", "it is dead", 0, []string{"no action on this Node is held"}},
	} {
		publish(c.unlisted)
		req := request(c.name, annotatedWith(fmt.Sprintf("%q:%q", v1alpha1.AnnotationApprove, c.reason)), "{}")
		req.Kind.Kind = c.kind
		got := r.hooks[anyKind].Handle(t.Context(), req)
		if !got.Allowed || !slices.EqualFunc(got.Warnings, c.want, strings.Contains) {
			t.Errorf("%+v: got %q, allowed: %t", c, got.Warnings, got.Allowed)
		}
	}
}
