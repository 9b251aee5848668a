package install

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	registration "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/machineguard/machineguard/internal/text"
)

// cluster is a healthy installation for a case to break. An object without a name does not exist.
type cluster struct {
	validating          registration.ValidatingWebhookConfiguration
	mutating            registration.MutatingWebhookConfiguration
	deployment          appsv1.Deployment
	pod                 corev1.Pod
	service             corev1.Service
	endpoints           discoveryv1.EndpointSlice
	certificate, issuer unstructured.Unstructured

	readErr, certManagerErr, probeErr error
}

func bundle(t *testing.T) []byte {
	t.Helper()
	pem, _, err := cert.GenerateSelfSignedCertKey("machineguard.machineguard.svc", nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	return pem
}

func status(ready, message string, renewal, expiry time.Duration) map[string]any {
	return map[string]any{
		"conditions":  []any{map[string]any{"type": "Ready", "status": ready, "message": message}},
		"renewalTime": text.Time(time.Now().Add(renewal)), "notAfter": text.Time(time.Now().Add(expiry)),
	}
}

func healthy(ca []byte) *cluster {
	c := &cluster{}
	labels := map[string]string{discoveryv1.LabelServiceName: name}
	own := metav1.ObjectMeta{Namespace: name, Name: name, Labels: labels}
	c.deployment.ObjectMeta, c.pod.ObjectMeta, c.service.ObjectMeta, c.endpoints.ObjectMeta = own, own, own, own
	c.deployment.Spec.Replicas, c.deployment.Spec.Template.Labels, c.deployment.Status.ReadyReplicas = new(int32(2)), labels, 2
	c.endpoints.Endpoints = []discoveryv1.Endpoint{{}}

	injected := metav1.ObjectMeta{Name: name, Annotations: map[string]string{injectFromCertManager: "machineguard/serving"}}
	c.validating.ObjectMeta, c.mutating.ObjectMeta = injected, *injected.DeepCopy()
	target := registration.WebhookClientConfig{CABundle: ca, Service: &registration.ServiceReference{Namespace: name, Name: name}}
	c.validating.Webhooks = []registration.ValidatingWebhook{{
		Name: guardingHook, ClientConfig: target,
		NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: "machines"}},
	}}
	c.mutating.Webhooks = []registration.MutatingWebhook{{Name: "a", ClientConfig: target}, {Name: "b", ClientConfig: target}}

	certManager := func(kind string) map[string]any {
		return map[string]any{
			"apiVersion": "cert-manager.io/v1", "kind": kind, "metadata": map[string]any{"namespace": name, "name": "serving"},
			"spec": map[string]any{"issuerRef": map[string]any{"name": "serving"}}, "status": status("True", "", time.Hour, 2*time.Hour),
		}
	}
	c.certificate.Object, c.issuer.Object = certManager("Certificate"), certManager("Issuer")
	return c
}

func (c *cluster) inspect(t *testing.T) Report {
	builder := fake.NewClientBuilder()
	for _, o := range []client.Object{&c.validating, &c.mutating, &c.deployment, &c.pod, &c.service, &c.endpoints, &c.certificate, &c.issuer} {
		if o.GetName() != "" {
			builder.WithObjects(o)
		}
	}
	return Inspect(t.Context(), builder.WithInterceptorFuncs(interceptor.Funcs{
		Get: func(ctx context.Context, inner client.WithWatch, key client.ObjectKey, o client.Object, _ ...client.GetOption) error {
			if _, ok := o.(*unstructured.Unstructured); ok && c.certManagerErr != nil {
				return c.certManagerErr
			}
			if c.readErr != nil {
				return c.readErr
			}
			return inner.Get(ctx, key, o)
		},
		Create: func(_ context.Context, _ client.WithWatch, o client.Object, options ...client.CreateOption) error {
			if len(new(client.CreateOptions).ApplyOptions(options).DryRun) == 0 || o.GetNamespace() != "machines" {
				t.Errorf("created %v with %v, want a dry run in the webhook's namespace", o, options)
			}
			return c.probeErr
		},
	}).Build())
}

