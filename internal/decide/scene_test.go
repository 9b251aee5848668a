package decide

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

var now = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return now.Add(-d) }

// scene starts as one healthy worker in a pool. A test changes it, and decides.
type scene struct {
	fleet    *fleet.Fleet
	config   config.Config
	set      *fleet.MachineSet
	machine  *fleet.Machine
	node     *fleet.Node
	observed Observation
	// answer is the cloud's, to a call at askedAt. The call after it fails with cloudErr.
	answer   cloud.Instance
	askedAt  time.Time
	cloudErr error
	awaited  bool
	// answerIsOlder says that the call came before the last step of the fence.
	answerIsOlder bool
	state         storedState
	// leases are the versions read, 15 s apart, the last one now. Unless a test says, they differ only if the Node seems well.
	leases []string
}

// storedState is the evidence in the ConfigMap, as users' clusters have it.
type storedState struct {
	Storms    []storedStorm          `json:"storms"`
	Instances map[string]storedEntry `json:"instances"`
	Kept      []fleet.Refusal        `json:"kept"`
}

type storedStorm struct {
	Zone    string              `json:"zone"`
	Began   time.Time           `json:"began"`
	Ended   time.Time           `json:"ended"`
	Workers int                 `json:"workers"`
	Members map[string]struct{} `json:"members"`
}

type storedEntry struct {
	Failed        time.Time `json:"failed"`
	Proof         string    `json:"proof"`
	Lease         string    `json:"lease"`
	Contradiction string    `json:"contradiction"`
	Detail        string    `json:"detail"`
	CalledMissing time.Time `json:"calledMissing"`
	ShuttingDown  bool      `json:"shuttingDown"`
}

func (s storedState) read() *fleet.State {
	encoded, _ := json.Marshal(s)
	return evidence.ReadState(&corev1.ConfigMap{Data: map[string]string{fleet.StateKey: string(encoded)}}).State
}

func written(state *fleet.State) (s storedState) {
	if err := json.Unmarshal([]byte(evidence.Encode(state)), &s); err != nil {
		panic(err)
	}
	return s
}

type change func(*scene)

func newScene(changes ...change) *scene {
	s := &scene{fleet: fleet.New(), config: config.Default(), observed: Observation{LostSince: ago(time.Minute)}}
	s.set = &fleet.MachineSet{
		Meta: fleet.Meta{Name: "pool", UID: "pool"}, Replicas: 2, TemplateHash: "a",
		Selector: labels.Set{"pool": "pool"}.AsSelector(), TemplateLabels: map[string]string{"pool": "pool"},
	}
	s.machine, s.node = worker("m", "a", ago(24*time.Hour))
	s.state.Instances = map[string]storedEntry{}
	for _, c := range changes {
		c(s)
	}
	if s.leases == nil {
		s.leases = []string{"1", "1"}
		if s.node != nil && !s.node.Unreachable() && !s.node.Released && s.answer.State != cloud.Deleted {
			s.leases[1] = "2"
		}
	}
	s.fleet.Policies.Put(&fleet.Policy{Meta: fleet.Meta{Name: v1alpha1.PolicyName}, Config: s.config})
	s.fleet.SetState(s.state.read())
	if s.set != nil {
		s.fleet.Sets.Put(s.set)
	}
	s.add(s.machine, s.node)
	return s
}

func worker(name, zone string, created time.Time) (*fleet.Machine, *fleet.Node) {
	meta, id := fleet.Meta{Name: name, UID: types.UID(name)}, "openstack:///"+name
	return &fleet.Machine{
			Meta: meta, Namespace: "ns", Created: created, Set: "pool", SetUID: "pool", Owned: true, ProviderID: id, Phase: "Running", NodeRef: name,
			Labels: map[string]string{"pool": "pool", "machine.openshift.io/zone": zone}, Annotations: map[string]string{},
		}, &fleet.Node{
			Meta: meta, Created: created, ProviderID: id, Machine: "ns/" + name, Zone: zone, Conditions: ready(corev1.ConditionTrue, created),
		}
}

func ready(status corev1.ConditionStatus, since time.Time) []fleet.Condition {
	return []fleet.Condition{{Type: corev1.NodeReady, Status: status, Since: since}}
}

func (s *scene) add(m *fleet.Machine, n *fleet.Node) {
	if m != nil {
		s.fleet.Machines.Put(m)
	}
	if n != nil {
		s.fleet.Nodes.Put(n)
	}
}

