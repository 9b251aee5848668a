package decide

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

const sec, minute = time.Second, time.Minute

func fences(s *scene)      { s.config.Repair.FenceAfter = 30 * sec }
func neverFences(s *scene) { s.config.Repair.FenceAfter = 0 }
func cordoned(s *scene)    { s.node.Cordoned = true }

func power(p cloud.Power) change {
	return all(cloudSays(cloud.Exists), func(s *scene) { s.answer.Power, s.answer.Stopped = p, p == cloud.PowerOff })
}

// lateFor has the Lease stand still while the Node is still Ready.
func lateFor(d time.Duration) change {
	return func(s *scene) {
		s.leases = []string{"1", "1", "1"}
		s.fleet.SetLate(map[string]fleet.LateLease{"m": {Version: "1", Since: ago(d)}})
	}
}

func masters(s *scene) {
	for _, name := range []string{"0", "1", "2"} {
		s.add(nil, &fleet.Node{Meta: fleet.Meta{Name: name}, ControlPlane: true})
	}
}

// lateness notes which Leases were late at one time.
func lateness(before time.Duration, nodes ...string) change {
	return func(s *scene) { s.fleet.NoteLateness(nodes, ago(before)) }
}

var (
	// hung is a Machine that is due for a fence.
	hung      = all(fences, lateFor(30*sec), power(cloud.PowerOn))
	approving = func(s *scene) { s.machine.Approval = &fleet.Approval{Reason: "go", Given: now} }
)

// fenceAt adds the Machine's fence, which reached a step some time ago.
func fenceAt(step v1alpha1.FenceStep, before time.Duration, edits ...func(*fleet.Repair)) change {
	return deleted(before, append([]func(*fleet.Repair){func(r *fleet.Repair) {
		r.Spec.Action, r.Spec.Reason, r.Spec.ProviderID = v1alpha1.ActionFence, string(NodeSilent), "openstack:///m"
		r.Spec.Machine, r.Spec.Silence = v1alpha1.Reference{Name: "m", UID: "m"}, &v1alpha1.Silence{LastRenewal: "1"}
		r.Status.Fence = v1alpha1.FenceProgress{Step: step, Since: &metav1.Time{Time: ago(before)}, Requests: 1}
		if step == "" || step == v1alpha1.FenceSwitchingOff {
			r.Status.Outcome, r.Status.ExecutedAt = v1alpha1.OutcomePending, nil
		} else {
			r.Status.Fence.Stopped = *r.Spec.Silence
		}
	}}, edits...)...)
}

func requests(n int32) func(*fleet.Repair) {
	return func(r *fleet.Repair) { r.Status.Fence.Requests = n }
}

func requested(before time.Duration) func(*fleet.Repair) {
	return func(r *fleet.Repair) { r.Status.Fence.Requested = &metav1.Time{Time: ago(before)} }
}

func approvedOnce(r *fleet.Repair) { r.Spec.Approval = "go" }
func hadLocalData(r *fleet.Repair) { r.Spec.LocalData = []string{"hostPath data"} }
func couldNotList(r *fleet.Repair) { r.Spec.LocalData = []string{unlistedData} }
func foundOff(r *fleet.Repair)     { r.Spec.Reason = string(InstanceOff) }
func silentAgain(r *fleet.Repair)  { r.Spec.Reason = string(SilentAgain) }
func ofAnother(r *fleet.Repair)    { r.Spec.ProviderID = "openstack:///" + r.Name }

