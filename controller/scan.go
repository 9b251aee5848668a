package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/policies"
)

const (
	// scanPause merges a burst of changes into one scan, and lets the view see our own write before the next.
	scanPause = time.Second
	// scanListed is what the CRD lets the status hold, and how many Events one scan sends.
	scanListed = 50
)

// scanner reports the findings on stored objects: those that admission never saw, and those that a pool's size made.
type scanner struct {
	Options

	// findings are those of the fleet that was scanned last.
	scanned  *policies.Fleet
	findings []v1alpha1.ScanFinding
	// announced holds the standing findings that have had their Event.
	announced map[scanKey]bool
}

// scanKey leaves out the message, whose numbers change whenever a pool is scaled.
type scanKey struct {
	uid                     types.UID
	kind, name, rule, field string
	action                  v1alpha1.RuleAction
}

func (s *scanner) step(ctx context.Context) time.Time {
	unannounced, err := s.scan(ctx)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "reporting the scan's findings")
	}
	if err != nil || unannounced {
		return time.Now().Add(retryPause)
	}
	return time.Time{}
}

// scan reports whether findings are still waiting for their Event.
func (s *scanner) scan(ctx context.Context) (unannounced bool, err error) {
	var rules *policies.Fleet
	var policy policies.Policy
	var stored *fleet.Policy
	s.View.Read(func(f *fleet.Fleet) {
		rules, policy = f.Rules()
		stored = f.Policy()
	})
	if rules != s.scanned {
		s.scanned, s.findings = rules, policies.Scan(rules, policy)
		s.setGauges()
	}
	return s.announce(), s.writeStatus(ctx, stored)
}

func (s *scanner) setGauges() {
	counts := map[[2]string]int{}
	for _, f := range s.findings {
		counts[[2]string{f.Rule, string(f.Action)}]++
	}
	for _, rule := range policies.RuleIDs() {
		for _, action := range []string{string(v1alpha1.RuleDeny), string(v1alpha1.RuleWarn)} {
			metrics.Findings.WithLabelValues(rule, action).Set(float64(counts[[2]string{rule, action}]))
		}
	}
}

// announce sends one Event for each new finding, so that a fleet at rest costs no writes.
func (s *scanner) announce() (unannounced bool) {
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
			if sent == scanListed {
				unannounced = true
				continue
			}
			sent++
			line := policies.Finding{Finding: s.findings[i].Finding}.String()
			s.event(key.kind, fleet.Meta{Name: key.name, UID: key.uid}, corev1.EventTypeWarning, scanReason(key.rule), line)
		}
		standing[key] = true
	}
	s.announced = standing
	return unannounced
}

// scannedUID is what "oc describe" finds an object's Events by.
func scannedUID(f *fleet.Fleet, x v1alpha1.ScanFinding) types.UID {
	if x.Kind == kindMachineSet {
		if set := f.Sets.Get(x.Name); set != nil {
			return set.UID
		}
	} else if check := f.Checks.Get(x.Name); check != nil {
		return check.UID
	}
	return ""
}

// scanReason turns "never-remediates" into "NeverRemediates".
func scanReason(rule string) string {
	var reason strings.Builder
	for word := range strings.SplitSeq(rule, "-") {
		reason.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return reason.String()
}

// writeStatus patches only the scan's own two fields.
func (s *scanner) writeStatus(ctx context.Context, stored *fleet.Policy) error {
	var patch struct {
		Status struct {
			FindingCount int `json:"findingCount"`
			// Null, not omitted, when there are none: that is how a merge patch removes a list.
			Findings []v1alpha1.ScanFinding `json:"findings"`
		} `json:"status"`
	}
	status := &patch.Status
	status.FindingCount, status.Findings = len(s.findings), s.findings[:min(len(s.findings), scanListed)]
	if stored == nil || int(stored.Status.FindingCount) == status.FindingCount && slices.Equal(stored.Status.Findings, status.Findings) {
		return nil
	}
	body, err := json.Marshal(patch)
	if err != nil {
		return fmt.Errorf("encoding the GuardPolicy's status: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	policy := &v1alpha1.GuardPolicy{ObjectMeta: metav1.ObjectMeta{Name: v1alpha1.PolicyName}}
	if err := s.Client.Status().Patch(ctx, policy, client.RawPatch(types.MergePatchType, body)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("patching the GuardPolicy's status: %w", err)
	}
	return nil
}
