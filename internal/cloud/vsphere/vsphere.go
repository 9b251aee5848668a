// Package vsphere looks up VMs in vCenter, and powers them off and on.
package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/vmware/govmomi/vim25"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/connect"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// The files of the credentials folder. All but the last begin with a vCenter's name.
const (
	fileUser     = ".username"
	filePassword = ".password"
	filePort     = ".port"
	fileCABundle = "ca-bundle.pem"
)

// providerID holds the VM's BIOS UUID.
var providerID = regexp.MustCompile(`^vsphere://((?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)

// Cloud is a cloud.Cloud. It can prove the deletion only of a VM that it has seen, so it should be started.
type Cloud struct {
	cloud.Cloud
	view *fleet.View
	// seen outlasts a change of the credentials.
	seen *sightings
}

// New returns a Cloud for the credentials in a folder, which is first read by a call.
func New(credentialsDir string, view *fleet.View) *Cloud {
	seen := &sightings{byUUID: map[string]sighting{}}
	files := []string{"*" + fileUser, "*" + filePassword, "*" + filePort, fileCABundle}
	opener := func(secret connect.Secret) (cloud.Cloud, error) { return open(secret, seen) }
	return &Cloud{Cloud: connect.New(credentialsDir, files, opener), view: view, seen: seen}
}

// vCenters are those that the Secret has credentials for. A Machine cannot send us, or a password, to any other.
type vCenters struct {
	byName map[string]*vCenter
	seen   *sightings
}

func open(secret connect.Secret, seen *sightings) (cloud.Cloud, error) {
	config, err := secret.TLSConfig(fileCABundle)
	if err != nil {
		return nil, err
	}
	all := &vCenters{byName: map[string]*vCenter{}, seen: seen}
	for _, file := range slices.Sorted(maps.Keys(secret)) {
		name, isUser := strings.CutSuffix(file, fileUser)
		if !isUser {
			continue
		}
		if all.byName[name], err = newVCenter(name, secret, config); err != nil {
			return nil, err
		}
	}
	if len(all.byName) == 0 {
		return nil, errors.New("there is no file like <vCenter>" + fileUser)
	}
	return all, nil
}

func uuidOf(ref cloud.Ref) (string, error) {
	parts := providerID.FindStringSubmatch(ref.ProviderID)
	if parts == nil {
		return "", fmt.Errorf("providerID %s is not like vsphere://<uuid>", text.Quote(ref.ProviderID))
	}
	return strings.ToLower(parts[1]), nil
}

// ask calls the vCenter of a VM. After an unsent error, that has had no request about the VM.
func (v *vCenters) ask(ctx context.Context, ref cloud.Ref, call func(search) error) (unsent, callErr error) {
	uuid, err := uuidOf(ref)
	if err != nil {
		return err, nil
	}
	names := slices.Sorted(maps.Keys(v.byName))
	name := cmp.Or(ref.VCenter, v.seen.of(uuid).vCenter)
	if name == "" && len(names) == 1 {
		name = names[0]
	}
	center := v.byName[name]
	switch {
	case name == "":
		return errors.New("no Machine says which of the vCenters has this VM"), nil
	case center == nil:
		return fmt.Errorf("there are credentials for %s, but none for the Machine's vCenter %s", text.List(names, 3), text.Quote(name)), nil
	}
	return center.ask(ctx, func(client *vim25.Client) error {
		return call(search{client: client, vCenter: name, seen: v.seen, ref: ref, uuid: uuid})
	})
}

func (v *vCenters) Lookup(ctx context.Context, ref cloud.Ref) (cloud.Instance, error) {
	var instance cloud.Instance
	unsent, err := v.ask(ctx, ref, func(s search) (err error) {
		instance, _, err = s.find(ctx)
		return err
	})
	if err = cmp.Or(unsent, describe(err)); err != nil {
		return cloud.Instance{}, err
	}
	return instance, nil
}