func TestWhenAFenceBegins(t *testing.T) {
	again := all(hung, fenceAt(v1alpha1.FenceBack, 59*minute))
	refused := func(r *fleet.Repair) { r.Status.Outcome, r.Status.Message = v1alpha1.OutcomeAbandoned, "403" }
	runRows(t, v1alpha1.ActionFence, (*scene).machineVerdict, []row{
		{"silent for fenceAfter", hung, Due, NodeSilent, 0, "stood still for 30s"},
		{"and Ready=Unknown", all(hung, downFor(minute)), Due, NodeSilent, 0, ""},
		{"off already", all(hung, power(cloud.PowerOff)), Due, InstanceOff, 0, "off already"},
		{"with local data, which a stop keeps", all(hung, localData), Due, NodeSilent, 0, ""},
		{"a second short", all(hung, lateFor(29*sec)), Waiting, Confirming, sec, "fenceAfter"},
		{"its Lease has moved", all(hung, leases("1", "1", "2")), "", "", 0, ""},
		{"in a pool that does not fence", all(hung, downFor(minute), neverFences), Held, NotKnownLost, 0, ""},
		{"without a cloud", all(hung, downFor(minute), func(s *scene) { s.observed.NoCloud = true }), Held, NotKnownLost, 0, ""},
		{"on an answer that is 10s old", all(hung, func(s *scene) { s.askedAt = ago(10 * sec) }), Waiting, Confirming, 0, "asked again"},
		{"the cloud fails", all(hung, cloudFails), Held, NotKnownLost, 0, "timeout"},
		{"the cloud vouches for nothing", all(hung, power("")), Held, NotKnownLost, 0, "not fenced"},
		{"someone else is stopping it", all(hung, power(cloud.PowerGoingOff)), Held, NotKnownLost, 0, "not fenced"},
		{"a read fails", all(hung, unreadable), Held, ReadFailed, 0, ""},

		{"another Lease became late", all(hung, lateness(119*sec, "master")), Waiting, Confirming, 0, "Ready=Unknown"},
		{"two minutes ago", all(hung, lateness(2*minute, "master")), Due, NodeSilent, 0, ""},
		{"and it is Ready=Unknown", all(hung, downFor(sec), lateness(minute, "master")), Due, NodeSilent, 0, ""},
		{"and has only just returned", all(hung, downFor(sec), masters, lateness(minute, "m", "0"), lateness(sec, "m")),
			Waiting, Confirming, 29 * sec, ""},
		{"and has been deleted", all(hung, downFor(sec), lateness(minute, "m", "gone"), lateness(sec, "m")), Due, NodeSilent, 0, ""},
		{"and has returned through a fence", all(hung, downFor(sec), neighbours("b", 0, 1), lateness(minute, "m", "b-0"), lateness(sec, "m"),
			fenceAt(v1alpha1.FenceBack, 20*sec, func(r *fleet.Repair) { r.Spec.ProviderID = "openstack:///b-0" })), Due, NodeSilent, 0, ""},
		{"a storm of late Leases", all(hung, downFor(sec), neighbours("a", 0, 2), lateness(minute, "a-0", "a-1")), Held, Storm, 0, "3 of the 3"},
		{"the control plane is silent too", all(hung, downFor(sec), masters, lateness(minute, "0", "1")), Held, Storm, 0, "3 of the 4 Nodes"},
		{"one of its Nodes is", all(hung, downFor(sec), masters, lateness(minute, "0")), Due, NodeSilent, 0, ""},
		{"a storm", all(hung, downFor(minute), storm), Held, Storm, 0, ""},
		{"a storm has just ended", all(hung, stormEnded(minute)), Held, Storm, 4 * minute, ""},

		{"the control plane", all(hung, isMaster), Held, ControlPlane, 0, ""},
		{"a hook", all(hung, hooked), Held, PreDrainHook, 0, ""},
		{"hands-off", all(hung, handsOff), Held, HandsOff, 0, ""},
		{"Observe", all(hung, observing), Held, ObserveMode, 0, "Fence would be done"},
		{"a stalled watch", all(hung, stalled), Held, WatchStalled, 0, ""},
		{"misreported", all(hung, wasMisreported), Held, Misreported, 0, ""},
		{"a paused check", all(hung, paused), Held, HealthCheckPaused, 0, ""},
		{"another remediator", all(hung, func(s *scene) { s.machine.Remediating = true }), Held, ExternalRemediation, 0, ""},
		{"an upgrade", all(hung, func(s *scene) { s.observed.Upgrading = true }), Held, Maintenance, 0, "upgrading"},
		{"a new machine config", all(hung, updating), Held, Maintenance, 0, "machine config"},
		{"cordoned", all(hung, cordoned), Held, Maintenance, 0, "cordoned"},
		{"cordoned and off", all(hung, cordoned, power(cloud.PowerOff)), Held, Maintenance, 0, ""},
		{"cordoned, and approved", all(hung, cordoned, approving), Due, NodeSilent, 0, "approved"},
		{"shutting down", all(hung, func(s *scene) { s.node.ShuttingDown = true }), Held, Maintenance, 0, "shutting down"},
		{"a person's taint", all(hung, func(s *scene) { s.node.OutOfService = true }), Held, Maintenance, 0, "someone else"},
		{"spot, even approved", all(hung, approving, func(s *scene) { s.answer.Unstoppable = "spot" }), Held, UnsafeOnPlatform, 0, "spot"},
		{"instance store", all(hung, func(s *scene) { s.answer.StopErases = "its store" }), Held, LocalData, 0, "erase its store"},
		{"maxInFlight", all(hung, oneInFlight, fenceAt(v1alpha1.FenceBooting, minute, ofAnother)), Held, InFlight, 9 * minute, ""},
		{"beside one that is back", all(hung, oneInFlight, fenceAt(v1alpha1.FenceBack, minute, ofAnother)), Due, NodeSilent, 0, ""},
		{"beside one that is stuck", all(hung, oneInFlight, fenceAt(v1alpha1.FenceSwitchingOff, time.Hour, ofAnother)), Due, NodeSilent, 0, ""},
		{"just refused", all(hung, fenceAt(v1alpha1.FenceEnded, 5*sec, refused)), Held, ActionFailed, 0, "403"},
		{"refused after an approval", all(hung, cordoned, fenceAt(v1alpha1.FenceEnded, sec, refused, approvedOnce)), Held, ActionFailed, 0, "spent"},
		{"refused a while ago", all(hung, fenceAt(v1alpha1.FenceEnded, 10*sec, refused)), Due, NodeSilent, 0, ""},
		{"silent again", again, Due, SilentAgain, 0, "within 1h"},
		{"silent again, with local data", all(again, localData), Held, LocalData, 0, ""},
		{"silent again, with data whose pod was released", all(hung, fenceAt(v1alpha1.FenceBack, 9*minute, hadLocalData)), Held, LocalData, 0, "hostPath"},
		{"silent again, and cordoned", all(again, cordoned), Held, Maintenance, 0, "also replaces it"},
		{"silent again, with local data, and approved", all(again, localData, approving), Due, SilentAgain, 0, ""},
		{"just after its last ended", all(hung, fenceAt(v1alpha1.FenceBack, sec)), Waiting, Confirming, 29 * sec, ""},
		{"silent again, at the limit", all(again, deleted(minute), deleted(minute), deleted(minute)), Held, InFlight, 29 * minute, ""},
		{"silent a third time", all(again, fenceAt(v1alpha1.FenceBack, 30*minute, silentAgain)), Held, Backoff, minute, "twice"},
		{"an hour after its last", all(hung, fenceAt(v1alpha1.FenceBack, time.Hour)), Due, NodeSilent, 0, ""},

		{"being deleted, and so cordoned", all(hung, deletingFor(sec), cordoned), Due, NodeSilent, 0, ""},
		{"being deleted after its last", all(hung, deletingFor(sec), fenceAt(v1alpha1.FenceBack, minute)), Due, NodeSilent, 0, ""},
		{"being deleted, with local data", all(hung, deletingFor(sec), localData), Held, LocalData, 0, ""},
		{"being deleted, with a quorum at stake", all(hung, deletingFor(sec), overrode(minute), quorum(member("db/2", "x", time.Hour, true))),
			Held, DisruptionBudget, 0, ""},
		{"being deleted, and never to be skipped", all(hung, deletingFor(sec), annotated(v1alpha1.AnnotationUnreachableDrainTimeout, "never")),
			Held, TimeoutNever, 0, ""},
	})
}

