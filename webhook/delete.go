package webhook

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/deleteguard"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

const (
	// stockUser is the one that the webhook's configuration matches. People can always delete, even if that is edited.
	stockUser = "system:serviceaccount:openshift-machine-api:machine-api-controllers"
	// judgeTimeout leaves time to answer within the webhook's timeout.
	judgeTimeout = 4 * time.Second
	// auditEvery paces the lines about one refusal, which the stock controller retries from every 5 ms upwards.
	auditEvery = 10 * time.Minute
)

// RegisterDeleteGuard serves the webhook that judges the stock health check's deletions. Like Register, it is wiring for
// the machineguard binary.
func RegisterDeleteGuard(server ctrlwebhook.Server, judge *deleteguard.Guard, trail *audit.Trail) {
	h := newDeleteHook(judge, trail.Add)
	server.Register("/"+h.name, &admission.Webhook{Handler: h})
}

func newDeleteHook(judge *deleteguard.Guard, record func(*audit.Record)) *hook {
	h := &hook{guard: guard{judge.View, withoutRepeats(record)}, name: "validate-machine-delete"}
	h.decide = func(req admission.Request) (decision, error) { return validateDelete(judge, req) }
	initMetrics([]*hook{h}, decide.DeleteRules)
	return h
}

func validateDelete(judge *deleteguard.Guard, req admission.Request) (d decision, err error) {
	if req.UserInfo.Username != stockUser {
		return d, nil
	}
	var machine machinev1.Machine
	if err := kjson.Unmarshal(req.OldObject.Raw, &machine); err != nil {
		return d, fmt.Errorf("decoding the Machine: %w", err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), judgeTimeout)
	defer cancel()
	refusal, err := judge.Judge(ctx, fleet.NewMachine(&machine), ptr.Deref(req.DryRun, false))
	if refusal.Rule == "" {
		return d, err
	}
	outcome, message := policies.Denied, "the health check may not delete this Machine"
	if refusal.Observed {
		outcome, message = policies.WouldDeny, "but for admission.mode Warn with repair.mode Observe, the health check could not delete this Machine"
	}
	if !refusal.Until.IsZero() {
		message += " before " + text.Time(refusal.Until)
	}
	d.Findings = []policies.Finding{{Outcome: outcome, Finding: v1alpha1.Finding{
		Rule: refusal.Rule, Action: v1alpha1.RuleDeny,
		Message: fmt.Sprintf("%s: %s. A person can go ahead with: %s", message, refusal.Why,
			cmp.Or(refusal.Approve, "oc -n "+req.Namespace+" delete machine "+machine.Name)),
	}}}
	return d, err
}

// withoutRepeats passes on one record for each Machine, verdict and rule in auditEvery.
func withoutRepeats(record func(*audit.Record)) func(*audit.Record) {
	type key struct {
		machine, rules string
		verdict        policies.Outcome
		dryRun         bool
	}
	var mu sync.Mutex
	written := map[key]time.Time{}
	return func(r *audit.Record) {
		mu.Lock()
		defer mu.Unlock()
		k := key{r.Object.Name, r.Rules(), r.Verdict, r.DryRun}
		if r.Time.Sub(written[k]) < auditEvery {
			return
		}
		maps.DeleteFunc(written, func(_ key, at time.Time) bool { return r.Time.Sub(at) >= auditEvery })
		written[k] = r.Time
		record(r)
	}
}
