package aws

import (
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/connect"
)

func TestOnlyTerminatedIsProof(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	r := New(m.dir)
	for _, state := range []string{"pending", "running", "stopping", "stopped", "shutting-down"} {
		m.replies = []reply{described(instanceID, state)}
		if got := expect(t, r, ref, cloud.Exists, ""); got.Detail != "EC2 says the instance is "+state || got.Fault != "" || got.Ending != (state == "shutting-down") {
			t.Errorf("%s: %+v", state, got)
		}
	}
	m.replies = []reply{described(instanceID, "terminated")}
	if got := expect(t, r, ref, cloud.Deleted, ""); got.Fault != "Server.SpotInstanceTermination" {
		t.Errorf("fault %q", got.Fault)
	}
	m.replies = []reply{refusal(400, "InvalidInstanceID.NotFound"), {200, "<DescribeInstancesResponse><reservationSet/></DescribeInstancesResponse>"}}
	expect(t, r, ref, cloud.NotFound, "")
	expect(t, r, ref, cloud.NotFound, "")
	for answer, problem := range map[reply]string{
		described("i-0000000000000000f", "terminated"): "not about this instance",
		{200, "<html><body>Log in</body></html>"}:      "not about this instance",
		{200, ""}:                             "not about this instance",
		{404, "no such page"}:                 "EC2 answered 404 Not Found",
		refusal(401, "AuthFailure"):           "EC2 answered 401 AuthFailure",
		refusal(403, "UnauthorizedOperation"): "EC2 answered 403 UnauthorizedOperation",
		refusal(500, "InternalError"):         "EC2 answered 500 InternalError",
	} {
		m.replies = []reply{answer}
		expect(t, r, ref, "", problem)
	}
}

func TestThrottlingIsWaitedOut(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	for _, answer := range []reply{refusal(503, "RequestLimitExceeded"), {429, ""}} {
		m.replies = []reply{answer}
		expect(t, New(m.dir), ref, cloud.Exists, "")
	}
}

func TestRegions(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	r := New(m.dir)
	for zone, want := range map[string]string{
		"us-east-1a": "us-east-1", "us-gov-west-1b": "us-gov-west-1", "us-west-2-lax-1a": "us-west-2",
		"eusc-de-east-1a": "eusc-de-east-1", "": "eu-west-3", "zone-a": "eu-west-3",
	} {
		expect(t, r, cloud.Ref{ProviderID: "aws:///" + zone + "/" + instanceID, Region: "eu-west-3"}, cloud.Exists, "")
		m.expectSigned(t, "/"+want+"/ec2/")
	}
	zoneless := cloud.Ref{ProviderID: "aws:///" + instanceID, Region: "not a region"}
	expect(t, r, zoneless, "", "set AWS_REGION")
	m.write(t, fileCredentials, staticKeys+"region = sa-east-1")
	expect(t, r, zoneless, cloud.Exists, "")
	m.expectSigned(t, "/sa-east-1/ec2/")
	// An empty id would describe every instance.
	for _, id := range []string{"", "aws:///us-east-1a/", "aws:///us-east-1a/worker", "openstack:///" + instanceID} {
		expect(t, r, cloud.Ref{ProviderID: id}, "", "is not like aws:///")
	}
}

func TestRotatedKeysAreUsedAndTheFileWins(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	r := New(m.dir)
	expect(t, r, ref, cloud.Exists, "")
	m.expectSigned(t, "=PLAINKEY/")
	m.write(t, fileCredentials, strings.ReplaceAll(staticKeys, "\n", "\r\n"))
	expect(t, r, ref, cloud.Exists, "")
	m.expectSigned(t, "=FILEKEY/")
}

func TestWebIdentity(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	r := New(m.dir)
	file := "[default]\nsts_regional_endpoints = regional\nweb_identity_token_file = " + m.dir + "/token\nrole_arn = "
	m.write(t, fileCredentials, file+"reader")
	expect(t, r, ref, "", m.dir+"/token")
	m.write(t, "token", "first")
	expect(t, r, ref, cloud.Exists, "")
	m.write(t, "token", "second")
	expect(t, r, ref, cloud.Exists, "")
	m.expectSigned(t, "=SESSION1/")

	m.replies = []reply{refusal(401, "AuthFailure")}
	expect(t, r, ref, cloud.Exists, "")
	m.expectSigned(t, "=SESSION2/")
	m.replies = []reply{refusal(401, "AuthFailure"), refusal(401, "AuthFailure")}
	expect(t, r, ref, "", "AuthFailure")
	if got := strings.Join(m.tokens, " "); got != "first second second" {
		t.Errorf("tokens sent: %s", got)
	}
	m.write(t, fileCredentials, file+"other")
	expect(t, r, ref, "", "STS answered 403 AccessDenied")
}

func TestNothingButTheSecretSuppliesCredentials(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	t.Setenv("AWS_ACCESS_KEY_ID", "AMBIENT")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "ambient")
	expect(t, New(t.TempDir()), ref, "", "there is neither a credentials file")
	marker := filepath.Join(m.dir, "ran")
	for file, problem := range map[string]string{
		"[default]\ncredential_process = touch " + marker:                       "credential_process is not supported",
		"[default]\nrole_arn = reader\ncredential_source = Ec2InstanceMetadata": "credential_source is not supported",
		staticKeys + "role_arn = reader":                                        "go together",
		strings.Replace(staticKeys, "default", "other", 1):                      "under [default]",
		"[default]\n" + secretKey:                                               "is not an ini file",
	} {
		m.write(t, fileCredentials, file)
		expect(t, New(m.dir), ref, "", problem)
	}
	if _, err := os.Stat(marker); err == nil || m.signed != "" {
		t.Errorf("a program ran (%v) or EC2 was asked (%q)", err == nil, m.signed)
	}
}

func TestCertificates(t *testing.T) {
	m := newMock(t, httptest.NewTLSServer)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: m.Certificate().Raw}))
	expect(t, New(m.dir), ref, "", "certificate")
	t.Setenv("AWS_CA_BUNDLE", filepath.Join(m.dir, "elsewhere.pem"))
	r := New(m.dir)
	expect(t, r, ref, "", "does not exist")
	m.write(t, "elsewhere.pem", ca)
	expect(t, r, ref, cloud.Exists, "")
	t.Setenv("AWS_CA_BUNDLE", "")
	m.write(t, fileCABundle, ca)
	expect(t, New(m.dir), ref, cloud.Exists, "")
}

func TestEndpointPrecedence(t *testing.T) {
	clearEnv(t)
	const base = "http://127.0.0.1/"
	file := staticKeys + "endpoint_url = " + base + "profile\nservices = own\n\n[services own]\nec2 =\n  endpoint_url = " + base + "listed\n"
	check := func(ec2, sts string) {
		t.Helper()
		if p, err := parseProfile(connect.Secret{fileCredentials: file}); err != nil || p.ec2URL != base+ec2 || p.stsURL != base+sts {
			t.Errorf("got %q and %q, %v; want %s and %s", p.ec2URL, p.stsURL, err, ec2, sts)
		}
	}
	check("listed", "profile")
	t.Setenv("AWS_ENDPOINT_URL", base+"all")
	check("all", "all")
	t.Setenv("AWS_ENDPOINT_URL_STS", base+"sts")
	check("all", "sts")
	t.Setenv("AWS_ENDPOINT_URL_EC2", "127.0.0.1")
	if _, err := parseProfile(connect.Secret{fileCredentials: file}); err == nil {
		t.Error("an endpoint without a scheme passed")
	}
}
