package vsphere

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"reflect"
	"strconv"
	"strings"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/machineguard/machineguard/internal/cloud/connect"
	"github.com/machineguard/machineguard/internal/text"
)

// vCenter keeps one session for all calls.
type vCenter struct {
	name           string
	url            *url.URL
	user, password string
	tls            *tls.Config
	session        *connect.Session[vim25.Client]
}

func newVCenter(name string, secret connect.Secret, config *tls.Config) (*vCenter, error) {
	v := &vCenter{name: name, user: secret[name+fileUser], password: secret[name+filePassword], tls: config}
	if v.user == "" || v.password == "" {
		return nil, fmt.Errorf("%s and %s must both be set", text.Quote(name+fileUser), text.Quote(name+filePassword))
	}
	port := cmp.Or(strings.TrimSpace(secret[name+filePort]), "443")
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, fmt.Errorf("%s is not a port number", text.Quote(name+filePort))
	}
	v.url = &url.URL{Scheme: "https", Host: net.JoinHostPort(name, port), Path: vim25.Path}
	v.session = connect.NewSession("vCenter", v.logIn)
	return v, nil
}

func (v *vCenter) logIn(ctx context.Context) (*vim25.Client, error) {
	transport := soap.NewClient(v.url, false)
	transport.UserAgent = "machineguard"
	cookies := transport.Jar
	transport.Client = *connect.WithoutRedirects(connect.HTTPClient(v.tls))
	transport.Jar = cookies
	client, err := vim25.NewClient(ctx, transport)
	if err != nil {
		return nil, describe(err)
	}
	content := client.ServiceContent
	if !client.IsVC() || content.SessionManager == nil || content.SearchIndex == nil || content.EventManager == nil || content.TaskManager == nil {
		return nil, fmt.Errorf("%s is not a vCenter", v.name)
	}
	_, err = methods.Login(ctx, client, &types.Login{This: *content.SessionManager, UserName: v.user, Password: v.password})
	switch {
	case fault.Is(err, &types.InvalidLogin{}):
		return nil, connect.BadCredentials(fmt.Errorf("%w: check %s and %s", describe(err), v.name+fileUser, v.name+filePassword))
	case err != nil:
		return nil, describe(err)
	}
	return client, nil
}

// ask logs in again, once, if the session has expired, as it does after 30 minutes without a call.
func (v *vCenter) ask(ctx context.Context, call func(*vim25.Client) error) (loginErr, callErr error) {
	// govmomi panics on some malformed replies, such as an empty envelope.
	defer func() {
		if recover() != nil {
			callErr = errors.New("its reply cannot be read")
		}
	}()
	var stale *vim25.Client
	for {
		client, err := v.session.Current(ctx, stale)
		if err != nil {
			return err, nil
		}
		err = call(client)
		if stale != nil || !fault.Is(err, &types.NotAuthenticated{}) {
			return nil, err
		}
		stale = client
	}
}

// faultOf returns nil unless the error is one that vCenter named.
func faultOf(err error) types.BaseMethodFault {
	var named interface{ Fault() types.BaseMethodFault }
	if errors.As(err, &named) {
		return named.Fault()
	}
	return nil
}

func faultName(f types.BaseMethodFault) string {
	return reflect.Indirect(reflect.ValueOf(f)).Type().Name()
}

// describe leaves out a fault's message, which can repeat the request and so the password.
func describe(err error) error {
	var untrusted *tls.CertificateVerificationError
	named := faultOf(err)
	denied, isDenied := named.(*types.NoPermission)
	switch {
	case err == nil:
		return nil
	case isDenied:
		return fmt.Errorf("vCenter answered NoPermission: the account lacks the privilege %s", text.Quote(denied.PrivilegeId))
	case named != nil:
		return fmt.Errorf("vCenter answered %s", faultName(named))
	case soap.IsSoapFault(err):
		return errors.New("vCenter answered with a fault that it did not name")
	case errors.As(err, &untrusted):
		return fmt.Errorf("asking vCenter: %w: put its CA in %s, in the ConfigMap machineguard-cloud-ca", err, fileCABundle)
	}
	return fmt.Errorf("asking vCenter: %w", err)
}
