package vsphere

import (
	"context"
	"maps"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
)

const (
	// surveyEvery paces a look at the view, which costs no request.
	surveyEvery = 5 * time.Second
	// surveyGap spreads out the first lookups of a large fleet.
	surveyGap = 50 * time.Millisecond
	// A VM that was not found, and a vCenter that failed, are tried again after these.
	vmPause, vCenterPause = 5 * time.Minute, time.Minute
	// forgetAfter outlasts the questions about what a deleted Machine has left behind.
	forgetAfter = time.Hour
)

// vmsOfMachines are by BIOS UUID.
var vmsOfMachines = fleet.Derive(func(f *fleet.Fleet) map[string]cloud.Ref {
	refs := map[string]cloud.Ref{}
	for m := range f.Machines.All() {
		if uuid, err := uuidOf(m.CloudRef()); err == nil {
			refs[uuid] = m.CloudRef()
		}
	}
	return refs
}, fleet.KindMachine)

// NeedLeaderElection is false, so that a standby can prove the deletion of a VM that went before it took over.
func (*Cloud) NeedLeaderElection() bool { return false }

// Start looks up each Machine's VM once, to have its managed object id before anyone destroys it.
func (c *Cloud) Start(ctx context.Context) error {
	pausedUntil := map[string]time.Time{}
	for pause := time.Second; sleep(ctx, pause); pause = surveyEvery {
		c.survey(ctx, pausedUntil)
	}
	return nil
}

// survey keeps the pauses by BIOS UUID, and by the name of a vCenter.
func (c *Cloud) survey(ctx context.Context, pausedUntil map[string]time.Time) {
	var refs map[string]cloud.Ref
	c.view.Read(func(f *fleet.Fleet) { refs = vmsOfMachines.Of(f) })
	maps.DeleteFunc(pausedUntil, func(_ string, end time.Time) bool { return time.Now().After(end) })
	for uuid, ref := range refs {
		if c.seen.keep(uuid) || !pausedUntil[uuid].IsZero() || !pausedUntil[ref.VCenter].IsZero() {
			continue
		}
		if !sleep(ctx, surveyGap) {
			return
		}
		pausedUntil[uuid] = time.Now().Add(vmPause)
		instance, err := c.Lookup(ctx, ref)
		switch {
		case err != nil:
			pausedUntil[ref.VCenter] = time.Now().Add(vCenterPause)
			log.FromContext(ctx).Error(err, "a VM's deletion cannot be proved until it has been seen", "machine", ref.MachineName)
		case !c.seen.keep(uuid):
			log.FromContext(ctx).Info("a VM's deletion cannot be proved until it has been seen", "machine", ref.MachineName, "why", instance.Detail)
		}
	}
	c.seen.forgetUnneededSince(time.Now().Add(-forgetAfter))
}

// sleep returns false if the context ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
