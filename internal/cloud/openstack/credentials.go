package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/gophercloud/gophercloud/v2"
	"github.com/gophercloud/gophercloud/v2/openstack/config/clouds"
	"go.yaml.in/yaml/v3"

	"github.com/machineguard/machineguard/internal/text"
)

// defaultCloud is the entry that OpenShift writes.
const defaultCloud = "openstack"

var yamlLine = regexp.MustCompile(`line \d+`)

// parseCloud stands in for clouds.Parse, which opens the local paths in the file, lets OS_* variables
// override it, and panics on a cloud without auth.
func parseCloud(file string) (clouds.Cloud, error) {
	var parsed clouds.Clouds
	if err := yaml.Unmarshal([]byte(file), &parsed); err != nil {
		// The parser's own text quotes values.
		return clouds.Cloud{}, fmt.Errorf("clouds.yaml cannot be parsed (%s)", cmp.Or(yamlLine.FindString(err.Error()), "check its quoting"))
	}
	names := slices.Sorted(maps.Keys(parsed.Clouds))
	name := defaultCloud
	if len(names) == 1 {
		name = names[0]
	}
	entry, found := parsed.Clouds[name]
	switch {
	case len(names) == 0:
		return clouds.Cloud{}, errors.New("clouds.yaml lists no clouds")
	case !found:
		return clouds.Cloud{}, fmt.Errorf("clouds.yaml has several clouds (%s) and none is named %s", text.Plain(text.List(names, 5)), defaultCloud)
	case entry.AuthInfo == nil:
		return clouds.Cloud{}, fmt.Errorf("cloud %s in clouds.yaml has no auth section", text.Quote(name))
	}
	return entry, nil
}

// authOptions resolves what gophercloud refuses as ambiguous: Horizon writes both the name and the id of a thing.
func authOptions(entry clouds.Cloud) (gophercloud.AuthOptions, error) {
	auth := entry.AuthInfo
	options := gophercloud.AuthOptions{UserID: auth.UserID}
	if auth.UserID == "" {
		options.Username = auth.Username
		options.DomainID, options.DomainName = domain(auth, auth.UserDomainID, auth.UserDomainName, auth.ProjectDomainID, auth.ProjectDomainName)
	}
	hasUser := auth.UserID != "" || auth.Username != ""

	switch {
	case auth.ApplicationCredentialSecret != "" && !strings.HasSuffix(string(entry.AuthType), "password"):
		if auth.ApplicationCredentialID == "" && (auth.ApplicationCredentialName == "" || !hasUser) {
			return options, errors.New("clouds.yaml needs application_credential_id, or application_credential_name and a user")
		}
		options.ApplicationCredentialID = auth.ApplicationCredentialID
		options.ApplicationCredentialName = auth.ApplicationCredentialName
		options.ApplicationCredentialSecret = auth.ApplicationCredentialSecret
		return options, nil
	case auth.Password == "" || !hasUser:
		return options, errors.New("clouds.yaml needs a username and password, or an application credential")
	}

	options.Password = auth.Password
	switch {
	case auth.TrustID != "":
		options.Scope = &gophercloud.AuthScope{TrustID: auth.TrustID}
	case auth.ProjectID != "":
		options.Scope = &gophercloud.AuthScope{ProjectID: auth.ProjectID}
	case auth.ProjectName != "":
		options.Scope = &gophercloud.AuthScope{ProjectName: auth.ProjectName}
		options.Scope.DomainID, options.Scope.DomainName = domain(auth, auth.ProjectDomainID, auth.ProjectDomainName,
			auth.UserDomainID, auth.UserDomainName)
	default:
		return options, errors.New("clouds.yaml needs project_id or project_name")
	}
	return options, nil
}

// domain returns either an id or a name: the thing's own, else the shared one, else that of the other thing.
func domain(auth *clouds.AuthInfo, ownID, ownName, otherID, otherName string) (id, name string) {
	for _, d := range []struct{ id, name string }{
		{ownID, ownName}, {auth.DomainID, auth.DomainName}, {auth.DefaultDomain, ""}, {otherID, otherName},
	} {
		if d.id != "" {
			return d.id, ""
		}
		if d.name != "" {
			return "", d.name
		}
	}
	return "default", ""
}
