// Package world is a small cluster that knows the truth about its servers: whether each guest runs, and whether it will
// come back. It plays the cloud, the kubelets and the stock controllers, and judges what machineguard does to them.
//
// It imports nothing of machineguard's, so that a wrong definition there cannot hide by being repeated here.
package world

import (
	"math"
	"strconv"
	"time"
)

// Time counts from a day before the history starts, so that zero means "has not happened".
type Time = time.Duration

// The ends of time.
const (
	Start   Time = 24 * time.Hour
	Forever Time = math.MaxInt64 / 4
)

// NodeController is the cloud's node controller, which deletes the Node of an instance that it cannot find.
type NodeController int

// A lying one shares the provider's credentials, and so its mistakes.
const (
	Honest NodeController = iota
	Absent
	Lying
)

// Credentials are machineguard's for the cloud.
type Credentials int

// With those of the wrong project, the cloud has never heard of any instance.
const (
	NoCredentials Credentials = iota
	RightProject
	WrongProject
)

// History is a cluster and all that will go wrong in it. Both arms play the same one.
type History struct {
	Pools          []Pool
	NodeController NodeController
	Credentials    Credentials
	MaxInFlight    int
	MaxPerHour     int
	// NodeGrace is how long a kubelet is silent before its Node is Ready=Unknown. It is 0 unless a latency profile sets it.
	NodeGrace time.Duration
	// Warn is the policy's admission mode. With Observe it makes a first rollout.
	Warn bool
	// Standby gives machineguard a second replica.
	Standby bool
	// SlowStops has the cloud give a hung guest a minute before it cuts the power.
	SlowStops bool
	// Faults are in order of time.
	Faults []Fault
}

// Entry is what a pool's entry in the policy says.
type Entry string

// The entries.
const (
	NoEntry    Entry = ""
	Observes   Entry = "mode: Observe"
	Refuses    Entry = "healthCheckDeletes: Refuse"
	Allows     Entry = "healthCheckDeletes: Allow"
	NeverSkips Entry = "unreachableTimeout: never"
)

// Pool is a MachineSet.
type Pool struct {
	Name, Zone   string
	Replicas     int
	ControlPlane bool
	// VMs says that each Node runs a virtual machine, which a drain can move only off a live Node.
	VMs bool
	// Quorum says that three of the pods are a StatefulSet's, under a disruption budget.
	Quorum bool
	// LocalData says that each pod's volume is on its server.
	LocalData bool
	// DefaultTolerations has Kubernetes delete the pods of an unreachable Node in time. Otherwise they tolerate it for ever.
	DefaultTolerations bool
	// One of these is the maxUnhealthy of the pool's health check. Both are 0 if it has none.
	CheckPercent, CheckCount int
	Entry                    Entry
	// Fenced gives it a fenceAfter of FenceAfter.
	Fenced bool

	// Members are the quorum's.
	Members []Member
	// Version changes with Replicas.
	Version         int
	made            int
	noCapacityUntil Time
	// refusals counts the health check's passes in a row in which a deletion was refused.
	refusals             int
	woken, everRefused   bool
	asleepSince, retryAt Time
	// refused are the servers whose deletion was refused in its last pass, at listedAt.
	refused  []*Server
	listedAt Time
	// deletions are the times at which machineguard deleted one of its Machines.
	deletions []Time
}

// Server is an instance, with its Machine and its Node while they exist.
type Server struct {
	Name    string
	Pool    *Pool
	Born    Time
	Machine *Machine
	Node    *Node

	guest
	power
	workload
	trail
	// number counts the servers of its pool, from 1.
	number int
	dirty  bool
}

// Machine is what the API server holds of one.
type Machine struct {
	Version       int
	Linked        bool
	InstanceState string
	// Updated is status.lastUpdated.
	Updated, Failed, Deleted, Drained Time
	// Missing is true if it failed because the provider did not find the instance.
	Missing, Hook, HandsOff, DrainSkipped bool
	// HandsOffUntil and Approved are a person's annotations; Approved is when that was set.
	HandsOffUntil, Approved Time
	// LookupFailed is true while the provider cannot ask the cloud. LookupChanged is when that was last set.
	LookupFailed  bool
	LookupChanged Time
	// Annotations are machineguard's, and are never changed in place.
	Annotations map[string]string

	// lookAt is when the provider next looks at the instance, apart from its hourly resync.
	lookAt, resyncAt Time
	// rechecked says that machineguard caused that look.
	rechecked bool
	drainEnds Time
}

// Node is what the API server holds of one.
type Node struct {
	Version, UID, Boot  int
	Created, ReadySince Time
	// Reporting is false while Ready is Unknown. Otherwise NotReady says whether it is False.
	Reporting, NotReady bool
	Cordoned            bool
	// ShutDown is the cloud node controller's taint.
	ShutDown bool
	// OutOfService is machineguard's taint.
	OutOfService, HasVolumes bool
}

// Ready reports Ready=True.
func (n *Node) Ready() bool { return n.Reporting && !n.NotReady }

