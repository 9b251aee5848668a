package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/connect"
)

// SwitchOff sets both flags, because Force alone still waits for the guest to shut down.
func (a *account) SwitchOff(ctx context.Context, ref cloud.Ref) error {
	return a.send(ctx, ref, "ec2:StopInstances", func(client *ec2.Client, id string) ([]types.InstanceStateChange, error) {
		input := &ec2.StopInstancesInput{InstanceIds: []string{id}, Force: new(true), SkipOsShutdown: new(true)}
		reply, err := client.StopInstances(ctx, input, a.withoutRedirects)
		if err != nil {
			return nil, err
		}
		return reply.StoppingInstances, nil
	})
}

func (a *account) SwitchOn(ctx context.Context, ref cloud.Ref) error {
	return a.send(ctx, ref, "ec2:StartInstances", func(client *ec2.Client, id string) ([]types.InstanceStateChange, error) {
		reply, err := client.StartInstances(ctx, &ec2.StartInstancesInput{InstanceIds: []string{id}}, a.withoutRedirects)
		if err != nil {
			return nil, err
		}
		return reply.StartingInstances, nil
	})
}

func (a *account) withoutRedirects(options *ec2.Options) {
	options.HTTPClient = connect.WithoutRedirects(a.http)
}

type powerRequest func(client *ec2.Client, id string) ([]types.InstanceStateChange, error)

func (a *account) send(ctx context.Context, ref cloud.Ref, permission string, request powerRequest) error {
	in, id, err := a.locate(ref)
	if err != nil {
		return connect.Refused(err)
	}
	loginErr, err := a.ask(ctx, in, func() error {
		changes, err := request(in.ec2, id)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(changes, func(c types.InstanceStateChange) bool { return sdk.ToString(c.InstanceId) == id }) {
			return errors.New("its reply is not about this instance")
		}
		return nil
	})
	switch {
	case loginErr != nil:
		return connect.Refused(loginErr)
	case err == nil:
		return nil
	}
	status := statusOf(err)
	err = fmt.Errorf("%w%s", describe("EC2", err), advice(err, permission))
	if connect.NotTaken(status, err) {
		return connect.Refused(err)
	}
	return err
}

func advice(err error, permission string) string {
	switch {
	case errorCode(err) == "OperationNotPermitted":
		return ": check the instance's stop protection (disableApiStop)"
	case statusOf(err) == http.StatusForbidden:
		return ": the credentials lack the permission " + permission + ", which " + connect.FencingComponent + " grants"
	}
	return ""
}