func TestAKubeletsWordThatItShutsDownOutlastsReadyUnknown(t *testing.T) {
	shuttingDown := newScene(hung, notReadyFor(sec), func(s *scene) { s.node.ShuttingDown = true })
	state, _ := evidence.NextState(shuttingDown.fleet, now)
	stored := storedState{Instances: written(state).Instances}
	if v := newScene(hung, downFor(sec), func(s *scene) { s.state = stored }).machineVerdict(); v.Reason != Maintenance {
		t.Errorf("at Ready=Unknown the verdict is %+v", v)
	}
	state, _ = evidence.NextState(newScene(fences, func(s *scene) { s.state = stored }).fleet, now)
	if left := written(state).Instances; len(left) > 0 {
		t.Errorf("once the Node is Ready again, the state has %+v", left)
	}
}

func TestWhenAFencedMachineIsReplaced(t *testing.T) {
	notBack := all(hung, downFor(11*minute), fenceAt(v1alpha1.FenceBooting, 10*minute))
	neverStarts := all(hung, downFor(11*minute), power(cloud.PowerOff))
	runRows(t, v1alpha1.ActionDeleteMachine, (*scene).machineVerdict, []row{
		{"not back", notBack, Due, NotBack, 0, "not back after 10m"},
		{"not back yet", all(hung, downFor(11*minute), fenceAt(v1alpha1.FenceBooting, 9*minute)), Waiting, Fencing, minute, ""},
		{"not back, with local data", all(notBack, localData), Held, LocalData, 0, ""},
		{"whose pod was released", all(hung, downFor(time.Hour), fenceAt(v1alpha1.FenceBooting, time.Hour, hadLocalData)), Held, LocalData, 0, "hostPath"},
		{"not back, and released unseen", all(hung, downFor(11*minute), wasReleased, fenceAt(v1alpha1.FenceBooting, 10*minute, couldNotList)),
			Held, LocalData, 0, "could not be listed"},
		{"not back, and its pods show now", all(hung, downFor(11*minute), fenceAt(v1alpha1.FenceBooting, 10*minute, couldNotList)),
			Due, NotBack, 0, ""},
		{"not back in a storm", all(notBack, storm), Held, Storm, 0, ""},
		{"not back, cordoned, and with local data", all(notBack, cordoned, localData), Held, LocalData, 0, ""},
		{"not back, and cordoned", all(notBack, cordoned), Held, Maintenance, 0, ""},
		{"not back, with no set", all(notBack, func(s *scene) { s.set = nil }), Held, NoMachineSet, 0, ""},
		{"not back, in Observe", all(notBack, observing), Held, ObserveMode, 0, ""},
		{"switched off again by a person", all(notBack, power(cloud.PowerOff)), Held, NotKnownLost, 0, ""},
		{"found off", all(neverStarts, cordoned, fenceAt(v1alpha1.FenceOff, time.Hour, foundOff)), Held, NotKnownLost, 0, "left off"},
		{"it cannot be started", all(neverStarts, fenceAt(v1alpha1.FenceSwitchingOn, 10*minute, requests(5), requested(minute))), Due, NotBack, 0, ""},
		{"its host fails each start", all(neverStarts, power(""), stoppedInCloud, fenceAt(v1alpha1.FenceSwitchingOn, 10*minute, requests(5), requested(minute))),
			Due, NotBack, 0, ""},
		{"not back, and its pool fences no longer", all(notBack, neverFences), Held, NotKnownLost, 0, ""},
		{"never confirmed", all(hung, power(cloud.PowerGoingOff), fenceAt(v1alpha1.FenceSwitchingOff, 24*time.Hour)), Held, FenceUnconfirmed, 0, ""},
		{"silent again, and off", all(hung, power(cloud.PowerOff), wasReleased, fenceAt(v1alpha1.FenceOff, sec, silentAgain)), Due, SilentAgain, 0, ""},
	})
}

