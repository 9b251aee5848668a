package status

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/install"
)

func TestWithNoPolicyNothingIsRepaired(t *testing.T) {
	const nothing = "NOTHING IS REPAIRED: it has no GuardPolicy"
	s := newScene()
	s.policy.Name = ""
	r := s.report(t, "")
	says(t, r, nothing, "WARNING There is no policy", "machineguard is impaired (NoPolicy)", "!repair mode")
	if !r.NoPolicy {
		t.Error("the JSON does not say so")
	}
	s.installation = install.Report{Summary: install.NotInstalled}
	says(t, s.report(t, ""), "!REPAIRED", "!policy")

	s = gathered()
	s.policy.Name = ""
	says(t, s.reportFiles(t, nil), "Not read: ", "!"+nothing)
	s.failed("x")
	s.add(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ns, name: %s}, data: {%s: %q}}`,
		fleet.StateName, fleet.StateKey, evidence.Encode(&fleet.State{PolicyMissingSince: now}))
	says(t, s.reportFiles(t, nil), nothing, "held (NoPolicy)", "creates one at 2030-01-02T12:03:00Z", "!is due")
}

func TestALeaderThatIsNotReadyIsImpaired(t *testing.T) {
	s := newScene()
	s.policy.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: "False", Reason: "WatchStalled", Message: "no Nodes"}}
	says(t, s.report(t, ""), "Hold: machineguard is impaired (WatchStalled)", "no Nodes")
	s.policy.Status.Conditions[0].Status = "True"
	says(t, s.report(t, ""), "Nothing is stuck", "!impaired")
}

func TestWhatNeedsAttention(t *testing.T) {
	for name, tc := range map[string]struct {
		change func(*scene)
		want   bool
	}{
		"healthy":       {func(*scene) {}, false},
		"a notice":      {func(s *scene) { s.node.Spec.Unschedulable = true }, false},
		"not installed": {func(s *scene) { s.installation = install.Report{Summary: install.NotInstalled, NoLeader: "no Lease"} }, false},
		"a hung host":   {func(s *scene) { s.hung() }, true},
		"a pause":       {func(s *scene) { s.check("w", paused, "") }, true},
		"no policy":     {func(s *scene) { s.policy.Name = "" }, true},
		"no leader":     {func(s *scene) { s.installation.NoLeader = "nobody holds it" }, true},
		"no webhook":    {func(s *scene) { s.installation.Problems = []string{"it does not answer"} }, true},
	} {
		s := newScene()
		tc.change(s)
		if got, err := s.report(t, "").NeedsAttention(); got != tc.want || err != nil {
			t.Errorf("%s: got %t, %v", name, got, err)
		}
	}
}
