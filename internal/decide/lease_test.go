package decide

import (
	"testing"
	"time"

	"github.com/machineguard/machineguard/internal/fleet"
)

func TestLeaseReadsMustBeAWindowApart(t *testing.T) {
	n := newScene(lost).node
	var o Observation
	// The first answer was slow, so the Lease is known only as of its end.
	o.Lease.Add(n, "1", ago(LeaseWindow), ago(time.Second))
	o.Lease.Add(n, "1", now, now)
	if o.LifeOf(n) != Unconfirmed {
		t.Error("two reads one second apart showed the Node to be down")
	}
	o.Lease.Add(n, "1", now.Add(LeaseWindow), now.Add(LeaseWindow))
	if o.LifeOf(n) != Down || o.LifeOf(newScene(downFor(time.Second)).node) != Unconfirmed {
		t.Error("the reads must show the Node to be down, but only until its Ready condition changes")
	}
}

func TestWhatEarlierReadsOfALeaseCountFor(t *testing.T) {
	n := newScene(downFor(time.Second)).node
	whileReady := newScene().node
	predecessor := newScene(downFor(time.Second), func(s *scene) { s.node.UID = "former" }).node
	type step func(*LeaseReads)
	read := func(of *fleet.Node, version string, before time.Duration) step {
		return func(l *LeaseReads) { l.Add(of, version, ago(before), ago(before)) }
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
		var o Observation
		for _, s := range tc.steps {
			s(&o.Lease)
		}
		if life, next := o.LifeOf(n), o.LeaseDue(n, now); life != tc.life || !next.Equal(now.Add(tc.next)) {
			t.Errorf("%s: the Node is %v and the next read at %s, want %v and in %s", name, life, next, tc.life, tc.next)
		}
	}
}

func TestTheLeaseOfAHealthyOrMissingNodeIsNotRead(t *testing.T) {
	var o Observation
	if healthy, missing := o.LeaseDue(newScene().node, now), o.LeaseDue(nil, now); !healthy.IsZero() || !missing.IsZero() {
		t.Errorf("due at %s and at %s", healthy, missing)
	}
}
