package admit

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

func TestImminentWarning(t *testing.T) {
	now, f := time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC), fleet.New()
	past := now.Add(-20 * time.Minute)
	add := func(name string, status corev1.ConditionStatus, change func(*fleet.Machine)) {
		m := admissionMachine(name, "a", "a")
		m.Owned, m.Created, m.NodeRef, m.Labels["name"] = true, past, name, name
		change(m)
		f.Machines.Put(m)
		if status != "" {
			f.Nodes.Put(&fleet.Node{Meta: fleet.Meta{Name: name}, Conditions: []fleet.Condition{{Type: corev1.NodeReady, Status: status, Since: past}}})
		}
	}
	same := func(*fleet.Machine) {}
	add("well", "True", same)
	add("down", "Unknown", same)
	add("nodeless", "", same)
	add("failed", "True", func(m *fleet.Machine) { m.Phase = "Failed" })
	add("booting", "", func(m *fleet.Machine) { m.NodeRef, m.UnlinkedSince = "", past })
	add("ownerless", "Unknown", func(m *fleet.Machine) { m.Owned = false })
	add("going", "Unknown", func(m *fleet.Machine) { m.Deleted = past })
	warning := func(metadata, spec string) string {
		return ImminentWarning(f, policies.Parse(fmt.Appendf(nil, `{"metadata":{%s},"spec":{%s}}`, metadata, spec)), now)
	}
	const unknown = `"unhealthyConditions":[{"type":"Ready","status":"Unknown","timeout":"5m"}]`
	const onWell = `"selector":{"matchLabels":{"name":"well"}},`
	for _, c := range []struct{ name, metadata, spec, want string }{
		{"within the budget", "", unknown + `,"maxUnhealthy":6`, "delete 4 Machines: booting (no Node yet), down (Ready=Unknown), failed (Failed), nodeless (Node missing)"},
		{"short-circuited", "", unknown + `,"maxUnhealthy":5`, ""},
		{"timeouts still running", "", strings.Replace(unknown, "5m", "1h", 1) + `,"nodeStartupTimeout":"1h"`, "delete 2 Machines: failed (Failed), nodeless (Node missing)"},
		{"paused", `"annotations":{"cluster.x-k8s.io/paused":""}`, unknown, ""},
		{"other Machines", "", onWell + unknown, ""},
		{"a healthy state", "", onWell + strings.Replace(unknown, "Unknown", "True", 1), "delete 1 Machine: well (Ready=True)"},
		{"external", "", `"selector":{"matchLabels":{"name":"ownerless"}},"remediationTemplate":{},` + unknown, "remediate 1 Machine: ownerless (Ready=Unknown)"},
	} {
		if got := warning(c.metadata, c.spec); !strings.HasSuffix(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
	f.Nodes.Delete("well", "")
	if got := warning("", onWell+unknown); !strings.HasSuffix(got, "well (Node missing)") {
		t.Errorf("after a Node went: got %q", got)
	}
}