func (s *scene) observe(facts Facts) Observation {
	o := s.observed
	o.Heard.Cloud.Note(s.answer, nil, s.askedAt, s.askedAt)
	if !s.answerIsOlder {
		o.Heard.Cloud.WasTo(facts.Needs().Cloud)
	}
	if s.cloudErr != nil {
		o.Heard.Cloud.Note(cloud.Instance{}, s.cloudErr, now, now)
	}
	if s.awaited {
		o.Heard.Cloud.Await(ago(30 * time.Second))
	}
	if _, n := facts.Objects(); n != nil {
		renewed := now
		if n.Unreachable() {
			renewed = n.Ready().Since.Add(-50 * time.Second)
		}
		for i, version := range s.leases {
			at := ago(time.Duration(len(s.leases)-1-i) * evidence.LeaseWindow)
			o.Heard.Lease.Add(n, fleet.Lease{Version: version, Renewed: renewed}, at, at)
		}
	}
	return o
}

func (s *scene) machineVerdict() Verdict {
	if facts := GatherMachine(s.fleet, "m"); facts != nil {
		return facts.Decide(s.observe(facts), now)
	}
	return Verdict{}
}

func (s *scene) orphanVerdict() Verdict {
	if facts := GatherNode(s.fleet, "ns", "m", now); facts != nil {
		return facts.Decide(s.observe(facts), now)
	}
	return Verdict{}
}

func all(changes ...change) change {
	return func(s *scene) {
		for _, c := range changes {
			c(s)
		}
	}
}

func downFor(d time.Duration) change {
	return func(s *scene) { s.node.Conditions = ready(corev1.ConditionUnknown, ago(d)) }
}

func notReadyFor(d time.Duration) change {
	return func(s *scene) { s.node.Conditions = ready(corev1.ConditionFalse, ago(d)) }
}

// kept stores that the health check, as it is at this point, would have deleted these Machines but for a refusal.
func kept(machines ...types.UID) change {
	return func(s *scene) {
		s.state.Kept = nil
		for _, uid := range slices.Sorted(slices.Values(machines)) {
			s.state.Kept = append(s.state.Kept, fleet.NewRefusal(&fleet.Machine{Meta: fleet.Meta{UID: uid}}, s.fleet.Checks.Get("mhc"), now))
		}
	}
}

func missingFor(d time.Duration) change {
	return func(s *scene) {
		s.machine.Phase, s.machine.MissingSince, s.machine.FailedSince = "Failed", ago(d), ago(d)
	}
}

func deletingFor(d time.Duration) change {
	return func(s *scene) { s.machine.Phase, s.machine.Deleted = "Deleting", ago(d) }
}

func annotated(key, value string) change {
	return func(s *scene) { s.machine.Annotations[key] = value }
}

func cloudSays(state cloud.InstanceState) change {
	return func(s *scene) {
		s.answer, s.askedAt = cloud.Instance{State: state, Detail: "the cloud says " + string(state)}, now
	}
}

func failedOtherwiseFor(d time.Duration) change {
	return func(s *scene) { s.machine.Phase, s.machine.FailedSince = "Failed", ago(d) }
}

func on(scheme string) change {
	return func(s *scene) { s.machine.ProviderID, s.node.ProviderID = scheme+":///m", scheme+":///m" }
}

// knows stores evidence about an instance.
func knows(instance string, e storedEntry) change {
	return func(s *scene) { s.state.Instances[instance] = e }
}

// wrongAboutAnother stores that the provider called a living instance missing.
func wrongAboutAnother(before time.Duration) change {
	return knows("another", storedEntry{Contradiction: string(Misreported), CalledMissing: ago(before)})
}

func stormEnded(before time.Duration) change {
	return func(s *scene) {
		s.state.Storms = []storedStorm{{Ended: ago(before), Members: map[string]struct{}{"m": {}}}}
	}
}

func awaitsCloud(s *scene)    { s.awaited = true }
func stopped(s *scene)        { s.machine.InstanceState = "SHUTOFF" }
func stoppedInCloud(s *scene) { s.answer.Stopped = true }
func cloudFails(s *scene)     { s.cloudErr = errors.New("timeout") }
func updating(s *scene)       { s.node.Updating = true }
func stalled(s *scene)        { s.fleet.SetStalled(fleet.KindNode, true) }

func leases(versions ...string) change { return func(s *scene) { s.leases = versions } }

