// Package status answers "why is this not healing?" from a read of the cluster, with the controller's own decisions.
package status

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/install"
	"github.com/machineguard/machineguard/policies"
)

// Report is the command's JSON output.
type Report struct {
	Time          time.Time              `json:"time"`
	Installation  install.Report         `json:"installation"`
	AdmissionMode v1alpha1.AdmissionMode `json:"admissionMode"`
	RepairMode    v1alpha1.RepairMode    `json:"repairMode"`
	Pools         []Pool                 `json:"pools"`
	HealthChecks  []assess.Budget        `json:"healthChecks"`
	Findings      []v1alpha1.ScanFinding `json:"findings"`
	Troubled      []Trouble              `json:"troubled"`
	// Repairs are those of the last hour, or all of the Machine that was asked about, newest first.
	Repairs []Repair `json:"repairs"`
	// Machine is the one that was asked about, if any, and MachineGone says that only its Repairs remain.
	Machine     string `json:"machine,omitempty"`
	MachineGone bool   `json:"machineGone,omitempty"`
	// Pool or Node is what was asked about, if it was not a Machine.
	Pool string `json:"pool,omitempty"`
	Node string `json:"node,omitempty"`
	// Incidents are all that is wrong, by cause, worst first. They include what has no verdict.
	Incidents []Incident `json:"incidents"`
	// Machines counts those that the report is about.
	Machines int `json:"machines"`
	// FromFiles says that Time is when the files were taken.
	FromFiles bool `json:"fromFiles,omitempty"`
	// NodesListed is the earliest that the files' Nodes may have been listed, if that is over a minute before Time.
	NodesListed time.Time `json:"nodesListed,omitzero"`
	// Unread lists what could not be read.
	Unread []Gap `json:"unread,omitempty"`
	// Waivers are those that keep a finding from being reported.
	Waivers []policies.Waiver `json:"waivers,omitempty"`
	// HandsOff is the annotation on the GuardPolicy that now holds every repair, if any.
	HandsOff string `json:"handsOff,omitempty"`
	// NoPolicy says that machineguard has no GuardPolicy that it can read, so that it repairs nothing, whatever RepairMode is.
	NoPolicy bool `json:"noPolicy,omitempty"`
}

// NeedsAttention reports whether there is an incident above a notice, or a fault of machineguard's installation.
// If there is none, it fails when the Nodes were not read, since most incidents would not have shown.
func (r Report) NeedsAttention() (bool, error) {
	in := r.Installation
	switch {
	case len(in.Problems) > 0, in.Installed && in.NoLeader != "":
		return true, nil
	case slices.ContainsFunc(r.Incidents, func(in Incident) bool { return in.Severity != Notice }):
		return true, nil
	case r.lacks(fleet.KindNode):
		return false, errors.New("the Nodes could not be read, so there may be incidents that do not show")
	}
	return false, nil
}

// Pool is a MachineSet.
type Pool struct {
	Name         string   `json:"name"`
	Replicas     int      `json:"replicas"`
	Ready        int      `json:"ready"`
	HealthChecks []string `json:"healthChecks"`
	// NodeHealthChecks are those of medik8s that are at work on its Nodes.
	NodeHealthChecks []string `json:"nodeHealthChecks,omitempty"`
	// PolicyEntries names the entries of the GuardPolicy's pools that govern its Machines.
	PolicyEntries []string `json:"policyEntries,omitempty"`
}

// Trouble is the verdict on one object.
type Trouble struct {
	Kind    string              `json:"kind"`
	Name    string              `json:"name"`
	Pool    string              `json:"pool,omitempty"`
	Phase   string              `json:"phase,omitempty"`
	State   decide.VerdictState `json:"state"`
	Reason  decide.Reason       `json:"reason"`
	Message string              `json:"message"`
	// Family says what to do about a hold.
	Family decide.Family `json:"family,omitempty"`
	// Action is what is due, or would be but for Observe mode.
	Action v1alpha1.RepairAction `json:"action,omitempty"`
	// Until is when the wait or hold ends by itself.
	Until time.Time `json:"until,omitzero"`
	// Approve is the command by which a person can lift the hold.
	Approve string `json:"approve,omitempty"`
	// Reported is the running controller's hold, where that differs. It may know the cloud's answer; this command does not.
	Reported *ReportedHold `json:"reported,omitempty"`
	// IfDown is the verdict if a Lease that has been read only once goes on standing still.
	IfDown *Trouble `json:"ifDown,omitempty"`
	// Stock is what the stock health checks will do about a Machine.
	Stock *Forecast `json:"stock,omitempty"`
	// Notes are further lines about what happens next.
	Notes []string `json:"notes,omitempty"`
	// recheck is true if the provider would have been asked to look again, had machineguard been acting.
	recheck bool
}

