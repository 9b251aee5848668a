package evidence

import (
	"cmp"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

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

// entry is what is known of one instance.
type entry struct {
	// Failed is when its Machine was first seen Failed for another reason than a missing instance. Nothing on the Machine keeps that.
	Failed time.Time `json:"failed,omitzero"`
	// Proof is the cloud's word that it is gone.
	Proof string `json:"proof,omitempty"`
	contradiction
}

// contradiction is what showed that an instance which seemed lost was not.
type contradiction struct {
	Doubt  Doubt  `json:"contradiction,omitempty"`
	Detail string `json:"detail,omitempty"`
	// CalledMissing is when the provider had called the instance missing, if it had.
	CalledMissing time.Time `json:"calledMissing,omitzero"`
}

// stored is a State as its ConfigMap has it.
type stored struct {
	fleet.State
	ledger
}

// ReadState decodes the ConfigMap. A State that cannot be read counts as lost, and the leader writes it anew.
func ReadState(in *corev1.ConfigMap) *fleet.StoredState {
	var s stored
	if json.Unmarshal([]byte(in.Data[fleet.StateKey]), &s) != nil {
		s = stored{}
	}
	return &fleet.StoredState{Meta: fleet.MetaOf(in), State: s.ledger.into(&s.State)}
}

// Encode returns what ReadState reads.
func Encode(s *fleet.State) string {
	// It holds only times and what was decoded from JSON, so it encodes.
	encoded, _ := json.Marshal(stored{*s, ledgerOf(s)})
	return string(encoded)
}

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

func entryOf(f *fleet.Fleet, instance string) entry { return ledgerOf(f.State()).Instances[instance] }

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

// News is evidence that is not stored yet.
type News struct {
	instance string
	entry    entry
}

// AddTo returns a State that also holds it. Nothing that it held is lost.
func (n *News) AddTo(s *fleet.State) *fleet.State {
	l := ledgerOf(s)
	merged := l.Instances[n.instance].merge(n.entry)
	if merged == l.Instances[n.instance] {
		return s
	}
	l.Instances = maps.Collect(maps.All(l.Instances))
	l.Instances[n.instance] = merged
	return l.into(s)
}

// merge keeps the first of each thing that was learnt.
func (e entry) merge(more entry) entry {
	return entry{when.Earliest(e.Failed, more.Failed), cmp.Or(e.Proof, more.Proof), cmp.Or(e.contradiction, more.contradiction)}
}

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

// nextEntries forgets what bears on nothing any more. It also finds the misreports that the objects alone show, so that
// a new leader knows them all before it decides about any Machine.
func nextEntries(f *fleet.Fleet, now time.Time) (instances map[string]entry, next time.Time) {
	instances = map[string]entry{}
	// oldestClaim is the earliest time at which an instance that may yet be acted on was called missing.
	oldestClaim := now
	for m := range f.Machines.All() {
		oldestClaim = when.Earliest(oldestClaim, m.MissingSince)
		if m.FailedSince.IsZero() {
			continue
		}
		var lastAlive time.Time
		if n := assess.OwnNode(f, m); n != nil && n.Unreachable() {
			lastAlive = n.Ready().Since
		} else if n != nil {
			lastAlive = now
		}
		e := entry{contradiction: lifeAfterFailure(m, claimOf(m, entryOf(f, m.Instance())), lastAlive)}
		if m.MissingSince.IsZero() && !lastAlive.IsZero() {
			e.Failed = m.FailedSince
		}
		if e != (entry{}) {
			instances[m.Instance()] = e
		}
	}
	for instance, e := range ledgerOf(f.State()).Instances {
		e = e.merge(instances[instance])
		m, n := assess.ObjectsOf(f, instance)
		end := e.CalledMissing.Add(discreditSpan)
		if m != nil || n != nil || !oldestClaim.After(end) || discreditsAnOrphan(f, e) {
			instances[instance] = e
		}
		if m == nil && n == nil && !now.After(end) {
			next = when.Earliest(next, end.Add(time.Second))
		}
	}
	return instances, next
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
