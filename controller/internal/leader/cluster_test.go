package leader

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cluster"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/deleteguard"
	"github.com/machineguard/machineguard/internal/fleet"
)

// These play the rest of the cluster for the rig.

// unswitched is a cloud that no test here may ask to switch anything, since none sets fenceAfter.
type unswitched struct {
	cloud.Reader
	t *testing.T
}

func (u unswitched) SwitchOff(_ context.Context, ref cloud.Ref) error {
	u.t.Errorf("%s was to be switched", ref.ProviderID)
	return cloud.ErrRefused
}

func (u unswitched) SwitchOn(ctx context.Context, ref cloud.Ref) error { return u.SwitchOff(ctx, ref) }

// servers is a cloud that answers by providerID.
type servers map[string]cloud.Instance

func (s servers) Lookup(_ context.Context, ref cloud.Ref) (cloud.Instance, error) {
	if s[ref.ProviderID] == noAnswer {
		return noAnswer, errors.New("503")
	}
	return s[ref.ProviderID], nil
}

var (
	noAnswer cloud.Instance
	deleted  = cloud.Instance{State: cloud.Deleted, Detail: "Nova says the compute host deleted the server"}
	active   = cloud.Instance{State: cloud.Exists, Detail: "Nova says the server is ACTIVE"}
	shutoff  = cloud.Instance{State: cloud.Exists, Stopped: true, Detail: "Nova says the server is SHUTOFF"}
)

// silentMachine is Running, with a Node that is unreachable.
func silentMachine(name string) (*machinev1.Machine, *corev1.Node) {
	m, n := lostMachine(name)
	m.Status.Phase = new(machinev1.PhaseRunning)
	return m, n
}

// pass runs every job again and again, with the view caught up. The kubelets of the named Nodes renew their Leases meanwhile.
func (r *rig) pass(d time.Duration, beating ...string) {
	r.t.Helper()
	for began := r.clock.Now(); d > 0; {
		// Once a second at first and at the end, where it matters.
		step := time.Second
		if r.clock.Since(began) > 20*time.Second && d > 20*time.Second {
			step = max(10*time.Second, d/10).Truncate(time.Second)
		}
		r.clock.Step(step)
		d -= step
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

// workers are healthy Machines with their Nodes.
func workers(names ...string) (objects []client.Object) {
	for _, name := range names {
		m, n := silentMachine(name)
		n.Status.Conditions[0].Status = corev1.ConditionTrue
		objects = append(objects, m, n)
	}
	return objects
}

func machineNamed(name string) *machinev1.Machine {
	return &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: rigNamespace, Name: name}}
}

func nodeNamed(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

// stamp is the time on a clock that is ahead of ours by some.
func (r *rig) stamp(ahead time.Duration) string { return r.clock.Now().Add(ahead).Format(time.RFC3339) }

func (r *rig) setReady(node string, status corev1.ConditionStatus, ahead time.Duration) {
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", "status": %q, "lastTransitionTime": %q}]}}`, status, r.stamp(ahead))
	r.must(r.api.Status().Patch(r.t.Context(), nodeNamed(node), client.RawPatch(types.MergePatchType, patch)))
}

func (r *rig) callMissing(machine string, ahead time.Duration) {
	r.merge(machineNamed(machine), fmt.Sprintf(`{"status": {"phase": "Failed", "lastUpdated": %q, "conditions": [
		{"type": "InstanceExists", "status": "False", "reason": "InstanceMissing", "lastTransitionTime": %[1]q}]}}`, r.stamp(ahead)))
}

// addDeleting adds a Machine whose drain hangs on a silent Node. The fake API server would date a
// deletion by the wall clock, so the Machine is put straight into its store.
func (r *rig) addDeleting(name string, ahead time.Duration) {
	m, n := silentMachine(name)
	since := metav1.NewTime(r.clock.Now().Add(ahead))
	m.DeletionTimestamp, m.Status.Phase, m.ResourceVersion = &since, new(machinev1.PhaseDeleting), "1"
	n.Status.Conditions[0].LastTransitionTime = since
	r.must(errors.Join(r.store.Add(m), r.api.Create(r.t.Context(), n)))
}

// restart puts a new leader in place of the last, with a view of its own. It returns the last.
func (r *rig) restart() *rig {
	old := &rig{Leader: r.Leader, t: r.t, clock: r.clock, view: r.view, api: r.api}
	r.start()
	return old
}

// refusal is the delete guard's answer to a health check.
func (r *rig) refusal() string {
	api := cluster.New(r.api, rigNamespace)
	m, err := api.Machine(r.t.Context(), "m")
	r.must(err)
	refusal, err := (&deleteguard.Guard{API: api, View: r.view, Clock: r.clock}).Judge(r.t.Context(), m, true)
	r.must(err)
	return refusal.Rule
}

func (r *rig) done(action v1alpha1.RepairAction) *v1alpha1.Repair {
	var list v1alpha1.RepairList
	r.must(r.api.List(r.t.Context(), &list))
	for _, repair := range list.Items {
		if repair.Spec.Action == action && repair.Status.Outcome == v1alpha1.OutcomeExecuted {
			return &repair
		}
	}
	return nil
}

func (r *rig) wantDone(action v1alpha1.RepairAction) {
	r.t.Helper()
	if r.done(action) == nil {
		holds, _ := r.Verdicts.Summary()
		r.t.Errorf("%s was not done, and the holds are %+v", action, holds)
	}
}

func (r *rig) wantHold(reason decide.Reason) {
	r.t.Helper()
	if v := r.Verdicts.Get(fleet.KindMachine, "m"); v.State != decide.Held || v.Reason != reason {
		r.t.Errorf("it is %s (%s): %s; want the hold %s", v.State, v.Reason, v.Message, reason)
	}
}

func (r *rig) wantEvent(prefix string) {
	r.t.Helper()
	var seen []string
	for len(r.sent.Events) > 0 {
		seen = append(seen, <-r.sent.Events)
	}
	if !slices.ContainsFunc(seen, func(event string) bool { return strings.HasPrefix(event, prefix) }) {
		r.t.Errorf("no Event %q among %q", prefix, seen)
	}
}

func (r *rig) setMode(mode v1alpha1.RepairMode) {
	r.merge(policyObject(), `{"spec": {"repair": {"mode": "`+string(mode)+`"}}}`)
}
