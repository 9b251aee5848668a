package leader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
)

const (
	createRepair  = "create *v1alpha1.Repair"
	patchRepair   = "patch *v1alpha1.Repair"
	deleteMachine = "delete *v1beta1.Machine"
	patchMachine  = "patch *v1beta1.Machine"
	patchNode     = "patch *v1.Node"
)

func lostRig(t *testing.T, more ...client.Object) *rig {
	t.Helper()
	m, n := lostMachine("m")
	return newRig(t, nil, append(more, m, n)...)
}

func stuckRig(t *testing.T) *rig {
	t.Helper()
	m, n := lostMachine("m")
	m.DeletionTimestamp, m.Status.Phase = new(metav1.NewTime(rigStart.Add(-6*time.Minute))), new(machinev1.PhaseDeleting)
	return newRig(t, nil, m, n)
}

func TestTheRecordComesBeforeTheActionAndTheActionOnce(t *testing.T) {
	r := lostRig(t)
	r.run("m")
	r.run("m")
	r.wantWrites(createRepair, deleteMachine, patchRepair)
	r.wantOutcomes(v1alpha1.OutcomeExecuted)
}

func TestTheCordonComesBeforeTheSkip(t *testing.T) {
	r := stuckRig(t)
	r.run("m")
	r.run("m")
	r.wantWrites(createRepair, patchNode, patchMachine, patchRepair)
	m := r.machineObject()
	r.must(r.api.Get(t.Context(), client.ObjectKeyFromObject(m), m))
	if len(m.Annotations) != 1 || len(m.Finalizers) != 1 {
		t.Errorf("the Machine has annotations %v and finalizers %v", m.Annotations, m.Finalizers)
	}
}

func TestASkipRecordsThePodsThatItOverrides(t *testing.T) {
	r := stuckRig(t)
	r.must(r.api.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "vms", Name: "db"}, Spec: corev1.PodSpec{NodeName: "m"}}))
	r.run("m")
	var list v1alpha1.RepairList
	if r.must(r.api.List(t.Context(), &list)); len(list.Items) != 1 || !strings.Contains(decide.Account(list.Items[0].Spec), "vms/db") {
		t.Errorf("got %+v", list.Items)
	}
}

func TestNoRecordNoAction(t *testing.T) {
	r := lostRig(t)
	r.fail(createRepair, errors.New("etcd is full"))
	if v := r.run("m"); v.Reason != decide.ActionFailed || !strings.Contains(v.Message, "etcd is full") {
		t.Errorf("got %+v", v)
	}
	r.wantWrites()
}

func TestLiveFactsOverruleWatchedOnes(t *testing.T) {
	const handsOff = `{"metadata": {"annotations": {"machineguard.io/hands-off": ""}}}`
	check := &machinev1.MachineHealthCheck{ObjectMeta: rigMeta("mhc")}
	for want, change := range map[decide.Reason]func(*rig){
		decide.NoPolicy:    func(r *rig) { r.must(r.api.Delete(t.Context(), policyObject())) },
		decide.Misreported: func(r *rig) { r.revive() },
		decide.PreDrainHook: func(r *rig) {
			r.merge(r.machineObject(), `{"spec": {"lifecycleHooks": {"preDrain": [{"name": "x"}]}}}`)
		},
		decide.HandsOff:       func(r *rig) { r.merge(&machinev1.MachineSet{ObjectMeta: rigMeta("a")}, handsOff) },
		decide.NoMachineSet:   func(r *rig) { r.must(r.api.Delete(t.Context(), &machinev1.MachineSet{ObjectMeta: rigMeta("a")})) },
		decide.NodeNameReused: func(r *rig) { r.merge(nodeObject(), `{"spec": {"providerID": "openstack:///other"}}`) },
		decide.HealthCheckPaused: func(r *rig) {
			r.merge(check.DeepCopy(), `{"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}}`)
		},
	} {
		t.Run(string(want), func(t *testing.T) {
			r := lostRig(t, check.DeepCopy())
			change(r)
			if v := r.run("m"); v.Reason != want {
				t.Errorf("got %+v", v)
			}
			r.wantWrites()
		})
	}
}

func TestALeaseRenewedSinceTheLastReadHolds(t *testing.T) {
	r := lostRig(t)
	r.at("get *v1alpha1.GuardPolicy", func() {
		r.must(r.api.Create(t.Context(), leaseObject("m")))
	})
	if v := r.run("m"); v.Reason != decide.Misreported {
		t.Errorf("got %+v", v)
	}
	r.wantWrites()
}

