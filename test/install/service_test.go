package install

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// serviceProxy stands in for kube-proxy. The API server asks it for a tunnel to the Service's address, and gets one to
// a ready endpoint's process on loopback. No cluster address is ever dialled. As with kube-proxy, a connection stays
// with its pod after that has left the Service.
type serviceProxy struct {
	listener net.Listener
	// flag makes the API server send its calls to Services here.
	flag string
}

func newServiceProxy(t *testing.T) *serviceProxy {
	t.Helper()
	// A test's own folder can be too long for a socket's name.
	dir, err := os.MkdirTemp("", "service-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	socket, config := filepath.Join(dir, "socket"), filepath.Join(dir, "egress.yaml")
	must(t, os.WriteFile(config, fmt.Appendf(nil, `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- name: cluster
  connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}
`, socket), 0o600))
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	must(t, err)
	return &serviceProxy{listener: listener, flag: "--egress-selector-config-file=" + config}
}

func (p *serviceProxy) serve(t *testing.T, k *kubelet) {
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		backend, err := dialEndpoint(r.Context(), k, r.RequestURI)
		if err != nil {
			// The API server reports the status line, and nothing else of the reply.
			if conn, _, hijackErr := http.NewResponseController(w).Hijack(); hijackErr == nil {
				_, _ = fmt.Fprintf(conn, "HTTP/1.1 503 %v\r\n\r\n", err)
				_ = conn.Close()
			}
			return
		}
		defer func() { _ = backend.Close() }()
		conn, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = conn.Close() }()
		_, _ = io.WriteString(conn, "HTTP/1.1 200 OK\r\n\r\n")
		go func() {
			_, _ = io.Copy(backend, conn)
			_ = backend.Close()
		}()
		_, _ = io.Copy(conn, backend)
	})}
	go func() { _ = server.Serve(p.listener) }()
	t.Cleanup(func() { _ = server.Close() })
}

func dialEndpoint(ctx context.Context, k *kubelet, target string) (net.Conn, error) {
	var service corev1.Service
	if err := k.cluster.Client.Get(ctx, ours, &service); err != nil {
		return nil, err
	}
	for _, port := range service.Spec.Ports {
		if target != net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(int(port.Port))) {
			continue
		}
		addresses, err := k.endpoints(ctx, port.Name)
		if err != nil {
			return nil, err
		}
		if len(addresses) > 0 {
			return new(net.Dialer).DialContext(ctx, "tcp", addresses[rand.IntN(len(addresses))])
		}
	}
	return nil, errors.New("no endpoints")
}

// endpoints returns the loopback addresses of the ready pods behind a port of the Service.
func (k *kubelet) endpoints(ctx context.Context, portName string) ([]string, error) {
	var list discoveryv1.EndpointSliceList
	err := k.cluster.Client.List(ctx, &list, client.InNamespace(name), client.MatchingLabels{discoveryv1.LabelServiceName: name})
	var addresses []string
	for _, slice := range list.Items {
		for _, port := range slice.Ports {
			for _, endpoint := range slice.Endpoints {
				if *port.Name == portName && *endpoint.Conditions.Ready {
					addresses = append(addresses, k.address(endpoint.TargetRef.Name, *port.Port))
				}
			}
		}
	}
	return addresses, err
}
