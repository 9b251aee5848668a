package decide

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
)

const (
	// LeaseWindow outlasts the 10 s in which a kubelet renews its Lease.
	LeaseWindow = 15 * time.Second
	// leaseRefresh paces the reads once a Node is down. Every action reads again.
	leaseRefresh = time.Minute
	// bootGrace keeps an ordinary scale-up from costing cloud calls while the provider is still at work.
	bootGrace = 2 * time.Minute
)

// Memory is what has been learnt of one object besides what watches tell. Losing it only makes us wait again.
type Memory struct {
	// Noticed is when the trouble was first seen.
	Noticed time.Time
	// LostSince is since when the object has looked lost without a break.
	LostSince time.Time
	Lease     Pulse
	Cloud     Answer
	// Upgrading is true while the cluster upgrades.
	Upgrading bool
	// Blockers names the pods and budgets in the way of a drain.
	Blockers string
	// ReadError is the error of a live read that the verdict depends on.
	ReadError string
}

// Remember notes a verdict.
func (m *Memory) Remember(v Verdict, now time.Time) {
	m.Noticed = Earliest(m.Noticed, now)
	if v.Lost {
		m.LostSince = Earliest(m.LostSince, now)
	} else {
		m.LostSince = time.Time{}
	}
}

// Answer is the cloud's latest clear word on an instance. A failed call leaves it standing.
type Answer struct {
	cloud.Instance
	// AskedAt is when the call began.
	AskedAt time.Time
	// Error is that of the latest call, if it failed.
	Error string
}

// Pulse follows a Node's Lease through one spell of Ready=Unknown.
// It compares reads with each other, and never the kubelet's clock with ours.
type Pulse struct {
	node  types.UID
	spell time.Time
	// version is the Lease's resourceVersion; empty if there is no Lease.
	version string
	// stillSince is the end of the first read that gave this version; readAt is the start of the latest.
	stillSince, readAt time.Time
	// renewedAfter is the last moment after which the Lease is known to have changed.
	renewedAfter time.Time
}

// Observe adds a live read of n's Lease that ran from start to end.
func (p *Pulse) Observe(n *fleet.Node, version string, start, end time.Time) {
	switch {
	case !p.follows(n):
		*p = Pulse{node: n.UID, spell: n.Ready().Since, version: version, stillSince: end}
	case version != p.version:
		p.version, p.stillSince, p.renewedAfter = version, end, p.readAt
	}
	p.readAt = start
}

func (p *Pulse) follows(n *fleet.Node) bool {
	return !p.readAt.IsZero() && p.node == n.UID && p.spell.Equal(n.Ready().Since)
}

// life is what is known of the Node.
type life int

const (
	missing life = iota
	alive
	// unconfirmed is Ready=Unknown before the Lease has been read twice. It must be treated as alive.
	unconfirmed
	down
)

func (c *Case) life() life {
	switch p := c.Lease; {
	case c.Node == nil:
		return missing
	case !c.Node.Unreachable():
		return alive
	case !p.follows(c.Node):
		return unconfirmed
	case p.readAt.Sub(p.stillSince) >= LeaseWindow:
		return down
	case !p.renewedAfter.IsZero():
		return alive
	default:
		return unconfirmed
	}
}

// downSince is the last sign of life of an unreachable Node.
func (c *Case) downSince() time.Time {
	if c.Lease.follows(c.Node) && !c.Lease.renewedAfter.IsZero() {
		return latest(c.Node.Ready().Since, c.Lease.stillSince)
	}
	return c.Node.Ready().Since
}

// LeaseDue says when the Node's Lease should next be read; zero if it need not be.
func (c *Case) LeaseDue(now time.Time) time.Time {
	switch {
	case c.Node == nil || !c.Node.Unreachable():
		return time.Time{}
	case !c.Lease.follows(c.Node):
		return now
	case c.life() == down:
		return c.Lease.readAt.Add(leaseRefresh)
	default:
		return c.Lease.stillSince.Add(LeaseWindow)
	}
}

// Question is something to ask the cloud. It changes when there is cause to ask again at once.
type Question struct {
	Ref             cloud.Ref
	failed, errored bool
	life            life
}

// Outdates reports whether the provider has seen the instance change since the earlier question was answered.
func (q Question) Outdates(earlier Question) bool {
	return q.errored != earlier.errored || q.Ref != earlier.Ref
}

// CloudQuestion says what to ask the cloud, and from when. The time is zero if there is nothing to ask.
func (c *Case) CloudQuestion(now time.Time) (Question, time.Time) {
	q, from := Question{life: c.life()}, now
	m := c.Machine
	if m == nil {
		q.Ref = cloud.Ref{ProviderID: c.Node.ProviderID, Region: c.Node.Region}
	} else {
		q.Ref, q.failed, q.errored = cloud.Ref{ProviderID: m.ProviderID, Region: m.Region()}, m.Failed(), m.Errored()
	}
	reachable := c.Node != nil && !c.Node.Unreachable()
	switch {
	case q.Ref.ProviderID == "" || c.proved() || reachable && !q.failed || q.life == missing && c.Namesake != nil:
		return Question{}, time.Time{}
	case m != nil && m.Deleting() && !c.Orphan && !c.draining():
		return Question{}, time.Time{}
	case c.neverJoined() && !q.failed && !q.errored:
		from = m.Created.Add(bootGrace)
	}
	return q, from
}

func (c *Case) proved() bool { return c.Cloud.State == cloud.Deleted }
