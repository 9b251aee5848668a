// Package aws looks up instances in EC2, and switches them off and on.
package aws

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/connect"
	"github.com/machineguard/machineguard/internal/text"
)

var (
	providerID = regexp.MustCompile(`^aws://(?:/?([^/]*)/)?(i-[0-9a-f]{8,17})$`)
	// regionPrefix finds us-west-2 in us-west-2a and in us-west-2-lax-1a. A region becomes part of a host name, so nothing else passes.
	regionPrefix = regexp.MustCompile(`^[a-z]{2,4}(?:-[a-z]+)+-\d+`)
)

// New returns a Cloud for the credentials in a folder, which is first read by a call.
func New(credentialsDir string) cloud.Cloud {
	bundles := []string{fileCABundle}
	extra := os.Getenv("AWS_CA_BUNDLE")
	if extra != "" {
		if absolute, err := filepath.Abs(extra); err == nil {
			extra = absolute
		}
		bundles = append(bundles, extra)
	}
	names := append([]string{fileCredentials, fileKeyID, fileSecretKey, fileToken}, bundles...)
	return connect.New(credentialsDir, names, func(secret connect.Secret) (cloud.Cloud, error) {
		if _, found := secret[extra]; extra != "" && !found {
			return nil, fmt.Errorf("AWS_CA_BUNDLE names %s, which does not exist", extra)
		}
		p, err := parseProfile(secret)
		if err != nil {
			return nil, err
		}
		config, err := secret.TLSConfig(bundles...)
		if err != nil {
			return nil, err
		}
		return &account{profile: p, http: connect.HTTPClient(config), regions: map[string]*region{}}, nil
	})
}

type account struct {
	profile profile
	http    *http.Client

	mu      sync.Mutex
	regions map[string]*region
}

type region struct {
	ec2         *ec2.Client
	credentials *sdk.CredentialsCache
	stores      instanceStores
}

func (a *account) locate(ref cloud.Ref) (in *region, id string, err error) {
	parts := providerID.FindStringSubmatch(ref.ProviderID)
	if parts == nil {
		return nil, "", fmt.Errorf("providerID %s is not like aws:///<zone>/<instance id>", text.Quote(ref.ProviderID))
	}
	id = parts[2]
	for _, place := range []string{parts[1], ref.Region, a.profile.region} {
		if name := regionPrefix.FindString(place); name != "" {
			return a.region(name), id, nil
		}
	}
	return nil, "", fmt.Errorf("neither the providerID nor the Machine names the region of %s: set AWS_REGION", id)
}

func (a *account) Lookup(ctx context.Context, ref cloud.Ref) (cloud.Instance, error) {
	in, id, err := a.locate(ref)
	if err != nil {
		return cloud.Instance{}, err
	}
	var instance cloud.Instance
	loginErr, err := a.ask(ctx, in, func() (err error) {
		instance, err = describeInstance(ctx, in, id)
		return err
	})
	switch {
	case loginErr != nil:
		return cloud.Instance{}, loginErr
	case err != nil:
		return cloud.Instance{}, describe("EC2", err)
	}
	return instance, nil
}

// ask assumes the role again, once, if EC2 refuses the session. After a loginErr, EC2 has taken no request.
func (a *account) ask(ctx context.Context, in *region, call func() error) (loginErr, callErr error) {
	for again := a.profile.roleARN != ""; ; again = false {
		if _, err := in.credentials.Retrieve(ctx); err != nil {
			return describe("STS", err), nil
		}
		err := call()
		if !again || !sessionRefused(err) {
			return nil, err
		}
		in.credentials.Invalidate()
	}
}

// region makes clients that never retry: throttling is handled for all calls at once, and the rest by the caller.
func (a *account) region(name string) *region {
	a.mu.Lock()
	defer a.mu.Unlock()
	if known := a.regions[name]; known != nil {
		return known
	}
	p := a.profile
	var source sdk.CredentialsProvider = credentials.NewStaticCredentialsProvider(p.keyID, p.secretKey, p.sessionToken)
	if p.roleARN != "" {
		client := sts.New(sts.Options{Region: name, BaseEndpoint: optional(p.stsURL), HTTPClient: a.http, Retryer: sdk.NopRetryer{}})
		source = stscreds.NewWebIdentityRoleProvider(client, p.roleARN, stscreds.IdentityTokenFile(p.tokenFile),
			func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = p.sessionName })
	}
	cache := sdk.NewCredentialsCache(source, func(o *sdk.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
	a.regions[name] = &region{
		credentials: cache,
		stores:      instanceStores{has: map[types.InstanceType]bool{}},
		ec2: ec2.New(ec2.Options{
			Region: name, BaseEndpoint: optional(p.ec2URL), HTTPClient: a.http, Retryer: sdk.NopRetryer{}, Credentials: cache,
		}),
	}
	return a.regions[name]
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