func TestTheDrainOfAFencedMachine(t *testing.T) {
	unconfirmed := all(hung, drainIsDue, power(cloud.PowerGoingOff), fenceAt(v1alpha1.FenceSwitchingOff, 9*minute))
	off := all(hung, cordoned, deletingFor(minute), power(cloud.PowerOff), fenceAt(v1alpha1.FenceOff, sec))
	runRows(t, v1alpha1.ActionSkipDrain, (*scene).machineVerdict, []row{
		{"off", off, Due, InstanceOff, 0, "fenced and off"},
		{"off, said the cloud 10s ago", all(off, func(s *scene) { s.askedAt = ago(10 * sec) }), Waiting, Confirming, 0, "asked again"},
		{"unconfirmed", unconfirmed, Held, FenceUnconfirmed, 0, "no drain is skipped"},
		{"unconfirmed, and approved", all(unconfirmed, approving), Due, NodeDown, 0, ""},
		{"unconfirmed, and proved gone", all(unconfirmed, cloudSays(cloud.Deleted)), Due, InstanceDeleted, 0, ""},
		{"that the cloud neither starts nor finds", all(hung, drainIsDue, power(""), fenceAt(v1alpha1.FenceSwitchingOn, sec, requests(5))),
			Due, NodeDown, 0, ""},
		{"whose fence is held, while still Ready", all(hung, lateFor(time.Hour), deletingFor(time.Hour), power("")), Held, NotKnownLost, 0, ""},
		{"whose fence is held", all(hung, drainIsDue, func(s *scene) { s.answer.Unstoppable = "spot" }), Due, NodeDown, 0, ""},
	})
}

