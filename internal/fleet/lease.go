package fleet

import (
	"maps"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// Lease is one read of a Node's Lease. It is the zero value if there is none.
type Lease struct {
	// Version changes with each renewal, and with no other write.
	Version string
	// Renewed is by the kubelet's clock.
	Renewed time.Time
}

// NewLease extracts the facts.
func NewLease(in *coordinationv1.Lease) *Lease {
	renewed := ptr.Deref(in.Spec.RenewTime, metav1.MicroTime{}).Time
	return &Lease{Version: renewed.UTC().Format(time.RFC3339Nano), Renewed: renewed}
}

// LateLease is a Lease that should have been renewed by now. It makes us ask the cloud, and is no evidence by itself.
type LateLease struct {
	Version string
	// Since is when that version was first seen.
	Since time.Time
}

// Late returns the zero value unless the Node's Lease is late.
func (f *Fleet) Late(node string) LateLease { return f.late[node] }

// SetLate says which Leases are late, by their Nodes' names.
func (f *Fleet) SetLate(late map[string]LateLease) {
	if !maps.Equal(f.late, late) {
		f.late = late
		f.changes++
	}
}

// LatenessLasts is how long it is remembered that a Lease was late.
const LatenessLasts = 2 * time.Minute

// Lateness is the last time that a Lease was late.
type Lateness struct {
	// Until is zero while it is.
	Since, Until time.Time
}

// Lateness has that of any Node, the control plane's too, by name. The map is shared.
func (f *Fleet) Lateness() map[string]Lateness { return f.lateness }

// NoteLateness takes the names of all the Nodes whose Leases are late.
func (f *Fleet) NoteLateness(late []string, now time.Time) {
	if len(late)+len(f.lateness) == 0 {
		return
	}
	next := map[string]Lateness{}
	for _, node := range late {
		next[node] = Lateness{Since: now}
	}
	for node, last := range f.lateness {
		switch _, is := next[node]; {
		case is && last.Until.IsZero():
			next[node] = last
		case is:
		case last.Until.IsZero():
			next[node] = Lateness{last.Since, now}
		case now.Sub(last.Until) < LatenessLasts:
			next[node] = last
		}
	}
	if !maps.Equal(f.lateness, next) {
		f.lateness = next
		f.changed(KindLease)
	}
}

// LeasesForbidden reports whether the service account may not list the Leases.
func (f *Fleet) LeasesForbidden() bool { return f.leasesForbidden }

// SetLeasesForbidden says so.
func (f *Fleet) SetLeasesForbidden(forbidden bool) {
	if f.leasesForbidden != forbidden {
		f.leasesForbidden = forbidden
		f.changes++
	}
}