func TestAnUpgradeThatHasJustBegunHoldsTheSkip(t *testing.T) {
	r := stuckRig(t)
	r.at("get *v1alpha1.GuardPolicy", func() {
		version := &configv1.ClusterVersion{ObjectMeta: metav1.ObjectMeta{Name: "version"}}
		version.Status.Conditions = []configv1.ClusterOperatorStatusCondition{{Type: configv1.OperatorProgressing, Status: configv1.ConditionTrue}}
		r.must(r.api.Create(t.Context(), version))
	})
	if v := r.run("m"); !strings.Contains(v.Message, "upgrading") {
		t.Errorf("got %+v", v)
	}
	r.wantWrites()
}

func TestObserveModeOnlyRecords(t *testing.T) {
	r := lostRig(t)
	r.merge(policyObject(), `{"spec": {"repair": {"mode": "Observe"}}}`)
	r.run("m")
	r.run("m")
	r.wantWrites(createRepair)
	r.wantOutcomes(v1alpha1.OutcomeObserved)
}

func TestNoRecheckIsSentOnAPolicyThatTheWatchHasMissed(t *testing.T) {
	for mode, want := range map[string][]string{"Act": {patchMachine}, "Observe": nil} {
		r := newRig(t, nil)
		m, n := lostMachine("m")
		m.Status.Phase = new(machinev1.PhaseRunning)
		r.must(errors.Join(r.api.Create(t.Context(), m), r.api.Create(t.Context(), n)))
		r.catchUp()
		r.setMode(v1alpha1.RepairMode(mode))
		for range 2 {
			r.clock.Step(evidence.LeaseWindow)
			if r.run("m"); len(r.writes) > 0 {
				break
			}
		}
		r.wantWrites(want...)
	}
}

func TestEveryFailedReadHolds(t *testing.T) {
	for _, kind := range []string{"*v1alpha1.GuardPolicy", "*v1beta1.Machine", "*v1beta1.MachineSet", "*v1.Node", "*v1.Lease", "*v1.ClusterVersion"} {
		r := stuckRig(t)
		r.fail("get "+kind, errors.New("no answer"))
		if v := r.run("m"); v.Reason != decide.ReadFailed {
			t.Errorf("%s: got %+v", kind, v)
		}
		r.wantWrites()
	}
}

func TestChangesAfterTheRecordStopTheAction(t *testing.T) {
	relabel := func(r *rig) { r.merge(r.machineObject(), `{"metadata": {"labels": {"x": "y"}}}`) }
	for _, tc := range []struct {
		name   string
		rig    *rig
		at     string
		change func(*rig)
		writes []string
	}{
		{"the Node comes back", lostRig(t), createRepair, func(r *rig) { r.revive() }, nil},
		{"the Machine changes", lostRig(t), deleteMachine, relabel, nil},
		{"the Node comes back at the cordon", stuckRig(t), patchNode, func(r *rig) { r.revive() }, nil},
		{"the Machine changes at the skip", stuckRig(t), patchMachine, relabel, []string{patchNode}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := tc.rig
			r.t = t
			r.at(tc.at, func() { tc.change(r) })
			r.run("m")
			r.wantWrites(slices.Concat([]string{createRepair}, tc.writes, []string{patchRepair})...)
			r.wantOutcomes(v1alpha1.OutcomeAbandoned)
		})
	}
}

func TestARefusalIsReportedAndRetried(t *testing.T) {
	r := lostRig(t)
	r.fail(deleteMachine, apierrors.NewForbidden(schema.GroupResource{}, "m", errors.New("a webhook said no")))
	if v := r.run("m"); v.Reason != decide.ActionFailed || !strings.Contains(v.Message, "a webhook said no") {
		t.Errorf("got %+v", v)
	}
	r.fail("", nil)
	r.run("m")
	r.wantOutcomes(v1alpha1.OutcomeAbandoned)
	r.clock.Step(time.Second)
	r.run("m")
	r.wantOutcomes(v1alpha1.OutcomeExecuted)
}

func TestALostReplyStaysPendingUntilARead(t *testing.T) {
	r := lostRig(t)
	r.fail(deleteMachine, context.DeadlineExceeded)
	r.run("m")
	r.step("repair")
	r.wantOutcomes(v1alpha1.OutcomePending)
	r.must(r.api.Delete(t.Context(), r.machineObject()))
	r.step("repair")
	r.wantOutcomes(v1alpha1.OutcomeExecuted)
}

func TestWorkersTogetherKeepTheLimitAndWaitForNoLock(t *testing.T) {
	const atOnce, limit = 16, 3
	var objects []client.Object
	for i := range atOnce {
		m, n := lostMachine(fmt.Sprint("m", i))
		objects = append(objects, m, n)
	}
	r := newRig(t, nil, objects...)
	// No record is written until every worker is either writing its own or held.
	var arrived, running sync.WaitGroup
	arrived.Add(atOnce)
	r.before = func(call string) error {
		if call == createRepair {
			arrived.Done()
			arrived.Wait()
		}
		return nil
	}
	for i := range atOnce {
		running.Go(func() {
			if r.run(fmt.Sprint("m", i)).Reason == decide.InFlight {
				arrived.Done()
			}
		})
	}
	running.Wait()
	r.wantOutcomes(slices.Repeat([]v1alpha1.RepairOutcome{v1alpha1.OutcomeExecuted}, limit)...)
}

