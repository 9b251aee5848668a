package webhook

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/deleteguard"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

// liveCluster answers the guard's live reads. The one that is named in failing fails, with busy if that is set.
type liveCluster struct {
	set      *fleet.MachineSet
	node     *fleet.Node
	machines int
	marked   []string
	failing  string
	busy     error
	created  []*fleet.Repair
}

func (c *liveCluster) fail(call string) error {
	if c.failing == call {
		return cmp.Or(c.busy, errors.New("no answer"))
	}
	return nil
}

func (c *liveCluster) Policy(context.Context) (*fleet.Policy, error) { return nil, c.fail("policy") }

func (c *liveCluster) MachineSet(context.Context, string) (*fleet.MachineSet, error) {
	return c.set, c.fail("set")
}

func (c *liveCluster) CountMachines(context.Context, *fleet.MachineSet) (int, []string, error) {
	return c.machines, c.marked, c.fail("machines")
}

func (c *liveCluster) Node(context.Context, string) (*fleet.Node, error) {
	return c.node, c.fail("node")
}
func (*liveCluster) DeleteRepair(context.Context, fleet.Meta) error { return nil }

func (*liveCluster) Repairs(context.Context) (fleet.Listing[*fleet.Repair], error) {
	return fleet.Listing[*fleet.Repair]{}, nil
}

func (c *liveCluster) CreateRepair(_ context.Context, r *fleet.Repair) (*fleet.Repair, error) {
	c.created = append(c.created, r)
	return r, c.fail("record")
}

type deleteRig struct {
	*liveCluster
	hook    *hook
	request admission.Request
	fleet   *fleet.Fleet
	lines   []*audit.Record
}

func nodeThatIs(ready string) *fleet.Node {
	n := &fleet.Node{Meta: fleet.Meta{Name: "m"}, ProviderID: "x://m", Conditions: []fleet.Condition{{Type: "Ready", Status: "True", Since: time.Now()}}}
	if ready == "down" {
		n.Conditions[0].Status = "Unknown"
	}
	return n
}

// newDeleteRig has the stock controller delete a Machine that the provider calls missing, while its Node is alive.
func newDeleteRig() *deleteRig {
	set := &fleet.MachineSet{Meta: fleet.Meta{Name: "a", UID: "a"}, Replicas: 2}
	r := &deleteRig{liveCluster: &liveCluster{set: set, node: nodeThatIs("alive"), machines: 2}, fleet: fleet.New()}
	r.fleet.Sets.Put(set)
	r.fleet.Nodes.Put(r.node)
	r.fleet.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: "mhc"}, Check: policies.Parse([]byte(`{"spec": {}}`))})
	r.request = request("m", "", `{"metadata": {"name": "m", "creationTimestamp": "2020-01-01T00:00:00Z",
		"ownerReferences": [{"kind": "MachineSet", "name": "a", "uid": "a", "controller": true}]},
		"spec": {"providerID": "x://m"}, "status": {"phase": "Failed", "nodeRef": {"name": "m"}, "conditions": [
		{"type": "InstanceExists", "status": "False", "reason": "InstanceMissing", "lastTransitionTime": "`+time.Now().Format(time.RFC3339)+`"}]}}`)
	r.request.Operation, r.request.UserInfo.Username = admissionv1.Delete, stockUser
	guard := &deleteguard.Guard{API: r.liveCluster, View: fleet.NewView(r.fleet), Clock: clock.RealClock{}}
	r.hook = newDeleteHook(guard, func(line *audit.Record) { r.lines = append(r.lines, line) })
	return r
}

func TestARefusedDeleteSaysWhyAndIsAuditedOnce(t *testing.T) {
	r := newDeleteRig()
	for range 100 {
		got := r.hook.Handle(t.Context(), r.request)
		if got.Allowed || !strings.Contains(got.Result.Message, "Node m is alive") || !strings.Contains(got.Result.Message, "oc -n machines delete machine m") {
			t.Fatalf("got %+v", got.Result)
		}
	}
	if len(r.lines) != 1 || r.lines[0].Rules() != "delete-node-alive" || len(r.created) > 0 {
		t.Errorf("there are the audit lines %+v and the Repairs %+v", r.lines, r.created)
	}
}

