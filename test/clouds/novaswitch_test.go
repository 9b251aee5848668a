//go:build clouds

package clouds

import (
	"os"
	"testing"
	"time"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/compute/v2/servers"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/applicationcredentials"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/test/sandbox"
)

func bootWithSwitch(t *testing.T, demo *nova, name string) (s powerSwitch, id string) {
	t.Helper()
	providerID := demo.boot(t, name)
	return switchOf(t, cloudOf(t, cloudsYAML("demo")), providerID), serverID(providerID)
}

func TestNovaOffAndOn(t *testing.T) {
	ctx, demo := t.Context(), loginAs(t, "demo")
	s, id := bootWithSwitch(t, demo, "switched")
	sandbox.Must(t, s.reads(cloud.PowerOn, "ACTIVE"))
	expectRefusal(t, s.on(), "409")
	sandbox.Must(t, s.off())
	s.await(cloud.PowerOff, "SHUTOFF")
	expectRefusal(t, s.off(), "409")

	sandbox.Must(t, servers.Lock(ctx, demo.client, id).ExtractErr())
	sandbox.Must(t, s.reads(cloud.PowerOff, "SHUTOFF"))
	expectRefusal(t, s.on(), "locked")
	sandbox.Must(t, servers.Unlock(ctx, demo.client, id).ExtractErr())

	sandbox.Must(t, s.on())
	s.await(cloud.PowerOn, "ACTIVE")
}

func TestNovaRefusesAStop(t *testing.T) {
	ctx, demo := t.Context(), loginAs(t, "demo")
	s, id := bootWithSwitch(t, demo, "refused")
	providerID := s.ref.ProviderID
	expectRefusal(t, switchOf(t, cloudOf(t, cloudsYAML("other")), providerID).off(), "not in this project")

	reader := switchOf(t, demo.delegate(t, applicationcredentials.CreateOpts{
		Name: "reader", Roles: []applicationcredentials.Role{{Name: "reader"}},
	}), providerID)
	sandbox.Must(t, reader.reads(cloud.PowerOn, "ACTIVE"))
	expectRefusal(t, reader.off(), "the member role")

	sandbox.Must(t, servers.Lock(ctx, demo.client, id).ExtractErr())
	mustHave(t, "what keeps it from stopping", expect(t, s.cloud, providerID, cloud.Exists, "ACTIVE").Unstoppable, "locked")
	expectRefusal(t, s.off(), "locked")
	sandbox.Must(t, servers.Unlock(ctx, demo.client, id).ExtractErr())
	sandbox.Must(t, s.reads(cloud.PowerOn, "ACTIVE"))

	sandbox.Must(t, servers.Pause(ctx, demo.client, id).ExtractErr())
	s.await("", "PAUSED")
	expectRefusal(t, s.off(), "409")
}

func TestNovaAccessRules(t *testing.T) {
	demo := loginAs(t, "demo")
	id := demo.boot(t, "ruled")
	rules := []applicationcredentials.AccessRule{
		{Service: "compute", Method: "GET", Path: "/v2.1/servers/*"},
		{Service: "compute", Method: "GET", Path: "/v2.1/servers/*/os-instance-actions"},
		{Service: "compute", Method: "GET", Path: "/v2.1/servers/*/os-instance-actions/*"},
		{Service: "compute", Method: "POST", Path: "/v2.1/servers/*/action"},
	}
	looks := switchOf(t, demo.delegate(t, applicationcredentials.CreateOpts{Name: "looks", AccessRules: rules[:1]}), id)
	fences := switchOf(t, demo.delegate(t, applicationcredentials.CreateOpts{Name: "fences", AccessRules: rules}), id)

	expectRefusal(t, looks.off(), "access rules needs one for POST "+rules[3].Path)
	sandbox.Must(t, fences.off())
	fences.await(cloud.PowerOff, "SHUTOFF")
	sandbox.Must(t, looks.reads("", "SHUTOFF, but these credentials may not read its actions"))
	sandbox.Must(t, fences.on())
	fences.await(cloud.PowerOn, "ACTIVE")
}

