package world

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

// FaultKind is something that clouds, networks or people do.
type FaultKind int

// The faults. Those up to Hook hit servers.
const (
	// Terminate destroys the instance. The cloud goes on listing it for the fault's length.
	Terminate FaultKind = iota
	// CutOff silences the kubelet of a guest that keeps running. With HostLost the cloud loses its host too.
	CutOff
	HostLost
	// UnprovenDelete is a delete on a lost host: the record goes, and the guest runs on.
	UnprovenDelete
	Reboot
	Stop
	// FailOtherwise makes the Machine Failed for another reason than a missing instance.
	FailOtherwise
	PersonDeletes
	// PersonRemoves takes the Machine's finalizer off, which leaves its instance and its Node.
	PersonRemoves
	HandsOff
	Hook

	// NoCapacity leaves a pool's new servers in ERROR, and scales it up by Count.
	NoCapacity
	// ProviderLies makes the provider find no instance.
	ProviderLies
	StockStalls
	CloudDown
	GuardDown
	// GuardCrashes kills machineguard at its next write to a Repair, a Machine or a Node, Count writes on.
	GuardCrashes
	WatchesStall
	Observe
	// PolicyDeleted deletes the GuardPolicy. Nobody applies it again.
	PolicyDeleted
	faultKinds
)

// Fault is one fault. One that hits servers takes Count of a pool's, from the First that was made.
type Fault struct {
	// At counts from the start.
	At, For            time.Duration
	Kind               FaultKind
	Pool, First, Count int
	// Stagger makes it last that much longer for each server than for the one before.
	Stagger time.Duration
}

// Active reports whether a fault that hits no server is going on.
func (w *World) Active(kind FaultKind) bool { return w.Now < w.until[kind] }

func (w *World) cause(f Fault) {
	w.NextVersion()
	p := &w.Pools[f.Pool]
	switch {
	case f.Kind == NoCapacity:
		p.noCapacityUntil, p.Replicas, p.Version = w.Now+f.For, p.Replicas+f.Count, w.NextVersion()
	case f.Kind == GuardCrashes:
		w.WritesUntilCrash = f.Count + 1
	case f.Kind > NoCapacity:
		w.until[f.Kind] = max(w.until[f.Kind], w.Now+f.For)
	}
	if f.Kind >= NoCapacity {
		return
	}
	i, until := 0, w.Now+f.For
	for _, s := range w.Servers {
		if s.Pool != p {
			continue
		}
		i++
		if i > f.First && i <= f.First+max(f.Count, 1) {
			w.hit(s, f, until)
			until += f.Stagger
		}
	}
}

func (w *World) hit(s *Server, f Fault, until Time) {
	switch m := s.Machine; {
	case f.Kind == Terminate:
		s.hostLost, s.terminated = false, true
		w.deleteInstance(s, f.For)
	case f.Kind == CutOff, f.Kind == HostLost, f.Kind == UnprovenDelete:
		s.cutUntil, s.hostLost = max(s.cutUntil, until), f.Kind != CutOff
		if f.Kind == UnprovenDelete {
			w.deleteInstance(s, time.Second)
		}
	case f.Kind == Reboot:
		s.offUntil = max(s.offUntil, until)
	case f.Kind == Stop:
		s.stoppedUntil = max(s.stoppedUntil, until)
	case m == nil:
	case f.Kind == PersonRemoves:
		s.Machine = nil
		w.touch(s)
	case m.Deleted != 0:
	case f.Kind == PersonDeletes:
		s.deletedByPerson = true
		w.deleteMachine(s)
	case f.Kind == FailOtherwise && m.Failed == 0:
		w.fail(s, false)
	case f.Kind == HandsOff, f.Kind == Hook:
		m.HandsOff, m.Hook = m.HandsOff || f.Kind == HandsOff, m.Hook || f.Kind == Hook
		w.storeMachine(s)
	}
}

// End is when the last fault that ends by itself does.
func (h *History) End() (end Time) {
	for _, f := range h.Faults {
		end = max(end, f.At)
		if f.For < Forever {
			end = max(end, f.At+f.For+time.Duration(f.Count)*f.Stagger)
		}
	}
	return Start + end
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, from ...T) T { return from[d.IntN(len(from))] }

// about varies a length, so that faults end on either side of every timer.
func (d dice) about(lengths ...time.Duration) time.Duration {
	length := pick(d, lengths...)
	if length == Forever {
		return length
	}
	return time.Duration(float64(length) * (0.5 + d.Float64())).Round(time.Second)
}

// Draw makes a history from a seed.
func Draw(seed uint64) *History {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	h := &History{
		NodeController: pick(d, Honest, Honest, Absent, Lying),
		Credentials:    pick(d, NoCredentials, NoCredentials, NoCredentials, RightProject, RightProject, WrongProject),
		MaxInFlight:    pick(d, 1, 3, 3), MaxPerHour: pick(d, 2, 60, 60, 60),
	}
	for _, name := range []string{"a", "b", "c"}[:1+d.IntN(3)] {
		h.Pools = append(h.Pools, Pool{
			Name: name, Zone: pick(d, "east", "west"), Replicas: 1 + d.IntN(6),
			ControlPlane: d.IntN(20) == 0, VMs: d.IntN(2) == 0, CheckPercent: pick(d, 0, 0, 40, 50, 100),
		})
	}
	// Faults come close together, because it is their overlap that does harm.
	for range 1 + d.IntN(5) {
		h.Faults = append(h.Faults, d.fault(h, d.about(time.Minute, 4*time.Minute, 10*time.Minute)))
	}
	slices.SortStableFunc(h.Faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	return h
}

func (d dice) fault(h *History, at time.Duration) Fault {
	const s, m = time.Second, time.Minute
	f := Fault{At: at, Pool: d.IntN(len(h.Pools)), For: d.about(15*s, 3*m, 8*m, 20*m), Kind: pick(d,
		Terminate, Terminate, Terminate, CutOff, CutOff, CutOff, CutOff, CutOff, HostLost, UnprovenDelete, Reboot, Reboot, Stop, Stop,
		FailOtherwise, PersonDeletes, PersonDeletes, PersonRemoves, HandsOff, Hook, NoCapacity, NoCapacity,
		ProviderLies, ProviderLies, ProviderLies, ProviderLies, StockStalls, StockStalls,
		CloudDown, GuardDown, GuardCrashes, WatchesStall, Observe, PolicyDeleted)}
	size := h.Pools[f.Pool].Replicas
	if f.Kind < NoCapacity {
		f.Count = pick(d, 1, 1, 1+d.IntN(size), size)
		f.First = d.IntN(size - f.Count + 1)
	}
	switch f.Kind {
	case Terminate:
		f.For = pick(d, 0, 70*s)
	case CutOff, HostLost, UnprovenDelete, Stop:
		f.For, f.Stagger = d.about(3*m, 8*m, 15*m, 35*m, Forever), pick(d, 0, 5*s, 2*m)
	case Reboot:
		f.For = d.about(2*m, 6*m)
	case ProviderLies:
		f.For = d.about(15*s, 2*m, 8*m)
	case NoCapacity, GuardCrashes:
		f.Count = d.IntN(4)
	case Observe:
		f.For = pick(d, f.For, Forever)
	case PolicyDeleted:
		f.For = Forever
	}
	return f
}
