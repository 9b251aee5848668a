package decide

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// bootGrace keeps an ordinary scale-up from costing cloud calls while the provider is still at work.
const bootGrace = 2 * time.Minute

// MachineFacts are the Facts of a Machine.
type MachineFacts struct {
	CommonFacts
	Machine *fleet.Machine
	// Node has the Machine's instance id. It is nil if none has.
	Node *fleet.Node
	// Namesake is a Node that may be the Machine's by name or address, but that does not have its instance id.
	Namesake *fleet.Node
	Checks   []*fleet.HealthCheck
	// Forecast is what they will do about it.
	Forecast assess.Forecast
	// NodeCheck is a medik8s NodeHealthCheck that remediates its Node, or nil.
	NodeCheck *fleet.NodeCheck
	Limits    LimitFacts
	// OpenFences are those of the whole cluster.
	OpenFences []*fleet.Repair
	// Kept is true if a health check would have deleted it but for a refusal of ours.
	Kept bool
	// BlockedCheck has no name if there is none.
	BlockedCheck assess.BlockedCheck
	// ProviderError is a Machine which shows that the provider cannot reach the cloud, or nil.
	ProviderError *fleet.Machine
}

// TroubledMachines names the Machines that GatherMachine has facts for.
func TroubledMachines(f *fleet.Fleet) []string {
	var names []string
	for m := range f.Machines.All() {
		if troubled(f, m) {
			names = append(names, m.Name)
		}
	}
	return names
}

// troubled is a quick test that passes over the Machines about which Decide has nothing to say.
func troubled(f *fleet.Fleet, m *fleet.Machine) bool {
	return assess.Troubled(f, m) || m.Approval != nil || len(config.MalformedAnnotations(m.Annotations)) > 0 ||
		f.Late(assess.OwnNode(f, m).Name) != fleet.LateLease{} || evidence.Awaiting(f, m.Instance()) ||
		assess.BlockedChecks.Of(f)[m.Name].Name != "" || f.OpenFenceOf(m.Instance()) != nil
}

// GatherMachine returns the facts of the named Machine, or nil if it is gone or untroubled.
func GatherMachine(f *fleet.Fleet, name string) *MachineFacts {
	m := f.Machines.Get(name)
	if m == nil || !troubled(f, m) {
		return nil
	}
	return FactsOf(f, m)
}

// FactsOf gathers the facts around any Machine, which may be newer than the fleet's own version of it.
func FactsOf(f *fleet.Fleet, m *fleet.Machine) *MachineFacts {
	facts := &MachineFacts{CommonFacts: commonFactsOfMachine(f, m), Machine: m, Checks: f.Covering(m.Labels)}
	facts.Node, facts.Namesake = assess.SortNodes(m, assess.Candidates(f, m)...)
	facts.relateTo(f)
	facts.Forecast = assess.ForecastOf(f, m)
	facts.NodeCheck = assess.NodeCheckOf(f, facts.Node)
	return facts
}

// WithLimits returns the facts with the latest storms, evidence and records.
func (f *MachineFacts) WithLimits(from *fleet.Fleet) *MachineFacts {
	facts := *f
	facts.Stalled, facts.Known = from.Stalled(), f.Current(from)
	facts.relateTo(from)
	return &facts
}

// relateTo adds what other Machines and their records mean for this one.
func (f *MachineFacts) relateTo(others *fleet.Fleet) {
	f.Limits = limitFactsFor(others, f.Machine, f.Storm, f.Config)
	f.OpenFences = others.OpenFences()
	f.Kept = len(others.RefusalsOf(f.Machine.UID)) > 0
	f.BlockedCheck = assess.BlockedChecks.Of(others)[f.Machine.Name]
	f.ProviderError = assess.ProviderErrorOf(others, f.Machine)
}

// Subject implements Facts.
func (f *MachineFacts) Subject() fleet.Ref {
	return fleet.Ref{Kind: fleet.KindMachine, Meta: f.Machine.Meta}
}