// ReportedHold is a hold in the GuardPolicy's status.
type ReportedHold struct {
	v1alpha1.Hold
	Family decide.Family `json:"family,omitempty"`
}

// Repair is a record in brief.
type Repair struct {
	Name   string                `json:"name"`
	Time   time.Time             `json:"time"`
	Spec   v1alpha1.RepairSpec   `json:"spec"`
	Status v1alpha1.RepairStatus `json:"status"`
	// Advice says what would have made it faster, if anything.
	Advice string `json:"advice,omitempty"`
}

// builder derives a Report from a Snapshot.
type builder struct {
	*Snapshot
	time time.Time
	all  bool
	// idle completes "machineguard ..." if it is known not to be repairing.
	idle     string
	noPolicy bool
	platform evidence.Platform
	// guarding is true if the stock health check's deletions are being judged.
	guarding    bool
	checks      map[string]assess.Budget
	undecodable []string
	troubled    []Trouble
	byObject    map[[2]string]Trouble
	// subjectsByNode has a Node's own, and its Machine's.
	subjectsByNode map[string][]*subject
	// unlinked names the Ready Nodes that no Machine accounts for: the control plane's under true.
	unlinked map[bool][]string
}

// Report decides and diagnoses. With all set, it cuts no list short and merges no lines.
func (s *Snapshot) Report(installation install.Report, all bool) Report {
	b := &builder{Snapshot: s, time: s.now().UTC().Truncate(time.Second), all: all}
	b.checks, b.byObject = map[string]assess.Budget{}, map[[2]string]Trouble{}
	b.subjectsByNode = map[string][]*subject{}
	for _, sub := range s.subjects {
		if _, n := sub.facts.Objects(); n != nil {
			b.subjectsByNode[n.Name] = append(b.subjectsByNode[n.Name], sub)
		}
	}
	switch {
	case installation.Summary == install.NotInstalled:
		b.idle = "is not installed"
	case installation.NoLeader != "":
		b.idle = "has no leader"
	}
	b.platform, _ = evidence.PlatformOfCluster(s.fleet)
	b.noPolicy = b.lacksPolicy(installation)
	// Files may not show the webhooks. A leader that writes observedGeneration is of a version that has this one.
	policy := s.fleet.Policy()
	b.guarding = installation.GuardsDeletes ||
		s.fromFiles() && installation.Leader != "" && (s.hasDeleteHook || policy != nil && policy.Status.ObservedGeneration > 0)
	for _, h := range s.fleet.Checks.Sorted() {
		b.checks[h.Name] = assess.BudgetOf(s.fleet, h)
		if b.checks[h.Name].State == "Unreadable" {
			b.undecodable = append(b.undecodable, h.Name)
		}
	}
	cfg, machines := s.fleet.Config(), s.machinesInScope()
	r := Report{
		Time: b.time, Installation: installation, AdmissionMode: cfg.Admission.Mode, RepairMode: cfg.Repair.Mode,
		Machine: s.scope.machine, Pool: s.scope.pool, Node: s.scope.node, Machines: len(machines), FromFiles: s.fromFiles(),
		Pools: []Pool{}, HealthChecks: []assess.Budget{}, Findings: []v1alpha1.ScanFinding{}, Repairs: b.repairs(),
		NoPolicy: b.noPolicy,
	}
	r.HandsOff, _ = cfg.HandsOff.At(b.time)
	r.MachineGone = r.Machine != "" && len(machines) == 0 && s.fleet.Machines.Unreadable(r.Machine) == ""
	b.addTables(&r, machines)
	b.troubled = b.troubles(r.Pools)
	for _, t := range b.troubled {
		b.byObject[[2]string{t.Kind, t.Name}] = t
	}
	r.Troubled, r.Incidents = b.troubled, b.incidents()
	r.Unread = b.unread()
	if !s.nodesListed.IsZero() && s.knowsNodes() && b.time.Sub(s.nodesListed) > time.Minute {
		r.NodesListed = s.nodesListed.UTC().Truncate(time.Second)
	}
	return r
}

func (b *builder) unread() []Gap {
	found := slices.AppendSeq(b.partGaps(), maps.Values(b.gaps.byKind))
	for i, gap := range found {
		if gap.Kind == fleet.KindPolicy && b.fleet.State().Policy != nil {
			found[i].Effect = "verdicts use the copy in ConfigMap " + fleet.StateName
		}
	}
	slices.SortFunc(found, func(x, y Gap) int { return cmp.Compare(x.Kind, y.Kind) })
	return found
}

