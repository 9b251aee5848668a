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
	// Proof is the cloud's word that it is gone, and Lease the version that its Lease had after that.
	Proof string `json:"proof,omitempty"`
	Lease string `json:"lease,omitempty"`
	// Outlived is true once its Lease has moved after a proof. The cloud would give that proof again, so no other counts
	// until the cloud has seen the instance.
	Outlived bool `json:"outlived,omitempty"`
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
	switch a := s.cloud; {
	case !a.askedAt.After(e.cloudSpoke):
	case a.proves() && e.Proof == "" && !e.Outlived:
		e.Proof, e.cloudSpoke = cmp.Or(a.instance.Detail, "the cloud says that the instance is deleted"), a.answeredAt
	case a.seesInstance() && e.Outlived && e.Doubt == InstanceUnproven:
		e.Outlived, e.cloudSpoke, e.contradiction = false, a.answeredAt, contradiction{}
	case a.seesInstance() && (e.Outlived || e.Proof != ""):
		e.Outlived, e.cloudSpoke, e.Proof, e.Lease = false, a.answeredAt, "", ""
	}
	// The last renewal may come just before the proof, so only two versions from after it show life.
	switch read := s.lease; {
	case e.Proof == "" || read.at.IsZero() || read.at.Before(e.cloudSpoke):
	case e.Lease == "":
		e.Lease = cmp.Or(read.Version, noLease)
	case read.Version != "" && read.Version != e.Lease:
		e.Outlived, e.Proof, e.Lease = true, "", ""
	}
	if e.contradiction == (contradiction{}) || s.found.settled() && !e.settled() {
		e.contradiction = s.found
	}
	return e
}

// settled reports whether it stands for good.
func (c contradiction) settled() bool { return c.Doubt != "" && c.Lapses.IsZero() }

func (c contradiction) at(now time.Time) contradiction {
	if c.Lapses.IsZero() || now.Before(c.Lapses) {
		return c
	}
	return contradiction{Lapses: c.Lapses}
}
