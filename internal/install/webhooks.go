package install

import (
	"context"
	"crypto/x509"
	"slices"
	"time"

	registration "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/text"
)

const (
	injectFromCertManager = "cert-manager.io/inject-ca-from"
	injectFromServiceCA   = "service.beta.openshift.io/inject-cabundle"
)

// configuration is what the two kinds of webhook configuration have in common.
type configuration struct {
	kind        string
	presence    presence
	annotations map[string]string
	hooks       []hook
}

type hook struct {
	name       string
	target     registration.WebhookClientConfig
	namespaces *metav1.LabelSelector
}

func (in *inspection) readConfigurations(ctx context.Context) []configuration {
	read := func(kind string, into client.Object) configuration {
		presence := in.read(kind+" "+name, in.client.Get(ctx, client.ObjectKey{Name: name}, into))
		return configuration{kind: kind, presence: presence, annotations: into.GetAnnotations()}
	}
	var v registration.ValidatingWebhookConfiguration
	validating := read("ValidatingWebhookConfiguration", &v)
	for _, w := range v.Webhooks {
		validating.hooks = append(validating.hooks, hook{w.Name, w.ClientConfig, w.NamespaceSelector})
	}
	var m registration.MutatingWebhookConfiguration
	mutating := read("MutatingWebhookConfiguration", &m)
	for _, w := range m.Webhooks {
		mutating.hooks = append(mutating.hooks, hook{w.Name, w.ClientConfig, w.NamespaceSelector})
	}
	return []configuration{validating, mutating}
}

func (in *inspection) checkConfiguration(c configuration) {
	if c.presence == absent {
		in.problem("%s %s does not exist, so its webhooks are off: apply the manifests again", c.kind, name)
		return
	}
	certManager, serviceCA := c.annotations[injectFromCertManager] != "", c.annotations[injectFromServiceCA] == "true"
	advice := "nothing is asked to inject one: apply an overlay, not the base"
	switch {
	case certManager && serviceCA:
		in.problem("%s %s asks both cert-manager and the service CA for a CA bundle, and each overwrites the other: use one overlay", c.kind, name)
		advice = "use one overlay"
	case certManager:
		advice = "cert-manager's cainjector sets it once the Certificate is ready"
	case serviceCA:
		advice = "OpenShift's service-ca operator sets it"
	}
	for _, h := range c.hooks {
		if fault := bundleFault(h.target.CABundle, in.now); fault != "" {
			in.problem("%s %s %s; %s", c.kind, name, fault, advice)
		}
	}
}

// bundleFault says why no serving certificate can be trusted with this bundle, or nothing.
func bundleFault(bundle []byte, now time.Time) string {
	if len(bundle) == 0 {
		return "has no CA bundle"
	}
	cas, err := cert.ParseCertsPEM(bundle)
	if err != nil {
		return "has a CA bundle that cannot be read (" + err.Error() + ")"
	}
	last := slices.MaxFunc(cas, func(a, b *x509.Certificate) int { return a.NotAfter.Compare(b.NotAfter) })
	if now.After(last.NotAfter) {
		return "has a CA bundle that expired at " + text.Time(last.NotAfter)
	}
	return ""
}

func serviceOf(configs []configuration) *client.ObjectKey {
	for _, c := range configs {
		for _, h := range c.hooks {
			if s := h.target.Service; s != nil {
				return &client.ObjectKey{Namespace: s.Namespace, Name: s.Name}
			}
		}
	}
	return nil
}

// namespace returns the one namespace to which the hook is limited, as shipped, or nothing.
func (h hook) namespace() string {
	if h.namespaces == nil {
		return ""
	}
	return h.namespaces.MatchLabels[corev1.LabelMetadataName]
}
