package connect

import (
	"context"
	"encoding/pem"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/machineguard/machineguard/internal/cloud"
)

// cloudFunc answers every call.
type cloudFunc func(context.Context) (cloud.Instance, error)

func (f cloudFunc) Lookup(ctx context.Context, _ cloud.Ref) (cloud.Instance, error) { return f(ctx) }

func (f cloudFunc) SwitchOff(ctx context.Context, _ cloud.Ref) error {
	_, err := f(ctx)
	return err
}

func (f cloudFunc) SwitchOn(ctx context.Context, ref cloud.Ref) error { return f.SwitchOff(ctx, ref) }

func wrap(t *testing.T, f cloudFunc) *Cloud {
	return New(t.TempDir(), nil, func(Secret) (cloud.Cloud, error) { return f, nil })
}

func TestReopensOnlyWhenTheFilesChange(t *testing.T) {
	dir := t.TempDir()
	var opened []string
	r := New(dir, []string{"key"}, func(s Secret) (cloud.Cloud, error) {
		if s["key"] == "" {
			return nil, errors.New("no key")
		}
		opened = append(opened, s["key"])
		return cloudFunc(func(context.Context) (cloud.Instance, error) { return cloud.Instance{Detail: s["key"]}, nil }), nil
	})
	for _, key := range []string{"", "a", "a", "", "b"} {
		if err := os.WriteFile(filepath.Join(dir, "key"), []byte(key), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := r.Lookup(t.Context(), cloud.Ref{}); got.Detail != key || (err != nil) != (key == "") {
			t.Errorf("with key %q: %+v, %v", key, got, err)
		}
	}
	if !slices.Equal(opened, []string{"a", "b"}) {
		t.Errorf("opened %q", opened)
	}
}

func TestASilentCloudTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := wrap(t, func(ctx context.Context) (cloud.Instance, error) {
			<-ctx.Done()
			return cloud.Instance{}, ctx.Err()
		}).Lookup(t.Context(), cloud.Ref{})
		if !errors.Is(err, context.DeadlineExceeded) || time.Since(start) != callTimeout {
			t.Errorf("after %v: %v", time.Since(start), err)
		}
	})
}

func TestBackoff(t *testing.T) {
	for retryAfter, want := range map[string][]int{
		"":                              {0, 1, 3, 7, 15},
		"soon":                          {0, 1, 3, 7, 15},
		"6":                             {0, 6, 18},
		"86400":                         {0},
		"Sat, 01 Jan 2000 00:00:09 GMT": {0, 9},
	} {
		t.Run(retryAfter, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start, limited := time.Now(), true
				var calls []int
				r := wrap(t, func(context.Context) (cloud.Instance, error) {
					calls = append(calls, int(time.Since(start).Seconds()))
					if limited {
						return cloud.Instance{}, &ThrottledError{Service: "Nova", RetryAfter: retryAfter}
					}
					return cloud.Instance{State: cloud.Exists}, nil
				})
				if _, err := r.Lookup(t.Context(), cloud.Ref{}); err == nil || !strings.Contains(err.Error(), "Nova is limiting our requests; the next is due at") {
					t.Errorf("error: %v", err)
				}
				// The pause holds for the next lookup too.
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				if _, err := r.Lookup(ctx, cloud.Ref{}); err == nil || !slices.Equal(calls, want) {
					t.Errorf("calls at %v s, want %v; error %v", calls, want, err)
				}
				limited = false
				time.Sleep(longestPause)
				if got, err := r.Lookup(t.Context(), cloud.Ref{}); got.State != cloud.Exists || r.throttle.pause != 0 {
					t.Errorf("afterwards: %+v, %v, pause %v", got, err, r.throttle.pause)
				}
			})
		})
	}
}

func TestHTTPClient(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other server was asked") }))
	defer other.Close()
	mux := http.NewServeMux()
	mux.Handle("/away", http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	mux.Handle("/moved", http.RedirectHandler("/here", http.StatusFound))
	mux.HandleFunc("/here", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("/huge", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, maxReplyBytes+1)) })
	server := httptest.NewServer(mux)
	defer server.Close()

	client := HTTPClient(nil)
	for path, want := range map[string]string{"/away": "refusing a redirect", "/loop": "too many redirects", "/huge": "too large", "/moved": ""} {
		request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL+path, nil)
		reply, err := client.Do(request)
		if err == nil {
			_, err = io.ReadAll(reply.Body)
			_ = reply.Body.Close()
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", path, err, want)
		}
	}
	// Go never sends loopback traffic through a proxy, so only the setting can be seen here.
	if proxy := client.Transport.(bounded).transport.Proxy; reflect.ValueOf(proxy).Pointer() != reflect.ValueOf(http.ProxyFromEnvironment).Pointer() {
		t.Error("the proxy variables are ignored")
	}
}

func TestTheClustersCAsAreTrustedOnceTheyArrive(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	dir := t.TempDir()
	r := New(dir, nil, func(s Secret) (cloud.Cloud, error) {
		config, err := s.TLSConfig()
		return cloudFunc(func(ctx context.Context) (cloud.Instance, error) {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
			reply, err := HTTPClient(config).Do(request)
			if err != nil {
				return cloud.Instance{}, err
			}
			return cloud.Instance{}, reply.Body.Close()
		}), err
	})
	for _, step := range []struct{ bundle, want string }{
		{"", "unknown authority"},
		{"garbage", "ca-bundle.crt holds no PEM certificate"},
		{string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})), ""},
	} {
		if err := os.WriteFile(filepath.Join(dir, "ca-bundle.crt"), []byte(step.bundle), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := r.Lookup(t.Context(), cloud.Ref{}); (err == nil) != (step.want == "") || err != nil && !strings.Contains(err.Error(), step.want) {
			t.Errorf("got %v, want %q", err, step.want)
		}
	}
}