func noNode(s *scene)       { s.node = nil }
func machineGone(s *scene)  { s.machine = nil }
func neverJoins(s *scene)   { s.node, s.machine.NodeRef, s.machine.Phase = nil, "", "Provisioned" }
func inError(s *scene)      { neverJoins(s); s.machine.InstanceState = "ERROR" }
func hooked(s *scene)       { s.machine.PreDrainHooks = []string{"etcd"} }
func observing(s *scene)    { s.config.Repair.Mode = v1alpha1.RepairObserve }
func unreadable(s *scene)   { s.observed.ReadError = "timeout" }
func isMaster(s *scene)     { s.machine.ControlPlane = true }
func otherID(s *scene)      { s.node.ProviderID = "openstack:///other" }
func isForeign(s *scene)    { s.machine.Foreign = true }
func autoscaled(s *scene)   { s.set.AutoscaleMax = 5 }
func nodeOffLimit(s *scene) { s.node.HandsOff.Always = true }

var (
	// lost is a Machine that is due for replacement.
	lost = all(downFor(10*time.Minute), missingFor(10*time.Minute))
	// justLost has only now been found down and missing.
	justLost       = all(downFor(time.Minute), missingFor(time.Minute))
	handsOff       = annotated(v1alpha1.AnnotationHandsOff, "")
	wasMisreported = annotated(v1alpha1.AnnotationMisreported, "2030-01-01T00:00:00Z")
	paused         = check(`"cluster.x-k8s.io/paused": ""`, `"maxUnhealthy": 1`)
	storm          = neighbours("a", 2, 0)
)

func check(annotations, spec string) change {
	return func(s *scene) {
		raw := fmt.Sprintf(`{"metadata": {"name": "mhc", "annotations": {%s}}, "spec": {"selector": {"matchLabels": {"pool": "pool"}}, %s}}`, annotations, spec)
		s.fleet.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: "mhc"}, Check: policies.Parse([]byte(raw))})
	}
}

func watching(condition, status string) change {
	return check("", fmt.Sprintf(`"unhealthyConditions": [{"type": %q, "status": %q, "timeout": "2h"}]`, condition, status))
}

func neighbours(zone string, unreachable, healthy int) change {
	return func(s *scene) {
		for i := range unreachable + healthy {
			m, n := worker(fmt.Sprintf("%s-%d", zone, i), zone, ago(24*time.Hour))
			if i < unreachable {
				n.Conditions = ready(corev1.ConditionUnknown, ago(time.Minute))
			}
			s.add(m, n)
		}
	}
}

// deleted adds the record of an earlier deletion in the pool.
func deleted(before time.Duration, edits ...func(*fleet.Repair)) change {
	return func(s *scene) {
		name := fmt.Sprint("r", s.fleet.Repairs.Len())
		r := &fleet.Repair{
			Meta: fleet.Meta{Name: name}, Created: ago(before),
			Spec: v1alpha1.RepairSpec{
				Action: v1alpha1.ActionDeleteMachine, TemplateHash: "a",
				Machine: v1alpha1.Reference{Name: name, UID: types.UID(name)}, Pool: v1alpha1.Reference{Name: "pool", UID: "pool"},
			},
			Status: v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeExecuted, ExecutedAt: &metav1.MicroTime{Time: ago(before)}},
		}
		for _, edit := range edits {
			edit(r)
		}
		s.fleet.Repairs.Put(r)
	}
}

// row is one line of a table of verdicts.
type row struct {
	name   string
	change change
	state  VerdictState
	reason Reason
	// in is when the wait or hold ends; 0 if it does not by itself.
	in   time.Duration
	says string
}

func runRows(t *testing.T, action v1alpha1.RepairAction, decide func(*scene) Verdict, rows []row) {
	t.Helper()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			v := decide(newScene(r.change))
			if v.State != r.state || v.Reason != r.reason || !strings.Contains(v.Message, r.says) {
				t.Fatalf("got %s (%s) %q, want %s (%s) with %q", v.State, v.Reason, v.Message, r.state, r.reason, r.says)
			}
			if r.in == 0 != v.Until.IsZero() || r.in != 0 && (!v.Until.Equal(now.Add(r.in)) || v.Revisit.After(v.Until)) {
				t.Errorf("ends at %s and is revisited at %s, want an end in %s", v.Until, v.Revisit, r.in)
			}
			if wantRecord := r.state == Due || r.reason == ObserveMode; wantRecord != (v.Repair != nil) || wantRecord && v.Repair.Action != action {
				t.Errorf("record is %+v", v.Repair)
			}
		})
	}
}
