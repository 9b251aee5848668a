package history

import (
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	// longestGrace is twice the longest that OpenShift lets a Node be silent before it is Ready=Unknown.
	longestGrace = 10 * time.Minute
	// clocksDiffer allows for timestamps that count whole seconds.
	clocksDiffer = 2 * time.Second
)

// Follower follows each Node that falls silent, and the pods that it strands until their successors are Ready. It says
// what is to be read, and is told the result. Its zero value is ready, and it is for one goroutine at a time.
type Follower struct {
	silences []*silence
	// silent has, by Node, those that have not ended.
	silent map[string]*silence
	// namespaces has when the pods of each were last read.
	namespaces map[string]time.Time
	// taken has the pods, as namespace/name, that count as some stranded pod's successor already.
	taken map[string]bool
}

// silence is one time that a Node fell silent.
type silence struct {
	// spec lacks the workloads, which are in pods.
	spec v1alpha1.HistoryEntrySpec
	pods []*strandedPod
	// machine and pool are empty for a Node that has none.
	node, machine, pool string
	noticed             time.Time
	// confirmed is false while it may be a hiccup, which is neither counted nor recorded.
	confirmed bool
	// dated is true once its beginning is settled. Its entry is named after that.
	dated bool
	// wantsFirstLook is true until its Lease and pods have been asked for.
	wantsFirstLook bool
	// podsKnown is true once its pods have been read since it was confirmed, and readAt is the last try.
	podsKnown bool
	readAt    time.Time

	inherited, changed bool
}

func (s *silence) ended() bool { return s.spec.Ended != nil }

func (s *silence) open() bool {
	return !s.ended() || slices.ContainsFunc(s.pods, func(p *strandedPod) bool { return stillDown(p.EntryWorkload) })
}

// Inherit goes on with what an earlier leader was following.
func (w *Follower) Inherit(stored []v1alpha1.HistoryEntry, now time.Time) {
	for _, e := range stored {
		if e.Spec.Type != v1alpha1.EntrySilence || !stands(&e.Spec) || len(e.Spec.Objects) == 0 {
			continue
		}
		s := silenceOf(e.Spec, now)
		if own := w.silent[s.node]; own != nil && !s.ended() {
			for _, p := range own.pods {
				s.addPod(p.EntryWorkload)
			}
			w.silences = slices.DeleteFunc(w.silences, func(other *silence) bool { return other == own })
		}
		w.add(s)
		for _, p := range s.pods {
			w.taken[p.Namespace+"/"+p.Successor] = true
		}
	}
}

func silenceOf(stored v1alpha1.HistoryEntrySpec, now time.Time) *silence {
	s := &silence{spec: stored, node: stored.Objects[0].Node, noticed: now, confirmed: true, dated: true, inherited: true}
	s.spec.Workloads, s.wantsFirstLook = nil, !s.ended()
	if stored.Kind == fleet.KindMachine {
		s.machine = stored.Objects[0].Name
	}
	if len(stored.Pools) > 0 {
		s.pool = stored.Pools[0]
	}
	for _, workload := range stored.Workloads {
		s.pods = append(s.pods, &strandedPod{EntryWorkload: workload})
	}
	return s
}

func (w *Follower) add(s *silence) {
	if len(w.silences) == 0 {
		w.silent, w.namespaces, w.taken = map[string]*silence{}, map[string]time.Time{}, map[string]bool{}
	}
	w.silences = append(w.silences, s)
	if !s.ended() {
		w.silent[s.node] = s
	}
}

// See begins, confirms and ends the silences. It returns when it may find more although nothing has changed.
func (w *Follower) See(f *fleet.Fleet, now time.Time) (again time.Time) {
	found := assess.SilentNodes(f)
	for node, s := range w.silent {
		if seen, silent := found[node]; !silent || s.isAnothers(seen.Machine) {
			w.noteEnd(f, s, now)
		}
	}
	for node, seen := range found {
		if w.silent[node] == nil && seen.Sign != assess.NothingNew {
			w.add(newSilence(node, seen, now))
		}
		if s := w.silent[node]; s != nil {
			again = when.Earliest(again, s.confirm(f, seen, now))
		}
	}
	// While no entry can be stored, nobody takes the changes.
	full := len(w.silences) > 2*keepMost
	w.silences = slices.DeleteFunc(w.silences, func(s *silence) bool {
		return s.ended() && (!s.confirmed || !s.dated) || !s.open() && (full || !s.changed)
	})
	return again
}

// isAnothers reports whether a Machine, which may be nil, has taken over the Node's name.
func (s *silence) isAnothers(m *fleet.Machine) bool {
	return m != nil && s.machine != "" && m.Name != s.machine
}

