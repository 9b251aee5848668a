package status

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/yaml"

	"github.com/machineguard/machineguard/internal/dump"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/install"
)

const (
	nodesFolder = "cluster-scoped-resources/core/nodes/"
	cutShort    = "apiVersion: v1\nkind: Node\nmetadata: {name: "
)

// gathered is a scene that a must-gather began to read 5 minutes ago, with a second Node.
func gathered() *scene {
	s := newScene()
	s.machine.Status.LastUpdated = new(ago(time.Hour))
	s.add(`{apiVersion: v1, kind: Node, metadata: {name: other}, status: {conditions: [{type: Ready, status: "True"}]}}`)
	s.event("Updated", "the last thing that was gathered")
	return s
}

// write saves the scene's objects beside further files, and reads them all back.
func (s *scene) write(t *testing.T, further map[string]string) *dump.Dump {
	t.Helper()
	dir, files := t.TempDir(), map[string]string{"timestamp": now.Add(-5 * time.Minute).String()}
	for _, o := range append([]client.Object{&s.machine, &s.node, &s.set, &s.policy}, s.others...) {
		kind, err := apiutil.GVKForObject(o, newScheme())
		if err != nil {
			t.Fatal(err)
		}
		o.GetObjectKind().SetGroupVersionKind(kind)
		encoded, err := yaml.Marshal(o)
		if err != nil {
			t.Fatal(err)
		}
		if o.GetName() != "" {
			files[kind.Kind+"/"+o.GetName()+".yaml"] = string(encoded)
		}
	}
	for _, group := range []map[string]string{files, further} {
		for name, content := range group {
			path := filepath.Join(dir, name)
			if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
				t.Fatal(err)
			}
			if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	read, err := dump.Read([]string{dir}, nil, newScheme())
	if err != nil {
		t.Fatal(err)
	}
	return read
}

func (s *scene) reportFiles(t *testing.T, further map[string]string) Report {
	t.Helper()
	files := s.write(t, further)
	snapshot, err := Read(t.Context(), Source{Reader: files, Scheme: newScheme(), Namespace: "ns", Clock: files, Files: files}, "")
	if err != nil {
		t.Fatal(err)
	}
	snapshot.Observe(t.Context())
	return snapshot.Report(install.Report{Installed: true, Summary: "installed", Leader: "one"}, false)
}

func TestAMustGatherIsNotOneMoment(t *testing.T) {
	s := gathered()
	s.node.Name = ""
	s.check("mhc", "", "maxUnhealthy: 1,")
	says(t, s.reportFiles(t, nil), "Node is gone", "will delete it now", "may have been listed 5m earlier")

	s.machine.Status.LastUpdated = new(ago(time.Minute))
	r := s.reportFiles(t, nil)
	says(t, r, "NOTICE Node may have joined", "!is gone", "!will delete", "!Node node-1 is missing")
	if used := r.HealthChecks[0].UsedBy; len(used) > 0 {
		t.Errorf("it counts as unhealthy: %+v", used)
	}

	s.machine.Status.Phase = new("Failed")
	says(t, s.reportFiles(t, nil), "Node node-1 no longer exists")
}

func TestAPodOnANodeThatJoinedLaterIsNotStranded(t *testing.T) {
	s := gathered()
	pod := s.pod()
	pod.Spec.NodeName, pod.CreationTimestamp = "late", ago(time.Minute)
	says(t, s.reportFiles(t, nil), "Nothing is stuck")
	pod.CreationTimestamp = ago(time.Hour)
	says(t, s.reportFiles(t, nil), "stuck on a deleted Node")
}

func TestALeaseIsJudgedAsOfWhenItWasListed(t *testing.T) {
	s := gathered()
	s.down()
	says(t, s.reportFiles(t, nil), "Lease not in the files", "!Lease not renewed")
	const lease = "{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: kube-node-lease, name: node-1}, spec: {renewTime: "
	renewed := func(age time.Duration) map[string]string {
		return map[string]string{"lease.yaml": lease + ago(age).Format("'2006-01-02T15:04:05.000000Z'") + "}}"}
	}
	says(t, s.reportFiles(t, renewed(2*time.Hour)), "Lease not renewed")
	says(t, s.reportFiles(t, renewed(4*time.Minute)), "!has been down")
}

func TestASkippedFileMayHoldWhatIsLacking(t *testing.T) {
	s := gathered()
	s.node.Name = ""
	s.check("mhc", "", "maxUnhealthy: 1,")
	says(t, s.reportFiles(t, map[string]string{nodesFolder + "node-1.yaml": cutShort}),
		"WARNING Node is not in the files", "node-1.yaml, which was skipped", "any further Node", "!is gone", "!will delete")
	says(t, s.reportFiles(t, map[string]string{nodesFolder + "node-2.yaml": cutShort}), "Node is gone")

	s = gathered()
	s.set.Spec.Replicas = new(int32(2))
	says(t, s.reportFiles(t, nil), "have not been created")
	says(t, s.reportFiles(t, map[string]string{"more.yaml": strings.Replace(cutShort, "Node", "Machine", 1)}),
		"the 1 Machine that could be read", "!have not been created")

	s = gathered()
	s.down()
	says(t, s.reportFiles(t, nil), "Whether a MachineHealthCheck covers it was not read", "!No MachineHealthCheck covers")
	s.add(`{apiVersion: machine.openshift.io/v1beta1, kind: MachineHealthCheck, metadata: {namespace: ns, name: b},
		spec: {selector: {matchLabels: {pool: b}}}}`)
	says(t, s.reportFiles(t, nil), "No MachineHealthCheck covers it", "uncovered-pool")
	says(t, s.reportFiles(t, map[string]string{"more.yaml": strings.Replace(cutShort, "Node", "MachineHealthCheck", 1)}),
		"!o MachineHealthCheck covers it", "!uncovered-pool")
}

func TestAMustGatherHasThePolicysCopyAndTheWebhooks(t *testing.T) {
	s := gathered()
	s.policy.Name, s.machine.Status.Phase = "", new("Failed")
	s.machine.Status.Conditions = []machinev1.Condition{
		{Type: "InstanceExists", Status: "False", Reason: "InstanceMissing", LastTransitionTime: ago(time.Minute)}}
	s.check("mhc", "", "maxUnhealthy: 1,")
	says(t, s.reportFiles(t, nil), "assume the default settings", "will delete it now")
	s.add(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ns, name: %s}, data: {state.json: '{"policy": {"uid": "g", "spec": {}}}'}}`,
		fleet.StateName)
	s.add(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: machineguard},
		webhooks: [{name: %s}]}`, deleteHook)
	says(t, s.reportFiles(t, nil), "use the copy in ConfigMap", "refuses that deletion", "!assume the default settings")
}

func TestWhyNoMachines(t *testing.T) {
	const advice = "add the output of"
	s := newScene()
	s.machine.Name = ""
	s.down()
	expect := func(want string, advises bool) {
		t.Helper()
		got := WhyNoMachines(t.Context(), s.write(t, nil), "ns").Error()
		if !strings.Contains(got, want) || strings.Contains(got, advice) != advises {
			t.Errorf("want %q, got %q", want, got)
		}
	}
	expect("no Node is linked to one", true)
	s.add(`{apiVersion: config.openshift.io/v1, kind: Infrastructure, metadata: {name: cluster}, status: {platformStatus: {type: None}}}`)
	expect("platform is None", false)
	expect("not Ready: node-1", false)
	s.node.Annotations = map[string]string{"machine.openshift.io/machine": "ns/a-1"}
	expect(`no Machine of namespace "ns": `, true)
}
