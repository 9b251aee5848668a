package evidence

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/fleet"
)

var now = time.Date(2030, 1, 2, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) time.Time { return now.Add(-d) }

func nodeThatIs(status corev1.ConditionStatus, since time.Time) *fleet.Node {
	return &fleet.Node{Meta: fleet.Meta{Name: "m", UID: "m"}, Conditions: []fleet.Condition{{Type: corev1.NodeReady, Status: status, Since: since}}}
}

func readyNode() *fleet.Node { return nodeThatIs(corev1.ConditionTrue, ago(24*time.Hour)) }

func unreachable(d time.Duration) *fleet.Node { return nodeThatIs(corev1.ConditionUnknown, ago(d)) }

func weigh(heard Heard, n *fleet.Node) *Case { return Known{}.Weigh(heard, nil, n, now) }

func TestLeaseReadsMustBeAWindowApart(t *testing.T) {
	n := unreachable(10 * time.Minute)
	var o Heard
	// The first answer was slow, so the Lease is known only as of its end.
	o.Lease.Add(n, fleet.Lease{Version: "1"}, ago(LeaseWindow), ago(time.Second))
	o.Lease.Add(n, fleet.Lease{Version: "1"}, now, now)
	if weigh(o, n).Life() != Unconfirmed {
		t.Error("two reads one second apart showed the Node to be down")
	}
	o.Lease.Add(n, fleet.Lease{Version: "1"}, now.Add(LeaseWindow), now.Add(LeaseWindow))
	if weigh(o, n).Life() != Down || weigh(o, unreachable(time.Second)).Life() != Unconfirmed {
		t.Error("the reads must show the Node to be down, but only until its Ready condition changes")
	}
}

func TestWhatEarlierReadsOfALeaseCountFor(t *testing.T) {
	n := unreachable(time.Second)
	whileReady := readyNode()
	predecessor := unreachable(time.Second)
	predecessor.UID = "earlier"
	type step func(*LeaseReads)
	read := func(of *fleet.Node, version string, before time.Duration) step {
		return func(l *LeaseReads) { l.Add(of, fleet.Lease{Version: version}, ago(before), ago(before)) }
	}
	watched := func(version string, before time.Duration) step {
		return func(l *LeaseReads) { l.AddLate(n, fleet.LateLease{Version: version, Since: ago(before)}) }
	}
	for name, tc := range map[string]struct {
		steps []step
		life  Life
		// next is when the Lease is to be read again.
		next time.Duration
	}{
		"never read":                          {nil, Unconfirmed, 0},
		"absent, read once":                   {[]step{read(n, "", 0)}, Unconfirmed, LeaseWindow},
		"absent, read twice":                  {[]step{read(n, "", LeaseWindow), read(n, "", 0)}, Down, leaseRefresh},
		"unchanged since the Node was Ready":  {[]step{read(whileReady, "1", time.Minute), read(n, "1", 0)}, Down, leaseRefresh},
		"changed since the Node was Ready":    {[]step{read(whileReady, "1", time.Minute), read(n, "2", 0)}, Unconfirmed, LeaseWindow},
		"read only for an earlier Node":       {[]step{read(predecessor, "", time.Minute), read(predecessor, "", 0)}, Unconfirmed, 0},
		"absent for an earlier Node too":      {[]step{read(predecessor, "", time.Minute), read(n, "", 0)}, Unconfirmed, LeaseWindow},
		"the watch saw this version earlier":  {[]step{read(n, "1", 0), watched("1", time.Minute)}, Down, leaseRefresh},
		"the watch lags behind a live read":   {[]step{read(n, "2", 0), watched("1", time.Minute)}, Unconfirmed, LeaseWindow},
		"the watch alone sees it stand still": {[]step{read(n, "1", time.Minute), watched("1", 0)}, Unconfirmed, LeaseWindow - time.Minute},
		"the watch has seen a newer version":  {[]step{read(n, "1", time.Hour), read(n, "1", time.Minute), watched("2", 0)}, Alive, LeaseWindow},
	} {
		var o Heard
		for _, s := range tc.steps {
			s(&o.Lease)
		}
		if life, next := weigh(o, n).Life(), weigh(o, n).LeaseDue(); life != tc.life || !next.Equal(now.Add(tc.next)) {
			t.Errorf("%s: the Node is %v and the next read at %s, want %v and in %s", name, life, next, tc.life, tc.next)
		}
	}
}

func TestTheLeaseOfAHealthyOrMissingNodeIsNotRead(t *testing.T) {
	var o Heard
	if healthy, missing := weigh(o, readyNode()).LeaseDue(), weigh(o, nil).LeaseDue(); !healthy.IsZero() || !missing.IsZero() {
		t.Errorf("due at %s and at %s", healthy, missing)
	}
}
