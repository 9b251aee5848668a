package status

import (
	"fmt"
	"strings"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/yaml"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/install"
)

var now = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) metav1.Time { return metav1.NewTime(now.Add(-d)) }

// scene is a healthy pool "a" of one Machine, "a-1", on Node "node-1", for a case to break. An object without a name does not exist.
type scene struct {
	machine      machinev1.Machine
	node         corev1.Node
	set          machinev1.MachineSet
	policy       v1alpha1.GuardPolicy
	others       []client.Object
	installation install.Report
	// betweenLooks may change the cluster between the two reads of the Leases.
	betweenLooks func(client.Client) error
}

func newScene() *scene {
	s := &scene{installation: install.Report{Installed: true, Summary: "installed", Leader: "one"}}
	own := map[string]string{"pool": "a", machinev1.MachineClusterIDLabel: "c"}
	s.policy.Name = v1alpha1.PolicyName
	s.set.ObjectMeta = metav1.ObjectMeta{Namespace: "ns", Name: "a", UID: "a"}
	s.set.Spec.Selector.MatchLabels, s.set.Spec.Template.Labels = own, own
	s.machine.ObjectMeta = metav1.ObjectMeta{
		Namespace: "ns", Name: "a-1", UID: "1", Labels: own, CreationTimestamp: ago(time.Hour), Finalizers: []string{machinev1.MachineFinalizer},
		OwnerReferences: []metav1.OwnerReference{{Kind: "MachineSet", Name: "a", UID: "a", Controller: new(true)}},
	}
	s.machine.Spec.ProviderID, s.machine.Spec.ProviderSpec.Value = new("x://1"), &runtime.RawExtension{Raw: []byte("{}")}
	s.machine.Status = machinev1.MachineStatus{Phase: new("Running"), NodeRef: &corev1.ObjectReference{Name: "node-1"}, LastUpdated: new(ago(time.Minute))}
	s.node.Name, s.node.Spec.ProviderID = "node-1", "x://1"
	s.node.Status.Conditions = []corev1.NodeCondition{{Type: "Ready", Status: "True", LastTransitionTime: ago(time.Hour)}}
	return s
}

func (s *scene) down() { s.node.Status.Conditions[0].Status = "Unknown" }

func (s *scene) unjoined() { s.node.Name, s.machine.Status.NodeRef = "", nil }

func (s *scene) failed(message string) {
	s.unjoined()
	s.machine.Spec.ProviderID, s.machine.Status.Phase, s.machine.Status.ErrorMessage = nil, new("Failed"), &message
}

func (s *scene) reports(h v1alpha1.Hold) { s.policy.Status.Holds = append(s.policy.Status.Holds, h) }

func (s *scene) add(format string, args ...any) {
	var object unstructured.Unstructured
	utilruntime.Must(yaml.Unmarshal(fmt.Appendf(nil, format, args...), &object))
	s.others = append(s.others, &object)
}

// check adds a health check of the pool. metadata and spec are further fields, each with a comma after it.
func (s *scene) check(name, metadata, spec string) {
	s.add(`{apiVersion: machine.openshift.io/v1beta1, kind: MachineHealthCheck, metadata: {%s namespace: ns, name: %q},
		spec: {%s selector: {matchLabels: {pool: a}}, unhealthyConditions: [{type: Ready, status: Unknown, timeout: 65m}]}}`, metadata, name, spec)
}

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{clientgoscheme.AddToScheme, v1alpha1.AddToScheme, configv1.Install} {
		utilruntime.Must(add(scheme))
	}
	// Health checks stay untyped, as some cannot be decoded.
	scheme.AddKnownTypes(machinev1.GroupVersion, &machinev1.Machine{}, &machinev1.MachineList{}, &machinev1.MachineSet{}, &machinev1.MachineSetList{})
	return scheme
}

func (s *scene) read(t *testing.T, name string) (Report, error) {
	t.Helper()
	scheme := newScheme()
	api := fake.NewClientBuilder().WithScheme(scheme).WithReturnManagedFields()
	api.WithIndex(&corev1.ConfigMap{}, "metadata.name", func(client.Object) []string { return nil })
	for _, o := range append([]client.Object{&s.machine, &s.node, &s.set, &s.policy}, s.others...) {
		if o.GetName() != "" {
			api.WithObjects(o.DeepCopyObject().(client.Object))
		}
	}
	clock := clocktesting.NewFakePassiveClock(now.Add(-time.Minute))
	cluster := api.Build()
	snapshot, err := Read(t.Context(), Source{Reader: cluster, Scheme: scheme, Namespace: "ns", Clock: clock}, name)
	if err != nil {
		return Report{}, err
	}
	snapshot.Observe(t.Context())
	if s.betweenLooks != nil {
		utilruntime.Must(s.betweenLooks(cluster))
	}
	clock.SetTime(now)
	snapshot.Observe(t.Context())
	return snapshot.Report(s.installation, false), nil
}

func (s *scene) report(t *testing.T, name string) Report {
	t.Helper()
	r, err := s.read(t, name)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// says checks for phrases however the lines wrap. One that starts with "!" must be absent.
func says(t *testing.T, r Report, phrases ...string) {
	t.Helper()
	said := strings.Join(strings.Fields(r.Text(false)), " ")
	for _, phrase := range phrases {
		if bare, absent := strings.CutPrefix(phrase, "!"); strings.Contains(said, bare) == absent {
			t.Errorf("want %q of:\n%s", phrase, r.Text(false))
		}
	}
}
