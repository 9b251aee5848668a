package connect

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	requestTimeout = 10 * time.Second
	maxReplyBytes  = 4 << 20
	maxRedirects   = 3
)

// fileClusterCAs is OpenShift's name for the CAs that the cluster trusts, its proxy's among them.
const fileClusterCAs = "ca-bundle.crt"

// TLSConfig trusts the system's roots, the cluster's, and those in the named files of the Secret.
func (s Secret) TLSConfig(names ...string) (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	for _, name := range append([]string{fileClusterCAs}, names...) {
		// The credentials operator writes an empty key when the cloud has no CA of its own.
		if strings.TrimSpace(s[name]) == "" {
			continue
		}
		if config.RootCAs == nil {
			var err error
			if config.RootCAs, err = x509.SystemCertPool(); err != nil {
				return nil, fmt.Errorf("loading the system's CAs: %w", err)
			}
		}
		if !config.RootCAs.AppendCertsFromPEM([]byte(s[name])) {
			return nil, fmt.Errorf("%s holds no PEM certificate", name)
		}
	}
	return config, nil
}

// HTTPClient honours the proxy variables, bounds each reply in time and size, and stays on the host that it asked.
func HTTPClient(config *tls.Config) *http.Client {
	return &http.Client{
		Timeout:       requestTimeout,
		CheckRedirect: stayOnHost,
		Transport: bounded{&http.Transport{
			Proxy:           http.ProxyFromEnvironment,
			TLSClientConfig: config,
			IdleConnTimeout: 30 * time.Second,
		}},
	}
}

// WithoutRedirects is for a request that changes something. The answer to a redirected one would not tell what became of the first.
func WithoutRedirects(client *http.Client) *http.Client {
	direct := *client
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &direct
}

func stayOnHost(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Scheme != first.Scheme || !strings.EqualFold(next.URL.Host, first.Host) {
		return fmt.Errorf("refusing a redirect away from %s://%s", first.Scheme, first.Host)
	}
	if len(via) > maxRedirects {
		return errors.New("too many redirects")
	}
	return nil
}

type bounded struct{ transport *http.Transport }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := b.transport.RoundTrip(request)
	if err == nil {
		reply.Body = http.MaxBytesReader(nil, reply.Body, maxReplyBytes)
	}
	return reply, err
}

// ParseEndpoint leaves the value out of its error, since a URL can hold a password.
func ParseEndpoint(name, value string) (*url.URL, error) {
	u, err := url.Parse(value)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil {
		return nil, fmt.Errorf("%s must be an http or https URL without a user name", name)
	}
	return u, nil
}
