package openstack

import (
	"context"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	"github.com/machineguard/machineguard/internal/cloud"
)

func TestServersThatCanComeBackExist(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	r := New(m.dir)
	for _, status := range []string{"ACTIVE", "BUILD", "SHUTOFF", "PAUSED", "SUSPENDED", "SHELVED_OFFLOADED", "SOFT_DELETED", "RESCUE", "SOMETHING_NEW"} {
		m.nova[""] = server(status)
		got := expect(t, r, ref, cloud.Exists, "")
		if !strings.HasPrefix(got.Detail, "Nova says the server is "+status) || got.Fault != "" || got.Ending {
			t.Errorf("%s: %+v", status, got)
		}
	}
	m.nova[""] = server(`ACTIVE", "OS-EXT-STS:task_state": "deleting`)
	if got := expect(t, r, ref, cloud.Exists, ""); !got.Ending {
		t.Errorf("being deleted: %+v", got)
	}
	m.nova[""] = server("ERROR")
	if got := expect(t, r, ref, cloud.Errored, ""); got.Fault != "No valid host was found." {
		t.Errorf("fault %q", got.Fault)
	}
}

func TestOnlyTheComputeHostProvesADeletion(t *testing.T) {
	const twoDeletes = `{"instanceActions": [{"action": "delete", "request_id": "req-2"}, {"action": "delete", "request_id": "req-1"}]}`
	const noDelete = `{"instanceActions": [{"action": "create", "request_id": "req-0"}]}`
	deleted := func(event, result string, first reply) map[string]reply {
		return map[string]reply{
			"":                     first,
			actionsPath:            {200, twoDeletes},
			actionsPath + "/req-2": {200, `{"instanceAction": {"events": []}}`},
			actionsPath + "/req-1": {200, `{"instanceAction": {"events": [{"event": "` + event + `", "result": ` + result + `}]}}`},
		}
	}
	const terminate = "compute_terminate_instance"
	for name, c := range map[string]struct {
		nova    map[string]reply
		state   cloud.InstanceState
		problem string
	}{
		"completed":            {deleted(terminate, `"Success"`, missing), cloud.Deleted, ""},
		"briefly DELETED":      {deleted(terminate, `"Success"`, server("DELETED")), cloud.Deleted, ""},
		"DELETED, unfinished":  {deleted(terminate, `null`, server("DELETED")), cloud.Unproven, ""},
		"failed on the host":   {deleted(terminate, `"Error"`, missing), cloud.Unproven, ""},
		"soft":                 {deleted("compute_soft_delete_instance", `"Success"`, missing), cloud.Unproven, ""},
		"record only":          {map[string]reply{actionsPath: {200, noDelete}}, cloud.Unproven, ""},
		"another project":      {nil, cloud.NotFound, ""},
		"a proxy's 404":        {map[string]reply{"": {404, "not found"}}, "", "Nova answered 404"},
		"a wrong path's 404":   {map[string]reply{"": {404, `{"message": "no such resource"}`}}, "", "Nova answered 404"},
		"actions forbidden":    {map[string]reply{actionsPath: {403, "{}"}}, "", "Nova answered 403"},
		"actions of no shape":  {map[string]reply{actionsPath: {200, "{}"}}, "", "no list of actions"},
		"broken cell":          {map[string]reply{"": {500, "{}"}}, "", "Nova answered 500"},
		"partial record":       {map[string]reply{"": server("UNKNOWN")}, "", "does not know"},
		"microversion refused": {map[string]reply{"": {406, "{}"}}, "", "Nova answered 406"},
		"another server":       {map[string]reply{"": {200, `{"server": {"id": "x", "status": "ERROR"}}`}}, "", "not about this server"},
		"a login page":         {map[string]reply{"": {200, "<html>"}}, "", "asking Nova"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t, httptest.NewServer)
			m.nova = c.nova
			got := expect(t, New(m.dir), ref, c.state, c.problem)
			if underWay := name == "DELETED, unfinished"; c.state == cloud.Unproven && got.Ending != underWay {
				t.Errorf("Ending is %t", got.Ending)
			}
		})
	}
}

