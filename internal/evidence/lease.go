package evidence

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	// LeaseWindow outlasts the 10 s in which a kubelet renews its Lease.
	LeaseWindow = 15 * time.Second
	// leaseRefresh paces the reads once a Node is down. Every action reads again.
	leaseRefresh = time.Minute
)

// Life is what is known of a Node.
type Life int

// The states of a Node.
const (
	Missing Life = iota
	Alive
	// Unconfirmed means that the Lease matters, and has not been read twice. It must be treated as alive.
	Unconfirmed
	Down
)

// LeaseReads sums up the reads of a Node's Lease. A change of its Ready condition calls for another.
// It compares reads with each other, and never the kubelet's clock with ours.
type LeaseReads struct {
	node       types.UID
	readySince time.Time
	// version is empty if there is no Lease.
	version string
	// stillSince is the end of the first read that gave this version; readAt is the start of the latest.
	stillSince, readAt time.Time
	// renewed is true once two reads have differed.
	renewed bool
	live    liveRead
}

// liveRead is the latest read that did not come from a cache, whatever the Node's Ready condition has done.
type liveRead struct {
	fleet.Lease
	node types.UID
	// at is its start, and firstSeen the end of the first read that gave its version.
	at, firstSeen time.Time
	// movedAfter is the start of the last read that gave another version; zero if none did.
	movedAfter time.Time
}

// Add notes a live read of n's Lease that ran from start to end.
func (l *LeaseReads) Add(n *fleet.Node, lease fleet.Lease, start, end time.Time) {
	last := l.live
	next := liveRead{Lease: lease, node: n.UID, at: start, firstSeen: end}
	switch {
	case last.at.IsZero() || last.node != n.UID:
	case last.Version == lease.Version:
		next.firstSeen, next.movedAfter = last.firstSeen, last.movedAfter
	case lease.Version != "":
		next.movedAfter = last.at
	}
	l.add(n, lease.Version, start, end)
	l.live = next
}

func (l *LeaseReads) add(n *fleet.Node, version string, start, end time.Time) {
	switch {
	case !l.areOf(n) && (l.readAt.IsZero() || l.node != n.UID || l.version != version):
		*l = LeaseReads{node: n.UID, readySince: n.Ready().Since, version: version, stillSince: end, live: l.live}
	case !l.areOf(n):
		l.readySince, l.renewed = n.Ready().Since, false
	case version != l.version:
		l.version, l.stillSince, l.renewed = version, end, version != ""
	}
	l.readAt = start
}

// AddLate counts a watch's first sight of a version as a read. A live one must still find the same version later.
func (l *LeaseReads) AddLate(n *fleet.Node, late fleet.LateLease) {
	switch {
	case l.readAt.IsZero() || l.version != late.Version && l.readAt.Before(late.Since):
		l.add(n, late.Version, late.Since, late.Since)
	case l.version == late.Version:
		l.stillSince = when.Earliest(l.stillSince, late.Since)
	}
}

// Suppose stands in for two reads a LeaseWindow apart, for a reader who cannot make them. That voids no proof.
func (l *LeaseReads) Suppose(n *fleet.Node, renewed bool, now time.Time) {
	*l = LeaseReads{node: n.UID, readySince: n.Ready().Since, stillSince: now.Add(-LeaseWindow), readAt: now, live: l.live}
	if renewed {
		l.stillSince, l.renewed = now, true
	}
}

// RenewedSinceDown reports whether the Lease's own timestamp shows a renewal that the Node's conditions do not yet.
func (l *LeaseReads) RenewedSinceDown(n *fleet.Node, now time.Time) bool {
	return l.live.Renewed.After(n.Ready().Since) && now.Sub(l.live.Renewed) < time.Minute
}

func (l *LeaseReads) areOf(n *fleet.Node) bool {
	return !l.readAt.IsZero() && l.node == n.UID && l.readySince.Equal(n.Ready().Since)
}

// LeaseMatters reports whether only its Lease can tell if the Node is alive. With proof that holds even of one that
// still says Ready, and a Lease that moves outranks the proof. Our taint is set only on proof. A fence does not wait
// for Ready=Unknown either.
func (c *Case) LeaseMatters() bool {
	fenced := c.known.mayBeFenced || c.known.Fence != nil
	return c.node != nil && (c.node.Unreachable() || c.node.Released || c.Gone() || fenced)
}

// Life judges the Node.
func (c *Case) Life() Life {
	switch l := &c.lease; {
	case c.node == nil:
		return Missing
	case !c.LeaseMatters():
		return Alive
	case !l.areOf(c.node):
		return Unconfirmed
	case l.readAt.Sub(l.stillSince) >= LeaseWindow:
		return Down
	case l.renewed:
		return Alive
	}
	return Unconfirmed
}

// LeaseDue says when the Node's Lease should next be read; zero if it need not be.
func (c *Case) LeaseDue() time.Time {
	// A Failed Machine whose Lease moves was wrongly failed.
	tests := c.node != nil && !c.claim.failed.IsZero() && !c.Gone() && !c.entry.settled()
	switch read := c.liveRead(); {
	case !c.LeaseMatters() && !tests:
		return time.Time{}
	case !c.lease.areOf(c.node), tests && read.at.IsZero(), c.Gone() && read.at.Before(c.entry.cloudSpoke):
		return c.now
	case c.Life() == Down:
		return c.lease.readAt.Add(leaseRefresh)
	case c.LeaseMatters():
		return c.lease.stillSince.Add(LeaseWindow)
	case read.at.Before(c.claim.failed.Add(lastBeats)):
		return c.claim.failed.Add(lastBeats)
	default:
		return read.at.Add(LeaseWindow)
	}
}

// liveRead is the zero value unless there has been one of this Node's Lease.
func (c *Case) liveRead() liveRead {
	if c.node == nil || c.lease.live.node != c.node.UID {
		return liveRead{}
	}
	return c.lease.live
}

// DownSince is the last sign of life of a Node that is down, as far as timestamps tell. It is for people.
func (c *Case) DownSince() time.Time { return c.lastSign(c.node.Ready().Since) }

// DownByOurClock is the same for a wait to count from.
func (c *Case) DownByOurClock() time.Time { return c.lastSign(c.OurTime(c.node.Ready().Since)) }

func (c *Case) lastSign(unreachableSince time.Time) time.Time {
	switch {
	case !c.lease.areOf(c.node):
		return unreachableSince
	case !c.node.Unreachable():
		return c.lease.stillSince
	case c.lease.renewed:
		return when.Latest(unreachableSince, c.lease.stillSince)
	}
	return unreachableSince
}