// troubleOf returns the zero Trouble for an object that has no verdict.
func (b *builder) troubleOf(kind, name string) Trouble { return b.byObject[[2]string{kind, name}] }

func (b *builder) limit(usual int) int {
	if b.all {
		return math.MaxInt
	}
	return usual
}

// addTables adds the pools, checks and findings that bear on the scope.
func (b *builder) addTables(r *Report, machines []*fleet.Machine) {
	shown := map[[2]string]bool{}
	for _, set := range b.fleet.Sets.Sorted() {
		if b.scope.has("", set.Name, "") || slices.ContainsFunc(machines, func(m *fleet.Machine) bool { return m.SetUID == set.UID }) {
			r.Pools, shown[[2]string{fleet.KindMachineSet, set.Name}] = append(r.Pools, b.pool(set)), true
		}
	}
	for _, h := range b.checksInScope() {
		r.HealthChecks = append(r.HealthChecks, b.checks[h.Name])
		shown[[2]string{fleet.KindHealthCheck, h.Name}] = true
	}
	if !b.knowsNodes() {
		r.HealthChecks = []assess.Budget{} // Every Node would count as missing.
	}
	if b.gaps.has(fleet.KindHealthCheck) || b.gaps.has(fleet.KindMachineSet) {
		return // Every pool would count as uncovered, or every check as matching nothing.
	}
	for _, finding := range admit.Findings(b.fleet) {
		if b.scope.whole() || shown[[2]string{finding.Kind, finding.Name}] || finding.Kind == fleet.KindMachine && finding.Name == b.scope.machine {
			r.Findings = append(r.Findings, finding)
		}
	}
	r.Findings = slices.DeleteFunc(r.Findings, func(f v1alpha1.ScanFinding) bool {
		if f.Rule == "uncovered-pool" {
			return !b.knowsAll(fleet.KindHealthCheck)
		}
		return (f.Rule == "matches-nothing" || f.Rule == admit.RuleUnusedPool) && !b.knowsAll(fleet.KindMachineSet)
	})
	outOfScope := func(w policies.Waiver) bool { return !shown[[2]string{fleet.KindHealthCheck, w.HealthCheck}] }
	r.Waivers = slices.DeleteFunc(policies.Waivers(admit.Rules(b.fleet)), outOfScope)
}

func (b *builder) pool(s *fleet.MachineSet) Pool {
	f := b.fleet
	p := Pool{Name: s.Name, Replicas: s.Replicas, Ready: assess.PoolOf(f, s).Ready, HealthChecks: []string{}}
	// Machines carry labels that their template lacks, such as the instance type.
	samples := []map[string]string{}
	for m := range f.MachinesOf(s.UID) {
		samples = append(samples, m.Labels)
		if c := assess.NodeCheckOf(f, assess.LinkedNode(f, m)); c != nil {
			p.NodeHealthChecks = append(p.NodeHealthChecks, c.Name)
		}
	}
	p.NodeHealthChecks = distinct(p.NodeHealthChecks)
	if len(samples) == 0 {
		samples = append(samples, s.TemplateLabels)
	}
	if cfg := f.Config(); len(cfg.Pools) > 0 {
		for _, labels := range samples {
			p.PolicyEntries = append(p.PolicyEntries, cfg.For(labels).Pool)
		}
		p.PolicyEntries = distinct(p.PolicyEntries)
	}
	for _, h := range f.Checks.Sorted() {
		if slices.ContainsFunc(samples, h.Check.Selects) {
			p.HealthChecks = append(p.HealthChecks, h.Name)
		}
	}
	return p
}

func (b *builder) repairs() []Repair {
	found := []Repair{}
	for r := range b.fleet.Repairs.All() {
		recent := b.scope.machine != "" || b.time.Sub(r.At()) < time.Hour
		if recent && b.scope.has(r.Spec.Machine.Name, r.Spec.Pool.Name, r.Spec.Node.Name) {
			brief := Repair{Name: r.Name, Time: r.At().UTC(), Spec: r.Spec, Status: r.Status}
			if waitedForNova(r) {
				brief.Advice = "a fence waited about a minute for its stop: " + novaWaits
			}
			found = append(found, brief)
		}
	}
	slices.SortFunc(found, func(x, y Repair) int { return cmp.Or(y.Time.Compare(x.Time), cmp.Compare(x.Name, y.Name)) })
	return found
}
