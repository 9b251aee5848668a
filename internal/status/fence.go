package status

import (
	"slices"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	// A stop that took between these waited for Nova's timeout. A longer one waited for its hypervisor.
	novaWaitLeast, novaWaitMost = 55 * time.Second, 90 * time.Second

	novaWaits = "Nova gives a hung guest 60s to shut down; the image property os_shutdown_timeout shortens that for new instances"
)

// effectsOfFence are the causes that a fence itself brings about.
var effectsOfFence = []Cause{"", NodeDown, NodeNotReady, NodeImpaired, InstanceStopped, Cordoned, Provisioning, PowerCycle, HostError}

func onOpenStack(providerID string) bool { return strings.HasPrefix(providerID, "openstack:") }

// bringingBack reports whether a fence is switching the Machine's instance off and on again. The Machine may be nil.
func (b *builder) bringingBack(m *fleet.Machine) bool {
	if m == nil || m.Deleting() {
		return false
	}
	fence := b.fleet.OpenFenceOf(m.Instance())
	return fence != nil && fence.Spec.Reason != string(decide.InstanceOff)
}

// withFence adds where a Machine's fence stands, and what follows.
func (b *builder) withFence(s symptom, m *fleet.Machine) symptom {
	fence := b.fleet.OpenFenceOf(m.Instance())
	if fence == nil {
		return s
	}
	if slices.Contains(effectsOfFence, s.cause) {
		s.cause, s.command, s.next = Fencing, b.oc("get", "repair.machineguard.io/"+fence.Name, "-o", "yaml"), nil
	}
	s.facts = slices.Insert(s.facts, 0, b.sayStep(fence))
	if b.idle == "" {
		s.next = append(s.next, b.sayWhatFollows(fence, m)...)
	}
	if fence.Status.Outcome == v1alpha1.OutcomePending && b.bringingBack(m) && onOpenStack(m.ProviderID) {
		s.facts = slices.Insert(s.facts, 1, fact(novaWaits))
	}
	return s
}

// sayStep tells only what the record says, since there is no cloud to ask.
func (b *builder) sayStep(fence *fleet.Repair) remark {
	step, since := fence.Status.Fence.Step, fence.StepSince()
	said := "machineguard is fencing it, and has waited " + b.since(fence.Created) + " for the cloud to confirm that its instance is off"
	switch {
	case step == v1alpha1.FenceOff && fence.Spec.Reason == string(decide.InstanceOff):
		said = "machineguard found its instance off at " + text.Time(since)
	case step == v1alpha1.FenceBooting && fence.Spec.Reason == string(decide.InstanceOff):
		said = "machineguard found its instance off, and someone had switched it on at " + text.Time(since)
	case step == v1alpha1.FenceOff:
		said = "machineguard fenced it, and the cloud confirmed at " + text.Time(since) + " that its instance was off"
	case step == v1alpha1.FenceSwitchingOn:
		said = "machineguard fenced it, and has been switching its instance on again " + b.since(since)
	case step == v1alpha1.FenceBooting:
		said = "machineguard fenced it, and its instance was on again at " + text.Time(since)
	}
	return remark{key: "fence" + string(step) + fence.Spec.Reason, text: said, at: since}
}

func (b *builder) sayWhatFollows(fence *fleet.Repair, m *fleet.Machine) (said []remark) {
	unconfirmed := fence.Status.Outcome == v1alpha1.OutcomePending
	if unconfirmed && b.fleet.Config().For(m.Labels).Repair.Release == v1alpha1.ReleaseProved {
		said = append(said, fact("its pods and volumes are released only once the instance is confirmed off"))
	}
	switch beforeTheStart := unconfirmed || fence.Status.Fence.Step == v1alpha1.FenceOff; {
	case m.Deleting():
	case beforeTheStart && fence.Spec.Reason == string(decide.SilentAgain):
		said = append(said, fact("it was fenced shortly before, so the Machine is then replaced, or switched on if that is held"))
	case beforeTheStart && b.bringingBack(m):
		said = append(said, fact("its instance is then switched on again, and the Machine is kept if its Node returns"))
	case b.bringingBack(m):
		said = append(said, fact("the fence ends, and takes its taint off, when the Node returns; otherwise the Machine is replaced"))
	case fence.Status.Fence.Step == v1alpha1.FenceOff:
		said = append(said, fact("machineguard did not switch it off, so it stays off until someone starts it in the cloud"))
	}
	return said
}

// fenceWillMove reports whether a fence is about to move the Machine's workload, or is switching its host on. The Machine may be nil.
func (b *builder) fenceWillMove(m *fleet.Machine) bool {
	if m == nil {
		return false
	}
	fence := b.fleet.OpenFenceOf(m.Instance())
	if b.bringingBack(m) && fence.Status.Outcome == v1alpha1.OutcomeExecuted {
		return true
	}
	t := b.troubleOf(fleet.KindMachine, m.Name)
	if b.idle != "" || t.Reported != nil {
		return false
	}
	if t.IfDown != nil {
		t = *t.IfDown
	}
	if fence != nil {
		return t.State != decide.Held
	}
	h := b.ownHost(m)
	canFence := evidence.PlatformOf(m.ProviderID).Cloud != "" && h.uncontrolled == "" && h.errorMessage == ""
	return canFence && b.fleet.Config().For(m.Labels).Repair.Fences() && (t.Reason == decide.Fencing || t.Reason == decide.Confirming)
}

// sayFenceAfter is for a Machine whose workload waits for a person. It may be nil.
func (b *builder) sayFenceAfter(m *fleet.Machine) []remark {
	if m == nil || m.ProviderID == "" {
		return nil
	}
	platform := evidence.PlatformOf(m.ProviderID)
	switch {
	case platform.Cloud == "":
		return []remark{fact(platform.HowToFence())}
	case b.fleet.Config().For(m.Labels).Repair.Fences(), b.ownHost(m).uncontrolled != "":
		return nil
	}
	return []remark{fact("with repair.fenceAfter, machineguard switches a hung host off, moves its workload and switches it on again; " +
		platform.HowToFence())}
}

// waitedForNova reports whether a Repair is a fence whose stop took about as long as Nova waits for a guest.
func waitedForNova(r *fleet.Repair) bool {
	took := r.At().Sub(r.Created)
	return r.Spec.Action == v1alpha1.ActionFence && onOpenStack(r.Spec.ProviderID) && took >= novaWaitLeast && took <= novaWaitMost
}
