package assess

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	// notReadyTime outlasts the Ready=False of a Node that is joining or has rebooted.
	notReadyTime = 5 * time.Minute
	// SettleTime outlasts one watch's running ahead of another.
	SettleTime = 5 * time.Second
)

// Troubled reports whether a repair may have something to do about the Machine. One whose kubelet merely says that it
// is not ready is alive, and so is left to the health checks.
func Troubled(f *fleet.Fleet, m *fleet.Machine) bool {
	n := OwnNode(f, m)
	return n == nil || n.Unreachable() || m.Deleting() || m.Failed() || m.NodeRef != "" && m.NodeRef != n.Name
}

// Serves reports whether a Machine has a Ready Node and is not going away.
func Serves(f *fleet.Fleet, m *fleet.Machine) bool {
	n := LinkedNode(f, m)
	return n != nil && !m.Deleting() && n.Ready().Status == corev1.ConditionTrue
}

// Symptom says what is wrong with a Machine, since when if it shows that, and how long that must last to be believed.
// notJoining says that it has had its time to join.
func Symptom(f *fleet.Fleet, m *fleet.Machine, notJoining bool) (symptom string, since time.Time, patience time.Duration) {
	var ready fleet.Condition
	n := LinkedNode(f, m)
	if n != nil {
		ready = n.Ready()
	}
	switch {
	case m.Failed() && ready.Status == corev1.ConditionUnknown:
		return "Failed", when.Earliest(m.FailedSince, ready.Since), 0
	case !m.FailedSince.IsZero():
		return "Failed", m.FailedSince, 0
	case ready.Status == corev1.ConditionUnknown:
		return "Node unreachable", ready.Since, 0
	case ready.Status == corev1.ConditionFalse:
		return "Node not ready", ready.Since, notReadyTime
	case n == nil && m.NodeRef != "":
		return "Node missing", time.Time{}, SettleTime
	case n == nil && (m.Errored() || m.Error != "" || notJoining):
		return "not joining", m.Created, 0
	}
	return "", time.Time{}, 0
}

// Pool counts a MachineSet's Machines that are not being deleted. Each count is of some of the one before.
type Pool struct {
	Kept, Ready, Sound int
	// SoundSince is when the last of the sound ones became Ready.
	SoundSince time.Time
	// Whole is true if it has as many sound Machines as it asks for: Ready, and not Failed.
	Whole bool
}

// PoolOf counts them.
func PoolOf(f *fleet.Fleet, set *fleet.MachineSet) (p Pool) {
	for m := range f.MachinesOf(set.UID) {
		if m.Deleting() {
			continue
		}
		p.Kept++
		if !Serves(f, m) {
			continue
		}
		p.Ready++
		if m.FailedSince.IsZero() {
			p.Sound++
			p.SoundSince = when.Latest(p.SoundSince, LinkedNode(f, m).Ready().Since)
		}
	}
	p.Whole = p.Sound >= set.Replicas
	return p
}
