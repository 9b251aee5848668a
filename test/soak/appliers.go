package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/test/sandbox"
)

// steadyPool never breaks. The appliers' checks select it.
const steadyPool = "steady"

// submission identifies one request: its check's name, and a nodeStartupTimeout that no other request of that name has.
type submission struct{ name, startupTimeout string }

// ledger is what the appliers were told.
type ledger struct {
	mu                   sync.Mutex
	admitted, unanswered int
	denied               []submission
	// wrong holds unsafe checks that were admitted, and safe ones that were denied.
	wrong []submission
}

// apply sends safe and unsafe checks by server-side apply, as a GitOps tool does.
func (s *soak) apply(ctx context.Context, applier int) error {
	random := s.random(1000 + applier)
	for n := 0; s.churning(ctx); n++ {
		sandbox.Sleep(ctx, time.Duration(random.IntN(2000))*time.Millisecond)
		sent := submission{fmt.Sprint("applier-", applier), fmt.Sprintf("%ds", 600+n)}
		safe, timeout := random.IntN(2) == 0, "5s"
		if safe {
			timeout = "30m"
		}
		var check unstructured.Unstructured
		if err := json.Unmarshal(fmt.Appendf(nil, `{"apiVersion": "machine.openshift.io/v1beta1", "kind": "MachineHealthCheck",
			"metadata": {"namespace": %q, "name": %q},
			"spec": {"selector": {"matchLabels": {%q: %q}}, "maxUnhealthy": 1, "nodeStartupTimeout": %q,
				"unhealthyConditions": [{"type": "Ready", "status": "Unknown", "timeout": %q}]}}`,
			sandbox.Namespace, sent.name, sandbox.PoolLabel, steadyPool, sent.startupTimeout, timeout), &check); err != nil {
			return err
		}
		s.ledger.record(sent, safe, s.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(&check), client.FieldOwner("soak")))
	}
	return nil
}

func (l *ledger) record(sent submission, safe bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil:
		l.admitted++
	case strings.Contains(err.Error(), "denied the request"):
		l.denied = append(l.denied, sent)
	default:
		l.unanswered++
		return
	}
	if safe != (err == nil) {
		l.wrong = append(l.wrong, sent)
	}
}

// checkAudit looks for each denial in the audit log of some replica, the killed ones too.
func (s *soak) checkAudit() (string, error) {
	audited := map[submission]bool{}
	for _, r := range s.Replicas() {
		for _, line := range r.AuditLines() {
			var record struct {
				Verdict string
				Object  struct{ Name string }
				Spec    struct{ NodeStartupTimeout string }
			}
			if err := json.Unmarshal([]byte(line), &record); err != nil {
				return "", fmt.Errorf("a line of %s: %w", r.AuditPath, err)
			}
			if record.Verdict == "denied" {
				audited[submission{record.Object.Name, record.Spec.NodeStartupTimeout}] = true
			}
		}
	}
	var lost []submission
	for _, sent := range s.ledger.denied {
		if !audited[sent] {
			lost = append(lost, sent)
		}
	}
	return fmt.Sprintf("%d of %d", len(s.ledger.denied)-len(lost), len(s.ledger.denied)), none("missing", lost)
}

func (s *soak) checkVerdicts() (string, error) {
	l := &s.ledger
	seen := fmt.Sprintf("%d admitted, %d denied, %d failed while something was down", l.admitted, len(l.denied), l.unanswered)
	if l.admitted == 0 || len(l.denied) == 0 {
		return seen, errNothingToCheck
	}
	return seen, none("wrong", l.wrong)
}
