package openstack

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/machineguard/machineguard/internal/cloud"
)

func serverIn(status, task string, powerState int) reply {
	taskJSON := "null"
	if task != "" {
		taskJSON = `"` + task + `"`
	}
	return reply{200, fmt.Sprintf(`{"server": {"id": %q, "status": %q, "OS-EXT-STS:task_state": %s, "OS-EXT-STS:power_state": %d}}`,
		serverID, status, taskJSON, powerState)}
}

// step is an action, and the results of its compute_stop_instance events in JSON.
type step struct {
	action  string
	results []string
}

var stopped = step{"stop", []string{`"Success"`}}

// shutOff is a server that reads as off, after these steps. The newest comes first.
func shutOff(steps ...step) map[string]reply {
	nova := map[string]reply{"": serverIn("SHUTOFF", "", powerStateShutdown)}
	var actions []string
	for i, s := range steps {
		actions = append(actions, fmt.Sprintf(`{"action": %q, "request_id": "req-%d"}`, s.action, i))
		events := []string{`{"event": "compute_something_else", "result": "Success"}`}
		for _, result := range s.results {
			events = append(events, `{"event": "compute_stop_instance", "result": `+result+`}`)
		}
		nova[fmt.Sprintf("%s/req-%d", actionsPath, i)] = reply{200, `{"instanceAction": {"events": [` + strings.Join(events, ",") + `]}}`}
	}
	nova[actionsPath] = reply{200, `{"instanceActions": [` + strings.Join(actions, ",") + `]}`}
	return nova
}

func TestPowerThatTheServerAloneTells(t *testing.T) {
	const unknown, running, paused = 0, 1, 3
	for _, c := range []struct {
		status, task string
		powerState   int
		power        cloud.Power
		detail       string
	}{
		{"ACTIVE", "", running, cloud.PowerOn, "ACTIVE"},
		// The hypervisor pauses a guest whose disk fails, and a stop works on it.
		{"ACTIVE", "", paused, cloud.PowerOn, "ACTIVE"},
		{"ACTIVE", "powering-off", running, cloud.PowerGoingOff, "os_shutdown_timeout"},
		{"SHUTOFF", "powering-off", running, cloud.PowerGoingOff, "powering off"},
		{"ERROR", "powering-off", running, cloud.PowerGoingOff, "powering off"},
		{"SHUTOFF", "powering-on", powerStateShutdown, cloud.PowerGoingOn, "powering on"},
		{"ACTIVE", "image_uploading", running, "", "with the task image_uploading"},
		{"ACTIVE", "deleting", running, "", "with the task deleting"},
		{"SHUTOFF", "image_snapshot", powerStateShutdown, "", "with the task image_snapshot"},
		{"SHUTOFF", "rebooting_hard", powerStateShutdown, "", "with the task rebooting_hard"},
		{"SHUTOFF", "", running, "", "its hypervisor does not report"},
		{"SHUTOFF", "", unknown, "", "its hypervisor does not report"},
		{"REBUILD", "rebuilding", powerStateShutdown, "", "REBUILD"},
		{"MIGRATING", "migrating", running, "", "MIGRATING"},
		{"VERIFY_RESIZE", "", powerStateShutdown, "", "VERIFY_RESIZE"},
		{"PAUSED", "", paused, "", "PAUSED"},
		{"SUSPENDED", "", powerStateShutdown, "", "SUSPENDED"},
		{"SHELVED_OFFLOADED", "", powerStateShutdown, "", "SHELVED_OFFLOADED"},
		{"SOFT_DELETED", "", powerStateShutdown, "", "SOFT_DELETED"},
		{"RESCUE", "", running, "", "RESCUE"},
		{"ERROR", "", powerStateShutdown, "", "ERROR"},
	} {
		t.Run(fmt.Sprintf("%s,%s,%d", c.status, c.task, c.powerState), func(t *testing.T) {
			m := newMock(t, httptest.NewServer)
			m.nova = shutOff(stopped)
			m.nova[""] = serverIn(c.status, c.task, c.powerState)
			got, err := New(m.dir).Lookup(t.Context(), ref)
			if err != nil || got.Power != c.power || !strings.Contains(got.Detail, c.detail) || got.Unstoppable+got.StopErases != "" {
				t.Errorf("got %+v, %v; want %q with %q", got, err, c.power, c.detail)
			}
			if len(m.asked) != 1 {
				t.Errorf("requests: %q", m.asked)
			}
		})
	}
}

