package decide

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	// The autoscaler gives up on a new Node after its maxNodeProvisionTime, and needs a little longer to try another group.
	defaultProvisionTime = 15 * time.Minute
	autoscalerSlack      = 5 * time.Minute
)

// replace decides about a Machine that is not being deleted.
func (c *machineDecision) replace() Verdict {
	cause, what := c.facts.loss(c.evidence)
	if cause == "" {
		return c.suspect()
	}
	v, objected := first(
		c.untouchable, c.nameReused, c.readFailed, c.doubted, c.nodeNotDown, c.recovered, c.noSuccessor, c.healthChecks, c.autoscaler,
		c.guestMaySurvive, c.inStorm, c.awaitingCloud, c.unheardOf, c.mayComeBack, c.limitReached, c.tooSoon, c.deletionMayDestroy)
	if objected {
		return v.after(what)
	}
	return c.deletion(cause, what)
}

func (c *machineDecision) deletion(cause Reason, what string) Verdict {
	v := c.due(v1alpha1.ActionDeleteMachine, cause, what)
	v.Repair.TemplateHash = c.Set.TemplateHash
	v.Repair.BackoffStep = int32(c.backoff().step)
	return v
}

// loss says why the Machine will never work again, if it looks that way.
func (f *MachineFacts) loss(weighed *evidence.Case) (Reason, string) {
	switch {
	case weighed.Gone() && weighed.Life() != evidence.Alive:
		return InstanceDeleted, "its instance is deleted"
	case f.Machine.Failed():
		return MachineFailed, "its phase is Failed"
	case f.unlinked() && weighed.InError():
		return InstanceError, "it never joined and its instance is in ERROR"
	}
	return "", ""
}

// recovered objects when the provider's annotation is out of date: someone has rebuilt the server.
func (c *machineDecision) recovered() Verdict {
	if !c.evidence.Recovered() {
		return Verdict{}
	}
	detail, _ := c.evidence.CloudSays()
	return hold(InstanceExists, "%s, so it may yet join", detail)
}

// unheardOf covers wrong credentials that the provider and the cloud node controller share, so that both say "missing".
// A cloud remembers an instance that it has just deleted.
func (c *machineDecision) unheardOf() Verdict {
	end := when.Latest(c.evidence.OurTime(c.machine.MissingSince), c.Storm.Ended).Add(c.rebootGrace())
	if !c.evidence.UnheardOf() || c.facts.neverJoined() || !c.now.Before(end) {
		return Verdict{}
	}
	unknown := "the cloud has no record of the instance, not even of its deletion, which is how wrong credentials look"
	if c.evidence.Platform().IsBareMetal() {
		unknown = "its BareMetalHost was not found, which does not mean that the host is off"
	}
	return hold(InstanceUnknown, "%s; its Node gets %s to come back", unknown, text.Duration(c.rebootGrace())).until(end)
}

// mayComeBack gives an instance that only the provider calls lost the time to reboot, or to boot for the first time.
func (c *machineDecision) mayComeBack() Verdict {
	m, end, to := c.machine, c.graceEnd(), "come back"
	if c.facts.neverJoined() {
		if m.ProviderID == "" || c.evidence.InError() || c.evidence.Gone() {
			return Verdict{}
		}
		end, to = c.evidence.OurTime(m.Created).Add(c.rebootGrace()), "join"
	} else if c.evidence.Grade() != evidence.Alleged {
		return Verdict{}
	}
	if !c.now.Before(end) {
		return Verdict{}
	}
	return wait(RebootGrace, "only the provider says that the instance is lost, so it gets %s to %s (repair.rebootGrace)",
		text.Duration(c.rebootGrace()), to).until(end)
}

// noSuccessor objects when deleting the Machine would only shrink the cluster.
func (c *machineDecision) noSuccessor() Verdict {
	m, s := c.machine, c.Set
	switch {
	case s == nil:
		return hold(NoMachineSet, "it has no MachineSet, so nothing would replace it")
	case s.Deleting || s.Paused || s.Replicas == 0:
		return hold(NoMachineSet, "MachineSet %s is being deleted, paused or scaled to 0, so nothing would replace it", s.Name)
	case !s.Selector.Matches(labels.Set(m.Labels)) || !s.Selector.Matches(labels.Set(s.TemplateLabels)):
		return hold(NoMachineSet,
			"the selector of MachineSet %s does not match both this Machine and its template, so nothing would replace it", s.Name)
	}
	return Verdict{}
}

// healthChecks honours what an admin has said through a covering check. A short circuit says nothing of the kind.
func (c *machineDecision) healthChecks() Verdict {
	if h := c.pausedCheck(); h != nil {
		return hold(HealthCheckPaused, "MachineHealthCheck %s is paused", h.Name)
	}
	for _, h := range c.facts.Checks {
		switch {
		case h.Check.RemediationOff():
			return hold(RemediationOff, "MachineHealthCheck %s has maxUnhealthy %s", h.Name, text.Quote(h.Check.MaxUnhealthy()))
		case h.Check.RemediatesExternally() && c.rebootMayHelp():
			return hold(ExternalRemediation, "MachineHealthCheck %s remediates externally, and a reboot may help", h.Name)
		}
	}
	if h := c.facts.NodeCheck; h != nil && c.rebootMayHelp() {
		return hold(ExternalRemediation, "NodeHealthCheck %s remediates its Node, and a reboot may help", h.Name)
	}
	if c.machine.Remediating && c.rebootMayHelp() {
		return hold(ExternalRemediation, "it is being remediated externally, and a reboot may help")
	}
	return Verdict{}
}

func (c *machineDecision) rebootMayHelp() bool {
	return !c.evidence.Gone() && !c.evidence.ProviderSaysGone() && !c.facts.neverJoined()
}

func (c *machineDecision) autoscaler() Verdict {
	end := c.evidence.OurTime(c.machine.Created).Add(cmp.Or(c.ProvisionTime, defaultProvisionTime)).Add(autoscalerSlack)
	if !c.facts.neverJoined() || c.Set.AutoscaleMax == 0 || !c.now.Before(end) {
		return Verdict{}
	}
	return hold(Autoscaler, "the autoscaler manages MachineSet %s and must see the failure, so that it can try another group",
		c.Set.Name).until(end)
}
