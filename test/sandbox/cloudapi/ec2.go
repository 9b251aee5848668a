package cloudapi

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/machineguard/machineguard/test/sandbox"
)

// The instance types. Only the second has instance store.
const (
	typeEBSOnly   = "m6i.xlarge"
	typeWithStore = "m6id.xlarge"
)

// aws adds the route, and returns a credentials file.
func (a *API) aws(url string) string {
	a.mux.HandleFunc("POST /{$}", func(w http.ResponseWriter, r *http.Request) {
		switch r.FormValue("Action") {
		case "DescribeInstances":
			a.describeInstance(w, r)
		case "DescribeInstanceTypes":
			describeInstanceType(w, r)
		case "StopInstances":
			a.switchInstance(w, r, sandbox.SwitchStop)
		case "StartInstances":
			a.switchInstance(w, r, sandbox.SwitchStart)
		default:
			a.unknownCall(w, r)
		}
	})
	return "[default]\naws_access_key_id = simulated\naws_secret_access_key = simulated\nendpoint_url = " + url + "\n"
}

func ec2State(instance sandbox.Record) string {
	switch {
	case !instance.Deleted.IsZero():
		return "terminated"
	case instance.UnderWay() == sandbox.SwitchStop:
		return "stopping"
	case instance.UnderWay() == sandbox.SwitchStart:
		return "pending"
	}
	return instance.State
}

func (a *API) describeInstance(w http.ResponseWriter, r *http.Request) {
	id := r.FormValue("InstanceId.1")
	instance, found := a.find(id)
	if !found {
		ec2Error(w, http.StatusBadRequest, "InvalidInstanceID.NotFound")
		return
	}
	instanceType := typeEBSOnly
	if instance.InstanceStore {
		instanceType = typeWithStore
	}
	item := fmt.Sprintf("<instanceId>%s</instanceId><instanceState><name>%s</name></instanceState>"+
		"<instanceType>%s</instanceType><rootDeviceType>ebs</rootDeviceType>", id, ec2State(instance), instanceType)
	if ec2State(instance) == sandbox.StateStopped && len(instance.Operations) > 0 {
		item += "<stateReason><code>Client.UserInitiatedShutdown</code></stateReason>"
	}
	if instance.Spot {
		item += "<instanceLifecycle>spot</instanceLifecycle>"
	}
	replyEC2(w, r, "<reservationSet><item><instancesSet><item>"+item+"</item></instancesSet></item></reservationSet>")
}

func describeInstanceType(w http.ResponseWriter, r *http.Request) {
	name := r.FormValue("InstanceType.1")
	if name != typeEBSOnly && name != typeWithStore {
		ec2Error(w, http.StatusBadRequest, "InvalidInstanceType")
		return
	}
	replyEC2(w, r, fmt.Sprintf("<instanceTypeSet><item><instanceType>%s</instanceType>"+
		"<instanceStorageSupported>%t</instanceStorageSupported></item></instanceTypeSet>", name, name == typeWithStore))
}

func (a *API) switchInstance(w http.ResponseWriter, r *http.Request, s sandbox.Switch) {
	id := r.FormValue("InstanceId.1")
	err := a.requestSwitch(r.Context(), id, s)
	instance, _ := a.cluster.Sim.Find(id)
	// Unlike Nova, EC2 agrees to what is so already, or is under way.
	repeated := instance.UnderWay() == s || instance.UnderWay() == "" && instance.State == instance.StateAfter(s)
	switch {
	case err == nil, errors.Is(err, sandbox.ErrWrongState) && repeated:
		replyEC2(w, r, fmt.Sprintf("<instancesSet><item><instanceId>%s</instanceId>"+
			"<currentState><name>%s</name></currentState></item></instancesSet>", id, ec2State(instance)))
	case errors.Is(err, Forbidden):
		ec2Error(w, http.StatusForbidden, "UnauthorizedOperation")
	case errors.Is(err, Throttled):
		ec2Error(w, http.StatusServiceUnavailable, "RequestLimitExceeded")
	case errors.Is(err, errSpot):
		ec2Error(w, http.StatusBadRequest, "UnsupportedOperation")
	case errors.Is(err, sandbox.ErrWrongState), !instance.Deleted.IsZero():
		ec2Error(w, http.StatusBadRequest, "IncorrectInstanceState")
	case errors.Is(err, sandbox.ErrNotFound):
		ec2Error(w, http.StatusBadRequest, "InvalidInstanceID.NotFound")
	default:
		ec2Error(w, http.StatusInternalServerError, "InternalError")
	}
}

func replyEC2(w http.ResponseWriter, r *http.Request, body string) {
	replyXML(w, http.StatusOK, fmt.Sprintf("<%[1]sResponse>%s</%[1]sResponse>", r.FormValue("Action"), body))
}

func ec2Error(w http.ResponseWriter, status int, code string) {
	replyXML(w, status, "<Response><Errors><Error><Code>"+code+"</Code></Error></Errors></Response>")
}

func replyXML(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(status)
	_, _ = fmt.Fprint(w, body) // It fails only if the caller has gone.
}
