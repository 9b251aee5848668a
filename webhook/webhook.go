// Package webhook holds the admission handlers. They decode a request, ask the rules and audit the answer.
// Only the one for deletions calls the API server.
package webhook

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/policies"
)

// syncWait leaves time to answer within the webhooks' timeout of 3s.
const syncWait = 2 * time.Second

var errNotSynced = errors.New("machineguard has not finished reading the cluster; try again in a moment")

// Register serves the webhooks.
//
// It is wiring for the machineguard binary, and of no use to other programs: its arguments are internal types.
// To judge health checks from another program, use the package policies.
func Register(server ctrlwebhook.Server, view *fleet.View, trail *audit.Trail) {
	for _, h := range newHooks(view, trail.Add) {
		server.Register("/"+h.name, &admission.Webhook{Handler: h})
	}
}

// guard is what the handlers share.
type guard struct {
	view  *fleet.View
	audit func(*audit.Record)
}

// hook is one webhook.
type hook struct {
	guard
	name string
	// failsClosed mirrors the failure policy, which the API server does not apply to an error in a well-formed reply.
	failsClosed bool
	decide      func(admission.Request) (decision, error)
}

func newHooks(view *fleet.View, record func(*audit.Record)) []*hook {
	g := guard{view, record}
	hooks := []*hook{
		{guard: g, name: "validate-machinehealthcheck", decide: g.validateHealthCheck, failsClosed: true},
		{guard: g, name: "mutate-machinehealthcheck", decide: g.fixHealthCheck},
		{guard: g, name: "mutate-machine", decide: g.defaultMachine},
		{guard: g, name: "validate-machineset", decide: g.validateMachineSet},
		{guard: g, name: "validate-annotations", decide: g.watchPeople},
	}
	initMetrics(hooks, append(policies.RuleIDs(), admit.RuleMalformedAnnotation))
	return hooks
}

// initMetrics starts every series at 0, because one that starts at 1 shows no increase.
func initMetrics(hooks []*hook, rules []string) {
	for _, h := range hooks {
		for _, verdict := range append([]policies.Outcome{allowed, failed}, outcomes...) {
			metrics.AdmissionRequests.WithLabelValues(h.name, string(verdict))
		}
	}
	for _, rule := range rules {
		for _, outcome := range outcomes {
			metrics.AdmissionVerdicts.WithLabelValues(rule, string(outcome))
		}
	}
}

// Handle implements admission.Handler.
func (h *hook) Handle(ctx context.Context, req admission.Request) admission.Response {
	d, err := h.try(ctx, req)
	if err != nil {
		metrics.AdmissionRequests.WithLabelValues(h.name, string(failed)).Inc()
		log.FromContext(ctx).Error(err, "Could not judge a request", "webhook", h.name, "requestUID", req.UID, "refused", h.failsClosed)
		switch {
		case !h.failsClosed:
			return admission.Allowed("")
		case errors.Is(err, errNotSynced):
			return admission.Errored(http.StatusServiceUnavailable, err)
		}
		return admission.Errored(http.StatusInternalServerError, err)
	}
	verdict := d.verdict()
	metrics.AdmissionRequests.WithLabelValues(h.name, string(verdict)).Inc()
	for _, f := range d.Findings {
		metrics.AdmissionVerdicts.WithLabelValues(f.Rule, string(f.Outcome)).Inc()
	}
	response := d.response()
	if verdict != allowed && verdict != policies.Warned {
		record := d.record(req, time.Now())
		response.AuditAnnotations = auditAnnotations(record)
		h.audit(record)
	}
	if response.Allowed {
		for _, i := range d.interventions {
			h.audit(recordOf(i, req, time.Now()))
		}
	}
	return response
}

// try turns a panic into an error. That way it is logged and counted, and the reply follows the failure policy.
func (h *hook) try(ctx context.Context, req admission.Request) (d decision, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("machineguard failed: %v", cause)
			log.FromContext(ctx).Info("Recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	if !h.synced(ctx) {
		return decision{}, errNotSynced
	}
	return h.decide(req)
}

// synced waits a little for the first list: an empty fleet and the default policy would give wrong verdicts.
func (g guard) synced(ctx context.Context) bool {
	select {
	case <-g.view.CanAdmit():
		return true
	default:
	}
	select {
	case <-g.view.CanAdmit():
		return true
	case <-ctx.Done():
	case <-time.After(syncWait):
	}
	return false
}

func (g guard) config() (c config.Config) {
	g.view.Read(func(f *fleet.Fleet) { c = f.Config() })
	return c
}

func (g guard) rules() (rules *policies.Fleet, policy policies.Policy) {
	g.view.Read(func(f *fleet.Fleet) { rules, policy = admit.Rules(f) })
	return rules, policy
}
