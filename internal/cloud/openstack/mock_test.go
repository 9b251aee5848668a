package openstack

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/machineguard/machineguard/internal/cloud"
)

const (
	serverID    = "0b7c6f5e-3c1d-4a52-9d0e-5f6a7b8c9d01"
	password    = "s3cr3t"
	actionPath  = "/action"
	actionsPath = "/os-instance-actions"
)

var ref = cloud.Ref{ProviderID: "openstack:///" + serverID}

type reply struct {
	status int
	body   string
}

var missing = reply{404, `{"itemNotFound": {"code": 404, "message": "Instance could not be found."}}`}

// hangUp breaks the connection after the request has been read.
var hangUp = reply{status: -1}

func server(status string) reply {
	return reply{200, `{"server": {"id": "` + serverID + `", "status": "` + status + `", "fault": {"message": "No valid host was found. "}}}`}
}

// mock plays Keystone and Nova. Tests change its fields only between lookups.
type mock struct {
	*httptest.Server
	dir string

	mu sync.Mutex
	// nova holds replies by the path after the server's id. A path that is not there is missing.
	nova map[string]reply
	// once, if set, is Nova's next reply.
	once     *reply
	keystone reply
	catalog  string
	token    string
	logins   []string
	// asked holds the requests that Nova got with a valid token: the path after the server's id, and any body.
	asked []string
}

func newMock(t *testing.T, start func(http.Handler) *httptest.Server) *mock {
	m := &mock{dir: t.TempDir(), nova: map[string]reply{"": server("ACTIVE")}}
	m.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		m.mu.Lock()
		defer m.mu.Unlock()
		answer := m.answer(t, r)
		w.Header().Set("X-Subject-Token", m.token)
		w.Header().Set("Location", r.URL.Path)
		if answer == hangUp {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(answer.status)
		_, _ = io.WriteString(w, answer.body)
	}))
	t.Cleanup(m.Close)
	m.catalog = m.endpoint("one", "public", "/v2.1")
	m.write(t, fileClouds, m.clouds("username: u, password: "+password+", project_name: p", ""))
	return m
}

func (m *mock) answer(t *testing.T, r *http.Request) reply {
	if r.Method == http.MethodPost && r.URL.Path == "/identity/v3/auth/tokens" {
		body, _ := io.ReadAll(r.Body)
		m.logins = append(m.logins, string(body))
		if m.keystone.status != 0 {
			return m.keystone
		}
		m.token = fmt.Sprint("token-", len(m.logins))
		return reply{201, `{"token": {"catalog": [{"type": "compute", "endpoints": [` + m.catalog + `]}]}}`}
	}
	path, found := strings.CutPrefix(r.URL.Path, "/v2.1/servers/"+serverID)
	method := http.MethodGet
	if path == actionPath {
		method = http.MethodPost
	}
	if !found || r.Method != method || r.Header.Get("X-OpenStack-Nova-API-Version") != "2.60" {
		t.Errorf("unexpected request: %s %s", r.Method, r.URL)
	}
	if r.Header.Get("X-Auth-Token") != m.token {
		return reply{401, `{"error": {"code": 401}}`}
	}
	body, _ := io.ReadAll(r.Body)
	m.asked = append(m.asked, path+string(body))
	if once := m.once; once != nil {
		m.once = nil
		return *once
	}
	if answer, found := m.nova[path]; found {
		return answer
	}
	return missing
}

func (m *mock) endpoint(region, access, path string) string {
	return fmt.Sprintf(`{"region_id": %q, "interface": %q, "url": %q}`, region, access, m.URL+path)
}

func (m *mock) clouds(auth, rest string) string {
	return fmt.Sprintf("clouds:\n  openstack: {auth: {auth_url: %q, %s}, %s}\n", m.URL+"/identity", auth, rest)
}

func (m *mock) write(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(m.dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// expect checks a lookup's state, or else a part of its error.
func expect(t *testing.T, r cloud.Reader, ref cloud.Ref, state cloud.InstanceState, problem string) cloud.Instance {
	t.Helper()
	got, err := r.Lookup(t.Context(), ref)
	if got.State != state || (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
		t.Errorf("got %+v, %v; want %q, %q", got, err, state, problem)
	}
	if err != nil && strings.Contains(err.Error(), password) {
		t.Errorf("the error holds the secret: %v", err)
	}
	return got
}
