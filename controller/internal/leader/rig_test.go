package leader

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	corev1ac "k8s.io/client-go/applyconfigurations/core/v1"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cluster"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/watch"
)

// rig runs the jobs by hand, on a fake clock and a view that never catches up, to place changes at exact points between its calls.
// The end-to-end tests cover the same steps on a real API server.
type rig struct {
	*Leader
	t     *testing.T
	clock *clocktesting.FakeClock
	view  *fleet.View
	sent  *record.FakeRecorder
	// api is the cluster, seen without the leader's hooks.
	api   client.WithWatch
	store clienttesting.ObjectTracker
	cloud cloud.Cloud
	// before runs ahead of each of the leader's calls, named like "delete *v1beta1.Machine", and may fail it.
	before func(call string) error

	mu      sync.Mutex
	writes  []string
	audited []*audit.Record
}

const rigNamespace = "machines"

var (
	// rigStart is in the past, because the fake API server dates a deletion by the wall clock.
	rigStart = time.Date(2020, 1, 2, 12, 0, 0, 0, time.UTC)
	longAgo  = metav1.NewTime(rigStart.Add(-time.Hour))
)

func rigMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: rigNamespace, Name: name, UID: types.UID(name), CreationTimestamp: longAgo, Labels: map[string]string{"pool": "a"}}
}

// lostMachine is Failed, with a Node that is down.
func lostMachine(name string) (*machinev1.Machine, *corev1.Node) {
	id := "openstack:///" + name
	m := &machinev1.Machine{ObjectMeta: rigMeta(name)}
	m.Labels[machinev1.MachineClusterIDLabel], m.Finalizers = "c", []string{machinev1.MachineFinalizer}
	m.OwnerReferences = []metav1.OwnerReference{{Kind: "MachineSet", Name: "a", UID: "a", Controller: new(true)}}
	m.Spec.ProviderID, m.Spec.ProviderSpec.Value = &id, &runtime.RawExtension{Raw: []byte("{}")}
	m.Status.Phase, m.Status.NodeRef, m.Status.LastUpdated = new(machinev1.PhaseFailed), &corev1.ObjectReference{Name: name}, &longAgo
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name)}, Spec: corev1.NodeSpec{ProviderID: id}}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: longAgo}}
	return m, n
}

func newRig(t *testing.T, reader cloud.Reader, objects ...client.Object) *rig {
	t.Helper()
	r := &rig{t: t, clock: clocktesting.NewFakeClock(rigStart), sent: record.NewFakeRecorder(1000), before: func(string) error { return nil }}
	scheme := runtime.NewScheme()
	for _, add := range []func(*runtime.Scheme) error{corev1.AddToScheme, storagev1.AddToScheme, policyv1.AddToScheme, coordinationv1.AddToScheme, machinev1.Install, configv1.Install, v1alpha1.AddToScheme} {
		r.must(add(scheme))
	}
	set := &machinev1.MachineSet{ObjectMeta: rigMeta("a")}
	set.Spec.Selector.MatchLabels, set.Spec.Template.Labels = set.Labels, set.Labels
	policy := policyObject()
	policy.Spec.Repair.Storm.MinNodes = new(int32(100))
	if reader != nil {
		r.cloud = unswitched{reader, t}
	}
	r.store = clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
	r.api = fake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(r.store).WithGlobalResourceVersionCounter().WithStatusSubresource(policy).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(o client.Object) []string { return []string{o.(*corev1.Pod).Spec.NodeName} }).
		WithIndex(&corev1.ConfigMap{}, "metadata.name", func(o client.Object) []string { return []string{o.GetName()} }).
		WithObjects(append(objects, set, policy)...).Build()
	r.start()
	// A first look, so that the next finds each Lease unchanged and repair.delay over.
	for _, name := range r.job("machine").Sweep() {
		r.run(name)
	}
	r.clock.Step(evidence.LeaseWindow)
	return r
}

// start trusts the timestamps that are there already, as if it had seen them come.
func (r *rig) start() {
	facts, err := watch.Load(r.t.Context(), r.api, rigNamespace)
	r.must(err)
	facts.DateBy(r.clock)
	r.view = fleet.NewView(facts)
	r.Leader = New(Parts{
		API: cluster.New(r.hooked(r.api), rigNamespace), View: r.view, Cloud: r.cloud, Events: r.sent, Clock: r.clock, Namespace: rigNamespace,
		Audit: func(line *audit.Record) { r.audited = append(r.audited, line) },
	})
	r.must(r.TakeOver(r.t.Context()))
}

func (r *rig) job(name string) *job.Job {
	return r.Jobs[slices.IndexFunc(r.Jobs, func(j *job.Job) bool { return j.Name == name })]
}

// step runs a job that has one key.
func (r *rig) step(name string) {
	r.clock.Step(time.Second)
	r.job(name).Run(r.t.Context(), name)
}

func (r *rig) machineObject() *machinev1.Machine {
	return &machinev1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: rigNamespace, Name: "m"}}
}

