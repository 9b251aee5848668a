// Package admit gives the rules their view of the fleet, and finds what else admission and the scan warn of.
package admit

import (
	"slices"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

// Rules returns what the rules judge a check against. Both results may be kept after a Read.
// The first is the same pointer for as long as nothing that it is made from has changed.
func Rules(f *fleet.Fleet) (*policies.Fleet, policies.Policy) {
	return rules.Of(f), f.Config().Admission
}

var rules = fleet.Derive(deriveRules, fleet.KindMachine, fleet.KindNode, fleet.KindMachineSet, fleet.KindHealthCheck, fleet.KindNodeCheck)

// Findings returns what is wrong with the stored checks, pools and annotations, gravest first.
func Findings(f *fleet.Fleet) []v1alpha1.ScanFinding {
	return append(policies.Scan(Rules(f)), StrayFindings(f)...)
}

func deriveRules(f *fleet.Fleet) *policies.Fleet {
	pools := []policies.Pool{{}}
	var sets []*fleet.MachineSet
	position := map[*fleet.MachineSet]int{}
	for _, s := range f.Sets.Sorted() {
		if s.Deleting {
			continue
		}
		sets, position[s] = append(sets, s), len(pools)
		pools = append(pools, policies.Pool{
			Name: s.Name, Replicas: s.Replicas, AutoscaleMax: s.AutoscaleMax, NodeChecked: assess.NodeChecked(f, s),
			Template: policies.Group{Labels: s.TemplateLabels, ControlPlane: s.ControlPlane},
		})
	}
	adopters := newAdopters(sets)
	for _, g := range labelGroups.Of(f) {
		set := f.Sets.Get(g.set)
		// Machines without an owner go to a set that will adopt them. Those that were read from files often name none.
		if g.set == "" {
			set = adopters.of(g.Labels)
		}
		p := &pools[position[set]]
		p.Machines = append(p.Machines, g.Group)
	}
	var nodeChecks []string
	for _, c := range f.NodeChecks.Sorted() {
		nodeChecks = append(nodeChecks, c.Name)
	}
	var checks []*policies.HealthCheck
	for h := range f.Checks.All() {
		checks = append(checks, h.Check.(*policies.HealthCheck))
	}
	return policies.NewFleet(pools, checks).WithNodeHealthChecks(nodeChecks...)
}

// RuleMalformedAnnotation takes the place of a rule id when a MachineSet's template has an annotation of ours that cannot be read.
const RuleMalformedAnnotation = "malformed-annotation"

// MalformedOutcome says what comes of such an annotation, at admission and in the check of files alike.
func MalformedOutcome(policy policies.Policy, user string) policies.Outcome {
	switch {
	case slices.Contains(policy.ExemptUsers, user):
		return policies.Exempt
	case policy.Mode == v1alpha1.AdmissionWarn:
		return policies.WouldDeny
	}
	return policies.Denied
}