func TestOnlyTheComputeHostProvesAStop(t *testing.T) {
	for name, c := range map[string]struct {
		steps  []step
		power  cloud.Power
		detail string
	}{
		"completed":              {[]step{stopped, {action: "create"}}, cloud.PowerOff, "SHUTOFF"},
		"then emptied":           {[]step{{action: "detach_volume"}, {action: "detach_interface"}, stopped}, cloud.PowerOff, "SHUTOFF"},
		"then locked and copied": {[]step{{action: "createImage"}, {action: "lock"}, stopped}, cloud.PowerOff, "SHUTOFF"},
		"run twice by the host":  {[]step{{"stop", []string{"null", `"Success"`, `"Error"`}}}, cloud.PowerOff, "SHUTOFF"},
		"after an evacuation":    {[]step{stopped, {action: "evacuate"}}, cloud.PowerOff, "SHUTOFF"},
		"unfinished":             {[]step{{"stop", []string{"null"}}}, cloud.PowerGoingOff, "finishing the stop"},
		"failed":                 {[]step{{"stop", []string{`"Error"`}}, stopped}, "", "no compute host confirmed"},
		"never reached the host": {[]step{{action: "stop"}, stopped}, "", "no compute host confirmed"},
		"no stop on record":      {[]step{{action: "detach_volume"}}, "", "no compute host confirmed"},
		"landed after a move":    {[]step{{action: "evacuate"}, stopped}, "", "after the action evacuate"},
		"by an evacuation":       {[]step{{"evacuate", stopped.results}}, "", "after the action evacuate"},
		"then rebuilt":           {[]step{{"rebuild", stopped.results}, stopped}, "", "after the action rebuild"},
		"then resized":           {[]step{{action: "confirmResize"}, {action: "resize"}, stopped}, "", "after the action confirmResize"},
		"then a start failed":    {[]step{{action: "start"}, stopped}, "", "after the action start"},
		"then something new":     {[]step{{action: "teleport"}, stopped}, "", "after the action teleport"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMock(t, httptest.NewServer)
			m.nova = shutOff(c.steps...)
			got := expect(t, New(m.dir), ref, cloud.Exists, "")
			if got.Power != c.power || !got.Stopped || !strings.Contains(got.Detail, c.detail) {
				t.Errorf("got %+v, want %q with %q", got, c.power, c.detail)
			}
		})
	}
}

func TestActionsThatCannotBeReadProveNoStop(t *testing.T) {
	for _, path := range []string{actionsPath, actionsPath + "/req-0"} {
		m := newMock(t, httptest.NewServer)
		m.nova = shutOff(stopped)
		for _, status := range []int{401, 403} {
			m.nova[path] = reply{status, "{}"}
			got := expect(t, New(m.dir), ref, cloud.Exists, "")
			if got.Power != "" || !got.Stopped || !strings.Contains(got.Detail, "may not read its actions") {
				t.Errorf("%d for %s: %+v", status, path, got)
			}
		}
		m.nova[path] = reply{500, "{}"}
		expect(t, New(m.dir), ref, "", "Nova answered 500")
	}
}

func TestALockedServerIsUnstoppable(t *testing.T) {
	m := newMock(t, httptest.NewServer)
	m.nova[""] = reply{200, `{"server": {"id": "` + serverID + `", "status": "ACTIVE", "locked": true}}`}
	if got := expect(t, New(m.dir), ref, cloud.Exists, ""); got.Unstoppable != "it is locked in Nova" || got.Power != cloud.PowerOn {
		t.Errorf("got %+v", got)
	}
}