// loseCompute ends the compute service until the returned function is called, or else until the test ends.
// A test that uses it cannot be parallel.
func loseCompute(t *testing.T) (restore func()) {
	t.Helper()
	admin := loginAs(t, "admin")
	restore = func() {
		stack(t, "start-compute")
		admin.awaitCompute(t, "up")
	}
	t.Cleanup(restore)
	stack(t, "kill-compute")
	admin.awaitCompute(t, "down")
	return restore
}

func TestNovaStopLandsAfterTheComputeServiceReturns(t *testing.T) {
	s, _ := bootWithSwitch(t, loginAs(t, "demo"), "late")
	restore := loseCompute(t)
	sandbox.Must(t, s.off())
	sandbox.Consistently(t, 10*time.Second, "the stop to stay open", func() error { return s.reads(cloud.PowerGoingOff, "ACTIVE") })
	// Nothing takes it back.
	expectRefusal(t, s.on(), "409")
	expectRefusal(t, s.off(), "409")

	restore()
	s.await(cloud.PowerOff, "SHUTOFF")
	sandbox.Must(t, s.on())
	s.await(cloud.PowerOn, "ACTIVE")
	// The returning service runs the stop twice: from the server's task, and from its queue.
	sandbox.Consistently(t, 5*time.Second, "it to stay on", func() error { return s.reads(cloud.PowerOn, "ACTIVE") })
}

func TestNovaLateStopOfAnEvacuatedServerIsNoProof(t *testing.T) {
	admin := loginAs(t, "admin")
	s, id := bootWithSwitch(t, loginAs(t, "demo"), "evacuated")
	restore := loseCompute(t)
	sandbox.Must(t, s.off())

	stack(t, "start-spare")
	t.Cleanup(func() {
		stack(t, "kill-spare")
		admin.awaitService(t, "spare-host", "down")
	})
	//nolint:bodyclose // gophercloud closes it.
	_, err := admin.client.Post(t.Context(), admin.client.ServiceURL("servers", id, "action"),
		map[string]any{"evacuate": struct{}{}}, nil, &gophercloud.RequestOpts{OkCodes: []int{200}})
	sandbox.Must(t, err)
	s.await(cloud.PowerOn, "ACTIVE")

	// The old host no longer has the guest, and reports that it has stopped it. It runs on the spare.
	restore()
	s.await("", "SHUTOFF, but")
	sandbox.Consistently(t, 5*time.Second, "no proof", func() error { return s.reads("", "SHUTOFF, but") })
}

func TestNovaHungGuestHasAMinuteUnlessItsImageSaysOtherwise(t *testing.T) {
	t.Parallel()
	ctx, demo := t.Context(), loginAs(t, "demo")
	timeToStop := func(image string) time.Duration {
		server, err := servers.Create(ctx, demo.client, servers.CreateOpts{
			Name: "hung", FlavorRef: os.Getenv("TEST_FLAVOR_ID"), ImageRef: image, Networks: "none", Metadata: map[string]string{"hung": ""},
		}, nil).Extract()
		sandbox.Must(t, err)
		s := switchOf(t, cloudOf(t, cloudsYAML("demo")), novaPrefix+server.ID)
		s.await(cloud.PowerOn, "ACTIVE")
		start := time.Now()
		sandbox.Must(t, s.off())
		s.await(cloud.PowerOff, "SHUTOFF")
		return time.Since(start).Round(100 * time.Millisecond)
	}
	quick := timeToStop(os.Getenv("TEST_QUICK_IMAGE_ID"))
	plain := timeToStop(os.Getenv("TEST_IMAGE_ID"))
	t.Logf("a stop takes %v, and %v with os_shutdown_timeout=0", plain, quick)
	if plain < time.Minute || quick > 30*time.Second {
		t.Error("want at least a minute, and far less with the property")
	}
}
