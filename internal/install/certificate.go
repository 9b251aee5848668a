package install

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/text"
)

// renewalGrace is how long a renewal may take before it counts as stuck.
const renewalGrace = 10 * time.Minute

// certManagerObject is the part of a Certificate or Issuer that we read. Their own types would link the Gateway API.
type certManagerObject struct {
	Spec struct {
		IssuerRef struct {
			Name string `json:"name"`
			Kind string `json:"kind"`
		} `json:"issuerRef"`
	} `json:"spec"`
	Status struct {
		Conditions  []metav1.Condition `json:"conditions"`
		NotAfter    *metav1.Time       `json:"notAfter"`
		RenewalTime *metav1.Time       `json:"renewalTime"`
	} `json:"status"`
}

// checkCertificate follows the injection annotation to the Certificate, and that to its Issuer.
func (in *inspection) checkCertificate(ctx context.Context, configs []configuration) {
	var key client.ObjectKey
	for _, c := range configs {
		if namespace, name, ok := strings.Cut(c.annotations[injectFromCertManager], "/"); ok {
			key = client.ObjectKey{Namespace: namespace, Name: name}
		}
	}
	if key.Name == "" {
		return
	}
	certificate := in.readCertManager(ctx, "Certificate", key)
	if certificate == nil {
		return
	}
	if ref := certificate.Spec.IssuerRef; ref.Kind == "" || ref.Kind == "Issuer" {
		in.readCertManager(ctx, "Issuer", client.ObjectKey{Namespace: key.Namespace, Name: ref.Name})
	}
	switch status := certificate.Status; {
	case status.NotAfter == nil:
	case in.now.After(status.NotAfter.Time):
		in.problem("Certificate %s expired at %s", key, text.Time(status.NotAfter.Time))
	case status.RenewalTime != nil && in.now.After(status.RenewalTime.Add(renewalGrace)):
		in.problem("Certificate %s was due for renewal at %s and expires at %s: is cert-manager running?",
			key, text.Time(status.RenewalTime.Time), text.Time(status.NotAfter.Time))
	default:
		in.good = append(in.good, "certificate valid until "+text.Time(status.NotAfter.Time))
	}
}

// readCertManager reports an object that is missing or not ready. It returns nil if there is nothing to look at.
func (in *inspection) readCertManager(ctx context.Context, kind string, key client.ObjectKey) *certManagerObject {
	var raw unstructured.Unstructured
	raw.SetAPIVersion("cert-manager.io/v1")
	raw.SetKind(kind)
	what := kind + " " + key.String()
	var object certManagerObject
	err := in.client.Get(ctx, key, &raw)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(raw.Object, &object)
	}
	switch in.read(what, err) {
	case kindAbsent:
		in.problem("cert-manager is not installed: install it, or use the service-ca overlay")
	case absent:
		in.problem("%s does not exist: apply the manifests again", what)
	case found:
		if ready := meta.FindStatusCondition(object.Status.Conditions, "Ready"); ready == nil {
			in.problem("%s has no status: is cert-manager running?", what)
		} else if ready.Status != metav1.ConditionTrue {
			in.problem("%s is not ready: %s", what, ready.Message)
		}
		return &object
	case unreadable:
	}
	return nil
}
