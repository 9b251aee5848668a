package cloudapi

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cloud/aws"
	"github.com/machineguard/machineguard/internal/cloud/openstack"
	"github.com/machineguard/machineguard/test/sandbox"
)

// switchRig is one instance, and machineguard's own client for its cloud.
type switchRig struct {
	t      *testing.T
	sim    *sandbox.SimCloud
	api    *API
	client cloud.Cloud
	ref    cloud.Ref
}

// A test of a fence means something only if the clients read each simulated state as the one that is meant.
func TestTheRealClientsUnderstandTheSwitch(t *testing.T) {
	c := sandbox.StartForTest(t, sandbox.Options{})
	clients := map[sandbox.Platform]func(string) cloud.Cloud{sandbox.OpenStack: openstack.New, sandbox.AWS: aws.New}
	var running sync.WaitGroup
	for platform, newClient := range clients {
		running.Go(func() {
			t.Run(string(platform), func(t *testing.T) {
				api, err := Serve(c, platform, 1)
				sandbox.Must(t, err)
				pool := sandbox.Pool{Name: strings.ToLower(string(platform)), Zone: "us-east-1a", Platform: platform}
				m, err := c.AddMachine(t.Context(), pool)
				sandbox.Must(t, err)
				r := switchRig{t, c.Sim, api, newClient(api.Credentials), cloud.Ref{ProviderID: *m.Spec.ProviderID}}
				r.testSwitching()
				if platform == sandbox.AWS {
					r.testSpotAndInstanceStore()
				}
				r.testRefusals()
			})
		})
	}
	running.Wait()
}

func (r switchRig) reads(want cloud.Power) cloud.Instance {
	r.t.Helper()
	var got cloud.Instance
	sandbox.Eventually(r.t, "the power to be "+string(want), func() (err error) {
		got, err = r.client.Lookup(r.t.Context(), r.ref)
		if err == nil && got.Power != want {
			return fmt.Errorf("the answer is %+v", got)
		}
		return err
	})
	return got
}

func (r switchRig) testSwitching() {
	ctx, id := r.t.Context(), r.ref.ProviderID
	if plain := r.reads(cloud.PowerOn); plain.Unstoppable != "" || plain.StopErases != "" {
		r.t.Errorf("a plain instance is %+v", plain)
	}
	sandbox.Must(r.t, errors.Join(r.sim.SetHypervisorReachable(id, false), r.client.SwitchOff(ctx, r.ref)))
	r.reads(cloud.PowerGoingOff)
	sandbox.Must(r.t, r.sim.SetHypervisorReachable(id, true))
	r.reads(cloud.PowerOff)

	sandbox.Must(r.t, errors.Join(r.sim.SetHypervisorReachable(id, false), r.client.SwitchOn(ctx, r.ref)))
	r.reads(cloud.PowerGoingOn)
	sandbox.Must(r.t, r.sim.SetHypervisorReachable(id, true))
	r.reads(cloud.PowerOn)
	if got := r.api.Switches(id); got != (Switches{Stops: 1, Starts: 1}) {
		r.t.Errorf("the requests were %+v", got)
	}
}

func (r switchRig) stopIsRefused(why string) {
	r.t.Helper()
	if err := r.client.SwitchOff(r.t.Context(), r.ref); !errors.Is(err, cloud.ErrRefused) || !strings.Contains(err.Error(), why) {
		r.t.Errorf("the stop got %v, want a refusal with %q", err, why)
	}
	if got := r.api.Switches(r.ref.ProviderID); got.Stops != 1 || got.NotTaken == 0 {
		r.t.Errorf("the requests were %+v", got)
	}
}

func (r switchRig) testSpotAndInstanceStore() {
	id := r.ref.ProviderID
	sandbox.Must(r.t, r.sim.SetInstanceStore(id, true))
	if got := r.reads(cloud.PowerOn); got.StopErases != "its instance store" {
		r.t.Errorf("an instance with instance store is %+v", got)
	}
	sandbox.Must(r.t, r.sim.SetSpot(id, true))
	if got := r.reads(cloud.PowerOn); !strings.Contains(got.Unstoppable, "spot") {
		r.t.Errorf("a spot instance is %+v", got)
	}
	r.stopIsRefused("UnsupportedOperation")
}

func (r switchRig) testRefusals() {
	r.api.Refuse(Forbidden, r.ref.ProviderID)
	r.stopIsRefused("403")
	r.api.Refuse(Throttled, r.ref.ProviderID)
	r.stopIsRefused("limiting our requests")
}