func TestDeletesThatAreLetThrough(t *testing.T) {
	dies := func(r *deleteRig) { r.node = nodeThatIs("down") }
	for name, tc := range map[string]struct {
		change          func(*deleteRig)
		recorded, lines int
	}{
		"by a person":                       {func(r *deleteRig) { r.request.UserInfo.Username = "ann" }, 0, 0},
		"a scale-down":                      {func(r *deleteRig) { r.machines = 3 }, 0, 0},
		"the Machine cannot be decoded":     {func(r *deleteRig) { r.request.OldObject.Raw = []byte("7") }, 0, 0},
		"a death that the watch has missed": {dies, 1, 0},
		"a death that cannot be recorded":   {func(r *deleteRig) { dies(r); r.failing = "record" }, 1, 0},
		"a dry run":                         {func(r *deleteRig) { dies(r); r.request.DryRun = new(true) }, 0, 0},
		"in a first rollout": {func(r *deleteRig) {
			r.fleet.Policies.Put(&fleet.Policy{Meta: fleet.Meta{Name: v1alpha1.PolicyName},
				Config: config.Resolve(v1alpha1.GuardPolicySpec{
					Admission: v1alpha1.AdmissionPolicy{Mode: v1alpha1.AdmissionWarn}, Repair: v1alpha1.RepairPolicy{Mode: v1alpha1.RepairObserve},
				})})
		}, 1, 1},
	} {
		r := newDeleteRig()
		tc.change(r)
		if got := r.hook.Handle(t.Context(), r.request); !got.Allowed || len(r.created) != tc.recorded || len(r.lines) != tc.lines {
			t.Errorf("%s: got %+v, with %d Repairs and %d audit lines", name, got.Result, len(r.created), len(r.lines))
		}
	}
}

func TestOnlyWhatASetWouldDeleteCountsAsItsScaleDown(t *testing.T) {
	inMaintenance := func(r *deleteRig) {
		r.request.OldObject.Raw = []byte(`{"metadata": {"name": "m", "annotations": {"machineguard.io/hands-off-until": "2999-01-01T00:00:00Z"},
			"ownerReferences": [{"kind": "MachineSet", "name": "a", "uid": "a", "controller": true}]}}`)
	}
	for name, tc := range map[string]struct {
		change  func(*deleteRig)
		allowed bool
	}{
		"another is marked to go":    {func(r *deleteRig) { inMaintenance(r); r.machines, r.marked = 3, []string{"n"} }, false},
		"and one more must go":       {func(r *deleteRig) { inMaintenance(r); r.machines, r.marked = 4, []string{"n"} }, true},
		"it is marked itself":        {func(r *deleteRig) { inMaintenance(r); r.machines, r.marked = 3, []string{"m", "n"} }, true},
		"a Failed one ranks as high": {func(r *deleteRig) { r.machines, r.marked = 3, []string{"n"} }, true},
		"the set is being deleted":   {func(r *deleteRig) { r.set = &fleet.MachineSet{Meta: r.set.Meta, Deleting: true} }, false},
		"the set is gone":            {func(r *deleteRig) { r.set = nil }, false},
	} {
		r := newDeleteRig()
		tc.change(r)
		if got := r.hook.Handle(t.Context(), r.request); got.Allowed != tc.allowed {
			t.Errorf("%s: got %+v", name, got.Result)
		}
	}
}

func TestAFailedReadCostsNoMachineAndBlocksNoScaleDown(t *testing.T) {
	for _, busy := range []error{
		context.DeadlineExceeded, apierrors.NewTooManyRequests("", 1), apierrors.NewTimeoutError("", 1),
		apierrors.NewInternalError(errors.New("etcd is away")), errors.New("connection reset"),
	} {
		for _, read := range []string{"set", "machines", "node"} {
			for name, tc := range map[string]struct {
				change  func(*fleet.Fleet)
				allowed bool
			}{
				"nothing else":    {func(*fleet.Fleet) {}, false},
				"a stalled watch": {func(f *fleet.Fleet) { f.SetStalled(fleet.KindMachine, true) }, true},
				"a death":         {func(f *fleet.Fleet) { f.Nodes.Put(nodeThatIs("down")) }, true},
				"a scale-down": {func(f *fleet.Fleet) {
					for _, name := range []string{"m", "n", "o"} {
						f.Machines.Put(&fleet.Machine{Meta: fleet.Meta{Name: name}, Set: "a", SetUID: "a"})
					}
				}, true},
			} {
				r := newDeleteRig()
				r.failing, r.busy = read, busy
				tc.change(r.fleet)
				if got := r.hook.Handle(t.Context(), r.request); got.Allowed != tc.allowed {
					t.Errorf("%v on reading the %s, and %s: got %+v", busy, read, name, got.Result)
				}
			}
		}
	}
}
