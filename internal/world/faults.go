package world

import "time"

// FaultKind is something that clouds, networks or people do.
type FaultKind int

// The faults. Those up to Hook hit servers.
const (
	// Terminate destroys the instance. The cloud goes on listing it for the fault's length.
	Terminate FaultKind = iota
	// CutOff silences the kubelet of a guest that keeps running. With HostLost the cloud loses its host too.
	CutOff
	HostLost
	// Hang freezes a guest, and a power cycle cures it. With Relapse it hangs again soon after each boot.
	Hang
	Relapse
	// UnprovenDelete is a delete on a lost host: the record goes, and the guest runs on.
	UnprovenDelete
	Reboot
	Stop
	// PersonStarts switches on an instance that is off.
	PersonStarts
	PersonCordons
	// NotReady has a live kubelet report Ready=False.
	NotReady
	// FailOtherwise makes the Machine Failed for another reason than a missing instance.
	FailOtherwise
	PersonDeletes
	// PersonRemoves takes the Machine's finalizer off, which leaves its instance and its Node.
	PersonRemoves
	HandsOff
	// Maintenance sets hands-off-until, and Approve approves whatever is held then.
	Maintenance
	Approve
	Hook

	// NoCapacity leaves a pool's new servers in ERROR, and scales it up by Count.
	NoCapacity
	// ProviderLies makes the provider find no instance.
	ProviderLies
	// ProviderCutOff fails all its calls to the cloud.
	ProviderCutOff
	StockStalls
	CloudDown
	// CloudWrong has the cloud hide every server from machineguard or, with a Count, call every one active.
	CloudWrong
	// SwitchFails has the cloud mishandle requests to switch an instance: see SwitchFault.
	SwitchFails
	GuardDown
	// GuardCrashes kills machineguard at its next write to a Repair, a Machine or a Node, Count writes on.
	GuardCrashes
	WatchesStall
	// ReadsFail fails machineguard's live reads: see ReadFails.
	ReadsFail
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

// Read is what a live read is of.
type Read int

// The reads. A ReadsFail whose Count is one of these fails only that.
const (
	AnyRead Read = iota
	LeaseRead
	NodeRead
	PodRead
	OtherRead
)

// ReadFails reports whether a live read does.
func (w *World) ReadFails(of Read) bool {
	failing := Read(w.variant[ReadsFail])
	return w.Active(ReadsFail) && (failing == AnyRead || failing == of)
}

func (w *World) cause(f Fault) {
	w.NextVersion()
	p := &w.Pools[f.Pool]
	switch {
	case f.Kind == NoCapacity:
		p.noCapacityUntil, p.Replicas, p.Version = w.Now+f.For, p.Replicas+f.Count, w.NextVersion()
	case f.Kind == GuardCrashes:
		w.WritesUntilCrash = f.Count + 1
	case f.Kind > NoCapacity:
		w.until[f.Kind], w.variant[f.Kind] = max(w.until[f.Kind], w.Now+f.For), f.Count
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
	case f.Kind == Hang, f.Kind == Relapse:
		s.hungUntil = max(s.hungUntil, until)
		if f.Kind == Relapse {
			s.relapsesUntil = until
		}
	case f.Kind == PersonStarts:
		w.personStarts(s)
	case f.Kind == PersonCordons && s.Node != nil:
		s.Node.Cordoned, s.Node.Version = true, w.touch(s)
	case f.Kind == Stop && (s.switchedOff || s.stopAsked != 0):
		// The cloud refuses a second stop.
	case f.Kind == Reboot:
		s.offUntil = max(s.offUntil, until)
	case f.Kind == Stop:
		s.stoppedUntil = max(s.stoppedUntil, until)
	case f.Kind == NotReady:
		s.notReadyUntil = max(s.notReadyUntil, until)
	case m == nil:
	case f.Kind == Approve:
		m.Approved = w.Now
		w.storeMachine(s)
	case f.Kind == Maintenance:
		m.HandsOffUntil = until.Truncate(time.Second)
		w.storeMachine(s)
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
