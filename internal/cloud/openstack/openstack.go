// Package openstack looks up servers in Nova, and switches them off and on.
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

// New returns a Cloud for the clouds.yaml in a folder, which is first read by a call.
func New(credentialsDir string) cloud.Cloud {
	return connect.New(credentialsDir, []string{fileClouds, fileCA, fileCABundle}, open)
}

type compute struct {
	keystone       *keystone
	region, access string
}

func open(secret connect.Secret) (cloud.Cloud, error) {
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
	return &compute{keystone: identity, region: entry.RegionName, access: cmp.Or(entry.EndpointType, entry.Interface)}, nil
}

// address is where a server is asked for. home is the region that its Machine names, if any.
type address struct{ id, region, home string }

func (c *compute) locate(ref cloud.Ref) (address, error) {
	parts := providerID.FindStringSubmatch(ref.ProviderID)
	if parts == nil {
		return address{}, fmt.Errorf("providerID %s is not like openstack:///<uuid>", text.Quote(ref.ProviderID))
	}
	home := cmp.Or(parts[1], ref.Region)
	return address{id: strings.ToLower(parts[2]), region: cmp.Or(c.region, home), home: home}, nil
}

func (c *compute) Lookup(ctx context.Context, ref cloud.Ref) (cloud.Instance, error) {
	at, err := c.locate(ref)
	if err != nil {
		return cloud.Instance{}, err
	}
	var instance cloud.Instance
	loginErr, err := c.ask(ctx, at.region, func(nova *gophercloud.ServiceClient) (err error) {
		instance, err = lookupServer(ctx, nova, at.id)
		return err
	})
	switch {
	case loginErr != nil:
		return cloud.Instance{}, loginErr
	case err != nil:
		return cloud.Instance{}, describe("Nova", err)
	case instance.State == cloud.NotFound && at.home != "" && at.home != at.region:
		return cloud.Instance{}, fmt.Errorf("the server is in region %s, but clouds.yaml names %s", text.Quote(at.home), text.Quote(at.region))
	}
	return instance, nil
}

// ask logs in again, once, if Nova refuses the token. After a loginErr, Nova has taken no request.
func (c *compute) ask(ctx context.Context, region string, call func(*gophercloud.ServiceClient) error) (loginErr, callErr error) {
	var stale *login
	for {
		session, err := c.keystone.session.Current(ctx, stale)
		if err != nil {
			return err, nil
		}
		endpoint, err := session.computeURL(region, c.access)
		if err != nil {
			return err, nil
		}
		err = call(c.keystone.client(endpoint, session.token))
		if stale != nil || !gophercloud.ResponseCodeIs(err, http.StatusUnauthorized) {
			return nil, err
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

// statusOf is 0 if there was no reply.
func statusOf(err error) int {
	var reply gophercloud.ErrUnexpectedResponseCode
	if errors.As(err, &reply) {
		return reply.Actual
	}
	return 0
}
