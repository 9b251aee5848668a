//go:build nodes

package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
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

// scrape reads each replica's metrics as the ServiceMonitor says, and returns their statuses and all their text.
func (s *Site) scrape(t *testing.T, token string) (statuses []int, text string) {
	t.Helper()
	monitor := strings.Fields(s.oc(t, "get", "servicemonitor", "-n", name, name, "-o",
		"jsonpath={range .spec.endpoints[0]}{.port} {.scheme} {.tlsConfig.serverName} {.tlsConfig.ca.secret.name} {.tlsConfig.ca.secret.key}{end}"))
	port, scheme, serverName, ca := monitor[0], monitor[1], monitor[2], s.secret(t, monitor[3])[monitor[4]]
	scraper := &http.Client{Transport: s.transport(ca, serverName)}
	defer scraper.CloseIdleConnections()
	addresses, err := s.endpoints(t.Context(), port)
	must(t, err)
	for _, address := range addresses {
		status, body, err := get(t.Context(), scraper, scheme+"://"+address+"/metrics", token)
		if err != nil {
			t.Log(err)
		}
		statuses, text = append(statuses, status), text+body
	}
	return statuses, text
}

// waitForSeries waits until so many replicas show a series, given with the start of its value.
func (s *Site) waitForSeries(t *testing.T, token, series string, replicas int) {
	t.Helper()
	eventually(t, series, func() error {
		statuses, text := s.scrape(t, token)
		if got := strings.Count(text, "\n"+series); got != replicas {
			return fmt.Errorf("%d replicas show it, not %d; the statuses are %v", got, replicas, statuses)
		}
		return nil
	})
}

func (s *Site) metricsNeedAToken(t *testing.T) {
	token := func(account string) string {
		s.oc(t, "create", "serviceaccount", "-n", "openshift-monitoring", account)
		return strings.TrimSpace(s.oc(t, "create", "token", "-n", "openshift-monitoring", account))
	}
	prometheus, stranger := token("prometheus-k8s"), token("stranger")
	// OpenShift gives its Prometheus this role.
	s.oc(t, "create", "clusterrole", "prometheus-k8s", "--verb=get", "--non-resource-url=/metrics")
	s.oc(t, "create", "clusterrolebinding", "prometheus-k8s", "--clusterrole=prometheus-k8s", "--serviceaccount=openshift-monitoring:prometheus-k8s")
	s.oc(t, "get", "pods,services,endpointslices", "-n", name, "--token="+prometheus)

	s.waitForSeries(t, prometheus, "machineguard_certificate_expiry_timestamp_seconds 1.", 2)
	s.waitForSeries(t, prometheus, "process_resident_memory_bytes ", 2)
	s.waitForSeries(t, prometheus, `leader_election_master_status{name="machineguard"} 1`, 1)
	for token, want := range map[string]int{"": http.StatusUnauthorized, stranger: http.StatusForbidden} {
		if statuses, _ := s.scrape(t, token); !slices.Equal(statuses, []int{want, want}) {
			t.Errorf("got the statuses %v, want %d", statuses, want)
		}
	}
	if _, text := s.scrape(t, "expired"); strings.Contains(text, "machineguard_") {
		t.Error("a token that is none got the metrics")
	}
}

// userWorkloadMonitoringCanScrape uses the token that the user-monitoring component names.
func (s *Site) userWorkloadMonitoringCanScrape(t *testing.T) {
	t.Helper()
	credentials := strings.Fields(s.oc(t, "get", "servicemonitor", "-n", name, name, "-o",
		"jsonpath={range .spec.endpoints[0]}{.authorization.credentials['name', 'key']} {.bearerTokenFile}{end}"))
	if labels := s.oc(t, "get", "namespace", name, "--show-labels"); len(credentials) != 2 || strings.Contains(labels, "cluster-monitoring") {
		t.Fatalf("user-workload monitoring would pass over a monitor with %q in:\n%s", credentials, labels)
	}
	var token []byte
	eventually(t, "Kubernetes to fill in the token", func() error {
		if token = s.secret(t, credentials[0])[credentials[1]]; token == nil {
			return errors.New("the Secret has none")
		}
		return nil
	})
	s.waitForSeries(t, string(token), "process_resident_memory_bytes ", 2)
}
