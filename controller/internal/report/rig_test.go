package report

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/history"
	"github.com/machineguard/machineguard/internal/metrics"
)

var noon = time.Date(2026, 5, 4, 12, 0, 0, 0, time.UTC)

// rig runs the jobs on a fake clock, and only when they ask or the fleet changes. It is their API server too.
type rig struct {
	t        *testing.T
	clock    *clocktesting.FakeClock
	view     *fleet.View
	changes  <-chan struct{}
	verdicts *Verdicts
	events   *record.FakeRecorder
	jobs     []*job.Job
	queue    map[queued]time.Time

	pods    []corev1.Pod
	renewed map[string]time.Time
	stored  map[string]v1alpha1.HistoryEntry
	// reads counts those of Leases and pods, and podsSent the pods in them.
	reads, podsSent int
	// podsFail and entriesFail make those lists fail.
	podsFail, entriesFail bool
}

type queued struct {
	job *job.Job
	key string
}

func newRig(t *testing.T) *rig {
	r := &rig{
		t: t, clock: clocktesting.NewFakeClock(noon), view: fleet.NewView(fleet.New()), events: record.NewFakeRecorder(100),
		renewed: map[string]time.Time{}, stored: map[string]v1alpha1.HistoryEntry{},
	}
	r.restart(0)
	return r
}

// restart puts a new process in place of the leader.
func (r *rig) restart(down time.Duration) {
	r.clock.Step(down)
	metrics.StrandedPods.Reset()
	metrics.DownMachines.Reset()
	r.verdicts = &Verdicts{Events: Events{Recorder: r.events}}
	r.jobs = Reporter{API: r, View: r.view, Verdicts: r.verdicts, Clock: r.clock}.Jobs()
	r.queue, r.changes = map[queued]time.Time{}, r.view.Changes()
}

func (r *rig) run(d time.Duration) {
	ctx := log.IntoContext(r.t.Context(), logr.Discard())
	for end := r.clock.Now().Add(d); ; {
		r.fillQueue()
		next, at := queued{}, end
		for q, due := range r.queue {
			if due.Before(at) {
				next, at = q, due
			}
		}
		r.clock.SetTime(at)
		if next.job == nil {
			return
		}
		delete(r.queue, next)
		if again := next.job.Run(ctx, next.key); !again.IsZero() {
			r.queue[next] = at.Add(max(again.Sub(at), time.Millisecond))
		}
	}
}

func (r *rig) fillQueue() {
	changed := len(r.changes) > 0
	if changed {
		<-r.changes
	}
	for _, j := range r.jobs {
		keys := j.TakeWoken()
		if changed {
			keys = append(keys, j.Sweep()...)
		}
		for _, key := range keys {
			r.queue[queued{j, key}] = r.clock.Now()
		}
	}
}

var errRefused = errors.New("forbidden")

func (*rig) SetPolicyStatus(context.Context, v1alpha1.GuardPolicyStatus) error { return nil }
func (*rig) WholePolicy(context.Context) (*v1alpha1.GuardPolicy, error)        { return nil, nil }

func (r *rig) HistoryEntries(context.Context) ([]v1alpha1.HistoryEntry, error) {
	if r.entriesFail {
		return nil, errRefused
	}
	return slices.Collect(maps.Values(r.stored)), nil
}

func (r *rig) SaveHistoryEntry(_ context.Context, name string, spec v1alpha1.HistoryEntrySpec, _ bool) error {
	r.stored[name] = v1alpha1.HistoryEntry{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	return nil
}

func (r *rig) DeleteHistoryEntry(_ context.Context, name string) error {
	delete(r.stored, name)
	return nil
}

func (r *rig) Lease(_ context.Context, node string) (fleet.Lease, error) {
	r.reads++
	return fleet.Lease{Renewed: r.renewed[node]}, nil
}

func (r *rig) PodsOn(_ context.Context, node string, take func([]corev1.Pod)) error {
	return r.listPods(take, func(p *corev1.Pod) bool { return p.Spec.NodeName == node })
}

func (r *rig) PodsIn(_ context.Context, namespace string, take func([]corev1.Pod)) error {
	return r.listPods(take, func(p *corev1.Pod) bool { return p.Namespace == namespace })
}

func (r *rig) listPods(take func([]corev1.Pod), selects func(*corev1.Pod) bool) error {
	r.reads++
	if r.podsFail {
		return errRefused
	}
	for i := range r.pods {
		if selects(&r.pods[i]) {
			r.podsSent++
			take(r.pods[i : i+1])
		}
	}
	return nil
}

// pool adds Machines named pool-0 and so on, each with a Node of its name.
func (r *rig) pool(name string, size int) (machines []string) {
	r.view.Write(func(f *fleet.Fleet) {
		f.Sets.Put(&fleet.MachineSet{Meta: fleet.Meta{Name: name, UID: types.UID(name)}, Replicas: size})
		for i := range size {
			machine := fmt.Sprint(name, "-", i)
			machines = append(machines, machine)
			f.Machines.Put(&fleet.Machine{
				Meta: fleet.Meta{Name: machine}, Set: name, SetUID: types.UID(name), ProviderID: "aws:///" + machine, NodeRef: machine,
				Labels: map[string]string{"machine.openshift.io/zone": name},
			})
			f.Nodes.Put(readyNode(machine, noon.Add(-time.Hour)))
		}
	})
	return machines
}

func readyNode(name string, since time.Time) *fleet.Node {
	return &fleet.Node{
		Meta: fleet.Meta{Name: name}, Created: since, ProviderID: "aws:///" + name,
		Conditions: []fleet.Condition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Since: since}},
	}
}

