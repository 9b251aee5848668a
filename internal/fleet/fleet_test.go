package fleet

import (
	"slices"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"
)

func node(version, providerID string) *Node {
	return &Node{Meta: Meta{Name: "n", ResourceVersion: version}, ProviderID: providerID}
}

func TestALateWatchUndoesNothing(t *testing.T) {
	f := New()
	f.Nodes.Put(node("10", "aws:///a/i-new"))
	f.Nodes.Put(node("9", "aws:///a/i-old"))
	f.Nodes.Delete("n", "9")
	f.Nodes.Replace(Listing[*Node]{Version: "9"}, nil)
	if got := slices.Collect(f.NodesOf(InstanceID("aws:///b/i-new"))); len(got) != 1 {
		t.Fatalf("the later version is lost: %v", got)
	}
	f.Nodes.Put(node("11", "aws:///a/i-newer"))
	if got := slices.Collect(f.NodesOf(InstanceID("aws:///a/i-new"))); len(got) != 0 {
		t.Errorf("still indexed by its old id: %v", got)
	}
	if f.Nodes.Replace(Listing[*Node]{Version: "12"}, nil); f.Nodes.Len() != 0 || len(f.nodesByInstance.names) != 0 {
		t.Error("a later list did not remove it")
	}
}

func TestAListOverrulesAllThatWasKnownBeforeIt(t *testing.T) {
	f := New()
	f.Nodes.Put(node("90", "x://before-the-restore"))
	f.Nodes.Put(&Node{Meta: Meta{Name: "made-after-the-backup", ResourceVersion: "91"}})
	f.Nodes.Replace(Listing[*Node]{Rows: []*Node{node("5", "x://restored")}, Version: "6"}, f.Nodes.Snapshot())
	if got := f.Nodes.Sorted(); len(got) != 1 || got[0].ProviderID != "x://restored" {
		t.Errorf("got %+v", got)
	}
}

func TestNodeFacts(t *testing.T) {
	const config = "machineconfiguration.openshift.io/"
	for object, holds := range map[string]func(*Node) bool{
		`{}`: func(n *Node) bool { return !n.Updating && !n.ShutDown && !n.HasVolumes },
		`metadata: {annotations: {` + config + `currentConfig: a, ` + config + `desiredConfig: b}}`: func(n *Node) bool { return n.Updating },
		`metadata: {annotations: {` + config + `currentConfig: a, ` + config + `desiredConfig: a}}`: func(n *Node) bool { return !n.Updating },
		`metadata: {annotations: {` + config + `state: Working}}`:                                   func(n *Node) bool { return n.Updating },
		`spec: {taints: [{key: node.cloudprovider.kubernetes.io/shutdown, effect: NoSchedule}]}`:    func(n *Node) bool { return n.ShutDown },
		`metadata: {labels: {node-role.kubernetes.io/arbiter: ""}}`:                                 func(n *Node) bool { return n.ControlPlane },
		`status: {volumesAttached: [{name: a, devicePath: b}]}`:                                     func(n *Node) bool { return n.HasVolumes },
		`{metadata: {name: a}, status: {addresses: [{type: Hostname, address: a}, {type: InternalIP, address: 127.0.0.9}]}}`: func(n *Node) bool {
			return slices.Equal(n.Addresses, []string{"127.0.0.9"})
		},
	} {
		var in corev1.Node
		if err := yaml.UnmarshalStrict([]byte(object), &in); err != nil {
			t.Fatal(err)
		}
		if n := NewNode(&in); !holds(n) {
			t.Errorf("%s gave %+v", object, n)
		}
	}
}

func TestHeartbeatsWakeNobody(t *testing.T) {
	view := NewView(New())
	changes := view.Changes()
	<-changes
	woken := func(version string, status corev1.ConditionStatus) bool {
		view.Write(func(f *Fleet) {
			f.Nodes.Put(NewNode(&corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Name: "n", ResourceVersion: version},
				Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: status, LastHeartbeatTime: metav1.Now()}}},
			}))
		})
		select {
		case <-changes:
			return true
		default:
			return false
		}
	}
	if got := []bool{woken("1", "True"), woken("2", "True"), woken("3", "Unknown")}; !slices.Equal(got, []bool{true, false, true}) {
		t.Errorf("a new Node, a heartbeat and a change woke %v", got)
	}
}

