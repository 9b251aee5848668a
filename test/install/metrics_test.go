package install

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func get(ctx context.Context, c *http.Client, url, token string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0, "", err
	}
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	reply, err := c.Do(request)
	if err != nil {
		return 0, "", err
	}
	data, err := io.ReadAll(reply.Body)
	return reply.StatusCode, string(data), errors.Join(err, reply.Body.Close())
}

func (s *site) secret(t *testing.T, secret string) map[string][]byte {
	t.Helper()
	var object corev1.Secret
	must(t, s.Client.Get(t.Context(), client.ObjectKey{Namespace: name, Name: secret}, &object))
	return object.Data
}

func trusting(ca []byte, serverName string) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	return &tls.Config{RootCAs: roots, ServerName: serverName, MinVersion: tls.VersionTLS12}
}

// metricsNeedAToken scrapes each replica as the ServiceMonitor says.
func (s *site) metricsNeedAToken(t *testing.T) {
	monitor := strings.Fields(s.oc(t, "get", "servicemonitor", "-n", name, name, "-o",
		"jsonpath={range .spec.endpoints[0]}{.port} {.scheme} {.tlsConfig.serverName} {.tlsConfig.ca.secret.name} {.tlsConfig.ca.secret.key}{end}"))
	port, scheme, serverName, ca := monitor[0], monitor[1], monitor[2], s.secret(t, monitor[3])[monitor[4]]
	scraper := &http.Client{Transport: &http.Transport{TLSClientConfig: trusting(ca, serverName), DisableKeepAlives: true}}

	token := func(account string) string {
		s.oc(t, "create", "serviceaccount", "-n", "openshift-monitoring", account)
		return strings.TrimSpace(s.oc(t, "create", "token", "-n", "openshift-monitoring", account))
	}
	prometheus, stranger := token("prometheus-k8s"), token("stranger")
	// OpenShift gives its Prometheus this role.
	s.oc(t, "create", "clusterrole", "prometheus-k8s", "--verb=get", "--non-resource-url=/metrics")
	s.oc(t, "create", "clusterrolebinding", "prometheus-k8s", "--clusterrole=prometheus-k8s", "--serviceaccount=openshift-monitoring:prometheus-k8s")
	s.oc(t, "get", "pods,services,endpointslices", "-n", name, "--token="+prometheus)

	addresses, err := s.kubelet.endpoints(t.Context(), port)
	must(t, err)
	eventually(t, "two scrapes with one leader", func() error {
		leaders := 0
		for _, address := range addresses {
			status, body, err := get(t.Context(), scraper, scheme+"://"+address+"/metrics", prometheus)
			for _, metric := range []string{"machineguard_certificate_expiry_timestamp_seconds 1.", "process_resident_memory_bytes "} {
				if err != nil || !strings.Contains(body, "\n"+metric) {
					return errors.Join(err, fmt.Errorf("status %d, and no %s", status, metric))
				}
			}
			leaders += strings.Count(body, "\n"+`leader_election_master_status{name="machineguard"} 1`)
		}
		if len(addresses) != 2 || leaders != 1 {
			return fmt.Errorf("%d leaders among %d replicas", leaders, len(addresses))
		}
		return nil
	})
	for _, address := range addresses {
		for token, want := range map[string]int{"": http.StatusUnauthorized, stranger: http.StatusForbidden} {
			if status, _, err := get(t.Context(), scraper, scheme+"://"+address+"/metrics", token); status != want {
				t.Errorf("got status %d (%v), want %d", status, err, want)
			}
		}
		if _, body, _ := get(t.Context(), scraper, scheme+"://"+address+"/metrics", "expired"); strings.Contains(body, "machineguard_") {
			t.Error("a token that is none got the metrics")
		}
	}
}