type cloudFunc func(context.Context) (cloud.Instance, error)

func (f cloudFunc) Lookup(ctx context.Context, _ cloud.Ref) (cloud.Instance, error) { return f(ctx) }

func TestACloudThatHangsDelaysARepairByAMinuteFromTheCall(t *testing.T) {
	m, n := lostMachine("m")
	called := make(chan struct{})
	r := newRig(t, cloudFunc(func(ctx context.Context) (cloud.Instance, error) {
		close(called)
		<-ctx.Done()
		return cloud.Instance{}, ctx.Err()
	}), m, n)
	r.clock.Step(5 * time.Minute)
	if v := r.run("m"); v.Reason != decide.Confirming {
		t.Errorf("while the call is queued: got %+v", v)
	}
	go r.job("cloud").Run(t.Context(), "Machine/m")
	<-called
	if v := r.run("m"); v.Reason != decide.Confirming || !v.Revisit.Equal(r.clock.Now().Add(time.Minute)) {
		t.Errorf("got %+v", v)
	}
	r.wantWrites()
	r.clock.Step(time.Minute)
	r.run("m")
	r.wantOutcomes(v1alpha1.OutcomeExecuted)
}

func TestWithProofAListOfPodsThatHangsCostsOnlyItsDetail(t *testing.T) {
	r := stuckRig(t)
	r.cloud = unswitched{servers{"openstack:///m": deleted}, t}
	r.merge(policyObject(), `{"spec": {"repair": {"release": "Never"}}}`)
	r.api = interceptor.NewClient(r.api, interceptor.Funcs{
		List: func(ctx context.Context, c client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
			if _, pods := list.(*corev1.PodList); pods {
				<-ctx.Done()
			}
			return errors.Join(ctx.Err(), c.List(ctx, list, options...))
		},
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
			return cmp.Or(ctx.Err(), c.Get(ctx, key, o))
		},
	})
	r.restart()
	r.pass(evidence.LeaseWindow + 3*time.Second)
	r.wantDone(v1alpha1.ActionSkipDrain)
}

func TestASkipIsWithdrawnWhenTheNodeReturns(t *testing.T) {
	r := stuckRig(t)
	r.run("m")
	r.revive()
	r.catchUp()
	if v := r.run("m"); v.Reason != decide.Draining {
		t.Errorf("got %+v", v)
	}
	m := r.machineObject()
	if r.must(r.api.Get(t.Context(), client.ObjectKeyFromObject(m), m)); len(m.Annotations) > 0 {
		t.Errorf("the Machine still has %v", m.Annotations)
	}
	r.wantOutcomes(v1alpha1.OutcomeAbandoned)
}

func TestTheAutoscalersOwnTimeIsRead(t *testing.T) {
	m, _ := lostMachine("m")
	m.Status.NodeRef, m.Spec.ProviderID = nil, nil
	autoscaler := &unstructured.Unstructured{}
	if err := autoscaler.UnmarshalJSON([]byte(`{"apiVersion": "autoscaling.openshift.io/v1", "kind": "ClusterAutoscaler",
		"metadata": {"name": "default"}, "spec": {"maxNodeProvisionTime": "2h"}}`)); err != nil {
		t.Fatal(err)
	}
	r := newRig(t, nil, m, autoscaler)
	const prefix = "machine.openshift.io/cluster-api-autoscaler-node-group-"
	r.merge(&machinev1.MachineSet{ObjectMeta: rigMeta("a")}, `{"metadata": {"annotations": {"`+prefix+`min-size": "0", "`+prefix+`max-size": "3"}}}`)
	if v := r.run("m"); v.Reason != decide.Autoscaler || !v.Until.Equal(longAgo.Add(2*time.Hour+5*time.Minute)) {
		t.Errorf("got %+v", v)
	}
}

func TestACloudErrorLeavesTheLastAnswerStanding(t *testing.T) {
	var err error
	m, n := lostMachine("m")
	m.Status.Phase = new(machinev1.PhaseRunning)
	r := newRig(t, cloudFunc(func(context.Context) (cloud.Instance, error) {
		return cloud.Instance{State: cloud.Exists, Detail: "it is running"}, err
	}), m, n)
	var v decide.Verdict
	for _, err = range []error{nil, errors.New("503")} {
		r.job("cloud").Run(t.Context(), "Machine/m")
		v = r.run("m")
	}
	if !strings.Contains(v.Message, "it is running; asking the cloud failed: 503") {
		t.Errorf("got %+v", v)
	}
}
