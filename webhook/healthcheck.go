package webhook

import (
	"strings"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/policies"
)

// toPointer turns "spec.unhealthyConditions[0].timeout" into the rest of a JSON pointer.
var toPointer = strings.NewReplacer("].", "/", "[", "/", ".", "/")

func (g guard) validateHealthCheck(req admission.Request) (decision, error) {
	rules, policy := g.rules()
	// The mutating webhook has had its turn, and may have been skipped: what is still wrong is denied.
	if policy.Mode == v1alpha1.AdmissionFix {
		policy.Mode = v1alpha1.AdmissionEnforce
	}
	request := parseRequest(req)
	d := decision{Verdict: policies.Review(request, rules, policy)}
	g.view.Read(func(f *fleet.Fleet) {
		if warning := admit.ImminentWarning(f, request.Check, time.Now()); warning != "" {
			d.Notes = append(d.Notes, warning)
		}
	})
	d.Notes = append(d.Notes, strayNotes("", config.StrayKeys(fleet.KindHealthCheck, request.Check.AnnotationKeys()), nil)...)
	return d, nil
}

// fixHealthCheck reports only its fixes. The validating webhook reports the rest.
func (g guard) fixHealthCheck(req admission.Request) (decision, error) {
	var d decision
	if g.config().Admission.Mode != v1alpha1.AdmissionFix {
		return d, nil
	}
	rules, policy := g.rules()
	patched := map[string]bool{}
	for _, f := range policies.Review(parseRequest(req), rules, policy).Findings {
		if f.Outcome != policies.Fixed {
			continue
		}
		d.Findings = append(d.Findings, f)
		if !patched[f.Field] {
			patched[f.Field] = true
			// "add" also replaces, and a timeout may be missing.
			d.patches = append(d.patches, jsonpatch.NewOperation("add", "/"+toPointer.Replace(f.Field), f.Fix))
		}
	}
	return d, nil
}

func parseRequest(req admission.Request) policies.Request {
	r := policies.Request{Check: policies.Parse(req.Object.Raw), User: req.UserInfo.Username}
	if req.Operation == admissionv1.Update {
		r.Old = policies.Parse(req.OldObject.Raw)
	}
	return r
}
