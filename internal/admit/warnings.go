package admit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

// RuleStrayAnnotation takes the place of a rule id for an annotation of ours that is misspelt or on the wrong kind.
const RuleStrayAnnotation = "stray-annotation"

// RuleUnusedPool does so for an entry of the GuardPolicy's pools that governs nothing.
const RuleUnusedPool = "unused-pool-entry"

// StrayFindings returns a finding for each stray annotation on a stored object, and for each unused entry of the policy.
func StrayFindings(f *fleet.Fleet) (found []v1alpha1.ScanFinding) {
	const own = "metadata.annotations"
	report := func(kind, name, field string, strays []config.Stray) {
		for _, s := range strays {
			found = append(found, v1alpha1.ScanFinding{Kind: kind, Name: name, Finding: v1alpha1.Finding{
				Rule: RuleStrayAnnotation, Action: v1alpha1.RuleWarn, Field: field, Message: s.String()}})
		}
	}
	for m := range f.Machines.All() {
		report(fleet.KindMachine, m.Name, own, config.StrayAnnotations(fleet.KindMachine, m.Annotations))
	}
	for n := range f.Nodes.All() {
		report(fleet.KindNode, n.Name, own, n.Strays)
	}
	for s := range f.Sets.All() {
		report(fleet.KindMachineSet, s.Name, own, s.Strays)
		report(fleet.KindMachineSet, s.Name, "spec.template."+own, s.TemplateStrays)
	}
	for h := range f.Checks.All() {
		report(fleet.KindHealthCheck, h.Name, own, config.StrayKeys(fleet.KindHealthCheck, h.Check.AnnotationKeys()))
	}
	for p := range f.Policies.All() {
		report(fleet.KindPolicy, p.Name, own, p.Strays)
	}
	// In reverse order of kind, so that a MachineSet comes before the many Machines that inherit its slip.
	slices.SortStableFunc(found, func(a, b v1alpha1.ScanFinding) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name))
	})
	return append(unusedPools(f), found...)
}

func unusedPools(f *fleet.Fleet) (found []v1alpha1.ScanFinding) {
	cluster := f.Config()
	if len(cluster.Pools) == 0 {
		return nil
	}
	// A set with no Machines has only its template to show what they will be.
	var samples []labels.Set
	for _, g := range labelGroups.Of(f) {
		samples = append(samples, g.Labels)
	}
	for s := range f.Sets.All() {
		samples = append(samples, s.TemplateLabels)
	}
	used := map[string]bool{}
	for _, sample := range samples {
		used[cluster.For(sample).Pool] = true
	}
	for i, p := range cluster.Pools {
		why := "matches no Machine and no MachineSet's template"
		switch {
		case used[p.Name]:
			continue
		case p.Invalid != "":
			why = "matches nothing, because its selector is invalid: " + text.Clip(text.Plain(p.Invalid), 300)
		case slices.ContainsFunc(samples, func(l labels.Set) bool { return p.Selector.Matches(l) }):
			why = "governs nothing, because an earlier entry matches all that it does; move it up"
		}
		found = append(found, v1alpha1.ScanFinding{Kind: fleet.KindPolicy, Name: v1alpha1.PolicyName, Finding: v1alpha1.Finding{
			Rule: RuleUnusedPool, Action: v1alpha1.RuleWarn, Field: fmt.Sprintf("spec.pools[%d].selector", i),
			Message: "the entry " + p.Name + " " + why}})
	}
	return found
}

// ImminentWarning names the Machines that the stock controller would remediate as soon as the check is stored.
// It is empty if there are none.
func ImminentWarning(f *fleet.Fleet, check *policies.HealthCheck, now time.Time) string {
	const named = 10
	var due []string
	for _, x := range assess.ActionsOf(f, &fleet.HealthCheck{Check: check}) {
		if !x.Due.After(now) {
			due = append(due, x.Machine.Name+" ("+text.Plain(text.Clip(x.Unhealthy, 80))+")")
		}
	}
	if len(due) == 0 {
		return ""
	}
	verb := "delete"
	if check.RemediatesExternally() {
		verb = "remediate"
	}
	return fmt.Sprintf("as soon as this check is stored, the stock controller will try to %s %s: %s",
		verb, text.Count(len(due), "Machine"), text.List(due, named))
}
