//go:build clouds

package clouds

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"

	"github.com/machineguard/machineguard/test/sandbox"
)

const novaPrefix = "openstack:///"

// nova is a sandbox.Cloud that treats real Nova as the OpenStack provider does.
type nova struct {
	client *gophercloud.ServiceClient
	// tooBig holds the pools whose next server fits on no host.
	tooBig sync.Map
}

// loginAs takes "admin", "demo" or "other": each is a user and a project.
func loginAs(t *testing.T, user string) *nova {
	t.Helper()
	provider, err := openstack.AuthenticatedClient(t.Context(), gophercloud.AuthOptions{
		IdentityEndpoint: keystoneURL, Username: user, Password: password, TenantName: user, DomainID: "default",
	})
	sandbox.Must(t, err)
	client, err := openstack.NewComputeV2(provider, gophercloud.EndpointOpts{})
	sandbox.Must(t, err)
	client.Microversion = "2.60"
	return &nova{client: client}
}

// cloudsYAML is what the credentials operator writes, down to the CA path that our pod lacks.
func cloudsYAML(user string) string {
	return fmt.Sprintf(`clouds:
  openstack:
    auth:
      auth_url: %s
      password: %q
      project_name: %s
      user_domain_name: Default
      username: %[3]s
    cacert: /etc/kubernetes/static-pod-resources/configmaps/cloud-config/ca-bundle.pem
    identity_api_version: 3
    region_name: RegionOne
    verify: true
`, keystoneURL, password, user)
}

func serverID(providerID string) string { return strings.TrimPrefix(providerID, novaPrefix) }

func (n *nova) Create(ctx context.Context, spec sandbox.InstanceSpec) (instance sandbox.Instance, err error) {
	flavor := os.Getenv("TEST_FLAVOR_ID")
	if _, big := n.tooBig.LoadAndDelete(spec.Pool); big {
		flavor = os.Getenv("TEST_UNSCHEDULABLE_FLAVOR_ID")
	}
	options := servers.CreateOpts{Name: spec.Name, FlavorRef: flavor, ImageRef: os.Getenv("TEST_IMAGE_ID"), Networks: "none"}
	server, err := servers.Create(ctx, n.client, options, nil).Extract()
	if err != nil {
		return instance, err
	}
	err = sandbox.Until(ctx, "the server to be built", func() (err error) {
		if instance, err = n.Get(ctx, novaPrefix+server.ID); instance.State == "BUILD" {
			return errors.New("it is still building")
		}
		return err
	})
	return instance, err
}

// Get takes any 404 for "gone", as the provider does.
func (n *nova) Get(ctx context.Context, providerID string) (sandbox.Instance, error) {
	server, err := servers.Get(ctx, n.client, serverID(providerID)).Extract()
	if err != nil {
		return sandbox.Instance{}, gone(err)
	}
	return sandbox.Instance{ProviderID: providerID, State: server.Status, Region: sandbox.OpenStackRegion}, nil
}

func (n *nova) Delete(ctx context.Context, providerID string) error {
	if err := servers.Delete(ctx, n.client, serverID(providerID)).ExtractErr(); err != nil {
		return gone(err)
	}
	return sandbox.Until(ctx, "the server to go", func() error {
		if _, err := n.Get(ctx, providerID); !errors.Is(err, sandbox.ErrNotFound) {
			return errors.Join(errors.New("it still exists"), err)
		}
		return nil
	})
}

func gone(err error) error {
	if gophercloud.ResponseCodeIs(err, http.StatusNotFound) {
		return sandbox.ErrNotFound
	}
	return err
}

// boot returns the providerID of a new server.
func (n *nova) boot(t *testing.T, name string) string {
	t.Helper()
	instance, err := n.Create(t.Context(), sandbox.InstanceSpec{Name: name, Pool: name})
	sandbox.Must(t, err)
	return instance.ProviderID
}

// awaitCompute waits, as the admin, until Nova takes its first compute service for "up" or "down".
func (n *nova) awaitCompute(t *testing.T, state string) {
	t.Helper()
	n.awaitService(t, "fake-host", state)
}

// awaitService also works in a test's cleanup.
func (n *nova) awaitService(t *testing.T, host, state string) {
	t.Helper()
	ctx := context.WithoutCancel(t.Context())
	sandbox.Must(t, sandbox.Until(ctx, "the compute service of "+host+" to be "+state, func() error {
		var reply struct{ Services []struct{ State string } }
		//nolint:bodyclose // gophercloud closes it.
		_, err := n.client.Get(ctx, n.client.ServiceURL("os-services?binary=nova-compute&host="+host), &reply, nil)
		if err == nil && (len(reply.Services) != 1 || reply.Services[0].State != state) {
			return fmt.Errorf("it is %+v", reply.Services)
		}
		return err
	}))
}

// stack runs a command of openstack.sh. It also works in a test's cleanup.
func stack(t *testing.T, command string) {
	t.Helper()
	if out, err := exec.CommandContext(context.WithoutCancel(t.Context()), "bash", "../openstack.sh", command, openstackDir).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, out)
	}
}
