package openstack

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/identity/v3/tokens"

	"github.com/machineguard/machineguard/internal/cloud/connect"
	"github.com/machineguard/machineguard/internal/text"
)

var apiVersion = regexp.MustCompile(`/v\d+(\.\d+)?(/|$)`)

// keystone keeps one login for all lookups.
type keystone struct {
	http    *http.Client
	url     string
	options gophercloud.AuthOptions
	session *connect.Session[login]
}

type login struct {
	token   string
	catalog *tokens.ServiceCatalog
}

func newKeystone(client *http.Client, authURL string, options gophercloud.AuthOptions) (*keystone, error) {
	u, err := connect.ParseEndpoint("auth_url in clouds.yaml", authURL)
	if err != nil {
		return nil, err
	}
	u.Path = strings.TrimSuffix(apiVersion.Split(u.Path, 2)[0], "/") + "/v3/"
	k := &keystone{http: client, url: u.String(), options: options}
	k.session = connect.NewSession("Keystone", k.logIn)
	return k, nil
}

func (k *keystone) logIn(ctx context.Context) (*login, error) {
	result := tokens.Create(ctx, k.client(k.url, ""), &k.options)
	if result.Err != nil {
		err := describe("Keystone", result.Err)
		if gophercloud.ResponseCodeIs(result.Err, http.StatusUnauthorized) {
			err = connect.BadCredentials(fmt.Errorf("%w: check the user, secret and project in clouds.yaml", err))
		}
		return nil, err
	}
	catalog, err := result.ExtractServiceCatalog()
	if err != nil {
		return nil, describe("Keystone", err)
	}
	return &login{token: result.Header.Get("X-Subject-Token"), catalog: catalog}, nil
}

func (k *keystone) client(endpoint, token string) *gophercloud.ServiceClient {
	provider := &gophercloud.ProviderClient{HTTPClient: *k.http, TokenID: token}
	provider.UserAgent.Prepend("machineguard")
	return &gophercloud.ServiceClient{ProviderClient: provider, Endpoint: endpoint}
}

// computeURL stands in for gophercloud's lookup, which takes the first of several regions
// and makes a discovery request that ignores the caller's deadline.
func (l *login) computeURL(region, access string) (string, error) {
	access = strings.TrimSuffix(cmp.Or(access, "public"), "URL")
	urls := map[string]string{}
	for _, service := range l.catalog.Entries {
		for _, e := range service.Endpoints {
			if service.Type == "compute" && e.Interface == access {
				name := cmp.Or(e.RegionID, e.Region)
				urls[name] = cmp.Or(urls[name], e.URL)
			}
		}
	}
	regions := slices.Sorted(maps.Keys(urls))
	if region == "" && len(regions) == 1 {
		region = regions[0]
	}
	listed := text.Plain(text.List(regions, 5))
	switch {
	case len(regions) == 0:
		return "", fmt.Errorf("the catalog has no compute endpoint with interface %s", text.Quote(access))
	case urls[region] == "" && region == "":
		return "", fmt.Errorf("clouds.yaml needs region_name: the catalog has %s", listed)
	case urls[region] == "":
		return "", fmt.Errorf("the catalog has no compute endpoint in region %s, only in %s", text.Quote(region), listed)
	}
	u, err := connect.ParseEndpoint("the catalog's compute endpoint", urls[region])
	if err != nil {
		return "", err
	}
	if !apiVersion.MatchString(u.Path) {
		u = u.JoinPath("v2.1")
	}
	return gophercloud.NormalizeURL(u.String()), nil
}