func TestMalformedProviderIDsAreNotSent(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	for _, id := range []string{"", "openstack:///", "openstack:///worker-1", "openstack:///detail", ref.ProviderID + "/action", "aws:///a/" + serverID} {
		expect(t, New(m.dir), cloud.Ref{ProviderID: id}, "", "is not like openstack:///<uuid>")
	}
	if len(m.logins) != 0 {
		t.Errorf("%d logins", len(m.logins))
	}
}

func TestOneLoginServesAllUntilItIsRevoked(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	r := New(m.dir)
	for logins := 1; logins <= 2; logins++ {
		var wg sync.WaitGroup
		for range 8 {
			wg.Go(func() { expect(t, r, ref, cloud.Exists, "") })
		}
		wg.Wait()
		if len(m.logins) != logins {
			t.Fatalf("%d logins, want %d", len(m.logins), logins)
		}
		m.token = "revoked"
	}
	m.nova[""] = reply{401, "{}"}
	expect(t, r, ref, "", "Nova answered 401")
	if len(m.logins) != 3 {
		t.Errorf("%d logins, want 3", len(m.logins))
	}
}

func TestARefusedPasswordIsNotRepeatedUntilItChanges(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	r := New(m.dir)
	m.keystone = reply{401, password}
	for range 3 {
		expect(t, r, ref, "", "Keystone answered 401")
	}
	m.keystone = reply{}
	m.write(t, fileClouds, m.clouds("username: u, password: rotated, project_name: p", ""))
	expect(t, r, ref, cloud.Exists, "")
	if len(m.logins) != 2 || !strings.Contains(m.logins[1], "rotated") {
		t.Errorf("logins: %q", m.logins)
	}
}

func TestKeystoneTroubleIsNeverAnAnswer(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	r := New(m.dir)
	for problem, answer := range map[string]reply{"answered 404": missing, "answered 400": {400, password}, "answered 503": {503, ""}} {
		m.keystone = answer
		expect(t, r, ref, "", "Keystone "+problem)
	}
	m.keystone = reply{}
	expect(t, r, ref, cloud.Exists, "")
}

func TestThrottlingIsWaitedOut(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	m.once = &reply{429, ""}
	expect(t, New(m.dir), ref, cloud.Exists, "")
}

func TestTheCallerCanGiveUp(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	m := newMock(t, func(next http.Handler) *httptest.Server {
		return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				next.ServeHTTP(w, r)
				return
			}
			cancel()
			<-r.Context().Done()
		}))
	})
	if _, err := New(m.dir).Lookup(ctx, ref); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestEndpointChoice(t *testing.T) {
	t.Setenv("OS_REGION_NAME", "one")
	t.Setenv("OS_INTERFACE", "admin")
	for name, c := range map[string]struct {
		settings string
		ref      cloud.Ref
		state    cloud.InstanceState
		problem  string
	}{
		"named, without a version": {"region_name: two", ref, cloud.NotFound, ""},
		"the Machine's":            {"", cloud.Ref{ProviderID: ref.ProviderID, Region: "two"}, cloud.NotFound, ""},
		"the providerID's":         {"", cloud.Ref{ProviderID: "openstack://two/" + serverID}, cloud.NotFound, ""},
		"the only internal one":    {"interface: internalURL", ref, cloud.NotFound, ""},
		"ambiguous":                {"", ref, "", "needs region_name: the catalog has one, two"},
		"unknown":                  {"region_name: four", ref, "", `no compute endpoint in region "four"`},
		"unknown interface":        {"endpoint_type: admin", ref, "", `with interface "admin"`},
		"not the Machine's":        {"region_name: two", cloud.Ref{ProviderID: ref.ProviderID, Region: "one"}, "", `is in region "one", but clouds.yaml names "two"`},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t, httptest.NewServer)
			m.nova = nil
			m.catalog = m.endpoint("one", "public", "/wrong/v2.1") + "," + m.endpoint("two", "public", "/") + "," + m.endpoint("three", "internal", "/v2.1/")
			m.write(t, fileClouds, m.clouds("username: u, password: x, project_name: p", c.settings))
			expect(t, New(m.dir), c.ref, c.state, c.problem)
		})
	}
}

