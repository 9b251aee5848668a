package cloudapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/machineguard/machineguard/test/sandbox"
)

// novaTime is how Nova writes the times of actions and events: in UTC, with no zone.
const novaTime = "2006-01-02T15:04:05.000000"

// The values of OS-EXT-STS:power_state.
const (
	powerUnknown  = 0
	powerRunning  = 1
	powerShutdown = 4
)

// object is a JSON object.
type object = map[string]any

// openStack adds the routes, and returns a clouds.yaml.
func (a *API) openStack(url string) string {
	a.mux.HandleFunc("POST /identity/v3/auth/tokens", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("X-Subject-Token", "simulated")
		endpoint := object{"interface": "public", "region_id": sandbox.OpenStackRegion, "url": url + "/v2.1"}
		compute := object{"type": "compute", "endpoints": []object{endpoint}}
		replyJSON(w, http.StatusCreated, object{"token": object{"catalog": []object{compute}}})
	})
	a.mux.HandleFunc("GET /v2.1/servers/{id}", a.showServer)
	a.mux.HandleFunc("POST /v2.1/servers/{id}/action", a.actOnServer)
	a.mux.HandleFunc("GET /v2.1/servers/{id}/os-instance-actions", a.listActions)
	a.mux.HandleFunc("GET /v2.1/servers/{id}/os-instance-actions/{request}", a.showAction)
	return fmt.Sprintf("clouds:\n  openstack:\n    region_name: %s\n"+
		"    auth: {auth_url: %q, user_id: u, password: simulated, project_id: p}\n",
		sandbox.OpenStackRegion, url+"/identity")
}

func (a *API) showServer(w http.ResponseWriter, r *http.Request) {
	server, found := a.find(r.PathValue("id"))
	if !found || !server.Deleted.IsZero() {
		itemNotFound(w)
		return
	}
	// Nova shows the old status until the compute host has finished.
	status := server.State
	var task *string
	switch server.UnderWay() {
	case sandbox.SwitchStop:
		status, task = sandbox.StateActive, new("powering-off")
	case sandbox.SwitchStart:
		status, task = sandbox.StateShutoff, new("powering-on")
	}
	vmState, power := "active", powerRunning
	switch status {
	case sandbox.StateShutoff:
		vmState, power = "stopped", powerShutdown
	case sandbox.StateError:
		vmState, power = "error", powerUnknown
	}
	replyJSON(w, http.StatusOK, object{"server": object{
		"id": r.PathValue("id"), "status": status, "fault": object{"message": server.Fault},
		"OS-EXT-STS:task_state": task, "OS-EXT-STS:vm_state": vmState, "OS-EXT-STS:power_state": power,
	}})
}

func (a *API) actOnServer(w http.ResponseWriter, r *http.Request) {
	var body object
	if err := json.NewDecoder(r.Body).Decode(&body); err != nil || len(body) != 1 {
		a.unknownCall(w, r)
		return
	}
	for _, s := range []sandbox.Switch{sandbox.SwitchStop, sandbox.SwitchStart} {
		if _, asked := body["os-"+string(s)]; asked {
			answerNovaSwitch(w, a.requestSwitch(r.Context(), r.PathValue("id"), s))
			return
		}
	}
	a.unknownCall(w, r)
}

func answerNovaSwitch(w http.ResponseWriter, err error) {
	switch {
	case err == nil:
		w.WriteHeader(http.StatusAccepted)
	case errors.Is(err, Forbidden):
		novaFault(w, http.StatusForbidden, "forbidden", "Policy doesn't allow this action to be performed.")
	case errors.Is(err, Throttled):
		w.Header().Set("Retry-After", "1")
		novaFault(w, http.StatusTooManyRequests, "overLimit", "This request was rate-limited.")
	case errors.Is(err, sandbox.ErrNotFound):
		itemNotFound(w)
	case errors.Is(err, sandbox.ErrWrongState):
		novaFault(w, http.StatusConflict, "conflictingRequest", "Cannot do that while the instance is in this state.")
	default:
		novaFault(w, http.StatusInternalServerError, "computeFault", err.Error())
	}
}

// instanceAction is an entry of a server's log of actions.
type instanceAction struct {
	Action    string `json:"action"`
	RequestID string `json:"request_id"`
	StartTime string `json:"start_time"`
	// Events are the compute host's part. The list of actions leaves them out.
	Events []object `json:"events,omitzero"`
}

// actionsOf returns a server's actions, newest first.
func actionsOf(server sandbox.Record) []instanceAction {
	var actions []instanceAction
	add := func(action, event string, taken, done time.Time) {
		entry := instanceAction{action, fmt.Sprint("req-", len(actions)), taken.UTC().Format(novaTime), []object{}}
		switch {
		case !done.IsZero():
			finish := done.UTC().Format(novaTime)
			entry.Events = []object{{"event": event, "start_time": entry.StartTime, "finish_time": finish, "result": "Success"}}
		case !server.HypervisorUnreachable:
			entry.Events = []object{{"event": event, "start_time": entry.StartTime, "finish_time": nil, "result": nil}}
		}
		actions = append(actions, entry)
	}
	add("create", "compute__do_build_and_run_instance", server.Created, server.Created)
	for _, operation := range server.Operations {
		add(string(operation.Switch), fmt.Sprintf("compute_%s_instance", operation.Switch), operation.Taken, operation.Done)
	}
	if !server.Deleted.IsZero() {
		add("delete", "compute_terminate_instance", server.Deleted, server.Deleted)
	}
	slices.Reverse(actions)
	return actions
}

func (a *API) listActions(w http.ResponseWriter, r *http.Request) {
	server, found := a.find(r.PathValue("id"))
	if !found {
		itemNotFound(w)
		return
	}
	actions := actionsOf(server)
	for i := range actions {
		actions[i].Events = nil
	}
	replyJSON(w, http.StatusOK, object{"instanceActions": actions})
}

func (a *API) showAction(w http.ResponseWriter, r *http.Request) {
	server, found := a.find(r.PathValue("id"))
	actions := actionsOf(server)
	i := slices.IndexFunc(actions, func(action instanceAction) bool { return action.RequestID == r.PathValue("request") })
	if !found || i < 0 {
		itemNotFound(w)
		return
	}
	replyJSON(w, http.StatusOK, object{"instanceAction": actions[i]})
}

func itemNotFound(w http.ResponseWriter) {
	novaFault(w, http.StatusNotFound, "itemNotFound", "Instance could not be found.")
}

func novaFault(w http.ResponseWriter, status int, kind, message string) {
	replyJSON(w, status, object{kind: object{"code": status, "message": message}})
}

func replyJSON(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // It fails only if the caller has gone.
}
