package certs

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/machineguard/machineguard/internal/text"
)

// files holds the contents of tls.crt and tls.key.
type files struct{ cert, key string }

func readFiles(dir string) (files, error) {
	cert, err := os.ReadFile(filepath.Join(dir, "tls.crt"))
	if err != nil {
		return files{}, err
	}
	key, err := os.ReadFile(filepath.Join(dir, "tls.key"))
	return files{cert: string(cert), key: string(key)}, err
}

func (f files) parse(now time.Time) (*tls.Certificate, error) {
	pair, err := tls.X509KeyPair([]byte(f.cert), []byte(f.key))
	if err != nil {
		return nil, err
	}
	// crypto/tls silently drops a block that is cut short, and clients would miss that link of the chain.
	if strings.Count(f.cert, "-----BEGIN CERTIFICATE") != len(pair.Certificate) {
		return nil, errors.New("tls.crt holds an incomplete certificate")
	}
	for i, der := range pair.Certificate {
		cert, err := x509.ParseCertificate(der)
		if err != nil {
			return nil, fmt.Errorf("reading certificate %d of tls.crt: %w", i+1, err)
		}
		if i == 0 {
			pair.Leaf = cert
		}
	}
	if err := validAt(pair.Leaf, now); err != nil {
		return nil, err
	}
	return &pair, nil
}

func validAt(cert *x509.Certificate, now time.Time) error {
	switch {
	case now.Before(cert.NotBefore):
		return fmt.Errorf("the serving certificate is not valid until %s", text.Time(cert.NotBefore))
	case now.After(cert.NotAfter):
		return fmt.Errorf("the serving certificate expired at %s", text.Time(cert.NotAfter))
	}
	return nil
}
