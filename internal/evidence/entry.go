package evidence

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/internal/fleet"
)

// entry is what is known of one instance.
type entry struct {
	// Machine is the one that it is about, on a platform where ids come back.
	Machine types.UID `json:"machine,omitempty"`
	// Failed is when its Machine was first seen Failed for another reason than a missing instance. Nothing on the Machine keeps that.
	Failed time.Time `json:"failed,omitzero"`
	// FailedMachine is the Machine that the provider has failed for it. A person may give that Machine another instance.
	FailedMachine types.UID `json:"failedMachine,omitempty"`
	// Proof is the cloud's word that it is gone, and Lease the version that the Lease of LeaseNode had after that.
	Proof     string    `json:"proof,omitempty"`
	Lease     string    `json:"lease,omitempty"`
	LeaseNode types.UID `json:"leaseNode,omitempty"`
	// TakenBack is true once the cloud has seen the instance after a proof.
	TakenBack bool `json:"takenBack,omitempty"`
	// Outlived is true once its Lease has moved after a proof. The cloud would give that proof again, so no other counts
	// until the cloud has seen the instance.
	Outlived bool `json:"outlived,omitempty"`
	// ShuttingDown is true if that was its kubelet's last word. The Node keeps it only until it is Ready=Unknown.
	ShuttingDown bool `json:"shuttingDown,omitempty"`
	// cloudSpoke is when the cloud last gave a proof or took one back. It is not stored: all that the next leader hears is later.
	cloudSpoke time.Time
	contradiction
}

// contradiction is what showed that an instance which seemed lost was not.
type contradiction struct {
	Doubt  Doubt  `json:"contradiction,omitempty"`
	Detail string `json:"detail,omitempty"`
	// CalledMissing is when the provider had called the instance missing, if it had.
	CalledMissing time.Time `json:"calledMissing,omitzero"`
	// Lapses is zero unless it rests on the clocks of others. It stays afterwards, so that they do not count again.
	Lapses time.Time `json:"lapses,omitzero"`
}

const (
	outlived = "the cloud said that the instance was deleted, but its Lease moved after that"
	// noLease stands for the version of a Lease that does not exist.
	noLease = "none"
)

// statements are what the witnesses have last said of an instance. Each may be the zero value.
type statements struct {
	machine types.UID
	cloud   Answer
	lease   liveRead
	noNode  bool
	found   contradiction
}

func tiedTo(m *fleet.Machine) types.UID {
	if PlatformOf(m.ProviderID).idsComeBack {
		return m.UID
	}
	return ""
}

func (e entry) under(machine types.UID) entry {
	if e.Machine != "" && machine != "" && e.Machine != machine {
		return entry{}
	}
	return e
}

// with lets each later statement void an earlier one. Saying the same again changes nothing.
func (e entry) with(s statements) entry {
	e = e.under(s.machine)
	e.Machine = cmp.Or(s.machine, e.Machine)
	e = e.withCloud(s.cloud).withLease(s.lease, s.noNode)
	if e.contradiction == (contradiction{}) || s.found.settled() && !e.settled() {
		e.contradiction = s.found
	}
	return e
}

func (e entry) withCloud(a Answer) entry {
	switch {
	case !a.askedAt.After(e.cloudSpoke):
	case a.proves() && e.Proof == "" && !e.Outlived:
		e.Proof, e.TakenBack, e.cloudSpoke = cmp.Or(a.instance.Detail, "the cloud says that the instance is deleted"), false, a.answeredAt
	case a.seesInstance() && e.awaitsCloud():
		if e.Doubt == InstanceUnproven {
			e.contradiction = contradiction{}
		}
		e.TakenBack, e.Outlived, e.cloudSpoke = e.TakenBack || e.Outlived || e.Proof != "", false, a.answeredAt
		e = e.withoutProof()
	}
	return e
}

// withLease takes only two versions from after the proof for life, since the last renewal may come just before it. An
// instance may have two Nodes, and one that had none may get one.
func (e entry) withLease(read liveRead, noNode bool) entry {
	sameNode := e.LeaseNode == "" || e.LeaseNode == read.node
	switch {
	case e.Proof == "":
	case e.Lease == "" && noNode:
		e.Lease = noLease
	case read.at.IsZero() || read.at.Before(e.cloudSpoke):
	case e.Lease == "":
		e.Lease, e.LeaseNode = cmp.Or(read.Version, noLease), read.node
	case sameNode && read.Version != "" && read.Version != e.Lease, !sameNode && read.movedAfter.After(e.cloudSpoke):
		e = e.withoutProof()
		e.Outlived = true
	}
	return e
}

func (e entry) withoutProof() entry {
	e.Proof, e.Lease, e.LeaseNode = "", "", ""
	return e
}

// afterReset is for a Machine that a person has made Running again. Nothing is left to contradict.
func (e entry) afterReset() entry {
	e.FailedMachine, e.Failed = "", time.Time{}
	if e.Doubt != InstanceUnproven {
		e.contradiction = contradiction{}
	}
	return e
}

// awaitsCloud reports whether it holds a word of the cloud's that a later one would end.
func (e entry) awaitsCloud() bool { return e.Proof != "" || e.Outlived || e.Doubt == InstanceUnproven }

// settled reports whether it stands for good.
func (c contradiction) settled() bool { return c.Doubt != "" && c.Lapses.IsZero() }

func (c contradiction) at(now time.Time) contradiction {
	if c.Lapses.IsZero() || now.Before(c.Lapses) {
		return c
	}
	return contradiction{Lapses: c.Lapses}
}