// catchUp gives the view the objects as they are now.
func (r *rig) catchUp() {
	live, err := watch.Load(r.t.Context(), r.api, rigNamespace)
	r.must(err)
	r.view.Write(func(f *fleet.Fleet) {
		f.Machines.Replace(fleet.Listing[*fleet.Machine]{Rows: live.Machines.Sorted()}, f.Machines.Snapshot())
		f.Nodes.Replace(fleet.Listing[*fleet.Node]{Rows: live.Nodes.Sorted()}, f.Nodes.Snapshot())
		f.Sets.Replace(fleet.Listing[*fleet.MachineSet]{Rows: live.Sets.Sorted()}, f.Sets.Snapshot())
		f.Policies.Replace(fleet.Listing[*fleet.Policy]{Rows: live.Policies.Sorted()}, f.Policies.Snapshot())
		f.States.Replace(fleet.Listing[*fleet.StoredState]{Rows: live.States.Sorted()}, f.States.Snapshot())
	})
}

func policyObject() *v1alpha1.GuardPolicy {
	return &v1alpha1.GuardPolicy{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.PolicyName}}
}

func nodeObject() *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "m"}}
}

func leaseObject(node string) *coordinationv1.Lease {
	return &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: corev1.NamespaceNodeLease, Name: node}}
}

func (r *rig) hooked(api client.WithWatch) client.Client {
	call := func(verb string, object client.Object, do func() error) error {
		name := fmt.Sprintf("%s %T", verb, object)
		if err := r.before(name); err != nil {
			return err
		}
		err := do()
		if err == nil && verb != "get" {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.writes = append(r.writes, name)
		}
		return err
	}
	return interceptor.NewClient(api, interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, o client.Object, opts ...client.GetOption) error {
			return call("get", o, func() error { return c.Get(ctx, key, o, opts...) })
		},
		Create: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.CreateOption) error {
			if review, ok := o.(*authorizationv1.SelfSubjectAccessReview); ok {
				review.Status.Allowed = true
				return nil
			}
			o.SetCreationTimestamp(metav1.NewTime(r.clock.Now()))
			return call("create", o, func() error { return c.Create(ctx, o, opts...) })
		},
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, p client.Patch, opts ...client.PatchOption) error {
			return call("patch", o, func() error { return c.Patch(ctx, o, p, opts...) })
		},
		Apply: func(ctx context.Context, c client.WithWatch, o runtime.ApplyConfiguration, _ ...client.ApplyOption) error {
			if err := r.before(applyState); err != nil {
				return err
			}
			return apply(ctx, c, o.(*corev1ac.ConfigMapApplyConfiguration))
		},
		Delete: func(ctx context.Context, c client.WithWatch, o client.Object, opts ...client.DeleteOption) error {
			// A dead Node's pod goes whatever its status has become.
			_, isPod := o.(*corev1.Pod)
			if p := (&client.DeleteOptions{}).ApplyOptions(opts).Preconditions; p == nil || p.UID == nil || p.ResourceVersion == nil && !isPod {
				r.t.Errorf("%s is deleted without its preconditions", o.GetName())
			}
			return call("delete", o, func() error { return c.Delete(ctx, o, opts...) })
		},
	})
}

const applyState = "apply the State"

// apply does as a real API server: it creates what does not exist, and otherwise keeps to a resourceVersion that is given.
func apply(ctx context.Context, c client.Client, wanted *corev1ac.ConfigMapApplyConfiguration) error {
	stored := stateObject()
	err := c.Get(ctx, client.ObjectKeyFromObject(stored), stored)
	stored.Data = wanted.Data
	if apierrors.IsNotFound(err) {
		err = c.Create(ctx, stored)
	} else if err == nil {
		stored.ResourceVersion = ptr.Deref(wanted.ResourceVersion, stored.ResourceVersion)
		err = c.Update(ctx, stored)
	}
	wanted.ResourceVersion = &stored.ResourceVersion
	return err
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// at makes something happen just before the first call of a name.
func (r *rig) at(call string, do func()) {
	var once sync.Once
	r.before = func(name string) error {
		if name == call {
			once.Do(do)
		}
		return nil
	}
}

// fail makes every call of a name fail.
func (r *rig) fail(call string, err error) {
	r.before = func(name string) error {
		if name == call {
			return err
		}
		return nil
	}
}

func (r *rig) merge(object client.Object, patch string) {
	r.must(r.api.Patch(r.t.Context(), object, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (r *rig) revive() {
	patch := client.RawPatch(types.MergePatchType, []byte(`{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}`))
	r.must(r.api.Status().Patch(r.t.Context(), nodeObject(), patch))
}

func (r *rig) run(name string) decide.Verdict {
	r.job("machine").Run(r.t.Context(), name)
	return r.Verdicts.Get(fleet.KindMachine, name)
}

func (r *rig) wantWrites(want ...string) {
	r.t.Helper()
	if !slices.Equal(r.writes, want) {
		r.t.Errorf("wrote %q, want %q", r.writes, want)
	}
}

func (r *rig) wantOutcomes(want ...v1alpha1.RepairOutcome) {
	r.t.Helper()
	var list v1alpha1.RepairList
	r.must(r.api.List(r.t.Context(), &list))
	var got []v1alpha1.RepairOutcome
	for _, repair := range list.Items {
		got = append(got, repair.Status.Outcome)
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("the Repairs are %v, want %v", got, want)
	}
}
