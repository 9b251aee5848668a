package report

import (
	"strings"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/policies"
)

// eventsAtOnce is how many Events one scan sends.
const eventsAtOnce = 50

// scanInput is all that a scan needs, so that it can run with no lock held.
type scanInput struct {
	rules  *policies.Fleet
	policy policies.Policy
	strays []v1alpha1.ScanFinding
}

var latestScanInput = fleet.Derive(func(f *fleet.Fleet) *scanInput {
	rules, policy := admit.Rules(f)
	return &scanInput{rules, policy, admit.StrayFindings(f)}
}, fleet.KindMachine, fleet.KindNode, fleet.KindMachineSet, fleet.KindHealthCheck, fleet.KindNodeCheck, fleet.KindPolicy, fleet.KindState)

// scanKey leaves out the message, whose numbers change whenever a pool is scaled.
type scanKey struct {
	object      fleet.Ref
	rule, field string
	action      v1alpha1.RuleAction
}

// scan returns the findings on stored objects, gravest first, and says whether some are still waiting for their Event.
func (w *statusWriter) scan() (findings []v1alpha1.ScanFinding, eventsLeft bool) {
	var in *scanInput
	w.View.Read(func(f *fleet.Fleet) { in = latestScanInput.Of(f) })
	if in != w.scanned {
		w.scanned, w.findings = in, append(policies.Scan(in.rules, in.policy), in.strays...)
		w.setGauges()
	}
	return w.findings, w.announce()
}

func (w *statusWriter) setGauges() {
	counts := map[[2]string]int{}
	for _, f := range w.findings {
		counts[[2]string{f.Rule, string(f.Action)}]++
	}
	for _, rule := range append(policies.RuleIDs(), admit.RuleStrayAnnotation, admit.RuleUnusedPool) {
		for _, action := range []string{string(v1alpha1.RuleDeny), string(v1alpha1.RuleWarn)} {
			metrics.Findings.WithLabelValues(rule, action).Set(float64(counts[[2]string{rule, action}]))
		}
	}
}

// announce sends one Event for each new finding, so that a fleet at rest costs no writes.
func (w *statusWriter) announce() (unannounced bool) {
	keys := make([]scanKey, len(w.findings))
	w.View.Read(func(f *fleet.Fleet) {
		for i, x := range w.findings {
			keys[i] = scanKey{f.Ref(x.Kind, x.Name), x.Rule, x.Field, x.Action}
		}
	})
	standing := make(map[scanKey]bool, len(keys))
	sent := 0
	for i, key := range keys {
		if !w.announced[key] {
			if sent == eventsAtOnce {
				unannounced = true
				continue
			}
			sent++
			line := policies.Finding{Finding: w.findings[i].Finding}.String()
			w.Verdicts.Events.Warning(key.object, scanReason(key.rule), line)
		}
		standing[key] = true
	}
	w.announced = standing
	return unannounced
}

// scanReason turns "never-remediates" into "NeverRemediates".
func scanReason(rule string) string {
	var reason strings.Builder
	for word := range strings.SplitSeq(rule, "-") {
		reason.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return reason.String()
}
