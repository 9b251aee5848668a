package e2e

import (
	"errors"
	"fmt"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/test/sandbox"
)

const excludeDraining = "machine.openshift.io/exclude-node-draining"

func (r repairRig) patchStatus(kind, name, status string) {
	r.t.Helper()
	r.oc("patch", kind, name, "--subresource=status", "--type=merge", "-p", `{"status": `+status+`}`)
}

// apply takes a manifest that no Go type of ours has touched.
func (r repairRig) apply(manifest string, args ...any) {
	r.t.Helper()
	r.must(r.OC(r.t.Context(), fmt.Sprintf(manifest, args...), "apply", "-f", "-").Err())
}

func (r repairRig) annotated(name, key string, want bool) {
	r.t.Helper()
	sandbox.Eventually(r.t, fmt.Sprintf("%s on %s to be %t", key, name, want), func() error {
		if m := r.machine(name); metav1.HasAnnotation(m.ObjectMeta, key) != want {
			return fmt.Errorf("it has %v", m.Annotations)
		}
		return nil
	})
}

// kept fails if the cloud has destroyed the instance of a Machine.
func (r repairRig) kept(machines ...machinev1.Machine) {
	r.t.Helper()
	for _, m := range machines {
		if _, err := r.Sim.Get(r.t.Context(), *m.Spec.ProviderID); err != nil {
			r.t.Errorf("the instance of %s: %v", m.Name, err)
		}
	}
}

func TestAMachineThatFailedOtherwiseAndServedIsKeptThroughAReboot(t *testing.T) {
	r := sharedRepairRig(t)
	m := r.pool(sandbox.Pool{Name: "served"})[0]
	r.patchStatus("machine", m.Name, fmt.Sprintf(`{"phase": "Failed", "errorReason": "InvalidConfiguration", "lastUpdated": %q}`,
		time.Now().Add(-3*time.Minute).UTC().Format(time.RFC3339)))
	r.must(r.StopKubelet(m.Name))
	r.must(r.WaitForNode(t.Context(), m.Name, corev1.ConditionUnknown))
	r.leftAlone(evidence.LeaseWindow+settleTime, m.Name)
	r.held(m.Name, decide.Misreported)
	r.kept(m)
}

func TestAMachineWhoseNameANodeHasIsKept(t *testing.T) {
	r := sharedRepairRig(t)
	pool := sandbox.Pool{Name: "unlinked", Replicas: 1, SetAnnotations: map[string]string{v1alpha1.AnnotationHandsOff: ""}}
	r.Sim.SetCapacity(pool.Name, false)
	name := r.firstMachine(pool)
	r.held(name, decide.HandsOff)
	node := nodeNamed(name)
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}
	r.must(r.Client.Create(t.Context(), node))
	r.oc("annotate", "machineset", pool.Name, v1alpha1.AnnotationHandsOff+"-")
	r.leftAlone(settleTime, name)
	r.mentions(r.held(name, decide.NodeNameReused), "may have joined")
}

func TestAStoppedInstanceIsNotRechecked(t *testing.T) {
	r := sharedRepairRig(t)
	m := r.pool(sandbox.Pool{Name: "shutoff"})[0]
	r.must(r.Sim.SetState(*m.Spec.ProviderID, sandbox.StateShutoff))
	r.held(m.Name, decide.NotKnownLost)
	r.Misreport(m.Name, true)
	r.leftAlone(15*time.Second+settleTime, m.Name)
	if now := r.machine(m.Name); sandbox.Phase(now) != machinev1.PhaseRunning || now.Annotations[v1alpha1.AnnotationRecheck] != "" {
		t.Errorf("it is %s, with %v", sandbox.Phase(now), now.Annotations)
	}
	r.kept(m)
}

// stallPolicy keeps the stock controllers from writing one Machine's status, as if they were not running.
const stallPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: stall}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [machine.openshift.io], apiVersions: ["*"], operations: [UPDATE], resources: [machines/status], resourceNames: [%s]}]
  validations: [{expression: "false"}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: stall}