func TestMachineFacts(t *testing.T) {
	const at = `lastTransitionTime: "2030-01-01T00:00:00Z"`
	when := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, tc := range []struct {
		object string
		holds  func(*Machine) bool
	}{
		{`metadata: {labels: {machine.openshift.io/cluster-api-machine-role: master}}`, func(m *Machine) bool { return m.ControlPlane }},
		{`metadata: {labels: {machine.openshift.io/cluster-api-machine-role: control-plane}}`, func(m *Machine) bool { return m.ControlPlane }},
		{`metadata: {labels: {machine.openshift.io/cluster-api-machine-role: arbiter}}`, func(m *Machine) bool { return m.ControlPlane }},
		{`spec: {metadata: {labels: {node-role.kubernetes.io/master: ""}}}`, func(m *Machine) bool { return m.ControlPlane }},
		{`metadata: {ownerReferences: [{kind: ControlPlaneMachineSet}]}`, func(m *Machine) bool { return m.ControlPlane && m.Set == "" }},
		{`metadata: {ownerReferences: [{kind: MachineSet, name: a, controller: true}]}`, func(m *Machine) bool { return m.Set == "a" && !m.ControlPlane }},
		{`metadata: {ownerReferences: [{kind: MachineSet, name: a}]}`, func(m *Machine) bool { return m.Set == "" }},
		{`status: {authoritativeAPI: Migrating}`, func(m *Machine) bool { return m.Foreign }},
		{`{spec: {authoritativeAPI: ClusterAPI}, status: {authoritativeAPI: MachineAPI}}`, func(m *Machine) bool { return m.Foreign }},
		{`status: {authoritativeAPI: MachineAPI}`, func(m *Machine) bool { return !m.Foreign }},
		{`spec: {lifecycleHooks: {preDrain: [{name: a}]}}`, func(m *Machine) bool { return slices.Equal(m.PreDrainHooks, []string{"a"}) }},
		{`metadata: {annotations: {machine.openshift.io/exclude-node-draining: "false"}}`, func(m *Machine) bool { return m.DrainExcluded && !m.SkippedByUs }},
		{`status: {conditions: [{type: InstanceExists, status: "False", reason: InstanceMissing, ` + at + `}]}`, func(m *Machine) bool { return m.MissingSince.Equal(when) }},
		{`status: {conditions: [{type: InstanceExists, status: "False", reason: InstanceNotCreated, ` + at + `}]}`, func(m *Machine) bool { return m.MissingSince.IsZero() }},
		{`status: {conditions: [{type: Drainable, status: "False", ` + at + `}]}`, func(m *Machine) bool { return m.Undrainable && m.DrainableSince.IsZero() }},
		{`status: {providerStatus: {conditions: [{status: "False", message: no capacity}]}}`, func(m *Machine) bool { return m.Error == "no capacity" }},
		{`status: {phase: Failed, lastUpdated: "2030-01-01T00:00:00Z"}`, func(m *Machine) bool { return m.FailedSince.Equal(when) && m.MissingSince.IsZero() }},
		{`metadata: {annotations: {machine.openshift.io/exclude-node-draining: machineguard}}`, func(m *Machine) bool { return m.SkippedByUs }},
		{`status: {providerStatus: {conditions: 7}}`, func(m *Machine) bool { return m.Error == "" }},
	} {
		var object machinev1.Machine
		if err := yaml.UnmarshalStrict([]byte(tc.object), &object); err != nil {
			t.Fatal(err)
		}
		if m := NewMachine(&object); !tc.holds(m) {
			t.Errorf("%s gave %+v", tc.object, m)
		}
	}
}
