package status

import (
	"cmp"
	"slices"
	"strings"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"

	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

const (
	// takenUpWithin is ample for the Machine controller to give a new Machine a phase.
	takenUpWithin = 5 * time.Minute
	// slowAfter is when a drain or a deletion is no longer routine, whatever holds its verdict.
	slowAfter = 30 * time.Minute
)

// symptomsOf goes by the objects, never by a hold's reason, so that a hold cannot hide the problem that it holds.
func (b *builder) symptomsOf(m *fleet.Machine) (found []symptom) {
	n := assess.LinkedNode(b.fleet, m)
	if b.unseenNode(m) {
		n = nil
	}
	var main symptom
	zone, inOutage := assess.OutageOf(b.fleet, m, evidence.InStorm)
	switch {
	case inOutage && (n != nil || b.nodeGone(m.NodeRef)):
		main = b.outage(m, n, zone)
	case m.Deleting():
		main = b.deletion(m, n)
	case m.Failed():
		main = b.failure(m, n)
	case m.Stopped() && n != nil && !n.Unreachable() && b.taintedByHand(n):
		// The provider may not look again for an hour after the host was switched on.
		main = stillTainted(n).saying(sayState(m))
	case m.Stopped():
		main = symptom{cause: InstanceStopped, command: b.describeMachine(m.Name)}.saying(sayState(m)).saying(b.sayNode(m, n)...)
		main.next = []remark{fact("it stays stopped until someone starts it in the cloud")}
		if assess.Serves(b.fleet, m) {
			main.next = []remark{fact("its Node is Ready, so it has only just stopped, or the provider's word is out of date")}
		}
	case m.NodeRef == "" && n == nil:
		main = b.joining(m)
	case b.unseenNode(m):
		main = b.unseen[m.NodeRef]
	case b.remediator(m) != "" && !assess.Serves(b.fleet, m):
		main = b.remediation(m, n)
	case b.ownHost(m).cycling():
		main = symptom{cause: PowerCycle}.saying(b.sayNode(m, n)...)
	case n != nil:
		main = b.nodeSymptom(n, m)
	case b.nodeGone(m.NodeRef) && len(b.requests[m.NodeRef]) > 0:
		main = b.awaitingApproval(b.requests[m.NodeRef]).saying(b.sayNode(m, n)...)
	case b.nodeGone(m.NodeRef):
		main = b.missingNode(m)
	}
	main = b.withFence(b.withHost(main, m), m)
	if c := b.machineWords[m.Name].lookup; c != nil && !m.Failed() {
		found = append(found, symptom{cause: ProviderBlind, command: b.providerLog()}.saying(remark{
			key: withoutIDs(c.Message, m.Name), text: "InstanceExists=Unknown " + b.since(c.LastTransitionTime.Time) + ": " + quote(c.Message),
		}))
		if slices.Contains([]Cause{Provisioning, NotJoining, NotReconciled, Deleting, DeletionStuck}, main.cause) {
			main = symptom{} // It is only the effect.
		}
	}
	if main.cause != "" {
		found = append(found, main)
	}
	return found
}

// remediator names what is rebooting or fencing a Machine's host, or is empty.
func (b *builder) remediator(m *fleet.Machine) string {
	if check := b.remediators[m.NodeRef]; check != "" {
		return "NodeHealthCheck " + check
	}
	if m.Remediating {
		return "the bare-metal provider"
	}
	return ""
}

func (b *builder) remediation(m *fleet.Machine, n *fleet.Node) symptom {
	s := symptom{cause: Remediating, command: b.describeMachine(m.Name)}.saying(fact(b.remediator(m) + " is remediating it"))
	if check := b.remediators[m.NodeRef]; check != "" {
		s.command = command("oc", "describe", "nodehealthcheck/"+check)
	}
	if n == nil {
		return s.saying(fact("a power cycle deletes the Node on purpose, and the host registers it again when it is back")).
			saying(b.sayNode(m, n)...)
	}
	return s.saying(b.nodeSymptom(n, m).facts...)
}

func (b *builder) missingNode(m *fleet.Machine) symptom {
	s := symptom{cause: NodeMissing, command: b.describeMachine(m.Name)}.saying(b.sayNode(m, nil)...).saying(b.sayUnmatched(m.Created)...)
	if assess.ForecastOf(b.fleet, m).Outcome == assess.Remediates {
		return s.saying(fact("its health check's external remediation may have deleted the Node on purpose"))
	}
	return s.saying(fact("if the instance runs, restarting its kubelet registers the Node again"))
}

func sayProviderID(id string) remark {
	return remark{key: "id", text: "its providerID is " + cmp.Or(id, "not set")}
}

func sayState(m *fleet.Machine) remark {
	return remark{key: m.InstanceState, text: "the provider last saw instance " + m.ProviderID + " as " + text.Quote(m.InstanceState)}
}

func (b *builder) outage(m *fleet.Machine, n *fleet.Node, zone string) symptom {
	s := symptom{cause: Outage, zone: zone, command: "oc get nodes"}.saying(b.sayNode(m, n)...)
	if n != nil && n.Zone != "" && zone != "" {
		s.command = command("oc", "get", "nodes", "-l", "topology.kubernetes.io/zone="+n.Zone)
	}
	// Kubelets whose certificates have expired go silent together.
	if requests := b.pendingFor(b.nodeName(m)); len(requests) > 0 {
		s = s.saying(remark{key: "csr", text: b.sayPending(requests)})
	}
	switch {
	case m.Deleting():
		if deletion := b.deletion(m, n); deletion.cause != Draining && deletion.cause != NodeDown {
			return s.saying(b.sayDeleted(m)).saying(deletion.obstacles...)
		}
		return s.saying(b.sayDeleted(m))
	case m.Failed():
		return s.saying(sayError(m))
	case m.Stopped():
		return s.saying(sayState(m))
	}
	return s
}

func sayError(m *fleet.Machine) remark {
	if m.Error == "" {
		return fact("the provider gave no error")
	}
	return remark{key: withoutIDs(m.Error, m.Name), text: "the provider says " + quote(m.Error)}
}

func (b *builder) failure(m *fleet.Machine, n *fleet.Node) symptom {
	s := symptom{cause: MachineFailed, command: b.describeMachine(m.Name)}.saying(sayError(m))
	switch {
	case n != nil && !n.Unreachable():
		s.cause, s.command = FailedButAlive, b.providerLog()
		advice := evidence.PlatformOf(m.ProviderID).AdviceIfCalledMissing()
		s = s.saying(fact("its instance has only just died, or the provider is wrong; " + advice))
	case !m.MissingSince.IsZero():
		s.cause = InstanceMissing
	}
	if refusal := b.createError(m); refusal != nil && m.NodeRef == "" && (m.Error == "" || !strings.Contains(refusal.Message, m.Error)) {
		s = s.saying(b.sayEvent(refusal))
	}
	if m.ProviderID != "" {
		s = s.saying(remark{key: "failed", text: "instance " + m.ProviderID + " counts as Failed " + b.since(m.FailedSince)})
	}
	return s.saying(b.sayNode(m, n)...)
}

// createError returns the Event with the provider's last error, unless the provider has succeeded since.
func (b *builder) createError(m *fleet.Machine) *corev1.Event {
	refusal := b.event(fleet.KindMachine, m.Meta, createFailures...)
	done := b.event(fleet.KindMachine, m.Meta, "Create", "Update", "Reconciled")
	if refusal != nil && done != nil && done.Type == corev1.EventTypeNormal && lastSeen(done).After(lastSeen(refusal)) && !m.Errored() {
		return nil
	}
	return refusal
}

// joining explains a Machine that has no Node yet.
func (b *builder) joining(m *fleet.Machine) symptom {
	s := symptom{cause: Provisioning, command: b.describeMachine(m.Name)}
	refusal, requests := b.createError(m), b.pendingFor(append([]string{m.Name}, m.Addresses...)...)
	unmatched, failing := b.sayUnmatched(m.Created), m.Error != "" && !isProgress(m.Error)
	switch age := b.time.Sub(m.Created); {
	case len(requests) > 0:
		s = b.awaitingApproval(requests)
	case m.Ignored:
		s.cause = NotReconciled
		s = s.saying(fact("it lacks the label " + machinev1.MachineClusterIDLabel + " or a providerSpec"))
	case refusal != nil || failing || m.Errored():
		s.cause = CreateError
		if refusal != nil {
			s = s.saying(b.sayEvent(refusal))
		} else if failing {
			s = s.saying(sayError(m))
		}
	case m.Phase == "" && age > takenUpWithin && !m.Foreign:
		s.cause, s.command = NotReconciled, b.providerLog()
	case age > b.fleet.Config().For(m.Labels).Repair.JoinTimeout:
		s.cause = NotJoining
		switch unlinked := b.unlinked[m.ControlPlane]; {
		case len(unlinked) > 0:
			s = s.saying(fact("its host may serve under another name, as no Machine has the Ready Node " + text.List(unlinked, b.limit(3))))
		case m.ProviderID == "":
			s.command = b.providerLog()
		case len(unmatched) == 0 && b.knowsAll(kindRequest):
			s = s.saying(fact("no CSR of its kubelet is pending: see the instance's console for Ignition or network errors"))
		}
	}
	if s.cause == Provisioning || s.cause == NotJoining {
		s = s.saying(unmatched...).saying(b.sayProgress(m, createFailures)...)
		if m.Error != "" {
			s = s.saying(sayError(m))
		}
	}
	for _, n := range assess.Candidates(b.fleet, m) {
		s = s.saying(fact("Node " + n.Name + " has its name or an address of it, but the providerID " + text.Quote(n.ProviderID)))
	}
	if m.ProviderID == "" {
		return s.saying(remark{key: "new", text: "it has had no providerID " + b.since(m.Created)})
	}
	state := sayState(m)
	state.text += "; it has had no Node " + b.since(m.Created)
	return s.saying(state)
}

// deletion finds the step that a deletion is at.
func (b *builder) deletion(m *fleet.Machine, n *fleet.Node) symptom {
	s := symptom{cause: Deleting, command: b.describeMachine(m.Name)}
	hooks, drained := b.machineWords[m.Name].hooks, !m.DrainedSince.IsZero()
	slow := b.time.Sub(m.Deleted) > slowAfter
	reason := b.troubleOf(fleet.KindMachine, m.Name).Reason
	switch refusal := b.event(fleet.KindMachine, m.Meta, deleteFailures...); {
	case drained && reason == decide.NodeAlive:
		s.cause = SkippedButAlive
		s = s.curedBy(Remedy{
			Kind: DrainNode, Object: n.Name, Purpose: "To move its pods before the instance is destroyed",
			Commands: []string{command("oc", "adm", "drain", n.Name, "--ignore-daemonsets", "--delete-emptydir-data")},
		})
	case !drained && len(hooks.PreDrain) > 0 && !m.DrainExcluded:
		s.cause, s.obstacles = Hook, sayHooks("preDrain", hooks.PreDrain)
		// The etcd operator names itself so, and says in its conditions what it waits for.
		if owner := hooks.PreDrain[0].Owner; strings.HasPrefix(owner, "clusteroperator/") {
			s.command = command("oc", "describe", owner)
		}
	case drained && len(hooks.PreTerminate) > 0:
		s.cause, s.obstacles = Hook, sayHooks("preTerminate", hooks.PreTerminate)
	case refusal != nil:
		s.cause, s.obstacles = DeleteError, []remark{b.sayEvent(refusal), sayProviderID(m.ProviderID)}
	case !drained && n != nil && !m.DrainExcluded && !m.Ignored:
		s = b.drain(m, n, slow || reason == decide.DrainOverdue)
	case slow || reason == decide.DeletionStuck:
		s.cause, s.command = DeletionStuck, b.providerLog()
		s.obstacles = []remark{fact("it has the finalizer " + text.List(m.Finalizers, 3)), sayProviderID(m.ProviderID)}
	}
	if s.cause == Deleting || s.cause == DeletionStuck {
		s.obstacles = append(b.sayProgress(m, deleteFailures), s.obstacles...)
	}
	if s.cause == DeletionStuck && n != nil && n.HasVolumes && evidence.PlatformOf(m.ProviderID).WaitsForVolumes {
		s.obstacles = slices.Insert(s.obstacles, 0, fact("the provider waits until its Node has no volume attached"))
	}
	s = s.saying(s.obstacles...).saying(b.sayDeleted(m))
	if !drained {
		s = s.saying(b.sayNode(m, n)...)
	}
	if m.Stopped() {
		s = s.saying(sayState(m))
	}
	return s
}

func sayHooks(stage string, hooks []machinev1.LifecycleHook) (said []remark) {
	for _, h := range hooks {
		said = append(said, fact("the "+stage+" hook "+h.Name+" is for its owner, "+h.Owner+", to remove"))
	}
	return said
}
