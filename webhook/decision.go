package webhook

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

// The verdicts on a request that no finding has as its outcome.
const (
	allowed policies.Outcome = "allowed"
	failed  policies.Outcome = "error"
)

// maxLines is more findings than a check written by a person has.
const maxLines = 30

// outcomes are in order of weight: a request's verdict is the first that any finding has.
var outcomes = []policies.Outcome{
	policies.Denied, policies.Fixed, policies.WouldDeny, policies.Exempt, policies.Waived, policies.Preexisting, policies.Warned,
}

// decision is a handler's answer.
type decision struct {
	policies.Verdict
	patches []jsonpatch.Operation
	// interventions are audited if the request is let through.
	interventions []admit.Intervention
}

func (d decision) verdict() policies.Outcome {
	for _, outcome := range outcomes {
		if slices.ContainsFunc(d.Findings, func(f policies.Finding) bool { return f.Outcome == outcome }) {
			return outcome
		}
	}
	if len(d.Notes) > 0 {
		return policies.Warned
	}
	return allowed
}

func (d decision) response() admission.Response {
	var denials []string
	warnings := slices.Clone(d.Notes)
	for _, f := range d.Findings {
		if f.Outcome == policies.Denied {
			denials = append(denials, f.String())
		} else {
			warnings = append(warnings, f.String())
		}
	}
	response := admission.Allowed("")
	switch len(denials) {
	case 0:
		response.Patches = d.patches
	case 1:
		response = admission.Denied(denials[0])
	default:
		response = admission.Denied(fmt.Sprintf("%d findings:\n- %s", len(denials), strings.Join(firstLines(denials), "\n- ")))
	}
	response.Warnings = firstLines(warnings)
	return response
}

func firstLines(lines []string) []string {
	if len(lines) <= maxLines {
		return lines
	}
	return append(lines[:maxLines:maxLines], fmt.Sprintf("and %d more", len(lines)-maxLines))
}

func (d decision) record(req admission.Request, now time.Time) *audit.Record {
	var object struct {
		Metadata struct {
			GenerateName string `json:"generateName"`
		} `json:"metadata"`
		Spec json.RawMessage `json:"spec"`
	}
	// An object that cannot be read is still audited, without its spec.
	_ = kjson.Unmarshal(req.Object.Raw, &object)
	return &audit.Record{
		Time:        now,
		Verdict:     d.verdict(),
		RequestUID:  string(req.UID),
		User:        req.UserInfo.Username,
		Groups:      req.UserInfo.Groups,
		Operation:   string(req.Operation),
		DryRun:      ptr.Deref(req.DryRun, false),
		Object:      audit.Object{Kind: req.Kind.Kind, Namespace: req.Namespace, Name: req.Name, GenerateName: object.Metadata.GenerateName},
		Findings:    d.Findings,
		WaiveReason: text.Clip(d.WaiveReason, 1024),
		Spec:        object.Spec,
	}
}

// recordOf leaves out the spec of all but the GuardPolicy, since the intervention did not change it.
func recordOf(i admit.Intervention, req admission.Request, now time.Time) *audit.Record {
	r := decision{}.record(req, now)
	r.Intervention, r.Verdict, r.Findings = true, policies.Outcome(i.Reason), []policies.Finding{}
	r.Approval, r.Changes = i.Approval, i.Changes
	if req.Kind.Kind != fleet.KindPolicy {
		r.Spec = nil
	}
	return r
}

// auditAnnotations go into the API server's own log, each key behind the webhook's name.
func auditAnnotations(r *audit.Record) map[string]string {
	var lines []string
	for _, f := range r.Findings[:min(len(r.Findings), maxLines)] {
		lines = append(lines, f.String())
	}
	annotations := map[string]string{
		"verdict":  string(r.Verdict),
		"rules":    r.Rules(),
		"findings": text.Clip(strings.Join(lines, "\n"), 4096),
		// The API server logs another id, its own, so this is the link to our line.
		"request-uid": r.RequestUID,
	}
	if r.WaiveReason != "" {
		annotations["waive-reason"] = r.WaiveReason
	}
	return annotations
}
