package sandbox

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"
)

// A Router returns the loopback host:port that stands for an address in the cluster, such as a Service's.
type Router func(ctx context.Context, target string) (string, error)

// Route lets the API server reach addresses in the cluster. Without a Router they are refused.
func (c *Cluster) Route(router Router) { c.service.router.Store(&router) }

// startGateway returns the flag that makes the API server ask for a tunnel whenever it calls a webhook, a Service or a
// Node. It then looks up no name and dials no address itself, whatever the stored objects say.
func (c *Cluster) startGateway(ctx context.Context) (flag string, err error) {
	socket, config := c.path("gateway"), c.path("egress.yaml")
	l, err := new(net.ListenConfig).Listen(ctx, "unix", socket)
	if err != nil {
		return "", err
	}
	server := &http.Server{Handler: http.HandlerFunc(c.tunnel), ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(l) }()
	c.onStop(func() { _ = server.Close() })
	return "--egress-selector-config-file=" + config, os.WriteFile(config, fmt.Appendf(nil, `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections:
- {name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
- {name: controlplane, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %[1]q}}}}
`, socket), 0o600)
}

func (c *Cluster) tunnel(w http.ResponseWriter, r *http.Request) {
	caller, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer func() { _ = caller.Close() }()
	backend, err := c.Dial(r.Context(), "tcp", r.RequestURI)
	if err != nil {
		// The API server reports the status line, and nothing else of the reply.
		_, _ = fmt.Fprintf(caller, "HTTP/1.1 503 %v\r\n\r\n", err)
		return
	}
	_, _ = io.WriteString(caller, "HTTP/1.1 200 OK\r\n\r\n")
	splice(caller, backend)
}

// Dial connects as the API server does: to an address in the network of real Nodes, or without them to one on loopback.
func (c *Cluster) Dial(ctx context.Context, network, target string) (conn net.Conn, err error) {
	if c.datacenter != nil {
		return c.datacenter.dial(ctx, target)
	}
	if router := c.service.router.Load(); router != nil && !isLoopback(target) {
		if target, err = (*router)(ctx, target); err != nil {
			return nil, err
		}
	}
	if !isLoopback(target) {
		return nil, fmt.Errorf("the sandbox dials only loopback addresses, not %s", target)
	}
	return new(net.Dialer).DialContext(ctx, network, target)
}

// isLoopback is false for every name, since only a look-up could tell.
func isLoopback(target string) bool {
	parsed, err := netip.ParseAddrPort(target)
	return err == nil && parsed.Addr().IsLoopback()
}

// splice copies both ways until the backend ends, which it does when the caller hangs up.
func splice(caller, backend net.Conn) {
	go func() {
		_, _ = io.Copy(backend, caller)
		_ = backend.Close()
	}()
	_, _ = io.Copy(caller, backend)
}
