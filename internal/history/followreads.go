package history

import (
	"slices"
	"time"

	"github.com/machineguard/machineguard/internal/when"
)

// A pod says itself when it became Ready, so reading less often in a long outage costs the times no precision.
const (
	shortestRefresh = 5 * time.Second
	longestRefresh  = 30 * time.Second
)

// Read asks for the pods of one Node, or of one namespace.
type Read struct{ Node, Namespace string }

// FirstLooks names some of the Nodes whose Lease and pods are wanted at once: a release or a deletion will erase them.
func (w *Follower) FirstLooks(limit int) (nodes []string) {
	for _, s := range w.silences {
		if s.wantsFirstLook && len(nodes) < limit {
			nodes = append(nodes, s.node)
		}
	}
	return nodes
}

// NextRead returns the later read that is due first, and when. That is zero if none is wanted.
func (w *Follower) NextRead(now time.Time) (next Read, due time.Time) {
	offer := func(s *silence, read Read, last time.Time) {
		at := last.Add(min(max(now.Sub(s.noticed)/10, shortestRefresh), longestRefresh))
		if due.IsZero() || at.Before(due) {
			next, due = read, at
		}
	}
	for _, s := range w.silences {
		if !s.confirmed || s.wantsFirstLook {
			continue
		}
		if !s.ended() && (!s.podsKnown || slices.ContainsFunc(s.pods, s.blocks)) {
			offer(s, Read{Node: s.node}, s.readAt)
		}
		for _, p := range s.pods {
			if s.awaitsSuccessor(p) {
				offer(s, Read{Namespace: p.Namespace}, w.namespaces[p.Namespace])
			}
		}
	}
	if due.IsZero() {
		return Read{}, due
	}
	return next, when.Latest(due, now)
}

// Tried sends a read to the back of the queue, whether or not it succeeded.
func (w *Follower) Tried(read Read, now time.Time) {
	if read.Namespace != "" {
		w.namespaces[read.Namespace] = now
	} else if s := w.silent[read.Node]; s != nil {
		s.readAt = now
	}
}
