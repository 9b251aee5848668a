package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/machineguard/machineguard/internal/cloud/connect"
)

const (
	// typeTimeout keeps this question from using up the time of a lookup that already has its answer.
	typeTimeout = 3 * time.Second
	// deniedPause spaces out denied calls, each of which shows in CloudTrail. Clusters that do not fence lack the permission.
	deniedPause = time.Minute
	failedPause = 5 * time.Second
)

// instanceStores knows which instance types have an instance store. DescribeInstances lists only EBS volumes,
// so the type is all that can be told from outside the guest.
type instanceStores struct {
	mu sync.Mutex
	// has never expires, since a type does not change.
	has     map[types.InstanceType]bool
	failure error
	retryAt time.Time
}

// erasedByStop takes an instance to have a store unless EC2 says that its type has none.
func (s *instanceStores) erasedByStop(ctx context.Context, client *ec2.Client, name types.InstanceType) string {
	has, err := s.lookup(ctx, client, name)
	switch {
	case err != nil:
		return fmt.Sprintf("any instance store that it has (%v)", err)
	case has:
		return "its instance store"
	}
	return ""
}

func (s *instanceStores) lookup(ctx context.Context, client *ec2.Client, name types.InstanceType) (bool, error) {
	// An empty name would describe every type.
	if name == "" {
		return false, errors.New("EC2 did not name its type")
	}
	if has, known, err := s.recall(name); known || err != nil {
		return has, err
	}
	has, err := describeType(ctx, client, name)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case err == nil:
		s.has[name] = has
		return has, nil
	case statusOf(err) == http.StatusForbidden:
		s.failure = errors.New("to tell takes the permission ec2:DescribeInstanceTypes, which " + connect.FencingComponent + " grants")
		s.retryAt = time.Now().Add(deniedPause)
	default:
		s.failure = fmt.Errorf("its type could not be read: %w", describe("EC2", err))
		s.retryAt = time.Now().Add(failedPause)
	}
	return false, s.failure
}

func (s *instanceStores) recall(name types.InstanceType) (has, known bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	has, known = s.has[name]
	if !known && time.Now().Before(s.retryAt) {
		return false, false, s.failure
	}
	return has, known, nil
}

func describeType(ctx context.Context, client *ec2.Client, name types.InstanceType) (hasStore bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, typeTimeout)
	defer cancel()
	reply, err := client.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []types.InstanceType{name}})
	if err != nil {
		return false, err
	}
	for _, info := range reply.InstanceTypes {
		if info.InstanceType == name && info.InstanceStorageSupported != nil {
			return *info.InstanceStorageSupported, nil
		}
	}
	return false, errors.New("its reply is not about this type")
}
