package decide

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
)

func hasPod(s *scene)        { s.observed.Workload.Pods = []fleet.Pod{{Meta: fleet.Meta{Name: "vm"}}} }
func taintedByUs(s *scene)   { s.node.OutOfService, s.node.Released = true, true }
func olderAnswer(s *scene)   { s.answerIsOlder = true }
func newBoot(s *scene)       { s.node.BootID = "new" }
func oneInFlight(s *scene)   { s.config.Repair.MaxInFlight = 1 }
func neverReleases(s *scene) { s.config.Repair.Release = v1alpha1.ReleaseNever }

var (
	leaseMoves  = leases("1", "1", "2")
	wasReleased = all(taintedByUs, fenceAt("", sec, func(r *fleet.Repair) {
		r.Spec.Action, r.Status = v1alpha1.ActionReleaseWorkload, v1alpha1.RepairStatus{Outcome: v1alpha1.OutcomeExecuted}
	}))
)

// writesOf names what a verdict has written, in order.
func writesOf(v Verdict) string {
	var writes []string
	if v.State == Due {
		writes = append(writes, string(v.Repair.Action))
	}
	if step := v.Step; step != nil {
		if step.Untaint {
			writes = append(writes, "untaint")
		}
		if step.Status.Fence.Step != step.Record.Status.Fence.Step {
			writes = append(writes, string(step.Status.Fence.Step))
		}
		if step.Request != "" {
			writes = append(writes, "switch "+string(step.Request))
		}
	}
	return strings.Join(writes, ", ")
}

