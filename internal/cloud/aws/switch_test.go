package aws

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/cloud"
)

func changed(id string) reply {
	return reply{200, `<Response><instancesSet><item><instanceId>` + id + `</instanceId></item></instancesSet></Response>`}
}

func expectFailure(t *testing.T, err error, refused bool, problem string) {
	t.Helper()
	if err == nil || errors.Is(err, cloud.ErrRefused) != refused || !strings.Contains(err.Error(), problem) {
		t.Fatalf("got %v; want %q, refused: %t", err, problem, refused)
	}
	if strings.Contains(err.Error(), secretKey) {
		t.Errorf("the error holds the secret: %v", err)
	}
}

func TestOffIsHardAndOnIsPlain(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	m.replies = []reply{changed(instanceID), changed(instanceID)}
	c := New(m.dir)
	if err := errors.Join(c.SwitchOff(t.Context(), ref), c.SwitchOn(t.Context(), ref)); err != nil || len(m.asked) != 2 {
		t.Fatalf("error %v, requests %v", err, m.asked)
	}
	for i, want := range []string{
		"Action=StopInstances&Force=true&InstanceId.1=" + instanceID + "&SkipOsShutdown=true",
		"Action=StartInstances&InstanceId.1=" + instanceID,
	} {
		m.asked[i].Del("Version")
		if got := m.asked[i].Encode(); got != want {
			t.Errorf("sent %s, want %s", got, want)
		}
	}
}

func TestOnlyADefiniteNoIsARefusal(t *testing.T) {
	for name, c := range map[string]struct {
		answer  reply
		refused bool
		problem string
	}{
		"forbidden":         {refusal(403, "UnauthorizedOperation"), true, "the fencing component (chart value fencing: true) grants"},
		"wrong keys":        {refusal(401, "AuthFailure"), true, "EC2 answered 401 AuthFailure"},
		"unknown instance":  {refusal(400, "InvalidInstanceID.NotFound"), true, "InvalidInstanceID.NotFound"},
		"wrong state":       {refusal(400, "IncorrectInstanceState"), true, "IncorrectInstanceState"},
		"protected":         {refusal(400, "OperationNotPermitted"), true, "stop protection"},
		"throttled":         {refusal(503, "RequestLimitExceeded"), true, "EC2 is limiting our requests"},
		"a proxy's timeout": {reply{408, ""}, false, "EC2 answered 408"},
		"internal error":    {refusal(500, "InternalError"), false, "EC2 answered 500 InternalError"},
		"no capacity":       {refusal(500, "InsufficientInstanceCapacity"), false, "InsufficientInstanceCapacity"},
		"unavailable":       {refusal(503, "Unavailable"), false, "EC2 answered 503 Unavailable"},
		"a login page":      {reply{200, "<html><body>Log in</body></html>"}, false, "not about this instance"},
		"another instance":  {changed("i-0000000000000000f"), false, "not about this instance"},
		"see other":         {reply{303, ""}, false, "EC2 answered 303"},
		"send it again":     {reply{307, ""}, false, "EC2 answered 307"},
		"broken connection": {hangUp, false, "asking EC2"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t, httptest.NewServer)
			m.replies = []reply{c.answer, c.answer}
			expectFailure(t, New(m.dir).SwitchOff(t.Context(), ref), c.refused, c.problem)
			expectFailure(t, New(m.dir).SwitchOn(t.Context(), ref), c.refused, c.problem)
			m.Close()
			if len(m.asked) != 2 {
				t.Errorf("requests: %v", m.asked)
			}
		})
	}
}

func TestARefusalNamesThePermission(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	m.replies = []reply{refusal(403, "UnauthorizedOperation"), refusal(403, "UnauthorizedOperation")}
	expectFailure(t, New(m.dir).SwitchOff(t.Context(), ref), true, "lack the permission ec2:StopInstances")
	expectFailure(t, New(m.dir).SwitchOn(t.Context(), ref), true, "lack the permission ec2:StartInstances")
}

func TestARefusedSessionIsRenewedOnce(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	m.write(t, "token", "projected")
	m.write(t, fileCredentials, "[default]\nweb_identity_token_file = "+m.dir+"/token\nrole_arn = reader")
	c := New(m.dir)
	expired := refusal(400, "RequestExpired")
	m.replies = []reply{expired, changed(instanceID), expired, expired}
	if err := c.SwitchOff(t.Context(), ref); err != nil {
		t.Error(err)
	}
	m.expectSigned(t, "=SESSION2/")
	expectFailure(t, c.SwitchOn(t.Context(), ref), true, "RequestExpired")
	if len(m.asked) != 4 {
		t.Errorf("requests: %v", m.asked)
	}
}

func TestARequestThatWasNeverSentIsRefused(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	expectFailure(t, New(m.dir).SwitchOff(t.Context(), cloud.Ref{ProviderID: "aws:///us-east-1a/"}), true, "is not like")
	expectFailure(t, New(t.TempDir()).SwitchOff(t.Context(), ref), true, "there is neither a credentials file")
	m.write(t, "token", "projected")
	m.write(t, fileCredentials, "[default]\nweb_identity_token_file = "+m.dir+"/token\nrole_arn = other")
	expectFailure(t, New(m.dir).SwitchOff(t.Context(), ref), true, "STS answered 403")
	m.write(t, fileCredentials, staticKeys)
	m.Close()
	expectFailure(t, New(m.dir).SwitchOff(t.Context(), ref), true, "connection refused")
	if len(m.asked) != 0 {
		t.Errorf("requests: %v", m.asked)
	}
}

func TestGivingUpOnASentRequestIsNoRefusal(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m := newMock(t, func(http.Handler) *httptest.Server {
		return httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			cancel()
			<-r.Context().Done()
		}))
	})
	expectFailure(t, New(m.dir).SwitchOff(ctx, ref), false, "context canceled")
}
