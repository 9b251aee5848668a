package aws

import (
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/cloud"
)

const (
	spot         = "<instanceLifecycle>spot</instanceLifecycle>"
	canHibernate = "<hibernationOptions><configured>true</configured></hibernationOptions>"
)

func because(code string) string { return "<stateReason><code>" + code + "</code></stateReason>" }

func TestOnlyAStopThatLosesMemoryIsOff(t *testing.T) {
	const guest = "Client.InstanceInitiatedShutdown"
	for name, c := range map[string]struct {
		state, fields string
		power         cloud.Power
		detail        string
	}{
		"pending":                       {"pending", "", cloud.PowerGoingOn, "pending"},
		"running":                       {"running", "", cloud.PowerOn, "running"},
		"stopping":                      {"stopping", because(reasonStopped), cloud.PowerGoingOff, "stopping"},
		"shutting down":                 {"shutting-down", because(reasonStopped), "", "shutting-down"},
		"terminated":                    {"terminated", because(reasonStopped), "", "terminated"},
		"a new state":                   {"dozing", "", "", "dozing"},
		"stopped":                       {"stopped", because(reasonStopped), cloud.PowerOff, "stopped"},
		"stopped, and could hibernate":  {"stopped", because(reasonStopped) + canHibernate, cloud.PowerOff, "stopped"},
		"stopped for no reason":         {"stopped", "", cloud.PowerOff, "stopped"},
		"by the guest":                  {"stopped", because(guest), cloud.PowerOff, "stopped (" + guest + ")"},
		"a start failed":                {"stopped", because("Client.InternalError"), cloud.PowerOff, "stopped (Client.InternalError)"},
		"hibernated":                    {"stopped", because(reasonHibernated), "", "may be hibernated"},
		"by a guest that can hibernate": {"stopped", because(guest) + canHibernate, "", "may be hibernated"},
		"no reason, and can hibernate":  {"stopped", canHibernate, "", "may be hibernated"},
		"spot, interrupted":             {"stopped", because("Server.SpotInstanceShutdown") + spot, "", "may be hibernated"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t, httptest.NewServer)
			m.replies = []reply{describedWith(instanceID, c.state, c.fields)}
			got, err := New(m.dir).Lookup(t.Context(), ref)
			if err != nil || got.Power != c.power || !strings.HasSuffix(got.Detail, c.detail) {
				t.Errorf("got %+v, %v; want %q with %q", got, err, c.power, c.detail)
			}
		})
	}
}

func TestWhatCannotBeStopped(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	for fields, want := range map[string]string{
		spot: "it is a spot instance",
		"<rootDeviceType>instance-store</rootDeviceType>": "its root device is an instance store",
		"<rootDeviceType>ebs</rootDeviceType>":            "",
	} {
		m.replies = []reply{describedWith(instanceID, "running", fields)}
		if got := expect(t, New(m.dir), ref, cloud.Exists, ""); got.Unstoppable != want {
			t.Errorf("%s: %+v", fields, got)
		}
	}
}
