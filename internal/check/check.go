// Package check gives files the verdicts that a cluster would give them.
package check

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"reflect"
	"slices"

	machinev1 "github.com/openshift/api/machine/v1beta1"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

// Input says what to check.
type Input struct {
	// Paths are files, folders, or "-" for Stdin.
	Paths []string
	Stdin io.Reader
	// Namespace is the Machines' namespace, and that of any object which names none.
	Namespace string
	// Cluster is the live fleet, or nil. The files' objects are put into it.
	Cluster *fleet.Fleet
}

// Run reads and judges. Whatever goes wrong with the input is in the Report.
func Run(in Input) *Report {
	report := newReport()
	objects := readFiles(listFiles(in.Paths, report), in.Stdin, in.Namespace, report)

	f := in.Cluster
	if f == nil {
		f = fleet.New()
	}
	// A check that the cluster already has is judged as an update.
	stored := map[string]*policies.HealthCheck{}
	for h := range f.Checks.All() {
		stored[h.Name] = h.Check
	}
	report.Basis = assemble(f, objects, in.Cluster != nil)
	report.Basis.Policy = choosePolicy(f, objects, report)
	rules, policy := f.Rules()
	if !report.Basis.known() {
		// With no fleet, every selector but the masters' matches nothing.
		overrides := map[string]v1alpha1.RuleAction{}
		maps.Copy(overrides, policy.Rules)
		overrides["matches-nothing"], policy.Rules = v1alpha1.RuleIgnore, overrides
	}

	for _, o := range objects {
		if o.check != nil {
			o.record(policies.Review(policies.Request{Check: o.check, Old: stored[o.Name]}, rules, policy))
		}
		for _, found := range o.malformed {
			o.addJudged(found, fleet.MalformedOutcome(policy, ""))
		}
		if o.Kind == kindHealthCheck || o.Kind == kindPolicy || len(o.Findings) > 0 {
			slices.SortStableFunc(o.Findings, func(a, b Finding) int { return cmp.Compare(a.Line, b.Line) })
			report.Results = append(report.Results, o.Result)
		}
	}
	report.conclude()
	return report
}

func (o *object) record(v policies.Verdict) {
	for _, found := range v.Findings {
		_, line := o.node.Find(found.Field)
		o.addJudged(Finding{Line: line, Rule: found.Rule, Field: found.Field, Message: found.Message, sentence: found.String()}, found.Outcome)
	}
	for _, note := range v.Notes {
		_, line := o.node.Find("metadata.annotations")
		o.add(Finding{Line: line, Severity: SeverityWarning, Message: note})
	}
}

func (o *object) addJudged(f Finding, outcome policies.Outcome) {
	f.Outcome, f.Severity = outcome, SeverityWarning
	if outcome == policies.Denied {
		f.Severity = SeverityDeny
	}
	o.add(f)
}

// assemble makes the fleet as it would be once the files are applied.
func assemble(f *fleet.Fleet, objects []*object, live bool) Basis {
	sets := map[string]*object{}
	for _, o := range objects {
		switch {
		case o.check != nil:
			f.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: o.Name}, Check: o.check})
		case o.machine != nil:
			f.Machines.Put(o.machine)
		case o.set != nil:
			// Applying a set leaves alone what the autoscaler wrote on it.
			if old := f.Sets.Get(o.Name); old != nil {
				o.set.AutoscaleMax = cmp.Or(o.set.AutoscaleMax, old.AutoscaleMax)
				if !o.sized {
					o.set.Replicas = old.Replicas
				}
			}
			if earlier := sets[o.Name]; earlier != nil && earlier.set.Replicas != o.set.Replicas {
				o.add(Finding{Line: o.Line, Severity: SeverityWarning, Field: "spec.replicas", Message: fmt.Sprintf(
					"%d is used, though %s:%d says %d; check one cluster's files at a time", o.set.Replicas, earlier.File, earlier.Line, earlier.set.Replicas)})
			}
			sets[o.Name] = o
			f.Sets.Put(o.set)
		}
	}
	for _, o := range objects {
		if set := f.Sets.Get(o.scales); set != nil {
			scaled := *set
			scaled.AutoscaleMax = o.maxReplicas
			f.Sets.Put(&scaled)
		}
	}
	basis := Basis{Cluster: live, MachineSets: f.Sets.Len(), Machines: f.Machines.Len()}
	if basis.AssumedMasters = !live && !hasMasters(f); basis.AssumedMasters {
		assumeMasters(f, objects)
	}
	return basis
}

func hasMasters(f *fleet.Fleet) bool {
	return slices.ContainsFunc(slices.Collect(f.Machines.All()), func(m *fleet.Machine) bool { return m.ControlPlane }) ||
		slices.ContainsFunc(slices.Collect(f.Sets.All()), func(s *fleet.MachineSet) bool { return s.ControlPlane })
}

// assumeMasters adds the Machines that the installer makes, which are seldom in Git. They take the cluster's id
// from the first object that names it, because a selector with that label alone reaches them.
func assumeMasters(f *fleet.Fleet, objects []*object) {
	var cluster string
	for _, o := range objects {
		switch {
		case cluster != "":
		case o.set != nil:
			cluster = o.set.TemplateLabels[machinev1.MachineClusterIDLabel]
		case o.machine != nil:
			cluster = o.machine.Labels[machinev1.MachineClusterIDLabel]
		case o.check != nil && f.Sets.Len()+f.Machines.Len() == 0:
			cluster = o.node.Get("spec").Get("selector").Get("matchLabels").Word(machinev1.MachineClusterIDLabel)
		}
	}
	labels := map[string]string{
		machinev1.MachineClusterIDLabel:                 cluster,
		"machine.openshift.io/cluster-api-machine-role": "master",
		"machine.openshift.io/cluster-api-machine-type": "master",
	}
	for i := range 3 {
		f.Machines.Put(&fleet.Machine{Meta: fleet.Meta{Name: fmt.Sprint("assumed master ", i)}, Labels: labels, ControlPlane: true})
	}
}

// choosePolicy puts the input's GuardPolicy in force, and returns where the one in force came from.
func choosePolicy(f *fleet.Fleet, objects []*object, report *Report) string {
	var chosen *object
	for _, o := range objects {
		switch {
		case o.policy == nil:
		case chosen == nil:
			chosen = o
		case f.Checks.Len() > 0 && !reflect.DeepEqual(chosen.policy.Config.Admission, o.policy.Config.Admission):
			report.unreadable(o.File, o.Line, fmt.Sprintf("has a GuardPolicy that differs from the one at %s:%d; name only one", chosen.File, chosen.Line))
		}
	}
	switch {
	case chosen != nil:
		f.Policies.Put(chosen.policy)
		return "the GuardPolicy in " + chosen.File
	case f.Policy() != nil:
		return "the cluster's GuardPolicy"
	}
	return "the default policy"
}