func TestTheStepsOfAFence(t *testing.T) {
	const switchOn = "SwitchingOn, switch on"
	recorded := all(hung, fenceAt("", sec, requests(0)))
	maybeSent := all(hung, fenceAt("", 5*sec))
	taken := all(hung, fenceAt(v1alpha1.FenceSwitchingOff, 5*minute))
	isOff := all(hung, power(cloud.PowerOff))
	off := all(isOff, fenceAt(v1alpha1.FenceOff, sec))
	starting := all(isOff, wasReleased, fenceAt(v1alpha1.FenceSwitchingOn, 5*sec))
	booting := all(hung, wasReleased, fenceAt(v1alpha1.FenceBooting, minute))
	rebootedFirst := func(r *fleet.Repair) { r.Status.Fence.Stopped = v1alpha1.Silence{LastRenewal: "2", BootID: "new"} }
	failingFor := func(sinceRequest time.Duration) change {
		return all(isOff, downFor(20*minute), fenceAt(v1alpha1.FenceSwitchingOn, 20*minute, requests(9), requested(sinceRequest)))
	}
	attached := func(s *scene) { s.observed.Workload.Attached = 1 }
	for name, c := range map[string]struct {
		change change
		want   string
	}{
		"recorded":                        {recorded, "switch off"},
		"recorded, on an older answer":    {all(recorded, olderAnswer, awaitsCloud), ""},
		"recorded, and its Lease moves":   {all(recorded, leaseMoves), "Ended"},
		"recorded, then Observe":          {all(recorded, observing), "Ended"},
		"recorded, then hands-off":        {all(recorded, handsOff), "Ended"},
		"recorded, then cordoned":         {all(recorded, cordoned), "Ended"},
		"recorded, then fenceAfter never": {all(recorded, neverFences), "Ended"},
		"recorded, then stopped by hand":  {all(recorded, power(cloud.PowerOff)), "Ended"},
		"recorded, and a read fails":      {all(recorded, unreadable), ""},
		"recorded on an approval":         {all(hung, cordoned, observing, fenceAt("", sec, requests(0), approvedOnce)), "switch off"},
		"recorded as off":                 {all(isOff, fenceAt("", sec, requests(0), foundOff)), "Off"},
		"recorded as off, and now on":     {all(hung, fenceAt("", sec, requests(0), foundOff)), "Ended"},

		"perhaps sent, and still on":           {maybeSent, "switch off"},
		"perhaps sent a moment ago":            {all(hung, fenceAt("", 4*sec)), ""},
		"perhaps sent, and going off":          {all(maybeSent, power(cloud.PowerGoingOff)), "SwitchingOff"},
		"perhaps sent, then Observe":           {all(maybeSent, observing), ""},
		"perhaps sent, and others have begun":  {all(maybeSent, oneInFlight, fenceAt(v1alpha1.FenceOff, sec, ofAnother)), ""},
		"perhaps sent on a lapsed approval":    {all(hung, localData, fenceAt(v1alpha1.FenceBack, 9*minute), fenceAt("", 3*minute, approvedOnce)), ""},
		"perhaps sent, and it returned":        {all(maybeSent, leaseMoves), ""},
		"perhaps sent 2m ago, and it returned": {all(hung, leaseMoves, fenceAt("", 2*minute)), "Ended"},
		"taken, and it returned":               {all(taken, leaseMoves), ""},
		"taken, and still on":                  {taken, ""},
		"taken, and no trace for long":         {all(hung, fenceAt(v1alpha1.FenceSwitchingOff, 60*minute)), "Ended"},
		"taken, and going off for long":        {all(hung, power(cloud.PowerGoingOff), fenceAt(v1alpha1.FenceSwitchingOff, 600*minute)), ""},
		"landed":                               {all(taken, isOff), "Off"},
		"landed, on an older answer":           {all(taken, isOff, olderAnswer), ""},
		"landed late, in Observe":              {all(taken, isOff, leaseMoves, observing), "Off"},
		"stopped, but not for certain":         {all(hung, power(""), stoppedInCloud, fenceAt(v1alpha1.FenceSwitchingOff, minute)), ""},
		"stopped, and never done with":         {all(taken, power(cloud.PowerGoingOff), stoppedInCloud), switchOn},
		"and so for 2m":                        {all(taken, power(""), stoppedInCloud), switchOn},

		"off":                              {all(off, hasPod), "ReleaseWorkload"},
		"off, on an older answer":          {all(off, hasPod, olderAnswer), ""},
		"off, said the cloud 10s ago":      {all(off, hasPod, func(s *scene) { s.askedAt = ago(10 * sec) }), ""},
		"off, and the cloud fails":         {all(off, hasPod, cloudFails), ""},
		"off, and its Lease moves":         {all(off, hasPod, leaseMoves), switchOn},
		"off, in Observe":                  {all(off, hasPod, observing), switchOn},
		"off, under hands-off":             {all(off, hasPod, handsOff), switchOn},
		"off, and not permitted":           {all(off, hasPod, func(s *scene) { s.observed.Forbidden = []string{"delete pods"} }), switchOn},
		"off, and never to be released":    {all(off, hasPod, neverReleases), switchOn},
		"off, half released, in Observe":   {all(off, hasPod, taintedByUs, observing), "untaint, " + switchOn},
		"off in Observe, on an approval":   {all(isOff, hasPod, observing, fenceAt(v1alpha1.FenceOff, sec, approvedOnce)), "ReleaseWorkload"},
		"off for 2m, and the cloud fails":  {all(isOff, hasPod, cloudFails, fenceAt(v1alpha1.FenceOff, 2*minute)), switchOn},
		"off, and started by hand":         {all(off, hasPod, power(cloud.PowerOn)), "Booting"},
		"released":                         {all(off, wasReleased), switchOn},
		"released, with a pod left":        {all(off, wasReleased, hasPod), ""},
		"released, with a volume left":     {all(off, wasReleased, attached), ""},
		"a volume is left for 2m":          {all(isOff, wasReleased, attached, fenceAt(v1alpha1.FenceOff, 2*minute)), switchOn},
		"silent again, and to be kept":     {all(isOff, wasReleased, localData, fenceAt(v1alpha1.FenceOff, sec, silentAgain)), switchOn},
		"silent again, and approved":       {all(isOff, wasReleased, localData, fenceAt(v1alpha1.FenceOff, sec, silentAgain, approvedOnce)), switchOn},
		"silent again, fenceAfter never":   {all(isOff, wasReleased, neverFences, fenceAt(v1alpha1.FenceOff, sec, silentAgain)), switchOn},
		"silent again, on an older answer": {all(isOff, wasReleased, olderAnswer, fenceAt(v1alpha1.FenceOff, sec, silentAgain)), ""},
		"found off":                        {all(isOff, hasPod, fenceAt(v1alpha1.FenceOff, sec, foundOff)), "ReleaseWorkload"},
		"found off, and released":          {all(isOff, wasReleased, fenceAt(v1alpha1.FenceOff, 60*minute, foundOff)), ""},
		"found off, under hands-off":       {all(isOff, hasPod, handsOff, fenceAt(v1alpha1.FenceOff, 60*minute, foundOff)), ""},
		"found off, on an old approval":    {all(isOff, hasPod, observing, fenceAt(v1alpha1.FenceOff, 3*minute, foundOff, approvedOnce)), ""},
		"deleted since, with local data":   {all(off, hasPod, deletingFor(sec), localData), switchOn},
		"being deleted, and released":      {all(isOff, wasReleased, deletingFor(sec), handsOff, fenceAt(v1alpha1.FenceOff, 9*minute)), ""},

		"still off after a start":     {starting, "switch on"},
		"and the cloud fails":         {all(starting, cloudFails, observing), "switch on"},
		"a moment after a start":      {all(isOff, fenceAt(v1alpha1.FenceSwitchingOn, 4*sec)), ""},
		"going on":                    {all(starting, power(cloud.PowerGoingOn)), ""},
		"on":                          {all(starting, power(cloud.PowerOn)), "Booting"},
		"a last renewal is no return": {all(starting, leaseMoves), "switch on"},
		"nor after 10m":               {all(failingFor(2*minute), leases("2", "2", "2")), "switch on"},
		"failing, between two starts": {failingFor(minute), "DeleteMachine"},
		"failing, and a start is due": {failingFor(2 * minute), "switch on"},
		"the same in Observe":         {all(failingFor(2*minute), observing), "switch on"},
		"the same with a skip held":   {all(failingFor(2*minute), deletingFor(20*minute), observing), "switch on"},

		"booting":                            {booting, ""},
		"stopped by a person as it boots":    {all(booting, isOff), ""},
		"called running, and never started":  {all(isOff, fenceAt(v1alpha1.FenceBooting, minute, requests(0))), switchOn},
		"the same, and deleted unreleased":   {all(isOff, deletingFor(sec), observing, fenceAt(v1alpha1.FenceBooting, minute, requests(0))), switchOn},
		"the same of one that was found off": {all(isOff, fenceAt(v1alpha1.FenceBooting, minute, requests(0), foundOff)), ""},
		"a new bootID, and no Lease":         {all(booting, newBoot), ""},
		"a Lease, and the old bootID":        {all(booting, leaseMoves), ""},
		"both":                               {all(booting, leaseMoves, newBoot), "untaint, Back"},
		"both, under every stop":             {all(booting, leaseMoves, newBoot, observing, handsOff, stalled, cloudFails), "untaint, Back"},
		"both, under a person's taint":       {all(booting, leaseMoves, newBoot, func(s *scene) { s.node.Released = false }), "Back"},
		"back unseen, and silent again":      {all(booting, newBoot, leases("2", "2", "2")), "untaint, Back"},
		"the same, found off":                {all(hung, newBoot, leases("2", "2", "2"), fenceAt(v1alpha1.FenceBooting, minute, foundOff)), "Back"},
		"it had rebooted before the stop":    {all(hung, leaseMoves, newBoot, fenceAt(v1alpha1.FenceBooting, sec, rebootedFirst)), ""},
		"the old bootID for 10m":             {all(hung, wasReleased, leaseMoves, fenceAt(v1alpha1.FenceBooting, 10*minute)), "untaint, Back"},
	} {
		s := newScene(c.change)
		if v := s.machineVerdict(); writesOf(v) != c.want {
			t.Errorf("%s: writes %q, want %q: %s", name, writesOf(v), c.want, v.Message)
		}
		if v := s.orphanVerdict(); v.Withdraw != "" || v.State == Due {
			t.Errorf("%s: the Node's own verdict is %+v", name, v)
		}
	}
}

