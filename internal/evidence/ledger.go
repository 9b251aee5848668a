package evidence

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

// ledger is the evidence that outlasts a leader. It is never changed once made.
type ledger struct {
	Storms []Storm `json:"storms,omitempty"`
	// Instances is keyed by Machine.Instance.
	Instances map[string]entry `json:"instances,omitempty"`
}

// IsEvidence implements fleet.Evidence.
func (*ledger) IsEvidence() {}

func ledgerOf(s *fleet.State) ledger {
	if l, ok := s.Evidence.(*ledger); ok {
		return *l
	}
	return ledger{}
}

func (l ledger) into(s *fleet.State) *fleet.State {
	next := *s
	next.Evidence = &l
	return &next
}

// Merge adds to a stored State the evidence that a leader has gathered without it, which may be nil. A doubt in either stands.
func Merge(stored, learnt *fleet.State) *fleet.State {
	if learnt == nil {
		return stored
	}
	l, later := ledgerOf(stored), ledgerOf(learnt)
	l.Instances = maps.Collect(maps.All(l.Instances))
	for instance, e := range later.Instances {
		if earlier := l.Instances[instance]; !earlier.Outlived && (e.Outlived || earlier.Doubt == "") {
			l.Instances[instance] = e
		}
	}
	if len(l.Storms) == 0 {
		l.Storms = later.Storms
	}
	return l.into(stored)
}

// entryOf passes over what was learnt of a host under an earlier Machine.
func entryOf(f *fleet.Fleet, instance string) entry {
	e := ledgerOf(f.State()).Instances[instance]
	if m := f.MachineWith(instance); m != nil {
		return e.under(m.UID)
	}
	return e
}

// News is what has been heard of an instance, and changes what is stored.
type News struct {
	instance string
	statements
}

// AddTo returns a State that has taken it into account. If that ends a proof, voided says how.
func (n *News) AddTo(s *fleet.State) (next *fleet.State, voided string) {
	l := ledgerOf(s)
	before := l.Instances[n.instance]
	after := before.with(n.statements)
	switch {
	case after == before:
		return s, ""
	case before.Proof != "" && after.Outlived:
		voided = outlived
	case before.Proof != "" && after.Proof == "":
		voided = "the cloud said that the instance was deleted, but now " + n.cloud.instance.Detail
	}
	l.Instances = maps.Collect(maps.All(l.Instances))
	l.Instances[n.instance] = after
	return l.into(s), voided
}

// misreports are the times at which the provider called an instance missing that was not, in order.
var misreports = fleet.Derive(func(f *fleet.Fleet) (times []time.Time) {
	for _, e := range ledgerOf(f.State()).Instances {
		if !e.CalledMissing.IsZero() {
			times = append(times, e.CalledMissing)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}, fleet.KindState)

// NextState brings the storms and the evidence up to date, and says when to do so again although nothing changes.
// It returns the fleet's own State if that is current.
func NextState(f *fleet.Fleet, now time.Time) (*fleet.State, time.Time) {
	storms, stormsAgain := nextStorms(f, now)
	instances, instancesAgain := nextEntries(f, now)
	again := when.Earliest(stormsAgain, instancesAgain)
	if old := ledgerOf(f.State()); maps.Equal(instances, old.Instances) && reflect.DeepEqual(storms, old.Storms) {
		return f.State(), again
	}
	return ledger{storms, instances}.into(f.State()), again
}

// nextEntries forgets what bears on nothing any more. It also takes in what the Machines alone show, so that a new leader
// knows it all before it decides about any of them.
func nextEntries(f *fleet.Fleet, now time.Time) (instances map[string]entry, next time.Time) {
	instances = map[string]entry{}
	failedFor := map[types.UID]string{}
	for instance, e := range ledgerOf(f.State()).Instances {
		instances[instance] = entryOf(f, instance)
		// Of two, the one that the Machine no longer has counts.
		if e.FailedMachine != "" && (failedFor[e.FailedMachine] == "" || f.MachineWith(instance) == nil) {
			failedFor[e.FailedMachine] = instance
		}
	}
	// oldestClaim is the earliest time at which an instance that may yet be acted on was called missing.
	oldestClaim := now
	for m := range f.Machines.All() {
		oldestClaim = when.Earliest(oldestClaim, m.MissingSince)
		if m.FailedSince.IsZero() {
			continue
		}
		found := annotated(m)
		if earlier, failed := failedFor[m.UID]; failed && earlier != m.Instance() {
			found = contradiction{Doubt: Misreported, Detail: "it said so of another one: the Machine's providerID has changed since"}
		}
		e := instances[m.Instance()].with(statements{machine: tiedTo(m), found: found})
		if m.ProviderID != "" {
			e.FailedMachine = m.UID
		}
		if m.MissingSince.IsZero() && (m.NodeRef != "" || assess.OwnNode(f, m) != nil) {
			e.Failed = when.Earliest(e.Failed, f.DatesOf(m.Instance()).Own(m.FailedSince, now))
		}
		instances[m.Instance()] = e
	}
	for _, instance := range shuttingDown.Of(f) {
		e := instances[instance]
		e.ShuttingDown = true
		instances[instance] = e
	}
	for instance, e := range instances {
		e.contradiction = e.at(now)
		m, n := assess.ObjectsOf(f, instance)
		e.ShuttingDown = e.ShuttingDown && n != nil && (n.ShuttingDown || n.Unreachable())
		if m != nil && m.FailedSince.IsZero() && !m.Deleting() && e.FailedMachine != "" {
			e = e.afterReset()
		}
		end := e.CalledMissing.Add(discreditSpan)
		if m == nil && n == nil && !now.After(end) {
			next = when.Earliest(next, end.Add(time.Second))
		}
		if e.Doubt != "" {
			next = when.Earliest(next, e.Lapses)
		}
		instances[instance] = e
		leftNothing := m == nil && n == nil && (!e.Outlived || !mayHaveLeftPods(f, instance))
		if e == (entry{Machine: e.Machine}) || leftNothing && oldestClaim.After(end) && !discreditsAnOrphan(f, e) {
			delete(instances, instance)
		}
	}
	return instances, next
}

func mayHaveLeftPods(f *fleet.Fleet, instance string) bool {
	hadIt := func(m *fleet.Machine) bool { return m.Instance() == instance }
	return len(f.RepairsOf(instance)) > 0 || slices.ContainsFunc(f.RemovedMachines(), hadIt)
}

func discreditsAnOrphan(f *fleet.Fleet, e entry) bool {
	if e.CalledMissing.IsZero() {
		return false
	}
	for r := range f.Repairs.All() {
		if n := f.Nodes.Get(r.Spec.Node.Name); n != nil && recordedClaim(r, n).near([]time.Time{e.CalledMissing}) {
			return true
		}
	}
	return false
}
