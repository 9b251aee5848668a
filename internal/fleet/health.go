package fleet

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Unreadable is an object that the API server stores and that its Go type cannot hold. It has no facts.
type Unreadable struct {
	Ref
	Why string
}

// Unreadables lists them by kind and name.
func (f *Fleet) Unreadables() (found []Unreadable) {
	for _, t := range []map[string]Unreadable{f.Machines.unreadable, f.Nodes.unreadable, f.Sets.unreadable,
		f.Repairs.unreadable, f.Policies.unreadable} {
		found = slices.AppendSeq(found, maps.Values(t))
	}
	slices.SortFunc(found, func(a, b Unreadable) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return found
}

// SetStalled says whether a kind's watch has stopped keeping its table current.
func (f *Fleet) SetStalled(kind string, stalled bool) {
	switch i, was := slices.BinarySearch(f.stalled, kind); {
	case stalled && !was:
		f.stalled = slices.Insert(slices.Clone(f.stalled), i, kind)
	case was && !stalled:
		f.stalled = slices.Delete(slices.Clone(f.stalled), i, i+1)
	default:
		return
	}
	f.changes++
}

// Stalled names the kinds whose watches are stalled. The slice is shared.
func (f *Fleet) Stalled() []string { return f.stalled }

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

// LeasesForbidden reports whether the service account may not list the Leases.
func (f *Fleet) LeasesForbidden() bool { return f.leasesForbidden }

// SetLeasesForbidden says so.
func (f *Fleet) SetLeasesForbidden(forbidden bool) {
	if f.leasesForbidden != forbidden {
		f.leasesForbidden = forbidden
		f.changes++
	}
}
