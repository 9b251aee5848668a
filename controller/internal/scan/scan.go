// Package scan reports the findings on stored objects: those that admission never saw, and those that a pool's size made.
package scan

import (
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/controller/internal/events"
	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/policies"
)

// eventsAtOnce is how many Events one scan sends.
const eventsAtOnce = 50

// Scanner scans one fleet, from one goroutine at a time.
type Scanner struct {
	View   *fleet.View
	Events events.Sender

	// findings are those of the input that was scanned last.
	scanned  *input
	findings []v1alpha1.ScanFinding
	// announced holds the standing findings that have had their Event.
	announced map[scanKey]bool
}

// input is all that a scan needs, so that it can run with no lock held.
type input struct {
	rules  *policies.Fleet
	policy policies.Policy
	strays []v1alpha1.ScanFinding
}

var scanInput = fleet.Derive(func(f *fleet.Fleet) *input {
	rules, policy := admit.Rules(f)
	return &input{rules, policy, admit.StrayFindings(f)}
}, fleet.KindMachine, fleet.KindNode, fleet.KindMachineSet, fleet.KindHealthCheck, fleet.KindNodeCheck, fleet.KindPolicy, fleet.KindState)

// scanKey leaves out the message, whose numbers change whenever a pool is scaled.
type scanKey struct {
	uid                     types.UID
	kind, name, rule, field string
	action                  v1alpha1.RuleAction
}

// Scan returns the findings, gravest first, and says whether some are still waiting for their Event.
func (s *Scanner) Scan() (findings []v1alpha1.ScanFinding, eventsLeft bool) {
	var in *input
	s.View.Read(func(f *fleet.Fleet) { in = scanInput.Of(f) })
	if in != s.scanned {
		s.scanned, s.findings = in, append(policies.Scan(in.rules, in.policy), in.strays...)
		s.setGauges()
	}
	return s.findings, s.announce()
}

func (s *Scanner) setGauges() {
	counts := map[[2]string]int{}
	for _, f := range s.findings {
		counts[[2]string{f.Rule, string(f.Action)}]++
	}
	for _, rule := range append(policies.RuleIDs(), admit.RuleStrayAnnotation, admit.RuleUnusedPool) {
		for _, action := range []string{string(v1alpha1.RuleDeny), string(v1alpha1.RuleWarn)} {
			metrics.Findings.WithLabelValues(rule, action).Set(float64(counts[[2]string{rule, action}]))
		}
	}
}

// announce sends one Event for each new finding, so that a fleet at rest costs no writes.
func (s *Scanner) announce() (unannounced bool) {
	keys := make([]scanKey, len(s.findings))
	s.View.Read(func(f *fleet.Fleet) {
		for i, x := range s.findings {
			keys[i] = scanKey{scannedUID(f, x), x.Kind, x.Name, x.Rule, x.Field, x.Action}
		}
	})
	standing := make(map[scanKey]bool, len(keys))
	sent := 0
	for i, key := range keys {
		if !s.announced[key] {
			if sent == eventsAtOnce {
				unannounced = true
				continue
			}
			sent++
			line := policies.Finding{Finding: s.findings[i].Finding}.String()
			s.Events.Warning(fleet.Ref{Kind: key.kind, Meta: fleet.Meta{Name: key.name, UID: key.uid}}, scanReason(key.rule), line)
		}
		standing[key] = true
	}
	s.announced = standing
	return unannounced
}

// scannedUID is what "oc describe" finds an object's Events by.
func scannedUID(f *fleet.Fleet, x v1alpha1.ScanFinding) types.UID {
	switch x.Kind {
	case fleet.KindMachineSet:
		return f.Sets.UID(x.Name)
	case fleet.KindMachine:
		return f.Machines.UID(x.Name)
	case fleet.KindNode:
		return f.Nodes.UID(x.Name)
	case fleet.KindPolicy:
		return f.Policies.UID(x.Name)
	}
	return f.Checks.UID(x.Name)
}

// scanReason turns "never-remediates" into "NeverRemediates".
func scanReason(rule string) string {
	var reason strings.Builder
	for word := range strings.SplitSeq(rule, "-") {
		reason.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return reason.String()
}