func TestInspect(t *testing.T) {
	forbidden := apierrors.NewForbidden(schema.GroupResource{}, name, errors.New("no"))
	const one = "installed with 1 problem"
	ca := bundle(t)
	for _, tc := range []struct {
		name     string
		change   func(*cluster)
		summary  string
		problems []string
	}{
		{"healthy", func(*cluster) {}, "2 replicas ready; the webhook answers", nil},
		{"nothing there", func(c *cluster) { *c = cluster{} }, "not installed", nil},
		{"may read nothing", func(c *cluster) { c.readErr = forbidden }, "cannot tell", nil},
		{"may read some", func(c *cluster) { c.certManagerErr, c.probeErr = forbidden, forbidden }, "installed; 2 replicas ready; 2 checks not possible", nil},
		{"runs outside the cluster", func(c *cluster) {
			c.validating.Webhooks[0].ClientConfig.Service, c.mutating.Webhooks = nil, nil
			c.deployment.Name, c.service.Name = "", ""
		}, "the webhook answers", nil},
		{"a denial is an answer", func(c *cluster) {
			c.probeErr = errors.New(`admission webhook "` + guardingHook + `" denied the request: no`)
		}, "the webhook answers", nil},
		{"another webhook's failure is not ours", func(c *cluster) { c.probeErr = errors.New(`failed calling webhook "other": x`) }, "1 check not possible", nil},
		{"no cert-manager", func(c *cluster) { c.certManagerErr = &meta.NoKindMatchError{} }, one, []string{"cert-manager is not installed"}},
		{"no Certificate", func(c *cluster) { c.certificate.SetName("") }, one, []string{"Certificate machineguard/serving does not exist"}},
		{"idle cert-manager", func(c *cluster) { delete(c.certificate.Object, "status") }, one, []string{"has no status"}},
		{"broken Issuer", func(c *cluster) { c.issuer.Object["status"] = status("False", "no\x1b[2J\nkey", 0, 0) }, one,
			[]string{`Issuer machineguard/serving is not ready: no\x1b[2J\nkey`}},
		{"expired", func(c *cluster) { c.certificate.Object["status"] = status("True", "", -2*time.Hour, -time.Hour) }, one, []string{"expired at"}},
		{"not renewed", func(c *cluster) { c.certificate.Object["status"] = status("True", "", -time.Hour, time.Hour) }, one, []string{"was due for renewal"}},
		{"no bundle, said once", func(c *cluster) {
			c.mutating.Webhooks[0].ClientConfig.CABundle, c.mutating.Webhooks[1].ClientConfig.CABundle = nil, nil
		}, one, []string{"MutatingWebhookConfiguration machineguard has no CA bundle; cert-manager's cainjector"}},
		{"garbage bundle", func(c *cluster) { c.validating.Webhooks[0].ClientConfig.CABundle = []byte("x") }, one, []string{"cannot be read"}},
		{"two injectors", func(c *cluster) { c.mutating.Annotations[injectFromServiceCA] = "true" }, one, []string{"use one overlay"}},
		{"admission off", func(c *cluster) { c.validating.Name = "" }, one, []string{"ValidatingWebhookConfiguration machineguard does not exist"}},
		{"only webhooks left", func(c *cluster) { c.deployment.Name, c.service.Name = "", "" }, "2 problems",
			[]string{"Deployment machineguard/machineguard does not exist", "Service machineguard/machineguard does not exist"}},
		{"bad image", func(c *cluster) {
			c.deployment.Status.ReadyReplicas, c.endpoints.Endpoints[0].Conditions.Ready = 0, new(false)
			c.pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{
				Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "no such image"},
			}}}
			c.probeErr = errors.New(`failed calling webhook "` + guardingHook + `": no endpoints available`)
		}, "4 problems", []string{"0 of 2 replicas", "ImagePullBackOff: no such image", "no ready endpoint", "because no replica is ready"}},
		{"stalled upgrade", func(c *cluster) {
			c.deployment.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentProgressing, Status: "False", Message: "timed out"}}
			c.pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: "False", Message: "no room"}}
		}, "2 problems", []string{"cannot roll out: timed out", "cannot be scheduled: no room"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c := healthy(ca)
			tc.change(c)
			got := c.inspect(t)
			if !strings.Contains(got.Summary, tc.summary) || got.Installed != strings.HasPrefix(got.Summary, "installed") || len(got.Problems) != len(tc.problems) {
				t.Fatalf("got %+v, want summary %q and problems %q", got, tc.summary, tc.problems)
			}
			for i, want := range tc.problems {
				if !strings.Contains(got.Problems[i], want) {
					t.Errorf("problem %d is %q, want %q in it", i, got.Problems[i], want)
				}
			}
		})
	}
}

func TestExpiredBundle(t *testing.T) {
	if got := bundleFault(bundle(t), time.Now().AddDate(20, 0, 0)); !strings.Contains(got, "expired at") {
		t.Errorf("got %q", got)
	}
}
