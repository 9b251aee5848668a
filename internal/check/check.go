// Package check gives files the verdicts that a cluster would give them.
package check

import (
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

// Input says what to check.
type Input struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// Exclude holds the globs of paths to leave out.
	Exclude []string
	// Namespace is the Machines' namespace, and that of any object which names none.
	Namespace string
	// Cluster is the live fleet, or nil. Pools may add to what it says of its MachineSets.
	Cluster *fleet.Fleet
	Pools   map[string]Pool
	// Stored returns a live object as JSON, or nil if there is none. If it is set, patches are judged on that.
	Stored func(apiVersion, kind, name string) ([]byte, error)
	// Strict makes a warning fail the check.
	Strict bool
}

// Run reads and judges. Whatever goes wrong with the input is in the Report.
func Run(in Input) *Report {
	report := newReport(in.Strict)
	var bases []Basis
	for _, g := range readGroups(in, report) {
		c := assemble(g, in, report)
		c.judge(in.Cluster, report)
		report.machineSets += c.MachineSets
		if len(bases) == 0 {
			report.Basis = c.Basis
		}
		if !g.empty() {
			bases = append(bases, c.Basis)
		}
	}
	if len(bases) > 1 {
		report.Bases = bases
	}
	report.conclude()
	return report
}

// Read returns the clusters that the input describes, and a line on each thing in it that they do not account for.
func Read(in Input) (clusters []*Cluster, doubts []string, err error) {
	report := newReport(false)
	groups := readGroups(in, report)
	for _, g := range groups {
		c := assemble(g, in, report)
		if !g.empty() || len(groups) == 1 {
			clusters = append(clusters, c)
		}
		for _, o := range c.objects {
			if o.Verdict != Admit || o.hidden.selector {
				report.add(o.Result)
			}
		}
	}
	for _, result := range report.Results {
		doubts = append(doubts, place(result.File, result.Line)+result.subject())
	}
	for _, e := range report.Errors {
		err = errors.Join(err, errors.New(place(e.File, e.Line)+e.Message))
	}
	return clusters, doubts, err
}

// readGroups returns at least one group.
func readGroups(in Input, report *Report) (groups []group) {
	built, files := readKustomizations(listFiles(in, report), in.Namespace, report)
	for _, g := range withLoose(built, readFiles(files, in, report)) {
		groups = append(groups, g.split()...)
	}
	return groups
}

func (g group) empty() bool {
	return !slices.ContainsFunc(g.objects, func(o *object) bool { return o.id != "" })
}

func (c *Cluster) judge(live *fleet.Fleet, report *Report) {
	rules, policy := admit.Rules(c.Fleet)
	for _, o := range c.objects {
		result := o.Result
		result.Kustomization, result.Findings = c.Kustomization, slices.Clone(o.Findings)
		if o.check != nil {
			c.review(o, live, &result)
		}
		for _, found := range o.malformed {
			result.addJudged(found, admit.MalformedOutcome(policy, ""))
		}
		if o.policy != nil && o.policy == c.Fleet.Policy() && c.known() && !c.unlabelled && !o.hidden.selector {
			for _, found := range admit.StrayFindings(c.Fleet) {
				if found.Rule == admit.RuleUnusedPool {
					result.addRule(o.at(o.node, found.Field), policies.Finding{Finding: found.Finding, Outcome: policies.Warned})
				}
			}
		}
		// Without the cluster, nothing says that a set's size changes.
		scalable := live != nil && o.set != nil && !o.hidden.target
		if scalable && o.sized && resizes(o.set, live.Sets.Get(o.id)) {
			for _, warning := range policies.ScaleWarnings(rules, policy, o.id, o.set.TemplateLabels, o.set.Replicas) {
				result.addRule(o.replicas, warning)
			}
		}
		if o.Kind == kindHealthCheck || o.Kind == kindPolicy || scalable || len(result.Findings) > 0 {
			report.add(result)
		}
	}
}

func resizes(set, stored *fleet.MachineSet) bool {
	return stored == nil && set.Replicas > 0 || stored != nil && stored.Replicas != set.Replicas
}

func (c *Cluster) review(o *object, live *fleet.Fleet, result *Result) {
	request := policies.Request{Check: o.check}
	request.Typed.MaxUnhealthy = o.node.Get("spec").Word("maxUnhealthy") != ""
	request.Typed.NodeStartupTimeout = o.node.Get("spec").Word("nodeStartupTimeout") != ""
	// A check that exists already is judged as an update.
	if before := c.before[o]; before != nil && before.check != nil {
		request.Old = before.check
	} else if live != nil && live.Checks.Get(o.id) != nil {
		request.Old = live.Checks.Get(o.id).Check.(*policies.HealthCheck)
	}
	rules, policy := admit.Rules(c.Fleet)
	if o.hidden.selector {
		// Nothing says which Machines it selects, but a role that it names.
		bare := fleet.New()
		copyTable(&bare.NodeChecks, &c.Fleet.NodeChecks)
		rules, _ = admit.Rules(bare)
	}
	verdict := policies.Review(request, rules, policy)
	for _, found := range verdict.Findings {
		if c.canTell(o, found.Rule) {
			result.addRule(o.at(o.node, found.Field), found)
		}
	}
	warn := func(near, message string) {
		_, file, line := o.node.Find(near)
		result.add(Finding{File: file, Line: line, Severity: SeverityWarning, Message: message})
	}
	for _, note := range verdict.Notes {
		warn("metadata.annotations", note)
	}
	// Files do not say how Machines are now.
	if live != nil && !o.hidden.selector && !o.hidden.conditions {
		if warning := admit.ImminentWarning(live, o.check, time.Now()); warning != "" {
			warn("spec", warning)
		}
	}
}

// canTell is false for a rule whose finding on a check would rest on something unknown.
func (c *Cluster) canTell(o *object, rule string) bool {
	sized := func() bool {
		return !slices.ContainsFunc(c.unsized, func(s *fleet.MachineSet) bool { return o.check.Selects(s.TemplateLabels) })
	}
	switch rule {
	case "matches-nothing":
		return c.known() && !c.unlabelled && !o.hidden.selector
	case "misses-dead-nodes", "overlap":
		return !o.hidden.conditions
	case "never-remediates":
		return sized()
	case "no-short-circuit":
		return strings.HasSuffix(o.check.MaxUnhealthy(), "%") || sized()
	}
	return true
}

func (r *Result) addRule(at Finding, found policies.Finding) {
	at.Rule, at.Field, at.Message, at.sentence = found.Rule, found.Field, found.Message, found.String()
	r.addJudged(at, found.Outcome)
}

func (r *Result) addJudged(f Finding, outcome policies.Outcome) {
	f.Outcome, f.Severity = outcome, SeverityWarning
	if outcome == policies.Denied {
		f.Severity = SeverityDeny
	}
	r.add(f)
}
