package baremetal

import (
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/cloud"
)

func TestWhatAHostShows(t *testing.T) {
	const exists, notFound = cloud.Exists, cloud.NotFound
	for name, c := range map[string]struct {
		patches []string
		state   cloud.InstanceState
		power   cloud.Power
		stopped bool
		says    string
	}{
		"on":                         {nil, exists, cloud.PowerOn, false, "is powered on"},
		"externally provisioned":     {[]string{`{"status": {"provisioning": {"state": "externally provisioned"}}}`}, exists, cloud.PowerOn, false, ""},
		"asked":                      {[]string{ours}, exists, cloud.PowerGoingOff, false, "being powered off"},
		"off after our request":      {[]string{ours, off}, exists, cloud.PowerOff, true, "at machineguard's request"},
		"and then another's too":     {[]string{ours, off, anothers}, exists, cloud.PowerOff, true, ""},
		"and then paused":            {[]string{ours, off, paused}, exists, cloud.PowerGoingOff, false, "is paused"},
		"and then its BMC fails":     {[]string{ours, off, bmcFails}, exists, cloud.PowerGoingOff, false, "power management error"},
		"asked, with a silent BMC":   {[]string{ours, bmcFails}, exists, cloud.PowerGoingOff, false, "IPMI call failed"},
		"asked, with no poweredOn":   {[]string{ours, `{"status": {"poweredOn": null}}`}, exists, cloud.PowerGoingOff, false, "no poweredOn"},
		"off with no request":        {[]string{off}, exists, cloud.PowerGoingOn, false, "last seen off"},
		"off for an earlier Machine": {[]string{earlier, off}, exists, "", false, "another Machine's fence"},
		"off under a garbled value":  {[]string{garbled, off}, exists, "", false, "another Machine's fence"},
		"switched off by a person":   {[]string{offline, off}, exists, "", true, "online: false"},
		"about to be":                {[]string{offline}, exists, "", false, "online: false"},
		"offline, but paused":        {[]string{offline, off, paused}, exists, "", false, "is paused"},
		"another's remediation":      {[]string{anothers}, exists, "", false, "capbm-requested-power-off"},
		"which has it off":           {[]string{anothers, off}, exists, "", true, "someone else"},
		"a plain reboot":             {[]string{`{"metadata": {"annotations": {"reboot.metal3.io": ""}}}`}, exists, "", false, "someone else"},
		"paused":                     {[]string{paused}, exists, "", false, "is paused"},
		"detached":                   {[]string{detached, off}, exists, "", false, "is detached"},
		"unmanaged":                  {[]string{unmanaged, offline}, exists, "", false, "is unmanaged"},
		"a BMC in error":             {[]string{bmcFails, off}, exists, "", false, "IPMI call failed"},
		"its firmware is updated":    {[]string{`{"status": {"operationalStatus": "servicing"}}`}, exists, "", false, `"servicing"`},
		"it must stay on":            {[]string{mustStayOn}, exists, cloud.PowerOn, false, "disablePowerOff"},
		"deprovisioned":              {[]string{ours, off, `{"status": {"provisioning": {"state": "available"}}}`}, notFound, "", false, `"available"`},
		"the next Machine's":         {[]string{ours, off, reassigned}, notFound, "", false, "no longer belongs"},
		"a namesake's":               {[]string{ours, off, `{"spec": {"consumerRef": {"uid": "other"}}}`}, notFound, "", false, "no longer belongs"},
		"nobody's":                   {[]string{ours, off, `{"spec": {"consumerRef": null}}`}, notFound, "", false, "no longer belongs"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := newRig(t, c.patches...).Lookup(t.Context(), machine)
			said := got.Detail + got.Fault + got.Unstoppable
			if err != nil || got.State != c.state || got.Power != c.power || got.Stopped != c.stopped || !strings.Contains(said, c.says) {
				t.Errorf("got %+v, %v", got, err)
			}
		})
	}
}

func TestWhichHostAProviderIDNames(t *testing.T) {
	for id, want := range map[string]string{
		"baremetalhost:///machines/h":           "at machineguard's request",
		"baremetalhost:///machines/h/recreated": "is gone",
		"baremetalhost:///machines/absent/uid":  "is gone",
		"baremetalhost:///elsewhere/h/host-uid": "outside the namespace machines",
		"aws:///a/i-1\x1b":                      `"aws:///a/i-1\x1b" is not like baremetalhost:///`,
	} {
		ref := machine
		ref.ProviderID = id
		got, err := newRig(t, ours, off).Lookup(t.Context(), ref)
		said := got.Detail
		if err != nil {
			said = err.Error()
		}
		if !strings.Contains(said, want) || got.State == cloud.Deleted {
			t.Errorf("%q gave %+v, %v", id, got, err)
		}
	}
}

func TestANodeWithNoMachineHasNoHost(t *testing.T) {
	got, err := newRig(t, garbled, off).Lookup(t.Context(), cloud.Ref{ProviderID: machine.ProviderID})
	if err != nil || got.State != cloud.NotFound || got.Power != "" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAHostOfAnotherShapeIsAnError(t *testing.T) {
	got, err := newRig(t, ours, `{"status": {"poweredOn": "false"}}`).Lookup(t.Context(), machine)
	if err == nil || !strings.Contains(err.Error(), "BareMetalHost h cannot be read") {
		t.Errorf("got %+v, %v", got, err)
	}
}
