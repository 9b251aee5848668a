package openstack

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/text"
)

// microversion is the provider's own. From 2.21 a deleted server's actions can be read, and from 2.51 their events.
// From 2.69 a broken cell gives partial answers in place of errors.
const microversion = "2.60"

// maxDeletes bounds the requests for a server whose deletion was asked for over and over. The newest come first.
const maxDeletes = 5

const unproven = "Nova deleted the server's record, but no compute host confirmed it"

type serverRecord struct {
	ID, Status string
	Task       string `json:"OS-EXT-STS:task_state"`
	PowerState int    `json:"OS-EXT-STS:power_state"`
	Locked     bool
	Fault      struct{ Message string }
}

type action struct {
	Action    string
	RequestID string `json:"request_id"`
}

func lookupServer(ctx context.Context, nova *gophercloud.ServiceClient, id string) (cloud.Instance, error) {
	var reply struct{ Server serverRecord }
	err := get(ctx, nova, &reply, "servers", id)
	if itemNotFound(err) {
		return lookupDeletion(ctx, nova, id)
	}
	if err != nil {
		return cloud.Instance{}, err
	}
	server := reply.Server
	found := cloud.Instance{State: cloud.Exists, Stopped: cloud.IsStopped(server.Status), Ending: server.Task == "deleting"}
	found.Detail = "Nova says the server is " + text.Plain(text.Clip(server.Status, 32))
	switch {
	case !strings.EqualFold(server.ID, id):
		return cloud.Instance{}, errors.New("its reply is not about this server")
	case server.Status == "" || server.Status == "UNKNOWN":
		return cloud.Instance{}, errors.New("it does not know the server's state")
	case server.Status == "DELETED":
		return lookupDeletion(ctx, nova, id)
	case server.Status == "ERROR":
		found.State, found.Fault = cloud.Errored, text.Clip(strings.TrimSpace(server.Fault.Message), 1024)
	}
	// Nova lets an admin stop a locked server, but the lock is someone's word to leave it alone.
	if server.Locked {
		found.Unstoppable = "it is locked in Nova"
	}
	power, remark, err := powerOf(ctx, nova, server)
	if err != nil {
		return cloud.Instance{}, err
	}
	found.Power = power
	found.Detail += remark
	return found, nil
}

// lookupDeletion tells apart the three things behind Nova's 404: a server that was destroyed,
// one that only lost its record because its host was down, and one that is not ours to see.
func lookupDeletion(ctx context.Context, nova *gophercloud.ServiceClient, id string) (cloud.Instance, error) {
	actions, err := listActions(ctx, nova, id)
	if itemNotFound(err) {
		return cloud.Instance{State: cloud.NotFound, Detail: "Nova knows no such server in this project and region"}, nil
	}
	if err != nil {
		return cloud.Instance{}, err
	}
	asked, underWay := 0, false
	for _, action := range actions {
		if action.Action != "delete" || asked == maxDeletes {
			continue
		}
		asked++
		result, found, err := eventResult(ctx, nova, id, action, "compute_terminate_instance")
		if err != nil {
			return cloud.Instance{}, err
		}
		// Nova saves DELETED a moment before it ends the event.
		underWay = underWay || found && result == ""
		if result == "Success" {
			return cloud.Instance{State: cloud.Deleted, Detail: "Nova says the compute host deleted the server"}, nil
		}
	}
	return cloud.Instance{State: cloud.Unproven, Ending: underWay, Detail: unproven}, nil
}

// listActions returns what was asked of a server, the newest first.
func listActions(ctx context.Context, nova *gophercloud.ServiceClient, id string) ([]action, error) {
	var reply struct{ InstanceActions []action }
	if err := get(ctx, nova, &reply, "servers", id, "os-instance-actions"); err != nil {
		return nil, err
	}
	if reply.InstanceActions == nil {
		return nil, errors.New("its reply has no list of actions")
	}
	return reply.InstanceActions, nil
}

// eventResult returns the result of the compute host's part in an action. It is empty until the host has finished.
func eventResult(
	ctx context.Context, nova *gophercloud.ServiceClient, id string, of action, event string,
) (result string, found bool, err error) {
	var reply struct {
		InstanceAction struct {
			Events []struct{ Event, Result string }
		}
	}
	if err := get(ctx, nova, &reply, "servers", id, "os-instance-actions", url.PathEscape(of.RequestID)); err != nil {
		return "", false, err
	}
	for _, e := range reply.InstanceAction.Events {
		if e.Event == event && result != "Success" {
			result, found = e.Result, true
		}
	}
	return result, found, nil
}

func get[T any](ctx context.Context, nova *gophercloud.ServiceClient, into *T, path ...string) error {
	//nolint:bodyclose // gophercloud closes it.
	_, err := nova.Get(ctx, nova.ServiceURL(path...), into, atMicroversion())
	return err
}

func atMicroversion() *gophercloud.RequestOpts {
	return &gophercloud.RequestOpts{MoreHeaders: map[string]string{
		"OpenStack-API-Version":        "compute " + microversion,
		"X-OpenStack-Nova-API-Version": microversion,
	}}
}

// itemNotFound tells Nova's own 404 from that of a proxy or a wrong path.
func itemNotFound(err error) bool {
	var reply gophercloud.ErrUnexpectedResponseCode
	var body struct{ ItemNotFound *struct{} }
	return errors.As(err, &reply) && reply.Actual == http.StatusNotFound &&
		json.Unmarshal(reply.Body, &body) == nil && body.ItemNotFound != nil
}
