package assess

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/internal/fleet"
)

// Workers are those of a zone or of the cluster that have joined.
type Workers struct {
	// Count leaves out the replacements of lost workers that are still being deleted, which would be counted twice.
	Count int
	// Lost has the Instance of each whose Node is unreachable or missing.
	Lost []string
}

// WorkersByZone counts the workers of each zone, and under "" those of the cluster.
var WorkersByZone = fleet.Derive(countWorkers, fleet.KindMachine, fleet.KindNode)

func countWorkers(f *fleet.Fleet) map[string]Workers {
	zones := map[string]Workers{}
	add := func(m *fleet.Machine, count int, lost ...string) {
		for _, zone := range slices.Compact([]string{"", m.Zone()}) {
			zones[zone] = Workers{zones[zone].Count + count, append(zones[zone].Lost, lost...)}
		}
	}
	lostDeletions := map[types.UID][]time.Time{}
	for m := range f.Machines.All() {
		switch worker, lost := standing(f, m); {
		case worker && lost:
			add(m, 1, m.Instance())
			if m.Deleting() {
				lostDeletions[m.SetUID] = append(lostDeletions[m.SetUID], m.Deleted)
			}
		case worker:
			add(m, 1)
		}
	}
	for set, deletions := range lostDeletions {
		first, left := slices.MinFunc(deletions, time.Time.Compare), len(deletions)
		for m := range f.MachinesOf(set) {
			if worker, lost := standing(f, m); worker && !lost && left > 0 && !m.Created.Before(first) {
				add(m, -1)
				left--
			}
		}
	}
	return zones
}

// standing says whether a Machine is a worker that has joined, and whether its Node is unreachable or missing.
func standing(f *fleet.Fleet, m *fleet.Machine) (worker, lost bool) {
	n := LinkedNode(f, m)
	if n == nil {
		// The stock controller removes the Node as the last step of an orderly deletion.
		lost = m.NodeRef != "" && m.DrainedSince.IsZero()
		return lost && !m.ControlPlane, lost
	}
	return !m.ControlPlane && !n.ControlPlane, n.Unreachable()
}

// OutageOf reports whether the Machine is lost with many others: in its zone, or else in the cluster, which is "". Beside
// the storms it knows a place that is half down, whatever the policy's threshold for a storm.
func OutageOf(f *fleet.Fleet, m *fleet.Machine, inStorm func(*fleet.Fleet, string) bool) (zone string, found bool) {
	if _, lost := standing(f, m); !lost {
		return "", false
	}
	for _, zone := range []string{m.Zone(), ""} {
		if w := WorkersByZone.Of(f)[zone]; len(w.Lost) >= 3 && 2*len(w.Lost) >= w.Count || inStorm(f, zone) {
			return zone, true
		}
	}
	return "", false
}

// MayReturn has the names of the unreachable Nodes that nobody has given up, and whose Machines are not past their drain.
var MayReturn = fleet.Derive(func(f *fleet.Fleet) map[string]bool {
	names := map[string]bool{}
	for n := range f.Nodes.All() {
		if !n.Unreachable() || n.OutOfService {
			continue
		}
		if m := f.MachineOf(n); m == nil || !m.Deleting() && !m.Failed() || m.Deleting() && m.DrainedSince.IsZero() && !m.DrainExcluded {
			names[n.Name] = true
		}
	}
	return names
}, fleet.KindMachine, fleet.KindNode)

// LateWorkers has, by zone as WorkersByZone does, the Instance of each worker whose Lease is late and that is not lost yet.
var LateWorkers = fleet.Derive(func(f *fleet.Fleet) map[string][]string {
	zones := map[string][]string{}
	for name, lateness := range f.Lateness() {
		n := f.Nodes.Get(name)
		if n == nil || !lateness.Until.IsZero() || f.MachineOf(n) == nil {
			continue
		}
		m := f.MachineOf(n)
		if worker, lost := standing(f, m); worker && !lost {
			for _, zone := range slices.Compact([]string{"", m.Zone()}) {
				zones[zone] = append(zones[zone], m.Instance())
			}
		}
	}
	return zones
}, fleet.KindMachine, fleet.KindNode, fleet.KindLease)

// ControlPlaneNodes counts them, and those of them whose Lease is late.
type ControlPlaneNodes struct{ Count, Late int }

// ControlPlane counts its Nodes.
var ControlPlane = fleet.Derive(func(f *fleet.Fleet) (nodes ControlPlaneNodes) {
	for n := range f.Nodes.All() {
		if !n.ControlPlane {
			continue
		}
		nodes.Count++
		if lateness, was := f.Lateness()[n.Name]; was && lateness.Until.IsZero() {
			nodes.Late++
		}
	}
	return nodes
}, fleet.KindNode, fleet.KindLease)
