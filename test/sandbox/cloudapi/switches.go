package cloudapi

import (
	"context"
	"errors"
	"path"

	"github.com/machineguard/machineguard/test/sandbox"
)

// Refusal is a reason to take no stop or start.
type Refusal string

// The refusals.
const (
	// NoRefusal ends one.
	NoRefusal Refusal = ""
	// Forbidden is a 403, as credentials that may only read get.
	Forbidden Refusal = "forbidden"
	// Throttled is Nova's 429, or EC2's RequestLimitExceeded.
	Throttled Refusal = "throttled"
)

func (r Refusal) Error() string { return string(r) }

var errSpot = errors.New("a one-time spot instance cannot be stopped")

// Switches counts the requests to stop and start one instance.
type Switches struct {
	// Stops and Starts were taken.
	Stops, Starts int
	// NotTaken were refused, or changed nothing.
	NotTaken int
}

// Interceptor stands between a request to stop or start and the cloud, which gets it only if take is called. The caller
// hears nothing until the Interceptor returns.
type Interceptor func(ctx context.Context, s sandbox.Switch, take func())

var errDropped = errors.New("the request was lost")

// Refuse makes the endpoint refuse to stop or start an instance. It still answers reads.
func (a *API) Refuse(refusal Refusal, providerID string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refusals[path.Base(providerID)] = refusal
}

// Intercept gives an Interceptor each request to stop or start an instance. Nil ends that.
func (a *API) Intercept(providerID string, intercept Interceptor) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.interceptors[path.Base(providerID)] = intercept
}

// Switches counts the requests about an instance so far.
func (a *API) Switches(providerID string) Switches {
	if a.direct {
		return a.switchesOfGuest(providerID)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.switches[path.Base(providerID)]
}

func (a *API) requestSwitch(ctx context.Context, id string, s sandbox.Switch) error {
	a.mu.Lock()
	a.unexpected = append(a.unexpected, string(s)+" "+id)
	intercept := a.interceptors[id]
	a.mu.Unlock()
	if intercept == nil {
		return a.takeSwitch(id, s)
	}
	err := errDropped
	intercept(ctx, s, func() { err = a.takeSwitch(id, s) })
	return err
}

func (a *API) takeSwitch(id string, s sandbox.Switch) (err error) {
	instance, found := a.cluster.Sim.Find(id)
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.refusals[id] != NoRefusal:
		err = a.refusals[id]
	case !found || a.lies[id] == NeverHeardOf:
		err = sandbox.ErrNotFound
	case instance.Spot && instance.Spec.Platform == sandbox.AWS && s == sandbox.SwitchStop:
		err = errSpot
	default:
		err = a.cluster.RequestSwitch(instance.ProviderID, s)
	}
	count := a.switches[id]
	switch {
	case err != nil:
		count.NotTaken++
	case s == sandbox.SwitchStop:
		count.Stops++
	default:
		count.Starts++
	}
	a.switches[id] = count
	return err
}
