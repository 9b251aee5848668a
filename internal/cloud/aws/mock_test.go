package aws

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/cloud"
)

const (
	instanceID = "i-0123456789abcdef0"
	secretKey  = "s3cr3t"
	staticKeys = "[default]\naws_access_key_id = FILEKEY\naws_secret_access_key = " + secretKey + "\n"
)

var ref = cloud.Ref{ProviderID: "aws:///us-east-1a/" + instanceID}

type reply struct {
	status int
	body   string
}

// hangUp breaks the connection after the request has been read.
var hangUp = reply{status: -1}

func described(id, state string) reply {
	return describedWith(id, state, "<stateReason><message>Server.SpotInstanceTermination</message></stateReason>")
}

func describedWith(id, state, fields string) reply {
	return reply{200, `<DescribeInstancesResponse><reservationSet><item><instancesSet><item><instanceId>` + id + `</instanceId>
		<instanceState><name>` + state + `</name></instanceState>` + fields + `
		</item></instancesSet></item></reservationSet></DescribeInstancesResponse>`}
}

func refusal(status int, code string) reply {
	return reply{status, `<Response><Errors><Error><Code>` + code + `</Code><Message>` + secretKey + `</Message></Error></Errors></Response>`}
}

// mock plays EC2 and STS, and fails the test if it is asked as the metadata service.
type mock struct {
	*httptest.Server
	dir string
	// replies are EC2's next ones; after them the instance is running.
	replies []reply
	// signed is the last request's Authorization header.
	signed string
	tokens []string
	// asked holds the requests to EC2.
	asked []url.Values
}

func clearEnv(t *testing.T) {
	for _, name := range []string{"AWS_REGION", "AWS_CA_BUNDLE", "AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_EC2", "AWS_ENDPOINT_URL_STS"} {
		t.Setenv(name, "")
	}
}

func newMock(t *testing.T, start func(http.Handler) *httptest.Server) *mock {
	m := &mock{dir: t.TempDir()}
	m.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer := described(instanceID, "running")
		switch r.FormValue("Action") {
		case "AssumeRoleWithWebIdentity":
			m.tokens = append(m.tokens, r.FormValue("WebIdentityToken"))
			answer.body = fmt.Sprintf(`<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
				<AccessKeyId>SESSION%d</AccessKeyId>
				<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
				</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`, len(m.tokens))
			if r.FormValue("RoleArn") != "reader" {
				answer = reply{403, `<ErrorResponse><Error><Code>AccessDenied</Code><Message>` + secretKey + `</Message></Error></ErrorResponse>`}
			}
		case "DescribeInstances", "DescribeInstanceTypes", "StopInstances", "StartInstances":
			m.asked = append(m.asked, r.Form)
			m.signed = r.Header.Get("Authorization")
			if len(m.replies) > 0 {
				answer, m.replies = m.replies[0], m.replies[1:]
			}
		default:
			t.Errorf("unexpected request: %s %s", r.Method, r.URL)
		}
		if answer == hangUp {
			panic(http.ErrAbortHandler)
		}
		w.Header().Set("Location", r.URL.Path)
		w.WriteHeader(answer.status)
		_, _ = io.WriteString(w, answer.body)
	}))
	t.Cleanup(m.Close)
	clearEnv(t)
	t.Setenv("AWS_ENDPOINT_URL", m.URL)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", m.URL)
	m.write(t, fileKeyID, "PLAINKEY\n")
	m.write(t, fileSecretKey, secretKey)
	return m
}

func (m *mock) write(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(m.dir, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (m *mock) expectSigned(t *testing.T, part string) {
	t.Helper()
	if !strings.Contains(m.signed, part) {
		t.Errorf("signed %q, want %q", m.signed, part)
	}
}

// expect checks a lookup's state, or else a part of its error.
func expect(t *testing.T, r cloud.Reader, ref cloud.Ref, state cloud.InstanceState, problem string) cloud.Instance {
	t.Helper()
	got, err := r.Lookup(t.Context(), ref)
	if got.State != state || (err == nil) != (problem == "") || err != nil && !strings.Contains(err.Error(), problem) {
		t.Errorf("got %+v, %v; want %q, %q", got, err, state, problem)
	}
	if err != nil && strings.Contains(err.Error(), secretKey) {
		t.Errorf("the error holds the secret: %v", err)
	}
	return got
}
