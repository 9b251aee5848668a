//go:build clouds

package clouds

import (
	"encoding/xml"
	"io"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/aws"
	"github.com/machineguard/machineguard/test/sandbox"
)

func (m moto) launch(t *testing.T, input ec2.RunInstancesInput) (providerID string) {
	t.Helper()
	input.ImageId, input.MinCount, input.MaxCount = new("ami-12c6146b"), new(int32(1)), new(int32(1))
	reply, err := m.client.RunInstances(t.Context(), &input)
	sandbox.Must(t, err)
	return "aws:///" + awsZone + "/" + *reply.Instances[0].InstanceId
}

func TestEC2OffAndOn(t *testing.T) {
	s := switchOf(t, aws.New(staticKeys(t)), newMoto().boot(t))
	sandbox.Must(t, s.reads(cloud.PowerOn, "running"))
	sandbox.Must(t, s.off())
	s.await(cloud.PowerOff, "stopped")
	sandbox.Must(t, s.on())
	s.await(cloud.PowerOn, "running")
}

func TestEC2RefusesAStop(t *testing.T) {
	m, c := newMoto(), aws.New(staticKeys(t))
	expectRefusal(t, switchOf(t, c, "aws:///"+awsZone+"/i-0123456789abcdef0").off(), "InvalidInstanceID.NotFound")

	s := switchOf(t, c, m.boot(t))
	_, err := m.client.ModifyInstanceAttribute(t.Context(), &ec2.ModifyInstanceAttributeInput{
		InstanceId: new(path.Base(s.ref.ProviderID)), DisableApiStop: &types.AttributeBooleanValue{Value: new(true)},
	})
	sandbox.Must(t, err)
	expectRefusal(t, s.off(), "stop protection")
	sandbox.Must(t, s.reads(cloud.PowerOn, "running"))
}

func TestEC2SpotAndInstanceStore(t *testing.T) {
	m, c := newMoto(), aws.New(staticKeys(t))
	spot := &types.InstanceMarketOptionsRequest{MarketType: types.MarketTypeSpot}
	for _, want := range []struct {
		input               ec2.RunInstancesInput
		unstoppable, erases string
	}{
		{ec2.RunInstancesInput{InstanceType: types.InstanceTypeM6iLarge}, "", ""},
		{ec2.RunInstancesInput{InstanceType: types.InstanceTypeM6idLarge}, "", "its instance store"},
		{ec2.RunInstancesInput{InstanceType: types.InstanceTypeM6iLarge, InstanceMarketOptions: spot}, "it is a spot instance", ""},
	} {
		got := expect(t, c, m.launch(t, want.input), cloud.Exists, "running")
		if got.Unstoppable != want.unstoppable || got.StopErases != want.erases {
			t.Errorf("%s: got %+v, want %q and %q", want.input.InstanceType, got, want.unstoppable, want.erases)
		}
	}
}

// It makes moto check permissions for everyone, so it is not parallel.
func TestEC2Permissions(t *testing.T) {
	id := newMoto().boot(t)
	looks := switchOf(t, userWith(t, "looks", "ec2:DescribeInstances"), id)
	fences := switchOf(t, userWith(t, "fences",
		"ec2:DescribeInstances", "ec2:DescribeInstanceTypes", "ec2:StopInstances", "ec2:StartInstances"), id)
	// The body is the number of requests that pass unchecked.
	postToMoto(t, "/moto-api/reset-auth", "text/plain", "0")
	defer postToMoto(t, "/moto-api/reset-auth", "text/plain", "inf")

	mustHave(t, "what a stop erases", expect(t, looks.cloud, id, cloud.Exists, "running").StopErases, "ec2:DescribeInstanceTypes")
	expectRefusal(t, looks.off(), "lack the permission ec2:StopInstances")
	if got := expect(t, fences.cloud, id, cloud.Exists, "running"); got.StopErases != "" {
		t.Errorf("a stop erases %q", got.StopErases)
	}
	sandbox.Must(t, fences.off())
	looks.await(cloud.PowerOff, "stopped")
	expectRefusal(t, looks.on(), "lack the permission ec2:StartInstances")
	sandbox.Must(t, fences.on())
	fences.await(cloud.PowerOn, "running")
}

// userWith makes an IAM user who may do only these actions, and connects with its keys.
func userWith(t *testing.T, name string, actions ...string) cloud.Cloud {
	t.Helper()
	policy := `{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Resource": "*", "Action": ["` +
		strings.Join(actions, `", "`) + `"]}]}`
	iam := func(action string) []byte {
		form := url.Values{"Action": {action}, "UserName": {name}}
		if action == "PutUserPolicy" {
			form.Set("PolicyName", name)
			form.Set("PolicyDocument", policy)
		}
		return postToMoto(t, "/", "application/x-www-form-urlencoded", form.Encode())
	}
	iam("CreateUser")
	iam("PutUserPolicy")
	var key struct {
		ID     string `xml:"CreateAccessKeyResult>AccessKey>AccessKeyId"`
		Secret string `xml:"CreateAccessKeyResult>AccessKey>SecretAccessKey"`
	}
	sandbox.Must(t, xml.Unmarshal(iam("CreateAccessKey"), &key))
	dir := writeSecret(t, t.TempDir(), "aws_access_key_id", key.ID)
	return aws.New(writeSecret(t, dir, "aws_secret_access_key", key.Secret))
}

// postToMoto reaches IAM, for which the project has no client, and moto's own API.
func postToMoto(t *testing.T, path, contentType, body string) []byte {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, motoURL+path, strings.NewReader(body))
	sandbox.Must(t, err)
	request.Header.Set("Content-Type", contentType)
	if path == "/" {
		// moto takes the service's name from here.
		request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=test/20000101/us-east-1/iam/aws4_request, Signature=none")
	}
	reply, err := http.DefaultClient.Do(request)
	sandbox.Must(t, err)
	defer func() { _ = reply.Body.Close() }()
	content, err := io.ReadAll(reply.Body)
	if err != nil || reply.StatusCode != http.StatusOK {
		t.Fatalf("moto answered %s, %v: %s", reply.Status, err, content)
	}
	return content
}
