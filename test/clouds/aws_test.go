//go:build clouds

package clouds

import (
	"context"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/aws"
	"github.com/machineguard/machineguard/test/sandbox"
)

const awsZone = sandbox.AWSRegion + "a"

// moto is a sandbox.Cloud that treats moto as the AWS provider treats EC2.
type moto struct{ client *ec2.Client }

func newMoto() moto {
	return moto{ec2.New(ec2.Options{
		Region: sandbox.AWSRegion, BaseEndpoint: &motoURL, Credentials: credentials.NewStaticCredentialsProvider("test", "test", ""),
	})}
}

func (m moto) Create(ctx context.Context, spec sandbox.InstanceSpec) (sandbox.Instance, error) {
	reply, err := m.client.RunInstances(ctx, &ec2.RunInstancesInput{
		ImageId: new("ami-12c6146b"), MinCount: new(int32(1)), MaxCount: new(int32(1)), Placement: &types.Placement{AvailabilityZone: &spec.Zone},
		// The default type has an instance store, which would hold a fence.
		InstanceType: types.InstanceTypeM6iLarge,
	})
	if err != nil {
		return sandbox.Instance{}, err
	}
	return m.Get(ctx, "aws:///"+spec.Zone+"/"+*reply.Instances[0].InstanceId)
}

func (m moto) Get(ctx context.Context, providerID string) (sandbox.Instance, error) {
	reply, err := m.client.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{path.Base(providerID)}})
	if err != nil {
		return sandbox.Instance{}, err
	}
	state := reply.Reservations[0].Instances[0].State.Name
	if state == types.InstanceStateNameTerminated {
		return sandbox.Instance{}, sandbox.ErrNotFound
	}
	return sandbox.Instance{ProviderID: providerID, State: string(state), Region: sandbox.AWSRegion}, nil
}

func (m moto) Delete(ctx context.Context, providerID string) error {
	_, err := m.client.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{path.Base(providerID)}})
	return err
}

func (m moto) boot(t *testing.T) string {
	t.Helper()
	instance, err := m.Create(t.Context(), sandbox.InstanceSpec{Zone: awsZone})
	sandbox.Must(t, err)
	return instance.ProviderID
}

func staticKeys(t *testing.T) string {
	return writeSecret(t, writeSecret(t, t.TempDir(), "aws_access_key_id", "test"), "aws_secret_access_key", "test")
}

func TestEC2RunningStoppedTerminated(t *testing.T) {
	m, r := newMoto(), aws.New(staticKeys(t))
	id := m.boot(t)
	expect(t, r, id, cloud.Exists, "running")
	_, err := m.client.StopInstances(t.Context(), &ec2.StopInstancesInput{InstanceIds: []string{path.Base(id)}})
	sandbox.Must(t, err)
	expect(t, r, id, cloud.Exists, "stopped")
	sandbox.Must(t, m.Delete(t.Context(), id))
	if got := expect(t, r, id, cloud.Deleted, "terminated"); !strings.Contains(got.Fault, "UserInitiatedShutdown") {
		t.Errorf("the reason is %q", got.Fault)
	}
}

func TestEC2UnknownInstanceOrWrongRegion(t *testing.T) {
	r := aws.New(staticKeys(t))
	expect(t, r, "aws:///"+awsZone+"/i-0123456789abcdef0", cloud.NotFound, "no such instance")
	expect(t, r, strings.Replace(newMoto().boot(t), awsZone, "eu-west-1a", 1), cloud.NotFound, "no such instance")
}

// moto gives a role the account that its ARN names.
func TestEC2WebIdentityAndAnotherAccount(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL_STS", motoURL)
	dir := writeSecret(t, t.TempDir(), "token", "projected-token")
	assume := func(account string) {
		writeSecret(t, dir, "credentials", "[default]\nsts_regional_endpoints = regional\nrole_arn = arn:aws:iam::"+account+
			":role/machineguard\nweb_identity_token_file = "+filepath.Join(dir, "token"))
	}
	id, r := newMoto().boot(t), aws.New(dir)
	assume("123456789012")
	expect(t, r, id, cloud.Exists, "running")
	assume("111111111111")
	expect(t, r, id, cloud.NotFound, "no such instance")
}