spec: {policyName: stall, validationActions: [Deny]}
`

func TestASkipIsWithdrawnWhenTheNodeReturnsFirst(t *testing.T) {
	r := sharedRepairRig(t)
	m := r.pool(sandbox.Pool{Name: "withdrawn"})[0]
	_, err := r.AddPod(t.Context(), sandbox.Workload{Name: "withdrawn", Node: m.Name, VM: true, ToleratesLostNode: true})
	r.must(err)
	r.must(r.StopKubelet(m.Name))
	r.must(r.Client.Delete(t.Context(), &m))
	_, err = r.WaitForPhase(t.Context(), m.Name, machinev1.PhaseDeleting)
	r.must(err)
	r.apply(stallPolicy, m.Name)
	r.executed(m.Name, v1alpha1.ActionSkipDrain)

	r.must(r.StartKubelet(m.Name))
	r.must(r.WaitForNode(t.Context(), m.Name, corev1.ConditionTrue))
	r.annotated(m.Name, excludeDraining, false)
	r.oc("delete", "validatingadmissionpolicybinding", "stall")
	sandbox.Consistently(t, settleTime, "the protected pod runs", func() error {
		_, err := r.RunningPod(t.Context(), "withdrawn")
		return errors.Join(err, r.Touch(t.Context(), m.Name))
	})
	r.kept(m)
	if repair := r.repairs(m.Name)[0]; repair.Status.Outcome != v1alpha1.OutcomeAbandoned {
		t.Errorf("the record says %+v", repair.Status)
	}
}

func TestAnAbandonedRepairIsNoEvidenceAgainstANode(t *testing.T) {
	r := sharedRepairRig(t)
	node := nodeNamed("stranger")
	node.Spec.ProviderID = "openstack:///stranger"
	long := metav1.NewTime(time.Now().Add(-time.Hour))
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: long, LastHeartbeatTime: long}}
	r.must(r.Client.Create(t.Context(), node))
	r.apply(`{apiVersion: machineguard.io/v1alpha1, kind: Repair, metadata: {name: stranger}, status: {outcome: Abandoned},
 spec: {action: DeleteMachine, reason: MachineFailed, machine: {name: none}, node: {name: stranger, uid: %q}, providerID: "openstack:///stranger", instanceMissing: true}}`, node.UID)
	sandbox.Consistently(t, evidence.LeaseWindow+settleTime, "the Node stays", func() error {
		_, err := r.Node(t.Context(), node.Name)
		return err
	})
}

func TestAStormOutlastsItsReplacementsAndItsLeader(t *testing.T) {
	r := privateRepairRig(t, sandbox.Options{})
	machines := r.pool(sandbox.Pool{Name: "zone", Replicas: 6})
	r.must(r.Client.Create(t.Context(), sandbox.HealthCheck("zone", "50%", 5*time.Second)))
	cutOff, names := machines[:3], []string{}
	for _, m := range cutOff {
		_, err := r.AddPod(t.Context(), sandbox.Workload{Name: m.Name, Node: m.Name, VM: true, ToleratesLostNode: true})
		r.must(err)
		names = append(names, m.Name)
	}
	// The guard would refuse the check's deletions in a storm, and it is their drains that are tested.
	policy := quickPolicy()
	policy.Repair.HealthCheckDeletes = v1alpha1.DeletesAllow
	leader := r.guard(policy, alone)
	for _, name := range names {
		r.must(r.StopKubelet(name))
	}
	for _, name := range names {
		_, err := r.WaitForPhase(t.Context(), name, machinev1.PhaseDeleting)
		r.must(err)
	}
	// With these, three lost are no storm by any count of the moment.
	r.must(r.Scale(t.Context(), "zone", 9))
	r.leftAlone(20*time.Second+settleTime, names...)
	leader.Kill()
	r.replica(alone)
	r.leftAlone(evidence.LeaseWindow+settleTime, names...)
	r.mentions(r.held(names[0], decide.Storm), "3 of the 6 workers")
	r.kept(cutOff...)
}