func (r *rig) setReady(status corev1.ConditionStatus, nodes ...string) {
	r.view.Write(func(f *fleet.Fleet) {
		for _, name := range nodes {
			n := *f.Nodes.Get(name)
			n.Conditions = []fleet.Condition{{Type: corev1.NodeReady, Status: status, Since: r.clock.Now()}}
			f.Nodes.Put(&n)
		}
	})
}

// hang stops the Nodes' Leases now, and returns a second after Kubernetes has noticed.
func (r *rig) hang(nodes ...string) {
	for _, node := range nodes {
		r.renewed[node] = r.clock.Now()
	}
	r.run(50 * time.Second)
	r.setReady(corev1.ConditionUnknown, nodes...)
	r.run(time.Second)
}

func (r *rig) editMachine(name string, change func(*fleet.Machine)) {
	r.view.Write(func(f *fleet.Fleet) {
		m := *f.Machines.Get(name)
		change(&m)
		f.Machines.Put(&m)
	})
}

// remove deletes a Machine, its Node and the Node's Lease, and leaves the pods.
func (r *rig) remove(name string) {
	delete(r.renewed, name)
	r.view.Write(func(f *fleet.Fleet) {
		f.Nodes.Delete(name, "")
		f.Machines.Delete(name, "")
	})
}

// start adds a Ready pod with a claim, as namespace/name. Its owner is named by all before the name's last dash.
func (r *rig) start(kind, path, node string) *corev1.Pod {
	namespace, name, _ := strings.Cut(path, "/")
	owner, now := name[:strings.LastIndex(name, "-")], metav1.NewTime(r.clock.Now())
	pod := corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, GenerateName: owner + "-", CreationTimestamp: now}}
	pod.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: owner, Controller: new(true)}}
	pod.Spec.NodeName = node
	pod.Spec.Volumes = []corev1.Volume{{VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{}}}}
	pod.Status.Phase = corev1.PodRunning
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: now}}
	r.pods = append(r.pods, pod)
	return &r.pods[len(r.pods)-1]
}

func (r *rig) deletePodsOn(nodes ...string) {
	r.pods = slices.DeleteFunc(r.pods, func(p corev1.Pod) bool { return slices.Contains(nodes, p.Spec.NodeName) })
}

func (r *rig) timeline() history.Timeline {
	return history.Records{Entries: slices.Collect(maps.Values(r.stored))}.Timeline(time.Time{}, "")
}

// tells compares the events of silences, one to a line, as time, type, subject and seconds.
func (r *rig) tells(want ...string) {
	r.t.Helper()
	var got []string
	for _, e := range r.timeline().Events {
		line := e.Time.Format(time.TimeOnly) + " " + string(e.Type) + " "
		switch {
		case e.SecondsToRunning != nil:
			got = append(got, fmt.Sprint(line, e.Workload.Pod, " as ", e.Workload.Successor, " ", *e.SecondsToRunning))
		case e.SecondsAway != nil:
			got = append(got, fmt.Sprint(line, e.Objects[0].Node, " ", *e.SecondsAway))
		case e.Workload != nil:
			got = append(got, line+e.Workload.Pod+" "+e.Reason)
		case e.Type == v1alpha1.EntrySilence || e.Type == v1alpha1.EntryRegistration:
			got = append(got, strings.TrimSpace(line+e.Objects[0].Node+" "+e.Reason))
		}
	}
	if !slices.Equal(got, want) {
		r.t.Errorf("got\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}