func TestBootingRemembersWhetherAStartWasTaken(t *testing.T) {
	for answer, want := range map[string]int32{"": 1, "403": 0} {
		answered := func(r *fleet.Repair) { r.Status.Message = answer }
		v := newScene(hung, fenceAt(v1alpha1.FenceSwitchingOn, sec, answered)).machineVerdict()
		if got := v.Step.Status.Fence; got.Step != v1alpha1.FenceBooting || got.Requests != want {
			t.Errorf("after the answer %q: %+v", answer, got)
		}
	}
}

func TestAStartCountsAsTakenOnlyOnceTheCloudHasAnswered(t *testing.T) {
	step := newScene(hung, power(cloud.PowerOff), wasReleased, fenceAt(v1alpha1.FenceOff, sec)).machineVerdict().Step
	if after := step.AfterRequest(nil, false, now); step.Status.Message == "" || after.Message != "" {
		t.Errorf("the message is %q before the request, and %q after it", step.Status.Message, after.Message)
	}
}

func TestAFenceNotesTheGuestThatWasReallyStopped(t *testing.T) {
	v := newScene(hung, leaseMoves, newBoot, power(cloud.PowerOff), fenceAt(v1alpha1.FenceSwitchingOff, minute)).machineVerdict()
	if got := v.Step.Status.Fence.Stopped; got != (v1alpha1.Silence{LastRenewal: "2", BootID: "new"}) {
		t.Errorf("got %+v", got)
	}
}

func TestOnlyARefusalOfItsFirstRequestEndsAFence(t *testing.T) {
	failure := errors.New("403")
	for name, c := range map[string]struct {
		request  cloud.Power
		requests int32
		err      error
		refused  bool
		want     v1alpha1.FenceStep
	}{
		"taken":            {cloud.PowerOff, 1, nil, false, v1alpha1.FenceSwitchingOff},
		"refused":          {cloud.PowerOff, 1, failure, true, v1alpha1.FenceEnded},
		"not answered":     {cloud.PowerOff, 1, failure, false, ""},
		"a repeat refused": {cloud.PowerOff, 2, failure, true, ""},
		"a start refused":  {cloud.PowerOn, 1, failure, true, ""},
	} {
		step := FenceStep{Request: c.request}
		step.Status.Outcome, step.Status.Fence.Requests = v1alpha1.OutcomePending, c.requests
		got := step.AfterRequest(c.err, c.refused, now)
		ended := got.Outcome == v1alpha1.OutcomeAbandoned
		if got.Fence.Step != c.want || ended != (c.want == v1alpha1.FenceEnded) || (got.Message == "403") != (c.err != nil) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
