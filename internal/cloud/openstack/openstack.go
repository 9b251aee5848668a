// Package openstack reads servers from Nova.
package openstack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/gophercloud/gophercloud/v2"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/connect"
	"github.com/machineguard/machineguard/internal/text"
)

// The files of the credentials folder.
const (
	fileClouds   = "clouds.yaml"
	fileCA       = "cacert"
	fileCABundle = "ca-bundle.pem"
)

// providerID insists on a UUID, because Nova answers 404 to anything else.
var providerID = regexp.MustCompile(`^openstack://([^/]*)/((?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

// New returns a Reader for the clouds.yaml in a folder, which is first read by Lookup.
func New(credentialsDir string) cloud.Reader {
	return connect.NewReader(credentialsDir, []string{fileClouds, fileCA, fileCABundle}, open)
}

type reader struct {
	keystone       *keystone
	region, access string
}

func open(secret connect.Secret) (cloud.Reader, error) {
	file, found := secret[fileClouds]
	if !found {
		return nil, errors.New("there is no " + fileClouds)
	}
	entry, err := parseCloud(file)
	if err != nil {
		return nil, err
	}
	options, err := authOptions(entry)
	if err != nil {
		return nil, err
	}
	config, err := secret.TLSConfig(fileCA, fileCABundle)
	if err != nil {
		return nil, err
	}
	config.InsecureSkipVerify = entry.Verify != nil && !*entry.Verify
	identity, err := newKeystone(connect.HTTPClient(config), entry.AuthInfo.AuthURL, options)
	if err != nil {
		return nil, err
	}
	return &reader{keystone: identity, region: entry.RegionName, access: cmp.Or(entry.EndpointType, entry.Interface)}, nil
}

func (r *reader) Lookup(ctx context.Context, ref cloud.Ref) (cloud.Instance, error) {
	parts := providerID.FindStringSubmatch(ref.ProviderID)
	if parts == nil {
		return cloud.Instance{}, fmt.Errorf("providerID %s is not like openstack:///<uuid>", text.Quote(ref.ProviderID))
	}
	home := cmp.Or(parts[1], ref.Region)
	region := cmp.Or(r.region, home)
	instance, err := r.lookupIn(ctx, region, strings.ToLower(parts[2]))
	if instance.State == cloud.NotFound && home != "" && home != region {
		return cloud.Instance{}, fmt.Errorf("the server is in region %s, but clouds.yaml names %s", text.Quote(home), text.Quote(region))
	}
	return instance, err
}

// lookupIn logs in again, once, if Nova refuses the token.
func (r *reader) lookupIn(ctx context.Context, region, id string) (cloud.Instance, error) {
	var stale *login
	for {
		session, err := r.keystone.current(ctx, stale)
		if err != nil {
			return cloud.Instance{}, err
		}
		endpoint, err := session.computeURL(region, r.access)
		if err != nil {
			return cloud.Instance{}, err
		}
		instance, err := lookupServer(ctx, r.keystone.client(endpoint, session.token), id)
		if err == nil {
			return instance, nil
		}
		if stale != nil || !gophercloud.ResponseCodeIs(err, http.StatusUnauthorized) {
			return cloud.Instance{}, describe("Nova", err)
		}
		stale = session
	}
}

// describe leaves out the reply's body, which can repeat the request and so the secret.
func describe(service string, err error) error {
	var reply gophercloud.ErrUnexpectedResponseCode
	switch {
	case !errors.As(err, &reply):
		return fmt.Errorf("asking %s: %w", service, err)
	case reply.Actual == http.StatusTooManyRequests:
		return &connect.ThrottledError{Service: service, RetryAfter: reply.ResponseHeader.Get("Retry-After")}
	}
	return fmt.Errorf("%s answered %d %s to %s %s", service, reply.Actual, http.StatusText(reply.Actual), reply.Method, reply.URL)
}
