package leader

import (
	"context"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
)

// servers is a cloud that answers by providerID.
type servers map[string]cloud.Instance

func (s servers) Lookup(_ context.Context, ref cloud.Ref) (cloud.Instance, error) {
	return s[ref.ProviderID], nil
}

var (
	deleted = cloud.Instance{State: cloud.Deleted, Detail: "Nova says the compute host deleted the server"}
	active  = cloud.Instance{State: cloud.Exists, Detail: "Nova says the server is ACTIVE"}
)

// silentMachine is Running, with a Node that is unreachable.
func silentMachine(name string) (*machinev1.Machine, *corev1.Node) {
	m, n := lostMachine(name)
	m.Status.Phase = new(machinev1.PhaseRunning)
	return m, n
}

// pass runs every job once a second, with the view caught up. The kubelets of the named Nodes renew their Leases meanwhile.
func (r *rig) pass(d time.Duration, beating ...string) {
	r.t.Helper()
	for range d / time.Second {
		r.clock.Step(time.Second)
		for _, node := range beating {
			r.renew(node)
		}
		r.catchUp()
		for _, j := range r.Jobs {
			keys := j.TakeWoken()
			if j.Sweep != nil {
				keys = append(keys, j.Sweep()...)
			}
			for _, key := range keys {
				j.Run(r.t.Context(), key)
			}
		}
	}
}

func (r *rig) renew(node string) {
	r.must(client.IgnoreAlreadyExists(r.api.Create(r.t.Context(), leaseObject(node))))
	r.merge(leaseObject(node), `{"spec": {"renewTime": "`+r.clock.Now().Format(metav1.RFC3339Micro)+`"}}`)
}

func (r *rig) wantNoAction() {
	r.t.Helper()
	var list v1alpha1.RepairList
	r.must(r.api.List(r.t.Context(), &list))
	for _, repair := range list.Items {
		if repair.Status.Outcome != v1alpha1.OutcomeObserved {
			r.t.Errorf("%s is %s: %q", repair.Spec.Action, repair.Status.Outcome, repair.Spec.Evidence)
		}
	}
}

func TestProofAboutOneInstanceIsNotUsedForTheNext(t *testing.T) {
	m, n := silentMachine("m")
	r := newRig(t, servers{"openstack:///m": deleted, "openstack:///rebuilt": active}, m, n)
	r.merge(policyObject(), `{"spec": {"repair": {"mode": "Observe"}}}`)
	r.pass(time.Minute)

	r.merge(r.machineObject(), `{"spec": {"providerID": "openstack:///rebuilt"}}`)
	r.pass(time.Minute)
	r.must(r.api.Delete(t.Context(), n))
	n = nodeObject()
	n.UID, n.Spec.ProviderID = "rebuilt", "openstack:///rebuilt"
	r.must(r.api.Create(t.Context(), n))
	r.revive()
	r.pass(time.Minute, "m")

	r.merge(policyObject(), `{"spec": {"repair": {"mode": "Act"}}}`)
	r.pass(45 * time.Second)
	r.wantNoAction()
}
