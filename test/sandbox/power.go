package sandbox

import (
	"context"
	"errors"
	"slices"
	"time"
)

// DefaultSwitchTime is how long the simulated cloud takes to stop or start an instance.
const DefaultSwitchTime = time.Second

// Switch is a way to change an instance's power. The values are Nova's names for the actions.
type Switch string

// The switches.
const (
	SwitchStop  Switch = "stop"
	SwitchStart Switch = "start"
)

// Operation is a stop or a start that the simulated cloud has taken.
type Operation struct {
	Switch Switch
	Taken  time.Time
	// Done is zero until it has completed. A stop completes only after the guest has really ended.
	Done time.Time
}

// ErrWrongState means that an instance is switched that way already, or is busy with another operation.
var ErrWrongState = errors.New("the instance's state does not allow that")

var errNoSwitch = errors.New("only the simulated cloud has a power switch")

// UnderWay returns the switch that has been taken and has not completed, or the empty one.
func (r Record) UnderWay() Switch {
	if n := len(r.Operations); n > 0 && r.Operations[n-1].Done.IsZero() {
		return r.Operations[n-1].Switch
	}
	return ""
}

// StateAfter is the platform's word for an instance that has been switched.
func (r Record) StateAfter(s Switch) string {
	switch aws := r.Spec.Platform == AWS; {
	case aws && s == SwitchStop:
		return StateStopped
	case aws:
		return StateRunning
	// The other platforms' guests have Nova's words. What their providers say comes from vCenter, or from the BareMetalHost.
	case s == SwitchStop:
		return StateShutoff
	}
	return StateActive
}

// SetSwitchTime replaces DefaultSwitchTime for the operations that are taken from now on.
func (s *SimCloud) SetSwitchTime(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.switchTime = d
}

// SetHypervisorReachable with false makes the cloud take an instance's stop or start and leave it unfinished, while the
// guest goes on as it was. With true, it lands.
func (s *SimCloud) SetHypervisorReachable(providerID string, reachable bool) error {
	return s.change(providerID, func(r *Record) { r.HypervisorUnreachable = !reachable })
}

// SetSpot makes EC2 call an instance a spot instance, and refuse to stop it.
func (s *SimCloud) SetSpot(providerID string, spot bool) error {
	return s.change(providerID, func(r *Record) { r.Spot = spot })
}

// SetInstanceStore gives an EC2 instance a type that has instance store.
func (s *SimCloud) SetInstanceStore(providerID string, has bool) error {
	return s.change(providerID, func(r *Record) { r.InstanceStore = has })
}

// RequestSwitch has the simulated cloud take a stop or a start, as its API does. It returns before that lands.
func (c *Cluster) RequestSwitch(providerID string, s Switch) error {
	h := c.hosts.ofInstance(providerID)
	if h == nil {
		return ErrNotFound
	}
	switchTime, err := c.Sim.take(providerID, s)
	if err != nil {
		return err
	}
	c.background.Go(func() {
		for pause := switchTime; Sleep(c.life, pause); pause = hostStep / 10 {
			if c.Sim.unreachable(providerID) {
				continue
			}
			// The instance may have been deleted meanwhile.
			if err := c.land(c.life, h, s); !errors.Is(err, ErrNotFound) && c.life.Err() == nil {
				c.fail(err)
			}
			return
		}
	})
	return nil
}

// SwitchOff cuts the power of a Machine's instance, as a person at the cloud's console does, and returns once it is off.
func (c *Cluster) SwitchOff(ctx context.Context, machine string) error {
	return c.switchNow(ctx, machine, SwitchStop)
}

// Boot switches it on again, with the files that it had and a new boot id. That ends a hang and starts a stopped
// kubelet. It does not wait for the Node to be Ready.
func (c *Cluster) Boot(ctx context.Context, machine string) error {
	return c.switchNow(ctx, machine, SwitchStart)
}

func (c *Cluster) switchNow(ctx context.Context, machine string, s Switch) error {
	if c.Sim == nil {
		return errNoSwitch
	}
	h, err := c.hosts.find(machine)
	if err != nil {
		return err
	}
	if h.spec.Platform == VSphere {
		return c.inVCenter(func(v *VCenter) error { return v.switchVM(ctx, machine, s) })
	}
	return c.switchGuest(ctx, h, s)
}

func (c *Cluster) switchGuest(ctx context.Context, h *host, s Switch) error {
	if _, err := c.Sim.take(h.instance.ProviderID, s); err != nil {
		return err
	}
	return c.land(ctx, h, s)
}

// land switches the guest before it completes the operation, or the cloud would call a guest off that still writes.
func (c *Cluster) land(ctx context.Context, h *host, s Switch) error {
	id := h.instance.ProviderID
	if err := c.Sim.change(id, func(r *Record) { r.State = r.StateAfter(s) }); err != nil {
		return err
	}
	if err := c.hosts.followCloud(ctx, h); err != nil {
		return err
	}
	return c.Sim.change(id, func(r *Record) {
		// Copies of the Record share the old slice.
		r.Operations = slices.Clone(r.Operations)
		r.Operations[len(r.Operations)-1].Done = time.Now()
	})
}

// take begins an operation, and returns how long it is to last.
func (s *SimCloud) take(providerID string, to Switch) (time.Duration, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := s.byID[providerID]
	if r == nil || !r.Deleted.IsZero() {
		return 0, ErrNotFound
	}
	from := r.StateAfter(SwitchStop)
	if to == SwitchStop {
		from = r.StateAfter(SwitchStart)
	}
	if r.State != from || r.UnderWay() != "" {
		return 0, ErrWrongState
	}
	r.Operations = append(slices.Clip(r.Operations), Operation{Switch: to, Taken: time.Now()})
	return s.switchTime, nil
}

func (s *SimCloud) unreachable(providerID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byID[providerID].HypervisorUnreachable
}
