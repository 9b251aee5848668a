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
	// version is the Lease's resourceVersion; empty if there is no Lease.
	version string
	// stillSince is the end of the first read that gave this version; readAt is the start of the latest.
	stillSince, readAt time.Time
	// renewed is true once two reads have differed.
	renewed bool
}

// Add notes a live read of n's Lease that ran from start to end.
func (l *LeaseReads) Add(n *fleet.Node, version string, start, end time.Time) {
	switch {
	case !l.areOf(n) && (l.readAt.IsZero() || l.node != n.UID || l.version != version):
		*l = LeaseReads{node: n.UID, readySince: n.Ready().Since, version: version, stillSince: end}
	case !l.areOf(n):
		l.readySince, l.renewed = n.Ready().Since, false
	case version != l.version:
		l.version, l.stillSince, l.renewed = version, end, true
	}
	l.readAt = start
}

// AddLate counts a watch's first sight of a version as a read. A live one must still find the same version later.
func (l *LeaseReads) AddLate(n *fleet.Node, late fleet.LateLease) {
	switch {
	case l.readAt.IsZero() || l.version != late.Version && l.readAt.Before(late.Since):
		l.Add(n, late.Version, late.Since, late.Since)
	case l.version == late.Version:
		l.stillSince = when.Earliest(l.stillSince, late.Since)
	}
}

func (l *LeaseReads) areOf(n *fleet.Node) bool {
	return !l.readAt.IsZero() && l.node == n.UID && l.readySince.Equal(n.Ready().Since)
}

// LeaseMatters reports whether only its Lease can tell if the Node is alive. With proof that holds even of one that
// still says Ready, and a Lease that moves outranks the proof. Our taint is set only on proof.
func (c *Case) LeaseMatters() bool {
	return c.node != nil && (c.node.Unreachable() || c.node.Released || c.cloud.proves())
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
	switch {
	case !c.LeaseMatters():
		return time.Time{}
	case !c.lease.areOf(c.node):
		return c.now
	case c.Life() == Down:
		return c.lease.readAt.Add(leaseRefresh)
	}
	return c.lease.stillSince.Add(LeaseWindow)
}

// DownSince is the last sign of life of a Node that is down.
func (c *Case) DownSince() time.Time {
	if c.lease.areOf(c.node) && (c.lease.renewed || !c.node.Unreachable()) {
		return when.Latest(c.node.Ready().Since, c.lease.stillSince)
	}
	return c.node.Ready().Since
}
