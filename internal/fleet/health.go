package fleet

import (
	"cmp"
	"maps"
	"slices"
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