// Objects implements Facts.
func (f *MachineFacts) Objects() (*fleet.Machine, *fleet.Node) { return f.Machine, f.Node }

// Needs implements Facts.
func (f *MachineFacts) Needs() Needs {
	m, needs := f.Machine, Needs{ProvisionTime: f.unlinked() && f.Set != nil && f.Set.AutoscaleMax > 0}
	unreachable := f.Node != nil && f.Node.Unreachable()
	if draining(m) || !m.Deleting() && (m.Failed() || f.BlockedCheck.Name != "") {
		needs.Stake = m.NodeRef
	}
	if draining(m) {
		needs.UpgradeState = unreachable
		if timeout := f.Config.Drain.For(m.Annotations).Live; !timeout.Never {
			needs.BlockersFrom = drainStart(m).Add(timeout.Duration)
		}
	}
	f.addFenceNeeds(&needs)
	switch {
	case f.Fence != nil && !pastItsDrain(m):
	case f.Node != nil && !unreachable && !m.Failed() && !f.WorthAsking(),
		f.Node == nil && f.Namesake != nil, pastItsDrain(m):
		return needs
	case f.neverJoined() && !m.Failed() && !m.Errored():
		needs.CloudFrom = m.Created.Add(bootGrace)
	}
	needs.Cloud = f.AtThisStep(evidence.QuestionAbout(m))
	return needs
}

// LooksLost implements Facts.
func (f *MachineFacts) LooksLost(weighed *evidence.Case) bool {
	cause, _ := f.loss(weighed)
	return !f.Machine.Deleting() && cause != "" && weighed.Life() != evidence.Alive
}

// Decide implements Facts.
func (f *MachineFacts) Decide(o Observation, now time.Time) Verdict {
	c := f.with(o, now)
	decide := c.replaceOrStandIn
	if f.Machine.Deleting() {
		decide = c.finalize
	}
	v := c.withApproval(f.approval(), func() Verdict { return c.annotateMisreport(c.withFence(decide)) })
	if (v.State == Due || v.Step != nil) && v.restsOnPower && !c.evidence.JustHeard() {
		v = wait(Confirming, "the cloud is asked again whether the instance is on or off")
		v.AskCloud = true
	}
	if v.Lapse != "" && c.approvesCheck() {
		v.Lapse = ""
	}
	return c.withNews(v)
}

// machineDecision is one decision about a Machine, in the making.
type machineDecision struct {
	situation
	facts *MachineFacts
}

func (f *MachineFacts) with(o Observation, now time.Time) *machineDecision {
	return &machineDecision{newSituation(f, &f.CommonFacts, o, now), f}
}

// annotateMisreport shows on the Machine too that it was not lost. Failed is final, so the write can do no harm.
func (c *machineDecision) annotateMisreport(v Verdict) Verdict {
	_, noted := c.machine.Annotations[v1alpha1.AnnotationMisreported]
	if noted || !c.evidence.WronglyFailed() || v.State == Due || !c.touchable() {
		return v
	}
	return v.annotate(v1alpha1.AnnotationMisreported, text.Time(c.now))
}

// unlinked reports whether nothing shows that the Machine has had a Node.
func (f *MachineFacts) unlinked() bool { return f.Machine.NodeRef == "" && f.Node == nil }

// neverJoined also means that no Node has its name or one of its addresses.
func (f *MachineFacts) neverJoined() bool { return f.unlinked() && f.Namesake == nil }

// draining reports whether the Machine is being deleted and its drain has yet to end. A skip of ours can still be withdrawn then.
func draining(m *fleet.Machine) bool {
	return m.Deleting() && m.NodeRef != "" && m.DrainedSince.IsZero() && (!m.DrainExcluded || m.SkippedByUs)
}

func pastItsDrain(m *fleet.Machine) bool { return m.Deleting() && !draining(m) }