func TestCertificates(t *testing.T) {
	m := newMock(t, httptest.NewTLSServer)
	r := New(m.dir)
	const auth = "username: u, password: x, project_name: p"
	// The paths that OpenShift writes do not exist in our pod.
	m.write(t, fileClouds, m.clouds(auth, "cacert: /absent/ca-bundle.pem, cert: /absent/c, key: /absent/k"))
	m.write(t, fileCA, "")
	expect(t, r, ref, "", "certificate")
	m.write(t, fileCA, "junk")
	expect(t, r, ref, "", "cacert holds no PEM certificate")
	m.write(t, fileCA, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: m.Certificate().Raw})))
	expect(t, r, ref, cloud.Exists, "")
	m.write(t, fileCA, "")
	m.write(t, fileClouds, m.clouds(auth, "verify: false"))
	expect(t, r, ref, cloud.Exists, "")
}

func TestLoginRequests(t *testing.T) {
	for auth, want := range map[string]string{
		"username: u, password: 0123, project_name: p, user_domain_name: A, project_domain_id: b":      `{"methods":["password"],"password":{"user":{"domain":{"name":"A"},"name":"u","password":"0123"}}},"scope":{"project":{"domain":{"id":"b"},"name":"p"}}`,
		"username: u, password: x, project_name: p, project_id: i, user_domain_name: A, domain_id: d":  `{"methods":["password"],"password":{"user":{"domain":{"name":"A"},"name":"u","password":"x"}}},"scope":{"project":{"id":"i"}}`,
		"username: u, user_id: i, password: x, project_name: p, user_domain_name: A":                   `{"methods":["password"],"password":{"user":{"id":"i","password":"x"}}},"scope":{"project":{"domain":{"name":"A"},"name":"p"}}`,
		"application_credential_id: i, application_credential_secret: s, project_name: p":              `{"application_credential":{"id":"i","secret":"s"},"methods":["application_credential"]}`,
		"application_credential_name: n, application_credential_secret: s, username: u, domain_id: d ": `{"application_credential":{"name":"n","secret":"s","user":{"domain":{"id":"d"},"name":"u"}},"methods":["application_credential"]}`,
	} {
		m := newMock(t, httptest.NewServer)
		m.write(t, fileClouds, strings.NewReplacer("openstack:", "only:", "/identity", "/identity/v3/").Replace(m.clouds(auth, "")))
		expect(t, New(m.dir), ref, cloud.Exists, "")
		if want = `{"auth":{"identity":` + want + `}}`; len(m.logins) != 1 || m.logins[0] != want {
			t.Errorf("%s:\n got %s\nwant %s", auth, m.logins, want)
		}
	}
}

func TestBrokenCredentials(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	expect(t, New(m.dir+"/absent"), ref, "", "there is no clouds.yaml")
	for file, problem := range map[string]string{
		"":                                      "lists no clouds",
		"clouds: {openstack: {}}":               "has no auth section",
		"clouds: {a: {}, b: {}}":                "several clouds (a, b)",
		"clouds:\n  a: {auth: s3cr3t}":          "cannot be parsed (line 2)",
		m.clouds("password: *s3cr3t", ""):       "cannot be parsed",
		m.clouds("token: s3cr3t", ""):           "needs a username and password",
		m.clouds("user_id: u, password: x", ""): "needs project_id or project_name",
		m.clouds("application_credential_secret: s3cr3t", ""):                                           "needs application_credential_id",
		strings.Replace(m.clouds("user_id: u, password: x, project_id: p", ""), "//", "//u:s3cr3t@", 1): "auth_url in clouds.yaml must be",
	} {
		m.write(t, fileClouds, file)
		expect(t, New(m.dir), ref, "", problem)
	}
}
