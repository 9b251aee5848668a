package status

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"strconv"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

type saying struct {
	change func(*scene)
	want   []string
}

func expectSayings(t *testing.T, cases map[string]saying) {
	t.Helper()
	for name, tc := range cases {
		t.Run(name, func(t *testing.T) {
			s := newScene()
			tc.change(s)
			says(t, s.report(t, ""), tc.want...)
		})
	}
}

const (
	toJoin  = certificatesv1.KubeAPIServerClientKubeletSignerName
	toServe = certificatesv1.KubeletServingSignerName
)

func (s *scene) csr(name, signer, node string, age time.Duration) *certificatesv1.CertificateSigningRequest {
	_, key, err := ed25519.GenerateKey(nil)
	utilruntime.Must(err)
	der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "system:node:" + node}}, key)
	utilruntime.Must(err)
	csr := &certificatesv1.CertificateSigningRequest{}
	csr.Name, csr.CreationTimestamp = name, ago(age)
	csr.Spec.SignerName, csr.Spec.Username = signer, "bootstrapper"
	csr.Spec.Request = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
	s.others = append(s.others, csr)
	return csr
}

func (s *scene) event(reason, message string) {
	s.add(`{apiVersion: v1, kind: Event, metadata: {namespace: ns, name: e%d}, involvedObject: {kind: Machine, name: a-1},
		reason: %s, message: %q, lastTimestamp: %q}`, len(s.others), reason, message, now.Format(time.RFC3339))
}

func (s *scene) creating(age time.Duration) {
	s.unjoined()
	s.machine.CreationTimestamp, s.machine.Spec.ProviderID, s.machine.Status.Phase = ago(age), nil, new("Provisioning")
}

func (s *scene) deleting(age time.Duration) { s.machine.DeletionTimestamp = new(ago(age)) }

func (s *scene) drained(age time.Duration) {
	s.deleting(age)
	s.machine.Status.Conditions = []machinev1.Condition{{Type: "Drained", Status: "True", LastTransitionTime: ago(age)}}
}

func (s *scene) pod() *corev1.Pod {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "node-1"}, Status: corev1.PodStatus{Phase: corev1.PodRunning}}
	pod.Namespace, pod.Name = "shop", "db-0"
	s.others = append(s.others, pod)
	return pod
}

func (s *scene) terminatingPod() {
	pod := s.pod()
	pod.DeletionTimestamp, pod.Finalizers = new(ago(time.Minute)), []string{"example.com/keep"}
}

func (s *scene) guardedPod() {
	s.pod()
	s.add(`{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {namespace: shop, name: db}, spec: {selector: {}}}`)
}

func (s *scene) taint(key, value string) {
	s.node.Spec.Taints = append(s.node.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffectNoSchedule})
}

func (s *scene) scaledDown(age time.Duration) {
	s.taint(taintScaleDown, strconv.FormatInt(ago(age).Unix(), 10))
}

func (s *scene) updating(age time.Duration, lastDrain string) {
	const prefix = "machineconfiguration.openshift.io/"
	s.node.Spec.Unschedulable = true
	s.node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, TimeAdded: new(ago(age))}}
	s.node.Annotations = map[string]string{
		prefix + "state": "Working", prefix + "desiredDrain": "drain-2", prefix + "lastAppliedDrain": lastDrain,
	}
}

func (s *scene) nodeCheck(status string) {
	s.add(`{apiVersion: remediation.medik8s.io/v1alpha1, kind: NodeHealthCheck, metadata: {name: fence}, spec: {selector: {}}, status: %s}`,
		status)
}

func (s *scene) host(status string) {
	s.machine.Annotations = map[string]string{"metal3.io/BareMetalHost": "ns/rack-1"}
	s.add(`{apiVersion: metal3.io/v1alpha1, kind: BareMetalHost, metadata: {namespace: ns, name: rack-1}, status: %s}`, status)
}

