// Package config turns the GuardPolicy and our annotations into settings with every default applied.
package config

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/policies"
)

// Config is a GuardPolicy with no field left out.
type Config struct {
	Admission policies.Policy
	Drain     Drain
	Repair    Repair
	// HandsOff is what the GuardPolicy's own annotations say.
	HandsOff HandsOff
	Pools    []Pool
	// Pool names the entry of Pools that Drain and Repair come from, after For. PoolObserves is true if only that
	// entry's mode is Observe, and not the cluster's.
	Pool         string
	PoolObserves bool
}

// Drain holds the default drain timeouts, spelt as they are written on Machines.
type Drain struct {
	Timeout            string
	UnreachableTimeout string
}

// Repair holds the settings of replacement and finalization.
type Repair struct {
	Mode            v1alpha1.RepairMode
	Delay           time.Duration
	RebootGrace     time.Duration
	BackoffInitial  time.Duration
	BackoffMax      time.Duration
	MaxInFlight     int
	MaxPerHour      int
	StormMinNodes   int
	StormPercent    int
	OrphanNodeAfter time.Duration
	JoinTimeout     time.Duration
	// FenceAfter is 0 for never.
	FenceAfter time.Duration

	HealthCheckDeletes v1alpha1.HealthCheckDeletes
	Release            v1alpha1.Release
}

// Fences reports whether fenceAfter is set.
func (r Repair) Fences() bool { return r.FenceAfter > 0 }

// Default returns the settings that hold without a GuardPolicy.
func Default() Config { return Resolve(v1alpha1.GuardPolicySpec{}) }

// Resolve fills in the defaults.
func Resolve(spec v1alpha1.GuardPolicySpec) Config {
	r := spec.Repair
	c := Config{
		Admission: policies.NewPolicy(spec),
		Drain:     Drain{Timeout: "1h", UnreachableTimeout: "5m"}.with(spec.Drain),
		Repair: Repair{
			Mode:            cmp.Or(r.Mode, v1alpha1.RepairAct),
			Delay:           r.Delay.Or(10 * time.Second),
			RebootGrace:     r.RebootGrace.Or(10 * time.Minute),
			BackoffInitial:  r.Backoff.Initial.Or(time.Minute),
			BackoffMax:      r.Backoff.Max.Or(2 * time.Hour),
			MaxInFlight:     int(ptr.Deref(r.MaxInFlight, 3)),
			MaxPerHour:      int(ptr.Deref(r.MaxPerHour, 60)),
			StormMinNodes:   int(ptr.Deref(r.Storm.MinNodes, 3)),
			StormPercent:    int(ptr.Deref(r.Storm.Percent, 40)),
			OrphanNodeAfter: r.OrphanNodeAfter.Or(10 * time.Minute),
			JoinTimeout:     r.JoinTimeout.Or(30 * time.Minute),
			FenceAfter:      v1alpha1.Duration(r.FenceAfter).Or(0),

			HealthCheckDeletes: cmp.Or(r.HealthCheckDeletes, v1alpha1.DeletesGuard),
			Release:            cmp.Or(r.Release, v1alpha1.ReleaseProved),
		},
	}
	for _, pool := range spec.Pools {
		c.Pools = append(c.Pools, newPool(pool, c))
	}
	return c
}
