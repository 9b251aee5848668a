package openstack

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/cloud"
)

var accepted = reply{status: 202}

func expectFailure(t *testing.T, err error, refused bool, problem string) {
	t.Helper()
	if err == nil || errors.Is(err, cloud.ErrRefused) != refused || !strings.Contains(err.Error(), problem) {
		t.Fatalf("got %v; want %q, refused: %t", err, problem, refused)
	}
	if strings.Contains(err.Error(), password) {
		t.Errorf("the error holds the secret: %v", err)
	}
}

func TestOffAndOnAreOneRequestEachEvenWithARevokedToken(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	m.nova[actionPath] = accepted
	c := New(m.dir)
	off := c.SwitchOff(t.Context(), ref)
	m.token = "revoked"
	on := c.SwitchOn(t.Context(), ref)
	want := []string{`/action{"os-stop":null}`, `/action{"os-start":null}`}
	if off != nil || on != nil || !slices.Equal(m.asked, want) || len(m.logins) != 2 {
		t.Errorf("errors %v and %v, requests %q, %d logins", off, on, m.asked, len(m.logins))
	}
}

func TestOnlyADefiniteNoIsARefusal(t *testing.T) {
	for name, c := range map[string]struct {
		answer  reply
		refused bool
		problem string
	}{
		"bad request":       {reply{400, password}, true, "Nova answered 400"},
		"forbidden":         {reply{403, password}, true, "member role"},
		"unknown server":    {missing, true, "not in this project"},
		"conflict":          {reply{409, password}, true, "locked, busy with another task"},
		"throttled":         {reply{429, ""}, true, "Nova is limiting our requests"},
		"a proxy's timeout": {reply{408, ""}, false, "Nova answered 408"},
		"internal error":    {reply{500, password}, false, "Nova answered 500"},
		"unavailable":       {reply{503, ""}, false, "Nova answered 503"},
		"gateway timeout":   {reply{504, ""}, false, "Nova answered 504"},
		"a login page":      {reply{200, "<html>"}, false, "Nova answered 200"},
		"see other":         {reply{303, ""}, false, "Nova answered 303"},
		"send it again":     {reply{307, ""}, false, "Nova answered 307"},
		"broken connection": {hangUp, false, "asking Nova"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t, httptest.NewServer)
			m.nova[actionPath] = c.answer
			expectFailure(t, New(m.dir).SwitchOff(t.Context(), ref), c.refused, c.problem)
			expectFailure(t, New(m.dir).SwitchOn(t.Context(), ref), c.refused, c.problem)
			m.Close()
			if len(m.asked) != 2 {
				t.Errorf("requests: %q", m.asked)
			}
		})
	}
}

func TestARefusalNamesWhatIsMissing(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	c := New(m.dir)
	m.nova[actionPath] = reply{403, "{}"}
	expectFailure(t, c.SwitchOff(t.Context(), ref), true, "os_compute_api:servers:stop")
	expectFailure(t, c.SwitchOn(t.Context(), ref), true, "os_compute_api:servers:start")
	expectFailure(t, c.SwitchOn(t.Context(), ref), true, "fencing: true")
	m.nova[actionPath] = reply{401, "{}"}
	expectFailure(t, c.SwitchOff(t.Context(), ref), true, "access rules needs one for POST /v2.1/servers/*/action")
}

func TestARequestThatWasNeverSentIsRefused(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	expectFailure(t, New(m.dir).SwitchOff(t.Context(), cloud.Ref{ProviderID: "openstack:///worker-1"}), true, "is not like")
	expectFailure(t, New(m.dir).SwitchOff(t.Context(), cloud.Ref{ProviderID: ref.ProviderID, Region: "two"}), true, "no compute endpoint")
	expectFailure(t, New(t.TempDir()).SwitchOff(t.Context(), ref), true, "there is no clouds.yaml")
	for problem, answer := range map[string]reply{"Keystone answered 401": {401, password}, "Keystone answered 503": {503, ""}} {
		m.keystone = answer
		expectFailure(t, New(m.dir).SwitchOff(t.Context(), ref), true, problem)
	}
	m.keystone = reply{}

	nova := httptest.NewTLSServer(http.NotFoundHandler())
	m.catalog = strings.Replace(m.catalog, m.URL, nova.URL, 1)
	expectFailure(t, New(m.dir).SwitchOff(t.Context(), ref), true, "certificate")
	nova.Close()
	expectFailure(t, New(m.dir).SwitchOff(t.Context(), ref), true, "connection refused")
	if len(m.asked) != 0 {
		t.Errorf("requests: %q", m.asked)
	}
}

func TestGivingUpOnASentRequestIsNoRefusal(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m := newMock(t, func(next http.Handler) *httptest.Server {
		return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if !strings.HasSuffix(r.URL.Path, actionPath) {
				next.ServeHTTP(w, r)
				return
			}
			_, _ = io.Copy(io.Discard, r.Body)
			cancel()
			<-r.Context().Done()
		}))
	})
	expectFailure(t, New(m.dir).SwitchOff(ctx, ref), false, "context canceled")
}
