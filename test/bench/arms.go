package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/machineguard/machineguard/test/sandbox"
)

// Every arm is registered at once, and a label on the request picks one. So arms can alternate request by request.
const (
	armLabel     = "bench-arm"
	armNone      = "none"
	armCEL       = "cel"
	armDoNothing = "do-nothing"
	armGuard     = "machineguard"
	// canary names an unsafe check that every arm but armNone refuses, which proves that the arm is in force.
	canary = "canary"
)

// celPolicy has the rules that need no view of the fleet, as far as CEL can say them.
const celPolicy = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: cel}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: openshift-machine-api}}
    objectSelector: {matchLabels: {bench-arm: cel}}
    resourceRules:
    - {apiGroups: [machine.openshift.io], apiVersions: [v1beta1], operations: [CREATE, UPDATE], resources: [machinehealthchecks]}
  variables:
  - {name: conditions, expression: "object.?spec.?unhealthyConditions.orValue([])"}
  validations:
  - expression: size(object.?spec.?selector.?matchLabels.orValue({})) + size(object.?spec.?selector.?matchExpressions.orValue([])) > 0
  - expression: "!variables.conditions.exists(c, c.type == 'Ready' ? c.status == 'True' : c.type.endsWith('Pressure') && c.status == 'False')"
  - expression: variables.conditions.all(c, c.type != 'Ready' || has(c.timeout) && duration(c.timeout) >= duration('60s'))
  - expression: duration(object.spec.nodeStartupTimeout) == duration('0s') || duration(object.spec.nodeStartupTimeout) >= duration('5m')
  - expression: "type(object.spec.maxUnhealthy) == int ? object.spec.maxUnhealthy >= 0 : int(object.spec.maxUnhealthy.replace('%', '')) <= 50"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: cel}
spec: {policyName: cel, validationActions: [Deny]}
`

func (b *scaleBench) registerArms(ctx context.Context, guard *sandbox.Replica) error {
	objects, err := sandbox.Decode([]byte(celPolicy))
	if err != nil {
		return err
	}
	// Both are called directly: the sandbox's stand-in for the Service would add a hop.
	for arm, address := range map[string]string{armDoNothing: b.doNothing, armGuard: guard.WebhookAddress} {
		configurations, err := b.WebhookConfigurations("https://" + address)
		if err != nil {
			return err
		}
		for _, configuration := range configurations {
			configuration.SetName(arm)
			for _, webhook := range configuration.Object["webhooks"].([]any) {
				if err := unstructured.SetNestedField(webhook.(map[string]any), arm, "objectSelector", "matchLabels", armLabel); err != nil {
					return err
				}
			}
		}
		objects = append(objects, configurations...)
	}
	return b.Apply(ctx, objects...)
}

// startDoNothing gives the baseline a process of its own, as machineguard has.
func (b *scaleBench) startDoNothing() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	port, err := b.ReservePort()
	if err != nil {
		return err
	}
	b.doNothing = fmt.Sprint("127.0.0.1:", port)
	return b.StartProcess(armDoNothing, exec.CommandContext(context.Background(), self, "-serve-do-nothing", b.doNothing, "-cert-dir", b.CertDir()))
}

// serveDoNothing does the least that a webhook can: it finds the request's UID and allows it.
func serveDoNothing(address, certDir string) error {
	server := &http.Server{Addr: address, ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review struct{ Request struct{ UID, Name string } }
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = fmt.Fprintf(w, `{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","response":{"uid":%q,"allowed":%t}}`,
			review.Request.UID, review.Request.Name != canary)
	})}
	return server.ListenAndServeTLS(filepath.Join(certDir, "tls.crt"), filepath.Join(certDir, "tls.key"))
}
