package world

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"
)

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

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) pool(name string) Pool {
	p := Pool{
		Name: name, Zone: pick(d, "east", "west"), Replicas: 1 + d.IntN(6), ControlPlane: d.oneIn(20),
		VMs: d.oneIn(2), LocalData: d.oneIn(5), DefaultTolerations: d.oneIn(2), CheckPercent: pick(d, 0, 0, 0, 40, 50, 100),
	}
	p.Quorum = !p.VMs && p.Replicas >= QuorumSize && d.oneIn(2)
	if p.CheckPercent == 0 && d.oneIn(3) {
		p.CheckCount = 1
	}
	if d.oneIn(4) {
		p.Entry = pick(d, Observes, Refuses, Allows, NeverSkips)
	}
	return p
}

// Draw makes a history from a seed.
func Draw(seed uint64) *History {
	d := dice{rand.New(rand.NewPCG(seed, 0))}
	h := &History{
		NodeController: pick(d, Honest, Honest, Absent, Lying),
		Credentials:    pick(d, NoCredentials, NoCredentials, NoCredentials, RightProject, RightProject, WrongProject),
		MaxInFlight:    pick(d, 1, 3, 3), MaxPerHour: pick(d, 2, 60, 60, 60),
		NodeGrace: pick(d, 0, 0, 0, 0, 2*time.Minute, 5*time.Minute), Warn: d.oneIn(5), Standby: d.oneIn(3),
	}
	for _, name := range []string{"a", "b", "c"}[:1+d.IntN(3)] {
		h.Pools = append(h.Pools, d.pool(name))
	}
	// Faults come close together, because it is their overlap that does harm.
	for range 1 + d.IntN(5) {
		h.Faults = append(h.Faults, d.fault(h, d.about(time.Minute, 4*time.Minute, 10*time.Minute)))
	}
	slices.SortStableFunc(h.Faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	return h
}

// DrawFenced makes the same cluster with the right credentials and fenced pools. About half of its faults give way to some
// that bear on a fence.
func DrawFenced(seed uint64) *History {
	h, d := Draw(seed), dice{rand.New(rand.NewPCG(seed, 1))}
	h.Credentials, h.SlowStops = RightProject, d.oneIn(2)
	for i := range h.Pools {
		h.Pools[i].Fenced = i == 0 || !d.oneIn(4)
	}
	h.Faults = slices.DeleteFunc(h.Faults, func(Fault) bool { return d.oneIn(2) })
	for i := range h.Faults {
		if f := &h.Faults[i]; f.Kind == CutOff && d.oneIn(2) {
			f.Kind = Hang
		}
	}
	first := d.fenceFault(h, d.about(time.Minute, 4*time.Minute), pick(d, Hang, Hang, Hang, Relapse, CutOff, HostLost))
	h.Faults = append(h.Faults, first)
	// These strike while the first one's fence is under way.
	for range d.IntN(3) {
		f := d.fenceFault(h, first.At+d.about(25*time.Second, 40*time.Second, 90*time.Second, 5*time.Minute), pick(d,
			SwitchFails, SwitchFails, GuardCrashes, GuardCrashes, GuardDown, CloudDown, Observe, HandsOff, PersonDeletes, PersonStarts,
			PersonCordons, Stop, Approve, HostLost, CutOff))
		if f.Kind < NoCapacity {
			f.Pool, f.First, f.Count = first.Pool, first.First, 1
		}
		h.Faults = append(h.Faults, f)
	}
	slices.SortStableFunc(h.Faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	return h
}

func (d dice) fenceFault(h *History, at time.Duration, kind FaultKind) Fault {
	const m = time.Minute
	f := Fault{At: at, Kind: kind, Pool: d.IntN(len(h.Pools)), For: d.about(15*time.Second, 3*m, 8*m, 20*m), Count: 1}
	switch kind {
	case Hang, Relapse, CutOff, HostLost:
		f.First, f.For = d.IntN(h.Pools[f.Pool].Replicas), d.about(40*time.Second, 3*m, 15*m, Forever, Forever)
	case SwitchFails:
		f.Count = d.IntN(int(switchFaults))
	case GuardCrashes:
		f.Count = d.IntN(14)
	}
	return f
}

// Unfenced is the same history with no fenced pool.
func (h *History) Unfenced() *History {
	unfenced := *h
	unfenced.Pools = slices.Clone(h.Pools)
	for i := range unfenced.Pools {
		unfenced.Pools[i].Fenced = false
	}
	return &unfenced
}

func (d dice) fault(h *History, at time.Duration) Fault {
	const s, m = time.Second, time.Minute
	f := Fault{At: at, Pool: d.IntN(len(h.Pools)), For: d.about(15*s, 3*m, 8*m, 20*m), Kind: pick(d,
		Terminate, Terminate, Terminate, CutOff, CutOff, CutOff, CutOff, CutOff, HostLost, UnprovenDelete, Reboot, Reboot, Stop, Stop,
		FailOtherwise, PersonDeletes, PersonDeletes, PersonRemoves, HandsOff, Hook, NoCapacity, NoCapacity,
		ProviderLies, ProviderLies, ProviderLies, ProviderLies, StockStalls, StockStalls,
		CloudDown, GuardDown, GuardCrashes, WatchesStall, Observe, PolicyDeleted,
		NotReady, NotReady, Maintenance, Approve, ProviderCutOff, CloudWrong, ReadsFail)}
	size := h.Pools[f.Pool].Replicas
	if f.Kind < NoCapacity {
		f.Count = pick(d, 1, 1, 1+d.IntN(size), size)
		f.First = d.IntN(size - f.Count + 1)
	}
	switch f.Kind {
	case Terminate:
		f.For = pick(d, 0, 70*s)
	case CutOff, HostLost, UnprovenDelete, Stop, NotReady:
		f.For, f.Stagger = d.about(3*m, 8*m, 15*m, 35*m, Forever), pick(d, 0, 5*s, 2*m)
	case Reboot:
		f.For = d.about(2*m, 6*m)
	case ProviderLies:
		f.For = d.about(15*s, 2*m, 8*m)
	case Maintenance:
		f.For = d.about(20*m, 40*m)
	case Approve:
		f.At += d.about(5*m, 12*m)
	case CloudWrong:
		f.Count = d.IntN(2)
	case NoCapacity, GuardCrashes, ReadsFail:
		f.Count = d.IntN(4)
	case Observe:
		f.For = pick(d, f.For, Forever)
	case PolicyDeleted:
		f.For = Forever
	}
	return f
}
