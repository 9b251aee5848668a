package history

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

var noon = time.Date(2026, 5, 4, 12, 0, 0, 0, time.UTC)

// scene is a fleet, a leader that looks at it every second, and what that leader has stored.
type scene struct {
	*fleet.Fleet
	t        *testing.T
	now      time.Time
	holds    []v1alpha1.Hold
	recorder *Recorder
	stored   map[string]v1alpha1.HistoryEntry
	writes   int
	refusal  error

	writesPerLook int
}

func newScene(t *testing.T) *scene {
	s := &scene{Fleet: fleet.New(), t: t, now: noon, stored: map[string]v1alpha1.HistoryEntry{}, writesPerLook: 5}
	s.restart(0)
	return s
}

func (s *scene) entries() []v1alpha1.HistoryEntry {
	return slices.SortedFunc(maps.Values(s.stored), func(a, b v1alpha1.HistoryEntry) int { return strings.Compare(a.Name, b.Name) })
}

// restart loses the verdicts too.
func (s *scene) restart(down time.Duration) {
	s.now = s.now.Add(down)
	s.recorder, s.holds = NewRecorder(s.entries(), s.now), nil
}

func (s *scene) SaveHistoryEntry(_ context.Context, name string, spec v1alpha1.HistoryEntrySpec, _ bool) error {
	s.writes++
	if s.refusal == nil {
		s.stored[name] = v1alpha1.HistoryEntry{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	}
	return s.refusal
}

func (s *scene) DeleteHistoryEntry(_ context.Context, name string) error {
	s.writes++
	delete(s.stored, name)
	return nil
}

func (s *scene) run(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); s.now = s.now.Add(time.Second) {
		before := s.writes
		s.recorder.See(s.Fleet, s.holds, s.now)
		if _, err := s.recorder.Flush(s.t.Context(), s, s.now, s.writesPerLook); err != nil && s.refusal == nil || s.writes-before > s.writesPerLook {
			s.t.Fatalf("%d writes at once, and the error %v", s.writes-before, err)
		}
	}
}

func (s *scene) pool(name string, size int) (machines []string) {
	s.scale(name, size)
	for i := range size {
		machines = append(machines, fmt.Sprintf("%s-%02d", name, i))
		s.join(machines[i], noon.Add(-24*time.Hour))
	}
	return machines
}

func (s *scene) scale(pool string, size int) {
	s.Sets.Put(&fleet.MachineSet{Meta: fleet.Meta{Name: pool, UID: types.UID(pool)}, Replicas: size})
}

func (s *scene) join(name string, at time.Time) {
	pool, id, node := poolOf(name), "openstack:///"+name, "node."+name
	s.Machines.Put(&fleet.Machine{
		Meta: fleet.Meta{Name: name}, Created: at, Set: pool, SetUID: types.UID(pool), ProviderID: id, Phase: "Running", NodeRef: node,
		Labels: map[string]string{"machine.openshift.io/zone": "a"},
	})
	s.Nodes.Put(&fleet.Node{Meta: fleet.Meta{Name: node}, Created: at, ProviderID: id,
		Conditions: []fleet.Condition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, Since: at}}})
}

func (s *scene) ready(status corev1.ConditionStatus, machines ...string) {
	for _, name := range machines {
		n := *s.Nodes.Get("node." + name)
		n.Conditions = []fleet.Condition{{Type: corev1.NodeReady, Status: status, Since: s.now}}
		s.Nodes.Put(&n)
	}
}

func (s *scene) edit(name string, change func(*fleet.Machine)) {
	m := *s.Machines.Get(name)
	change(&m)
	s.Machines.Put(&m)
}

func (s *scene) fail(name, why string) {
	s.edit(name, func(m *fleet.Machine) { m.Phase, m.FailedSince, m.Error = "Failed", s.now, why })
}

func (s *scene) beginDeleting(name string) {
	s.edit(name, func(m *fleet.Machine) {
		m.Phase, m.Deleted, m.FailedSince, m.Error = "Deleting", s.now, time.Time{}, ""
	})
}

func (s *scene) remove(name string) {
	s.Machines.Delete(name, "")
	s.Nodes.Delete("node."+name, "")
}

func (s *scene) hold(reason decide.Reason, machines ...string) {
	s.holds = nil
	for _, name := range machines {
		s.holds = append(s.holds, v1alpha1.Hold{Kind: fleet.KindMachine, Name: name, Reason: string(reason), Message: "why"})
	}
}

func (s *scene) updateStorms() {
	state, _ := evidence.NextState(s.Fleet, s.now)
	s.SetState(state)
}

func (s *scene) timeline(name string) Timeline {
	return Records{Entries: s.entries(), Repairs: s.Repairs.Sorted()}.Timeline(time.Time{}, name)
}

func (s *scene) tells(want string) {
	s.t.Helper()
	expectText(s.t, s.timeline(""), want)
}

// expectText ignores the date of noon and the width of the columns.
func expectText(t *testing.T, timeline interface{ Text() string }, want string) {
	t.Helper()
	var got strings.Builder
	for line := range strings.Lines(strings.ReplaceAll(timeline.Text(), "2026-05-04T", "")) {
		got.WriteString("\n" + strings.Join(strings.Fields(line), " "))
	}
	if got.String() != want {
		t.Errorf("got%s\nwant%s", &got, want)
	}
}
