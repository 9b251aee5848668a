package assess

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/fleet"
)

func TestWorkerCounts(t *testing.T) {
	f := fleet.New()
	unknown := []fleet.Condition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
	for name, pair := range map[string]struct {
		fleet.Machine
		node *fleet.Node
	}{
		"healthy":      {fleet.Machine{ProviderID: "x://1", NodeRef: "healthy"}, &fleet.Node{ProviderID: "x://1"}},
		"without-ids":  {fleet.Machine{NodeRef: "without-ids"}, &fleet.Node{}},
		"unreachable":  {fleet.Machine{ProviderID: "x://2", NodeRef: "unreachable"}, &fleet.Node{ProviderID: "x://2", Conditions: unknown}},
		"missing":      {fleet.Machine{ProviderID: "x://3", NodeRef: "missing"}, nil},
		"never-joined": {fleet.Machine{ProviderID: "x://4"}, nil},
		"scaled-down":  {fleet.Machine{ProviderID: "x://5", NodeRef: "scaled-down", DrainedSince: time.Now()}, nil},
		"master":       {fleet.Machine{ProviderID: "x://6", NodeRef: "master", ControlPlane: true}, nil},
	} {
		pair.Name, pair.Labels = name, map[string]string{"machine.openshift.io/zone": "a"}
		f.Machines.Put(&pair.Machine)
		if pair.node != nil {
			pair.node.Name = name
			f.Nodes.Put(pair.node)
		}
	}
	for _, zone := range []string{"", "a"} {
		if got := WorkersByZone.Of(f)[zone]; got.Count != 4 || len(got.Lost) != 2 {
			t.Errorf("zone %q has %+v, want 2 of 4 lost", zone, got)
		}
	}
}