func TestWhatIsNotMatchedIsNotCalledAbsent(t *testing.T) {
	expectSayings(t, map[string]saying{
		"a CSR under another name": {func(s *scene) {
			s.unjoined()
			s.csr("csr-old", toJoin, "dhcp-7", 20*time.Minute)
			s.csr("csr-new", toJoin, "dhcp-7", time.Minute)
		}, []string{`csr-new (for "dhcp-7"`, "!csr-old", "!no CSR", "!certificate approve"}},
		"a CSR that cannot be read": {func(s *scene) {
			s.unjoined()
			s.csr("csr-1", toJoin, "x", time.Minute).Spec.Request = []byte("cleaned")
		}, []string{"csr-1 (for a name that cannot be read)", "!no CSR"}},
		"a Node that came back under another name": {func(s *scene) {
			s.down()
			s.csr("csr-1", toJoin, "localhost", time.Minute)
		}, []string{"unreachable", `csr-1 (for "localhost"`}},
		"a CSR of no Machine": {func(s *scene) { s.csr("csr-1", toJoin, "by-hand", time.Hour) }, []string{"waits for a CSR", "by-hand"}},
		"a Ready Node that is not linked": {func(s *scene) { s.creating(time.Hour); s.node.Name = "rack-1" },
			[]string{"No Node has joined", "the Ready Node rack-1"}},
		"a NodeHealthCheck": {func(s *scene) { s.down(); s.nodeCheck("{}") },
			[]string{"NodeHealthCheck fence covers it", "0/1 NodeHealthCheck fence", "!no MachineHealthCheck covers", "!uncovered-pool"}},
	})
}

func TestProgressIsNoError(t *testing.T) {
	const clone, powerOff = "clone task task-7 has not finished", "powering off vm is in progress, requeuing"
	const stopping = `error when waiting for pod "db-0" terminating: global timeout reached: 20s`
	expectSayings(t, map[string]saying{
		"a clone": {func(s *scene) { s.creating(time.Minute); s.event("FailedCreate", clone) },
			[]string{"NOTICE Being provisioned", clone, "!FailedCreate"}},
		"a clone that never ends": {func(s *scene) { s.creating(time.Hour); s.event("FailedCreate", clone) },
			[]string{"WARNING No Node has joined", clone}},
		"a clone that fails": {func(s *scene) {
			s.creating(time.Minute)
			s.event("FailedCreate", clone)
			s.event("FailedCreate", "the datastore is full")
		}, []string{"cannot create", "the datastore is full"}},
		"a wait for an address": {func(s *scene) {
			s.creating(time.Minute)
			const status = `{"conditions": [{"status": "False", "message": "Waiting on 1 IP address claims to be bound"}]}`
			s.machine.Status.ProviderStatus = &runtime.RawExtension{Raw: []byte(status)}
		}, []string{"NOTICE Being provisioned", "IP address claims"}},
		"a power-off": {func(s *scene) { s.drained(time.Minute); s.event("FailedDelete", powerOff) },
			[]string{"NOTICE Being deleted", powerOff}},
		"a power-off that never ends": {func(s *scene) { s.drained(time.Hour); s.event("FailedDelete", powerOff) },
			[]string{"Deletion is stuck", powerOff}},
		"a pod that takes its time": {func(s *scene) { s.deleting(time.Minute); s.terminatingPod(); s.event("DrainRequeued", stopping) },
			[]string{"NOTICE Being drained"}},
		"a pod that never stops": {func(s *scene) { s.deleting(time.Hour); s.terminatingPod(); s.event("DrainRequeued", stopping) },
			[]string{"Drain is blocked", "example.com/keep", "!webhook"}},
		"a power cycle": {func(s *scene) {
			s.node.Name, s.machine.Annotations = "", map[string]string{"host.metal3.io/external-remediation": ""}
		}, []string{"is being remediated", "on purpose", "!restarting its kubelet"}},
		"fencing": {func(s *scene) { s.down(); s.nodeCheck("{unhealthyNodes: [{name: node-1}]}") },
			[]string{"NodeHealthCheck fence is remediating it", "Ready=Unknown"}},
	})
}

