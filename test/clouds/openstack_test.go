//go:build clouds

package clouds

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	sdk "github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/openstack"
	"github.com/machineguard/machineguard/test/sandbox"
)

// None of these tests is parallel, so the outages among them are over before the clusters start.

func cloudOf(t *testing.T, clouds string) cloud.Cloud {
	return openstack.New(writeSecret(t, t.TempDir(), "clouds.yaml", clouds))
}

func identityOf(t *testing.T, n *nova) *gophercloud.ServiceClient {
	client, err := sdk.NewIdentityV3(n.client.ProviderClient, gophercloud.EndpointOpts{})
	sandbox.Must(t, err)
	return client
}

func TestNovaRunningStoppedDeleted(t *testing.T) {
	demo, r := loginAs(t, "demo"), cloudOf(t, cloudsYAML("demo"))
	id := demo.boot(t, "life")
	expect(t, r, id, cloud.Exists, "ACTIVE")
	sandbox.Must(t, servers.Stop(t.Context(), demo.client, serverID(id)).ExtractErr())
	await(t, r, id, cloud.Exists, "SHUTOFF")
	sandbox.Must(t, demo.Delete(t.Context(), id))
	await(t, r, id, cloud.Deleted, "the compute host deleted the server")
}

func TestNovaNoValidHost(t *testing.T) {
	demo := loginAs(t, "demo")
	demo.tooBig.Store("big", true)
	if got := expect(t, cloudOf(t, cloudsYAML("demo")), demo.boot(t, "big"), cloud.Errored, "ERROR"); got.Fault != "No valid host was found." {
		t.Errorf("the fault is %q", got.Fault)
	}
}

func TestNovaAnotherProjectsServer(t *testing.T) {
	demo := loginAs(t, "demo")
	id := demo.boot(t, "foreign")
	dir := writeSecret(t, t.TempDir(), "clouds.yaml", cloudsYAML("other"))
	r := openstack.New(dir)
	expect(t, r, id, cloud.NotFound, "no such server")
	sandbox.Must(t, demo.Delete(t.Context(), id))
	expect(t, r, id, cloud.NotFound, "no such server")

	writeSecret(t, dir, "clouds.yaml", cloudsYAML("demo"))
	await(t, r, id, cloud.Deleted, "deleted")
	expect(t, r, novaPrefix+"00000000-0000-4000-8000-000000000000", cloud.NotFound, "no such server")
}

func TestNovaRevokedToken(t *testing.T) {
	// A proxy in front of Keystone shows which tokens the Reader is given.
	target, err := url.Parse(strings.TrimSuffix(keystoneURL, "/v3"))
	sandbox.Must(t, err)
	issued := make(chan string, 10)
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(reply *http.Response) error {
		issued <- reply.Header.Get("X-Subject-Token")
		return nil
	}
	front := httptest.NewServer(proxy)
	defer front.Close()

	demo, r := loginAs(t, "demo"), cloudOf(t, strings.Replace(cloudsYAML("demo"), keystoneURL, front.URL, 1))
	id := demo.boot(t, "revoked")
	for range 2 {
		expect(t, r, id, cloud.Exists, "ACTIVE")
		expect(t, r, id, cloud.Exists, "ACTIVE")
		if len(issued) != 1 {
			t.Fatalf("%d logins for two lookups, want 1", len(issued))
		}
		sandbox.Must(t, tokens.Revoke(t.Context(), identityOf(t, demo), <-issued).Err)
	}
}

// delegate makes an application credential, and connects with it.
func (n *nova) delegate(t *testing.T, options applicationcredentials.CreateOpts) cloud.Cloud {
	t.Helper()
	user, err := n.client.GetAuthResult().(tokens.CreateResult).ExtractUser()
	sandbox.Must(t, err)
	credential, err := applicationcredentials.Create(t.Context(), identityOf(t, n), user.ID, options).Extract()
	sandbox.Must(t, err)
	return cloudOf(t, fmt.Sprintf("clouds: {openstack: {auth_type: v3applicationcredential, auth: "+
		"{auth_url: %q, application_credential_id: %q, application_credential_secret: %q}}}", keystoneURL, credential.ID, credential.Secret))
}

func TestNovaApplicationCredential(t *testing.T) {
	demo := loginAs(t, "demo")
	r := demo.delegate(t, applicationcredentials.CreateOpts{Name: "guard"})
	id := demo.boot(t, "application")
	expect(t, r, id, cloud.Exists, "ACTIVE")
	sandbox.Must(t, demo.Delete(t.Context(), id))
	await(t, r, id, cloud.Deleted, "deleted")
}

func TestNovaWrongRegionOrPassword(t *testing.T) {
	id := loginAs(t, "demo").boot(t, "unreached")
	elsewhere := cloudOf(t, strings.Replace(cloudsYAML("demo"), "RegionOne", "RegionTwo", 1))
	expectError(t, elsewhere, id, `no compute endpoint in region "RegionTwo", only in RegionOne`)
	expectError(t, cloudOf(t, strings.Replace(cloudsYAML("demo"), password, password+"x", 1)), id, "Keystone answered 401")
}

func TestNovaKeystoneDown(t *testing.T) {
	id := loginAs(t, "demo").boot(t, "outage")
	loggedIn, fresh := cloudOf(t, cloudsYAML("demo")), cloudOf(t, cloudsYAML("demo"))
	expect(t, loggedIn, id, cloud.Exists, "ACTIVE")

	stack(t, "kill-keystone")
	defer stack(t, "start-keystone")
	expectError(t, loggedIn, id, "Nova")
	expectError(t, fresh, id, "asking Keystone")

	stack(t, "start-keystone")
	await(t, loggedIn, id, cloud.Exists, "ACTIVE")
	await(t, fresh, id, cloud.Exists, "ACTIVE")
}
