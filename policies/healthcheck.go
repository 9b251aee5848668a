// Package policies holds the rules for MachineHealthChecks. They are pure functions of a check, a fleet and a policy,
// so that the webhook, the background scan and the offline check all come to the same verdict.
package policies

import (
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// HealthCheck is what the rules read of a MachineHealthCheck. It never changes once parsed.
type HealthCheck struct {
	name                        string
	hasSpec                     bool
	paused, external, templated bool
	waiver                      waiver
	// annotations holds only their keys.
	annotations []string

	// selector is empty both when it selects everything and when badSelector is set.
	selector    []labels.Requirement
	badSelector bool
	conditions  []condition
	limit       limit
	startup     timeout

	unreadable []unreadable
}

// limit is maxUnhealthy.
type limit struct {
	typed string
	// quoted is true when it was typed as a string.
	quoted   bool
	value    int
	percent  bool
	readable bool
}

// timeout is one of a check's durations.
type timeout struct {
	typed    string
	value    time.Duration
	missing  bool
	readable bool
}

// unreadable is a value that the stock controller cannot use.
type unreadable struct {
	kind         valueKind
	field, shown string
	problem      string
	// owner identifies the value across updates, where its field holds an index that may change.
	owner string
	// undecodable is true when the stock Go type fails on it.
	undecodable bool
}

type valueKind int

const (
	kindStructure valueKind = iota
	kindSelector
	kindLimit
	kindConditionTimeout
	kindStartupTimeout
	kindSize
	kindStatus
)

// Selects reports whether the check applies to a Machine with these labels. An invalid selector selects nothing.
func (h *HealthCheck) Selects(machineLabels map[string]string) bool {
	return !h.badSelector && matches(h.selector, machineLabels)
}

// AnnotationKeys returns the keys of its annotations.
func (h *HealthCheck) AnnotationKeys() iter.Seq[string] { return slices.Values(h.annotations) }

// Paused reports whether the stock controller has been told to leave the check alone.
func (h *HealthCheck) Paused() bool { return h.paused }

// RemediatesExternally reports whether the check hands unhealthy Machines to something else instead of deleting them.
func (h *HealthCheck) RemediatesExternally() bool { return h.external }

// HasRemediationTemplate reports whether it does so even with a Failed Machine.
func (h *HealthCheck) HasRemediationTemplate() bool { return h.templated }

// RemediationOff reports whether maxUnhealthy is zero or negative, so that no pool size gives the check a budget.
func (h *HealthCheck) RemediationOff() bool {
	return h.limit.value < 0 || h.limit.readable && h.limit.value == 0
}

// Budget is how many of total Machines may be unhealthy before the stock controller stops remediating.
func (h *HealthCheck) Budget(total int) int { return h.limit.budget(total) }

// MaxUnhealthy is the value as it was typed, without quotes, or its default.
func (h *HealthCheck) MaxUnhealthy() string { return h.limit.typed }

// Watches reports whether the check lists this Node condition as unhealthy.
func (h *HealthCheck) Watches(conditionType, status string) bool {
	return slices.ContainsFunc(h.conditions, func(c condition) bool { return c.trigger == trigger{conditionType, status} })
}

// ConditionTimeout is how long a Node may have this condition before its Machine is remediated, if the check lists it.
func (h *HealthCheck) ConditionTimeout(conditionType, status string) (shortest time.Duration, listed bool) {
	for _, c := range h.conditions {
		if c.trigger == (trigger{conditionType, status}) && (!listed || c.timeout.value < shortest) {
			shortest, listed = c.timeout.value, true
		}
	}
	return shortest, listed
}

// StartupTimeout is how long a Machine may be without a Node. 0 means for ever.
func (h *HealthCheck) StartupTimeout() time.Duration { return h.startup.value }

// Undecodable reports whether the stock Go type fails on the object, which blinds the stock controller to all checks.
func (h *HealthCheck) Undecodable() bool {
	return slices.ContainsFunc(h.unreadable, func(u unreadable) bool { return u.undecodable })
}

func (l limit) budget(total int) int {
	switch {
	case !l.readable:
		return 0
	case l.percent:
		// In floating point, as the stock controller does it.
		return int(float64(l.value) * float64(total) / 100)
	}
	return l.value
}