func TestAReadyNodeIsLookedAt(t *testing.T) {
	const fine = "Nothing is stuck"
	expectSayings(t, map[string]saying{
		"an upgrade and a budget": {func(s *scene) { s.updating(10*time.Minute, "uncordon-1"); s.guardedPod() },
			[]string{"Drain is blocked", "pod shop/db-0", "budget shop/db"}},
		"an upgrade that has just begun": {func(s *scene) { s.updating(time.Minute, "uncordon-1"); s.guardedPod() },
			[]string{"NOTICE", "budget shop/db"}},
		"an upgrade with no cause in sight": {func(s *scene) { s.updating(time.Hour, "uncordon-1") },
			[]string{"Drain is blocked", "logs deployment/machine-config-controller"}},
		"an upgrade past its drain": {func(s *scene) { s.updating(time.Hour, "drain-2") }, []string{"NOTICE Node is cordoned"}},
		"a cordon and a budget": {func(s *scene) { s.node.Spec.Unschedulable = true; s.guardedPod() },
			[]string{"NOTICE", "if it is being drained, it waits for pod shop/db-0"}},
		"a serving CSR": {func(s *scene) { s.csr("csr-1", toServe, "node-1", time.Hour) }, []string{"approve csr-1", "logs, exec"}},
		"a renewal":     {func(s *scene) { s.csr("csr-1", toJoin, "node-1", time.Hour) }, []string{"approve csr-1", "!logs, exec"}},
		"a fresh CSR":   {func(s *scene) { s.csr("csr-1", toServe, "node-1", time.Minute) }, []string{fine}},
		"a CSR that a later one has replaced": {func(s *scene) {
			s.csr("csr-1", toServe, "node-1", time.Hour)
			s.csr("csr-2", toServe, "node-1", time.Minute).Status.Conditions = []certificatesv1.CertificateSigningRequestCondition{{Type: "Approved"}}
		}, []string{fine}},
		"the autoscaler's old taint": {func(s *scene) { s.scaledDown(72 * time.Hour) }, []string{"impaired", "3 days", taintScaleDown + "-"}},
		"the autoscaler at work":     {func(s *scene) { s.scaledDown(time.Minute) }, []string{"NOTICE Being drained", "autoscaler"}},
		"two leftover taints": {func(s *scene) { s.taint("medik8s.io/remediation", ""); s.taint(corev1.TaintNodeUnreachable, "") },
			[]string{"taint medik8s.io/remediation", "taint " + corev1.TaintNodeUnreachable}},
		"a taint that reserves it": {func(s *scene) { s.taint("node-role.kubernetes.io/infra", "") }, []string{fine}},
		"a Node with no Machine": {func(s *scene) {
			s.add(`{apiVersion: v1, kind: Node, metadata: {name: by-hand}, status: {conditions: [
				{type: Ready, status: "True"}, {type: DiskPressure, status: "True"}]}}`)
		}, []string{"impaired: Node by-hand", "DiskPressure"}},
	})
}

func TestACauseElsewhereIsPointedAt(t *testing.T) {
	calledMissing := func(providerID string) func(*scene) {
		return func(s *scene) {
			s.machine.Spec.ProviderID, s.node.Spec.ProviderID, s.machine.Status.Phase = &providerID, providerID, new("Failed")
			s.machine.Status.Conditions = []machinev1.Condition{
				{Type: "InstanceExists", Status: "False", Reason: "InstanceMissing", LastTransitionTime: ago(time.Hour)}}
		}
	}
	const failing = "{errorMessage: the BMC refused, provisioning: {state: %s}}"
	expectSayings(t, map[string]saying{
		"a webhook's refusal": {func(s *scene) {
			s.deleting(10 * time.Minute)
			s.pod()
			s.event("DrainRequeued", "error when evicting pods: global timeout reached: 20s")
		}, []string{"Drain is blocked", "shop/db-0", "logs deployment/machine-api-controllers"}},
		"a pod that the drain passes over": {func(s *scene) { s.deleting(time.Minute); s.down(); s.terminatingPod() },
			[]string{"WARNING Node is unreachable", "stuck on Node node-1: pod shop/db-0", "!waits for pod", "!Drain is blocked"}},
		"a host that is not cleaned": {func(s *scene) { s.drained(time.Hour); s.host(fmt.Sprintf(failing, "deprovisioning")) },
			[]string{"cannot delete", "the BMC refused", "describe baremetalhost/rack-1"}},
		"a host that is not provisioned": {func(s *scene) { s.creating(time.Minute); s.host(fmt.Sprintf(failing, "provisioning")) },
			[]string{"cannot create", "the BMC refused"}},
		"a host at work": {func(s *scene) { s.creating(time.Minute); s.host("{provisioning: {state: inspecting}}") },
			[]string{"NOTICE", `"inspecting"`}},
		"an operator's hook": {func(s *scene) {
			s.deleting(time.Hour)
			s.machine.Spec.LifecycleHooks.PreDrain = []machinev1.LifecycleHook{{Name: "Quorum", Owner: "clusteroperator/etcd"}}
		}, []string{"$ oc describe clusteroperator/etcd"}},
		"missing on Azure": {calledMissing("azure:///vm"), []string{"provisioning state is Failed"}},
		"missing on AWS":   {calledMissing("aws:///z/i-1"), []string{"credentials", "!provisioning state"}},
	})
}
