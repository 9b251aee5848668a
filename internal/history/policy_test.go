package history

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/pace"
	"github.com/machineguard/machineguard/internal/text"
)

func (s *scene) seePolicy(unwatched bool, metadata, spec string) {
	s.t.Helper()
	var p v1alpha1.GuardPolicy
	if err := json.Unmarshal(fmt.Appendf(nil, `{"metadata": {%s}, "spec": {%s}}`, metadata, spec), &p); err != nil {
		s.t.Fatal(err)
	}
	s.recorder.SeePolicy(&p, unwatched, s.now)
	s.run(time.Second)
}

func TestChangesOfThePolicy(t *testing.T) {
	s := newScene(t)
	manager := func(name, fields string) string {
		return fmt.Sprintf(`{"manager": %q, "time": %q, "fieldsV1": %s}`, name, text.Time(s.now), fields)
	}
	const pools, ownsMode = `"pools": [{"name": "gpu", "selector": {"matchLabels": {"gpu": "yes"}}, "repair": {"mode": "Observe"}}]`, `{"f:spec": {"f:repair": {".": {}, "f:mode": {}}}}`
	s.recorder.SeePolicy(nil, true, s.now)
	s.seePolicy(true, `"uid": "a"`, `"repair": {"mode": "Act"}`)
	s.seePolicy(false, `"uid": "a", "annotations": {"other": "x"}`, `"repair": {"mode": "Act"}`)

	edited := `"uid": "a", "managedFields": [` + manager("kubectl-edit", ownsMode) + "," + manager("bystander", `{"f:spec": {"f:drain": {}}}`) + "]"
	s.restart(time.Hour)
	s.seePolicy(true, edited, `"repair": {"mode": "Observe"}`)
	s.restart(0)
	s.seePolicy(true, edited, `"repair": {"mode": "Observe"}`)

	annotate := manager("kubectl-annotate", `{"f:metadata": {"f:annotations": {"f:machineguard.io/hands-off": {}}}}`)
	s.seePolicy(false, `"uid": "a", "annotations": {"machineguard.io/hands-off": ""}, "managedFields": [`+annotate+"]", `"repair": {"mode": "Observe"}`)
	for range 2 {
		s.recorder.SeePolicy(nil, false, s.now)
		s.run(time.Second)
	}
	s.seePolicy(false, `"uid": "b", "managedFields": [`+manager("argocd", `{"f:spec": {"f:pools": {}}}`)+"]", `"repair": {"mode": "Observe"}, `+pools)
	s.tells(`
12:00:00Z policy GuardPolicy found
spec.repair.mode: unset -> "Act"
12:00:02Z policy GuardPolicy changed, written with kubectl-edit (found by a new leader)
spec.repair.mode: "Act" -> "Observe"
13:00:04Z policy GuardPolicy changed, written with kubectl-annotate
metadata.annotations.machineguard.io/hands-off: unset -> ""
13:00:05Z policy GuardPolicy deleted
13:00:07Z policy GuardPolicy replaced, written with argocd
metadata.annotations.machineguard.io/hands-off: "" -> unset
spec.pools[0].name: unset -> "gpu"
spec.pools[0].repair.mode: unset -> "Observe"
spec.pools[0].selector.matchLabels.gpu: unset -> "yes"`)
}

func TestAFightOverThePolicyIsBounded(t *testing.T) {
	const changes = 2 * 60 * 60
	s := newScene(t)
	// Only their ends differ.
	value := func(i int) string { return fmt.Sprint(strings.Repeat("x", 2*valueBytes), i) }
	for i := range changes {
		s.seePolicy(false, fmt.Sprintf(`"uid": "a", "annotations": {"machineguard.io/hands-off": %q}`, value(i)), "")
	}
	s.run(pace.LongestWait)
	got := s.entries()
	if last := got[len(got)-1].Spec; len(got) != floodAfter || s.writes > 50 || last.Times != changes-floodAfter+1 || len(last.Details) != changesKept {
		t.Errorf("%d writes of %d entries, the last with %d changes and %d lines", s.writes, len(got), last.Times, len(last.Details))
	}
}
