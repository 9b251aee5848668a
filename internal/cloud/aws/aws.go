// Package aws reads instances from EC2.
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

// New returns a Reader for the credentials in a folder, which is first read by Lookup.
func New(credentialsDir string) cloud.Reader {
	bundles := []string{fileCABundle}
	extra := os.Getenv("AWS_CA_BUNDLE")
	if extra != "" {
		if absolute, err := filepath.Abs(extra); err == nil {
			extra = absolute
		}
		bundles = append(bundles, extra)
	}
	names := append([]string{fileCredentials, fileKeyID, fileSecretKey, fileToken}, bundles...)
	return connect.NewReader(credentialsDir, names, func(secret connect.Secret) (cloud.Reader, error) {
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
		return &reader{profile: p, http: connect.HTTPClient(config), regions: map[string]*region{}}, nil
	})
}

type reader struct {
	profile profile
	http    *http.Client

	mu      sync.Mutex
	regions map[string]*region
}

type region struct {
	ec2         *ec2.Client
	credentials *sdk.CredentialsCache
}

func (r *reader) Lookup(ctx context.Context, ref cloud.Ref) (cloud.Instance, error) {
	parts := providerID.FindStringSubmatch(ref.ProviderID)
	if parts == nil {
		return cloud.Instance{}, fmt.Errorf("providerID %s is not like aws:///<zone>/<instance id>", text.Quote(ref.ProviderID))
	}
	id := parts[2]
	for _, place := range []string{parts[1], ref.Region, r.profile.region} {
		if name := regionPrefix.FindString(place); name != "" {
			return r.lookupIn(ctx, r.region(name), id)
		}
	}
	return cloud.Instance{}, fmt.Errorf("neither the providerID nor the Machine names the region of %s: set AWS_REGION", id)
}

// lookupIn assumes the role again, once, if EC2 refuses the session.
func (r *reader) lookupIn(ctx context.Context, in *region, id string) (cloud.Instance, error) {
	for again := r.profile.roleARN != ""; ; again = false {
		if _, err := in.credentials.Retrieve(ctx); err != nil {
			return cloud.Instance{}, describe("STS", err)
		}
		instance, err := describeInstance(ctx, in.ec2, id)
		if err == nil {
			return instance, nil
		}
		if !again || !sessionRefused(err) {
			return cloud.Instance{}, describe("EC2", err)
		}
		in.credentials.Invalidate()
	}
}

// region makes clients that never retry: throttling is handled for all lookups at once, and the rest by the next lookup.
func (r *reader) region(name string) *region {
	r.mu.Lock()
	defer r.mu.Unlock()
	if known := r.regions[name]; known != nil {
		return known
	}
	p := r.profile
	var source sdk.CredentialsProvider = credentials.NewStaticCredentialsProvider(p.keyID, p.secretKey, p.sessionToken)
	if p.roleARN != "" {
		client := sts.New(sts.Options{Region: name, BaseEndpoint: optional(p.stsURL), HTTPClient: r.http, Retryer: sdk.NopRetryer{}})
		source = stscreds.NewWebIdentityRoleProvider(client, p.roleARN, stscreds.IdentityTokenFile(p.tokenFile),
			func(o *stscreds.WebIdentityRoleOptions) { o.RoleSessionName = p.sessionName })
	}
	cache := sdk.NewCredentialsCache(source, func(o *sdk.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute })
	r.regions[name] = &region{
		credentials: cache,
		ec2: ec2.New(ec2.Options{
			Region: name, BaseEndpoint: optional(p.ec2URL), HTTPClient: r.http, Retryer: sdk.NopRetryer{}, Credentials: cache,
		}),
	}
	return r.regions[name]
}

func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