func newSilence(node string, seen assess.SilentNode, now time.Time) *silence {
	s := &silence{node: node, noticed: now, wantsFirstLook: seen.Sign != assess.NodeMissing, changed: true}
	s.spec = v1alpha1.HistoryEntrySpec{
		Type: v1alpha1.EntrySilence, Kind: fleet.KindNode, Objects: []v1alpha1.EntryObject{{Name: node, Node: node}}, ObjectCount: 1, Times: 1,
	}
	s.spec.Began, s.spec.BeganUnseen = stamp(when.Earliest(seen.Since, now)), true
	if m := seen.Machine; m != nil {
		s.machine, s.pool = m.Name, m.Set
		s.spec.Kind, s.spec.Objects[0].Name, s.spec.Pools = fleet.KindMachine, m.Name, distinct([]string{m.Set})
	}
	return s
}

// confirm believes a late Lease once a Repair rests on it, since a fence or a release does not wait for Ready=Unknown.
// It returns when to try again.
func (s *silence) confirm(f *fleet.Fleet, seen assess.SilentNode, now time.Time) time.Time {
	if s.confirmed {
		s.inherited = false
		return time.Time{}
	}
	if settled := s.noticed.Add(settleTime); seen.Sign == assess.NodeMissing && now.Before(settled) {
		return settled
	}
	actedOn := slices.ContainsFunc(f.RepairsOf(seen.Instance), func(r *fleet.Repair) bool { return r.At().After(s.spec.Began.Time) })
	s.confirmed = seen.Sign == assess.NodeUnreachable || seen.Sign == assess.NodeMissing || actedOn
	s.wantsFirstLook = s.wantsFirstLook || s.confirmed && !s.dated
	return time.Time{}
}

func (w *Follower) noteEnd(f *fleet.Fleet, s *silence, now time.Time) {
	n := f.Nodes.Get(s.node)
	switch {
	case f.Nodes.Unreadable(s.node) != "":
	case n == nil || s.isAnothers(assess.LastMachineOf(f, n)):
		w.end(s, v1alpha1.SilenceDeleted, now, s.inherited)
	case n.Ready().Since.After(s.spec.Began.Time):
		w.end(s, v1alpha1.SilenceReturned, when.Earliest(n.Ready().Since, now), false)
	default:
		w.end(s, v1alpha1.SilenceReturned, now, s.inherited)
	}
}

func (w *Follower) end(s *silence, reason string, at time.Time, unseen bool) {
	s.spec.Reason, s.spec.Ended, s.spec.EndUnseen = reason, new(stamp(when.Latest(at, s.spec.Began.Time))), unseen
	s.changed, s.wantsFirstLook = true, false
	delete(w.silent, s.node)
}

// SeeLease dates a Node's silence. The Lease is the zero value if it is gone or could not be read.
func (w *Follower) SeeLease(node string, lease fleet.Lease) {
	s := w.silent[node]
	if s == nil {
		return
	}
	s.wantsFirstLook = false
	ahead := lease.Renewed.Sub(s.spec.Began.Time)
	switch {
	case s.dated && !s.spec.BeganUnseen && ahead > clocksDiffer:
		// It came back and fell silent again while nobody led.
		w.end(s, v1alpha1.SilenceReturned, lease.Renewed, true)
	case !s.dated && ahead <= clocksDiffer && ahead > -longestGrace:
		// Rounded up, since the Node lived on for some of the 10 s until its next renewal.
		s.spec.Began, s.spec.BeganUnseen = stamp(lease.Renewed.Add(time.Second-1)), false
	}
	s.spec.Last, s.dated = s.spec.Began, true
}

// Stranded counts, by pool, the pods of which no successor has started.
func (w *Follower) Stranded() map[string]int {
	counts := map[string]int{}
	for _, s := range w.silences {
		for _, p := range s.pods {
			if s.confirmed && stillDown(p.EntryWorkload) && p.started.IsZero() {
				counts[s.pool]++
			}
		}
	}
	return counts
}

func (s *silence) hasNews() bool { return s.changed && s.confirmed && s.dated }

// HasNews reports whether TakeNews would return any.
func (w *Follower) HasNews() bool { return slices.ContainsFunc(w.silences, (*silence).hasNews) }

// TakeNews returns the entries that have changed since it was last called.
func (w *Follower) TakeNews() (news []v1alpha1.HistoryEntrySpec) {
	for _, s := range w.silences {
		if !s.hasNews() {
			continue
		}
		spec := s.spec
		for _, p := range s.pods {
			spec.Workloads = append(spec.Workloads, p.EntryWorkload)
		}
		news, s.changed = append(news, spec), false
	}
	return news
}
