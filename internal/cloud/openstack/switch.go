package openstack

import (
	"context"
	"fmt"
	"net/http"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/connect"
)

// SwitchOff asks the guest first, because Nova's API has no hard stop. A hard reboot would not leave the guest off,
// and a pause would keep its memory.
func (c *compute) SwitchOff(ctx context.Context, ref cloud.Ref) error {
	return c.send(ctx, ref, "stop")
}

func (c *compute) SwitchOn(ctx context.Context, ref cloud.Ref) error {
	return c.send(ctx, ref, "start")
}

// send takes the verb that Nova uses both in the request and in the name of the policy rule.
func (c *compute) send(ctx context.Context, ref cloud.Ref, verb string) error {
	at, err := c.locate(ref)
	if err != nil {
		return connect.Refused(err)
	}
	loginErr, err := c.ask(ctx, at.region, func(nova *gophercloud.ServiceClient) error {
		nova.HTTPClient = *connect.WithoutRedirects(&nova.HTTPClient)
		options := atMicroversion()
		options.OkCodes = []int{http.StatusAccepted}
		//nolint:bodyclose // gophercloud closes it.
		_, err := nova.Post(ctx, nova.ServiceURL("servers", at.id, "action"), map[string]any{"os-" + verb: nil}, nil, options)
		return err
	})
	switch {
	case loginErr != nil:
		return connect.Refused(loginErr)
	case err == nil:
		return nil
	}
	status := statusOf(err)
	err = fmt.Errorf("%w%s", describe("Nova", err), advice(status, verb))
	if connect.NotTaken(status, err) {
		return connect.Refused(err)
	}
	return err
}

func advice(status int, verb string) string {
	switch status {
	case http.StatusUnauthorized:
		// The token is new. Keystone's middleware answers so when no access rule matches.
		return ": an application credential with access rules needs one for POST /v2.1/servers/*/action"
	case http.StatusForbidden:
		return ": the credentials need the member role, or another that passes the policy rule os_compute_api:servers:" + verb +
			". On OpenStack, " + connect.FencingComponent + " can grant no more than the cluster's own credentials have"
	case http.StatusNotFound:
		return ": the server is not in this project and region"
	case http.StatusConflict:
		return ": the server is locked, busy with another task, or in a state from which it cannot " + verb
	}
	return ""
}
