package simulation

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/deleteguard"
	"github.com/machineguard/machineguard/internal/world"
)

const (
	// aftermath is how long a history goes on after its last fault has ended.
	aftermath = 45 * time.Minute
	// electionTime is how long a killed leader's Lease takes to pass to the next.
	electionTime = 17 * time.Second
)

// playStock plays a history with the stock controllers alone.
func playStock(h *world.History) *world.World {
	w, end := world.New(h), h.End()+aftermath
	for w.Now < end {
		w.Now = min(w.Next, end)
		w.Settle()
	}
	return w
}

// arm is a history that is being played with machineguard.
type arm struct {
	*cluster
	// leader is nil while there is none.
	leader *replica
	// standby is the view of a replica that does not lead, or nil. It answers every other request, and is the next leader.
	standby  *watches
	requests int
	// reports also runs the jobs that only report.
	reports bool
	// observing and policyDeleted are the operator's last word on the policy.
	observing, policyDeleted bool
	takeOvers                int
	// electedAt is when the standby of a leader that crashed takes over.
	electedAt world.Time
	// refusals has the rule of each deletion that was refused.
	refusals []string
}

func newArm(h *world.History) *arm {
	a := &arm{cluster: newCluster(world.New(h))}
	a.AdmitDelete = a.admitDelete
	return a
}

// admitDelete is the webhook, which fails open.
func (a *arm) admitDelete(s *world.Server) bool {
	a.editPolicy()
	serving := a.standby
	a.requests++
	if a.leader != nil && !a.Active(world.GuardDown) && (serving == nil || a.requests%2 == 0) {
		serving = a.leader.watches
	}
	if serving == nil || a.Active(world.GuardDown) && !a.electing() {
		return true
	}
	guard := deleteguard.Guard{API: a.cluster, View: serving.view, Clock: fakeClock{a.World}}
	refusal, err := guard.Judge(quiet, a.machineFacts(s), false)
	if refusal.Stands() {
		a.refusals = append(a.refusals, refusal.Rule)
	}
	return err != nil || !refusal.Stands()
}

// playUntil stops at a time, or once nothing more will happen.
func (a *arm) playUntil(end world.Time) error {
	for {
		a.Settle()
		a.editPolicy()
		next, err := a.lead()
		if err != nil {
			return err
		}
		if a.Whole() && a.leader != nil && a.policyFacts != nil {
			a.Now = end
			a.Settle()
		}
		if a.Now >= end {
			return nil
		}
		a.Now = min(next, a.Next, end)
	}
}

func (a *arm) electing() bool { return a.Now < a.electedAt }

// lead gives machineguard its turn, and says when it wants the next.
func (a *arm) lead() (next world.Time, err error) {
	changed, next := a.TakeChanged(), world.Forever
	if a.Active(world.GuardDown) && !a.electing() {
		a.standby = nil
	}
	if a.standby != nil {
		next = a.standby.watch(changed)
	}
	if a.Active(world.GuardDown) {
		a.leader, a.crashed = nil, false
		return next, nil
	}
	if a.leader == nil && !a.elect() {
		return min(next, a.Now+electionTime), nil
	}
	next = min(next, a.leader.watch(changed), a.leader.watchLeases(a.leader.began))
	before := a.NextVersion()
	again, err := a.leader.work()
	if a.crashed {
		a.GuardIsDown(electionTime)
		a.electedAt = a.Now + electionTime + time.Nanosecond
	}
	if a.NextVersion() != before+1 || a.crashed {
		// The world and the watches take a moment to see what was written.
		next = min(next, a.Now+10*time.Millisecond)
	}
	return min(next, again), err
}

// elect fails while the new leader cannot read what the last one stored.
func (a *arm) elect() bool {
	if a.standby == nil {
		a.standby = startWatches(a.cluster)
	}
	if a.ReadFails(world.OtherRead) {
		return false
	}
	leader, err := takeOver(a.standby, a.reports)
	if err != nil {
		panic(err)
	}
	a.takeOvers++
	a.leader, a.standby = leader, nil
	if a.Standby {
		a.standby = startWatches(a.cluster)
	}
	return true
}

func (a *arm) editPolicy() {
	switch observing := a.Active(world.Observe); {
	case observing && !a.observing:
		a.observing = true
		a.storePolicy(a.policySpec(v1alpha1.RepairObserve))
	case !observing && a.observing:
		a.observing = false
		a.storePolicy(a.policySpec(v1alpha1.RepairAct))
	case a.Active(world.PolicyDeleted) && !a.policyDeleted:
		a.policyFacts, a.policyDeleted = nil, true
	}
}
