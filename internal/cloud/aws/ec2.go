package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/connect"
	"github.com/machineguard/machineguard/internal/text"
)

// notFound proves nothing: it is also the answer for a new instance, another account's and another region's.
var notFound = cloud.Instance{State: cloud.NotFound, Detail: "EC2 knows no such instance in this account and region"}

func describeInstance(ctx context.Context, in *region, id string) (cloud.Instance, error) {
	reply, err := in.ec2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
	switch {
	case errorCode(err) == "InvalidInstanceID.NotFound":
		return notFound, nil
	case err != nil:
		return cloud.Instance{}, err
	case reply.Reservations != nil && len(reply.Reservations) == 0:
		return notFound, nil
	}
	for _, reservation := range reply.Reservations {
		for _, instance := range reservation.Instances {
			if sdk.ToString(instance.InstanceId) != id || instance.State == nil || instance.State.Name == "" {
				continue
			}
			return interpret(ctx, in, instance), nil
		}
	}
	return cloud.Instance{}, errors.New("its reply is not about this instance")
}

func interpret(ctx context.Context, in *region, instance types.Instance) cloud.Instance {
	state := text.Plain(text.Clip(string(instance.State.Name), 32))
	found := cloud.Instance{
		State: cloud.Exists, Stopped: cloud.IsStopped(state), Detail: "EC2 says the instance is " + state,
		Power: powerOf(instance), Unstoppable: whyUnstoppable(instance),
	}
	switch instance.State.Name {
	case types.InstanceStateNameRunning:
		if found.Unstoppable == "" {
			found.StopErases = in.stores.erasedByStop(ctx, in.ec2, instance.InstanceType)
		}
	case types.InstanceStateNameStopped:
		// A start that fails, as for lack of a KMS grant, is accepted first and shows only here.
		if reason := reasonCode(instance); reason != "" && reason != reasonStopped {
			found.Detail += " (" + text.Plain(text.Clip(reason, 64)) + ")"
		}
		if found.Power != cloud.PowerOff {
			found.Detail += ", but it may be hibernated"
		}
	case types.InstanceStateNameShuttingDown:
		found.Ending = true
	case types.InstanceStateNameTerminated:
		found.State = cloud.Deleted
		if instance.StateReason != nil {
			found.Fault = text.Clip(sdk.ToString(instance.StateReason.Message), 1024)
		}
	}
	return found
}

// statusOf is 0 if there was no reply.
func statusOf(err error) int {
	var reply *smithyhttp.ResponseError
	if errors.As(err, &reply) {
		return reply.HTTPStatusCode()
	}
	return 0
}

func errorCode(err error) string {
	var reply smithy.APIError
	if errors.As(err, &reply) {
		return reply.ErrorCode()
	}
	return ""
}

func sessionRefused(err error) bool {
	return slices.Contains([]string{"AuthFailure", "ExpiredToken", "RequestExpired", "InvalidClientTokenId"}, errorCode(err))
}

// describe leaves out the reply's message, which can repeat the request and so the session token.
func describe(service string, err error) error {
	var reply *smithyhttp.ResponseError
	if !errors.As(err, &reply) || reply.HTTPStatusCode() < http.StatusMultipleChoices {
		return fmt.Errorf("asking %s: %w", service, err)
	}
	status, code := reply.HTTPStatusCode(), errorCode(err)
	if _, throttled := retry.DefaultThrottleErrorCodes[code]; throttled || status == http.StatusTooManyRequests {
		return &connect.ThrottledError{Service: service, RetryAfter: reply.Response.Header.Get("Retry-After")}
	}
	if code == "" || code == "UnknownError" {
		code = http.StatusText(status)
	}
	return fmt.Errorf("%s answered %d %s", service, status, text.Plain(text.Clip(code, 64)))
}
