// Package certs keeps the serving certificate current. Its generator defines the cert-manager objects that issue it,
// in a package apart so that the product does not link cert-manager.
package certs

//go:generate go run ./internal/generate ../manifests/overlays/cert-manager/certificates.yaml

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/go-logr/logr"

	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/internal/text"
)

// Polling, unlike a watch, needs no folder to exist yet and follows every way of replacing a file.
const pollInterval = time.Second

// Reloader serves the last usable tls.crt and tls.key that it saw in a folder.
type Reloader struct {
	dir string
	log logr.Logger
	now func() time.Time

	// Only the polling goroutine touches these.
	loaded   files
	refused  files
	refusals int

	mu      sync.RWMutex
	current *tls.Certificate
	lastErr error
}

// NewReloader reads dir once. Files that are missing or broken make Check fail until Start finds usable ones.
func NewReloader(dir string, log logr.Logger) *Reloader {
	r := &Reloader{dir: dir, log: log, now: time.Now}
	r.poll()
	return r
}

// Start follows the files until ctx ends.
func (r *Reloader) Start(ctx context.Context) error {
	tick := time.NewTicker(pollInterval)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-tick.C:
			r.poll()
		}
	}
}

// NeedLeaderElection is false: every replica serves webhooks.
func (*Reloader) NeedLeaderElection() bool { return false }

// GetCertificate is for tls.Config. It serves an expired certificate too, as the client's error then names the cause.
func (r *Reloader) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if r.current == nil {
		return nil, fmt.Errorf("no usable serving certificate in %s: %w", r.dir, r.lastErr)
	}
	return r.current, nil
}

// Check is a readiness check: it fails without a certificate that is valid now.
func (r *Reloader) Check(*http.Request) error {
	cert, err := r.GetCertificate(nil)
	if err != nil {
		return err
	}
	return validAt(cert.Leaf, r.now())
}

func (r *Reloader) poll() {
	seen, err := readFiles(r.dir)
	if err == nil && r.current != nil && seen == r.loaded {
		r.refusals = 0
		return
	}
	var cert *tls.Certificate
	if err == nil {
		cert, err = seen.parse(r.now())
	}
	if err != nil {
		r.refuse(seen, err)
		return
	}
	r.loaded, r.refusals = seen, 0
	r.mu.Lock()
	r.current = cert
	r.mu.Unlock()
	metrics.CertificateExpiry.Set(float64(cert.Leaf.NotAfter.Unix()))
	r.log.Info("loaded the serving certificate",
		"serial", cert.Leaf.SerialNumber.Text(16), "expires", text.Time(cert.Leaf.NotAfter))
}

// refuse reports each bad pair once, at its second sighting: one read can straddle a good renewal.
func (r *Reloader) refuse(seen files, err error) {
	r.mu.Lock()
	r.lastErr = err
	r.mu.Unlock()
	if seen != r.refused {
		r.refused, r.refusals = seen, 0
	}
	r.refusals++
	if r.refusals != 2 {
		return
	}
	if r.current == nil && errors.Is(err, fs.ErrNotExist) {
		r.log.Info("waiting for the serving certificate", "dir", r.dir)
		return
	}
	metrics.CertificateReloadFailures.Inc()
	r.log.Error(err, "cannot use the certificate files", "dir", r.dir, "keptPrevious", r.current != nil)
}