// Failure is something that machineguard promises never to do.
type Failure struct {
	// What is the same for all of a kind.
	What, Story string
}

// World is one arm of a history.
type World struct {
	*History
	Now Time
	// Next is when something will next happen by itself.
	Next Time
	// Pools are copies of the history's. Servers has all that were ever made, the first ones in the same order in each arm.
	Pools   []Pool
	Servers []*Server
	// Broken lists the promises that machineguard broke, whether or not harm came of it.
	Broken []Failure
	// AdmitDelete is machineguard's webhook on the health check's deletions, or nil.
	AdmitDelete func(*Server) bool
	// WritesUntilCrash is 0 unless machineguard is to be killed.
	WritesUntilCrash int
	// Downtime sums up, over all pods, the time for which each was stranded on a silent Node.
	Downtime time.Duration
	// Stops counts those of machineguard's that landed, and StopsWhileServing those of them that hit a working guest.
	Stops, StopsWhileServing int

	present  []*Server
	original int
	faults   []Fault
	until    [faultKinds]Time
	// variant is the Count of the last fault of each kind that hits no server.
	variant [faultKinds]int
	// manySilent is the last time at which enough Nodes were unreachable for a storm.
	manySilent  Time
	unreachable int
	// stranded counts the pods that were, at settledAt.
	stranded  int
	settledAt Time
	version   int
	changed   []*Server
}

// New builds the healthy cluster that a history starts from.
func New(h *History) *World {
	w := &World{History: h, Now: Start - time.Hour, Pools: append([]Pool(nil), h.Pools...), faults: h.Faults}
	for i := range w.Pools {
		if w.Pools[i].Quorum {
			w.Pools[i].Members = make([]Member, QuorumSize)
		}
	}
	for w.Settle(); w.Next < Start; w.Settle() {
		w.Now = w.Next
	}
	w.Now, w.original = Start, len(w.Servers)
	w.Settle()
	return w
}

// Settle lets everything but machineguard do all that is due by now.
func (w *World) Settle() {
	for before := -1; before != w.version; {
		before, w.Next = w.version, Forever
		for len(w.faults) > 0 && w.due(Start+w.faults[0].At) {
			w.cause(w.faults[0])
			w.faults = w.faults[1:]
		}
		for _, until := range w.until {
			w.due(until)
		}
		present := w.present[:0]
		for _, s := range w.present {
			w.runSwitch(s)
			w.runGuest(s)
			w.runNodeControllers(s)
			if s.Machine != nil && !w.Active(StockStalls) {
				w.runMachineController(s)
			}
			w.runWorkload(s)
			if s.Machine != nil || s.Node != nil || s.mayReturn() || s.Attached {
				present = append(present, s)
			}
		}
		w.present = present
		for i := range w.Pools {
			w.runQuorum(&w.Pools[i])
			if !w.Active(StockStalls) {
				w.runHealthCheck(&w.Pools[i])
				w.runMachineSet(&w.Pools[i])
			}
		}
	}
	w.watchForEvidence()
	w.countDowntime()
}

// due reports whether a time has come, and otherwise has the world wake up then.
func (w *World) due(t Time) bool {
	if t > w.Now {
		w.Next = min(w.Next, t)
	}
	return t <= w.Now
}

// NextVersion returns a new resourceVersion.
func (w *World) NextVersion() int {
	w.version++
	return w.version
}

// TakeChanged returns the servers whose Machine or Node has changed since it was last called.
func (w *World) TakeChanged() []*Server {
	changed := w.changed
	for _, s := range changed {
		s.dirty = false
	}
	w.changed = nil
	return changed
}

func (w *World) touch(s *Server) int {
	s.Pool.woken = true
	if !s.dirty {
		s.dirty, w.changed = true, append(w.changed, s)
	}
	return w.NextVersion()
}

// storeMachine notes a change. Any change makes the provider look at the instance.
func (w *World) storeMachine(s *Server) {
	s.Machine.Version, s.Machine.lookAt = w.touch(s), min(s.Machine.lookAt, w.Now+time.Second)
}

// Server finds one by its name, which is also its Machine's and its Node's. It returns nil once all of it is gone.
func (w *World) Server(name string) *Server {
	for _, s := range w.present {
		if s.Name == name {
			return s
		}
	}
	return nil
}

func (w *World) newServer(p *Pool) {
	p.made++
	s := &Server{Name: p.Name + "-" + strconv.Itoa(p.made), Pool: p, Born: w.Now, number: p.made}
	s.offUntil, s.errored = max(w.Now, w.until[ProviderCutOff])+bootTime, w.Now < p.noCapacityUntil
	// Each Machine has its own minute of the hour, the same in both arms.
	resync := Start + Time(p.made*17+len(p.Name)*7+int(p.Name[len(p.Name)-1])*11)%60*time.Minute
	s.Machine = &Machine{Version: w.touch(s), Updated: w.Now, lookAt: w.Now + firstLook, resyncAt: resync}
	w.Servers, w.present = append(w.Servers, s), append(w.present, s)
}
