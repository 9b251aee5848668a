// Package config turns the GuardPolicy and our annotations into settings with every default applied.
package config

import (
	"cmp"
	"time"

	"k8s.io/utils/ptr"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

// Config is a GuardPolicy with no field left out.
type Config struct {
	Admission Admission
	Drain     Drain
	Repair    Repair
}

// Admission holds the settings of the rules.
type Admission struct {
	Mode                  v1alpha1.AdmissionMode
	MaxUnhealthyPercent   int
	MinConditionTimeout   time.Duration
	MinNodeStartupTimeout time.Duration
	Rules                 map[string]v1alpha1.RuleAction
	AllowWaivers          bool
	ExemptUsers           []string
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
	BackoffInitial  time.Duration
	BackoffMax      time.Duration
	MaxInFlight     int
	MaxPerHour      int
	StormMinNodes   int
	StormPercent    int
	OrphanNodeAfter time.Duration
}

// Default returns the settings that hold without a GuardPolicy.
func Default() Config { return Resolve(v1alpha1.GuardPolicySpec{}) }

// Resolve fills in the defaults.
func Resolve(spec v1alpha1.GuardPolicySpec) Config {
	a, d, r := spec.Admission, spec.Drain, spec.Repair
	return Config{
		Admission: Admission{
			Mode:                  cmp.Or(a.Mode, v1alpha1.AdmissionEnforce),
			MaxUnhealthyPercent:   int(ptr.Deref(a.MaxUnhealthyPercent, 50)),
			MinConditionTimeout:   durationOr(a.MinConditionTimeout, time.Minute),
			MinNodeStartupTimeout: durationOr(a.MinNodeStartupTimeout, 5*time.Minute),
			Rules:                 a.Rules,
			AllowWaivers:          ptr.Deref(a.AllowWaivers, true),
			ExemptUsers:           a.ExemptUsers,
		},
		Drain: Drain{
			Timeout:            string(cmp.Or(d.Timeout, "1h")),
			UnreachableTimeout: string(cmp.Or(d.UnreachableTimeout, "5m")),
		},
		Repair: Repair{
			Mode:            cmp.Or(r.Mode, v1alpha1.RepairAct),
			Delay:           durationOr(r.Delay, 10*time.Second),
			BackoffInitial:  durationOr(r.Backoff.Initial, time.Minute),
			BackoffMax:      durationOr(r.Backoff.Max, 2*time.Hour),
			MaxInFlight:     int(ptr.Deref(r.MaxInFlight, 3)),
			MaxPerHour:      int(ptr.Deref(r.MaxPerHour, 60)),
			StormMinNodes:   int(ptr.Deref(r.Storm.MinNodes, 3)),
			StormPercent:    int(ptr.Deref(r.Storm.Percent, 40)),
			OrphanNodeAfter: durationOr(r.OrphanNodeAfter, 10*time.Minute),
		},
	}
}

// durationOr fails to parse only an absent value: the CRD admits nothing else that is unreadable.
func durationOr(d v1alpha1.Duration, fallback time.Duration) time.Duration {
	parsed, err := time.ParseDuration(string(d))
	if err != nil {
		return fallback
	}
	return parsed
}
