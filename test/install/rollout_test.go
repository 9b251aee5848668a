//go:build nodes

package install

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func (s *Site) deniesUnsafe(ctx context.Context) error {
	result := s.OC(ctx, healthCheck("unsafe", "40%", 10), "apply", "-f", "-")
	if result.ExitCode == 0 || !strings.Contains(result.Stderr, "(never-remediates)") {
		return fmt.Errorf("an unsafe check was not denied by its rule: %+v", result)
	}
	return nil
}

// underLoad runs change while one client keeps applying safe edits and another an unsafe check.
func (s *Site) underLoad(t *testing.T, change func()) {
	var (
		clients sync.WaitGroup
		stop    atomic.Bool
		counts  [2]atomic.Int64
	)
	safe := func(ctx context.Context) error {
		// A new timeout each time, or the request would not reach the webhook.
		return s.OC(ctx, healthCheck("stream", "1", 10+int(counts[0].Load())), "apply", "-f", "-").Err()
	}
	for i, request := range []func(context.Context) error{safe, s.deniesUnsafe} {
		clients.Go(func() {
			for ; !stop.Load(); counts[i].Add(1) {
				if err := request(t.Context()); err != nil {
					t.Errorf("at %s: %v", time.Now().Format(time.StampMilli), err)
				}
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
	defer func() {
		stop.Store(true)
		clients.Wait()
		t.Logf("%d safe and %d unsafe applies", counts[0].Load(), counts[1].Load())
	}()
	flow := func() {
		safe, unsafe := counts[0].Load()+3, counts[1].Load()+3
		eventually(t, "the stream to flow", func() error {
			if counts[0].Load() < safe || counts[1].Load() < unsafe {
				return errors.New("it has stalled")
			}
			return nil
		})
	}
	flow()
	change()
	flow()
}

// renew asks for a new certificate as `cmctl renew` does, and waits for its Secret.
func (s *Site) renew(t *testing.T, certificate string) {
	t.Helper()
	old := s.secret(t, certificate)["tls.crt"]
	s.oc(t, "patch", "certificate", "-n", name, certificate, "--subresource=status", "--type=json", "-p", fmt.Sprintf(
		`[{"op": "add", "path": "/status/conditions/-", "value": {"type": "Issuing", "status": "True", "reason": "ManuallyTriggered", "lastTransitionTime": %q}}]`,
		time.Now().UTC().Format(time.RFC3339)))
	eventually(t, "a new "+certificate, func() error {
		if bytes.Equal(old, s.secret(t, certificate)["tls.crt"]) {
			return errors.New("the Secret is unchanged")
		}
		if issuing := s.oc(t, "get", "certificate", "-n", name, certificate, "-o", `jsonpath={.status.conditions[?(@.type=="Issuing")]}`); issuing != "" {
			return errors.New(issuing)
		}
		return nil
	})
}

// waitUntilServed waits until both replicas present the Secret's certificate, and checks it against a CA bundle.
func (s *Site) waitUntilServed(t *testing.T, bundle []byte) {
	t.Helper()
	want, _ := pem.Decode(s.secret(t, servingSecret)["tls.crt"])
	config := s.transport(bundle, serviceHost).TLSClientConfig
	eventually(t, "both replicas to serve the Secret's certificate", func() error {
		addresses, err := s.endpoints(t.Context(), "webhook")
		if len(addresses) != 2 {
			return errors.Join(err, fmt.Errorf("%d endpoints", len(addresses)))
		}
		for _, address := range addresses {
			plain, err := s.Dial(t.Context(), "tcp", address)
			if err != nil {
				return err
			}
			conn := tls.Client(plain, config)
			if err := conn.HandshakeContext(t.Context()); err != nil {
				return errors.Join(err, conn.Close())
			}
			got := conn.ConnectionState().PeerCertificates[0].Raw
			if err := conn.Close(); err != nil || !bytes.Equal(got, want.Bytes) {
				return errors.Join(err, fmt.Errorf("%s serves another", address))
			}
		}
		return nil
	})
}

func (s *Site) renewalFailsNoRequest(t *testing.T) {
	bundle, pods := s.bundle(t), s.waitUntilHealthy(t)
	s.underLoad(t, func() {
		s.renew(t, servingSecret)
		s.waitUntilServed(t, bundle)
		if !bytes.Equal(bundle, s.bundle(t)) {
			t.Error("renewing the serving certificate changed the CA bundle")
		}
		// Even after the CA's own renewal, an API server that still has the old bundle trusts the new certificate.
		s.renew(t, "machineguard-ca")
		s.renew(t, servingSecret)
		s.waitUntilServed(t, bundle)
	})
	if now := s.waitUntilHealthy(t); now[0].UID != pods[0].UID || now[1].UID != pods[1].UID {
		t.Error("the pods were replaced")
	}
}

// replacesBothPods returns a step in which commands must replace both pods and fail no request.
func (s *Site) replacesBothPods(commands string) func(*testing.T) {
	return func(t *testing.T) {
		old := s.waitForPods(t)
		addresses, err := s.endpoints(t.Context(), "webhook")
		must(t, err)
		hangUps, bundle := make(chan error, len(addresses)), s.bundle(t)
		for _, address := range addresses {
			go func() { hangUps <- waitForHangUp(t.Context(), address, s.transport(bundle, serviceHost)) }()
		}
		s.underLoad(t, func() {
			mustShell(t, s.Cluster, commands)
			for _, pod := range old {
				must(t, s.WaitUntilGone(t.Context(), &pod))
			}
		})
		for range addresses {
			must(t, <-hangUps)
		}
		s.waitUntilHealthy(t)
	}
}

// waitForHangUp keeps a connection to a replica busy, as the API server may, until it is asked to close it. A replica
// that just drops its connections fails a request only now and then, too seldom for the stream of applies to show.
func waitForHangUp(ctx context.Context, address string, transport *http.Transport) error {
	defer transport.CloseIdleConnections()
	const review = `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "operation": "CREATE", "object": {}}}`
	for ; ; time.Sleep(50 * time.Millisecond) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "https://"+address+"/mutate-machine", strings.NewReader(review))
		if err != nil {
			return err
		}
		request.Header.Set("Content-Type", "application/json")
		reply, err := transport.RoundTrip(request)
		if err != nil {
			return fmt.Errorf("a replica stopped without asking its clients to hang up: %w", err)
		}
		_, err = io.Copy(io.Discard, reply.Body)
		if err := errors.Join(err, reply.Body.Close()); err != nil || reply.Close {
			return err
		}
	}
}