func TestAHealthCheckWaitsForAFence(t *testing.T) {
	for name, c := range map[string]struct {
		change  change
		refused bool
	}{
		"unconfirmed":                {fenceAt(v1alpha1.FenceSwitchingOff, 9*minute), true},
		"booting":                    {fenceAt(v1alpha1.FenceBooting, 9*minute), true},
		"in Observe":                 {all(observing, fenceAt(v1alpha1.FenceBooting, minute)), true},
		"after rebootGrace":          {fenceAt(v1alpha1.FenceBooting, 10*minute), false},
		"found off":                  {fenceAt(v1alpha1.FenceOff, minute, foundOff), false},
		"with local data":            {fenceAt(v1alpha1.FenceBooting, time.Hour, hadLocalData), true},
		"found off, with local data": {fenceAt(v1alpha1.FenceOff, time.Hour, foundOff, hadLocalData), true},
		"released unseen":            {all(wasReleased, fenceAt(v1alpha1.FenceBooting, time.Hour, couldNotList)), true},
		"unseen, and not released":   {fenceAt(v1alpha1.FenceBooting, time.Hour, couldNotList), false},
		"ended":                      {fenceAt(v1alpha1.FenceEnded, minute), false},
		"approved":                   {all(approving, fenceAt(v1alpha1.FenceBooting, minute)), false},
		"another one's":              {fenceAt(v1alpha1.FenceBooting, minute, ofAnother), false},
		"proved to be gone":          {all(knows("m", storedEntry{Proof: "deleted"}), fenceAt(v1alpha1.FenceBooting, minute)), false},
	} {
		s := newScene(fences, downFor(time.Hour), c.change)
		if r := FactsOf(s.fleet, s.machine).CheckDelete(now); (r.Rule == RuleWhileFenced) != c.refused {
			t.Errorf("%s: got %+v", name, r)
		}
	}
}
