package certs

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/machineguard/machineguard/internal/metrics"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// issue makes a pair that is valid between two offsets from now.
func issue(t *testing.T, serial int64, from, until time.Duration) files {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{SerialNumber: big.NewInt(serial), NotBefore: time.Now().Add(from), NotAfter: time.Now().Add(until)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return files{cert: encode("CERTIFICATE", cert), key: encode("PRIVATE KEY", der)}
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func write(t *testing.T, dir string, f files) {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "tls.crt"), []byte(f.cert), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "tls.key"), []byte(f.key), 0o600))
}

func serving(t *testing.T, r *Reloader) int64 {
	t.Helper()
	cert, err := r.GetCertificate(nil)
	must(t, err)
	if got := testutil.ToFloat64(metrics.CertificateExpiry); got != float64(cert.Leaf.NotAfter.Unix()) {
		t.Errorf("expiry metric = %v, want that of the certificate in service, %v", got, cert.Leaf.NotAfter)
	}
	return cert.Leaf.SerialNumber.Int64()
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got error %v, want one with %q", err, part)
	}
}

// failuresDuring polls several times and returns how many failures were counted.
func failuresDuring(r *Reloader, polls int) float64 {
	before := testutil.ToFloat64(metrics.CertificateReloadFailures)
	for range polls {
		r.poll()
	}
	return testutil.ToFloat64(metrics.CertificateReloadFailures) - before
}

func TestWaitsForFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "later")
	r := NewReloader(dir, logr.Discard())
	wantError(t, r.Check(nil), "tls.crt: no such file")
	if n := failuresDuring(r, 3); n != 0 {
		t.Errorf("waiting counted %v failures", n)
	}

	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- r.Start(ctx) }()
	write(t, dir, issue(t, 1, -time.Hour, time.Hour))
	for deadline := time.Now().Add(time.Minute); r.Check(nil) != nil && time.Now().Before(deadline); {
		time.Sleep(20 * time.Millisecond)
	}
	cancel()
	must(t, <-done)
	must(t, r.Check(nil))
}

func TestEmptyFilesAreNotACertificate(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, files{})
	wantError(t, NewReloader(dir, logr.Discard()).Check(nil), "failed to find any PEM data")
}

func TestBadFilesKeepTheOldCertificate(t *testing.T) {
	old, next := issue(t, 1, -time.Hour, time.Hour), issue(t, 2, -time.Hour, 2*time.Hour)
	for name, bad := range map[string]files{
		"empty":            {},
		"half a cert":      {next.cert[:len(next.cert)/2], next.key},
		"half a key":       {next.cert, next.key[:len(next.key)/2]},
		"half a chain":     {next.cert + old.cert[:len(old.cert)/2], next.key},
		"garbage in chain": {next.cert + encode("CERTIFICATE", []byte("garbage")), next.key},
		"old key":          {next.cert, old.key},
		"swapped":          {next.key, next.cert},
		"expired":          issue(t, 3, -2*time.Hour, -time.Hour),
		"not yet valid":    issue(t, 4, time.Hour, 2*time.Hour),
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			write(t, dir, old)
			r := NewReloader(dir, logr.Discard())
			write(t, dir, bad)
			if n := failuresDuring(r, 1); n != 0 {
				t.Errorf("one sighting counted %v failures", n)
			}
			if n := failuresDuring(r, 5); n != 1 {
				t.Errorf("counted %v failures, want 1", n)
			}
			must(t, r.Check(nil))
			if got := serving(t, r); got != 1 {
				t.Errorf("serving %d, want the old certificate", got)
			}
			write(t, dir, next)
			r.poll()
			if got := serving(t, r); got != 2 {
				t.Errorf("serving %d after the files were mended, want 2", got)
			}
		})
	}
}

func TestRemovedFilesKeepTheOldCertificate(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, issue(t, 1, -time.Hour, time.Hour))
	r := NewReloader(dir, logr.Discard())
	must(t, os.Remove(filepath.Join(dir, "tls.key")))
	if n := failuresDuring(r, 3); n != 1 || serving(t, r) != 1 {
		t.Errorf("counted %v failures and serving %d, want 1 and 1", n, serving(t, r))
	}
}

func TestFollowsTheClock(t *testing.T) {
	dir := t.TempDir()
	write(t, dir, issue(t, 1, time.Hour, 3*time.Hour))
	r := NewReloader(dir, logr.Discard())
	wantError(t, r.Check(nil), "not valid until")

	r.now = func() time.Time { return time.Now().Add(2 * time.Hour) }
	r.poll()
	must(t, r.Check(nil))

	r.now = func() time.Time { return time.Now().Add(4 * time.Hour) }
	r.poll()
	wantError(t, r.Check(nil), "expired at")
}
