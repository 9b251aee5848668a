package config

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
)

// Timeout is a duration, or no limit at all.
type Timeout struct {
	Duration time.Duration
	Never    bool
}

// Timeouts are the drain settings in force for one Machine.
type Timeouts struct {
	Live, Unreachable Timeout
	// Force is the opt-in to cut a live drain short.
	Force bool
}

// Malformed is an annotation of ours that cannot be read.
type Malformed struct{ Key, Value, Want string }

func (m Malformed) String() string {
	return fmt.Sprintf("%s: %s is not %s", m.Key, text.Quote(m.Value), m.Want)
}

const (
	actionReport = "Report"
	actionForce  = "Force"
)

var timeoutKeys = []string{v1alpha1.AnnotationDrainTimeout, v1alpha1.AnnotationUnreachableDrainTimeout}

// MalformedAnnotations lists the drain annotations that cannot be read.
func MalformedAnnotations(annotations map[string]string) []Malformed {
	var found []Malformed
	for _, key := range timeoutKeys {
		if value, set := annotations[key]; set {
			if _, ok := parseTimeout(value); !ok {
				found = append(found, Malformed{key, value, `a duration such as "30m", or "never"`})
			}
		}
	}
	key := v1alpha1.AnnotationDrainTimeoutAction
	if value, set := annotations[key]; set && value != actionReport && value != actionForce {
		found = append(found, Malformed{key, value, `"Report" or "Force"`})
	}
	return found
}

// Defaults returns the annotations to add to a new Machine that has the given ones.
func (d Drain) Defaults(annotations map[string]string) map[string]string {
	add := map[string]string{}
	var notes []string
	for _, key := range timeoutKeys {
		value, set := annotations[key]
		if !set {
			value = d.of(key)
			add[key] = value
		}
		if !set || unedited(annotations, key) {
			notes = append(notes, note(key, value))
		}
	}
	if len(add) > 0 {
		add[v1alpha1.AnnotationDefaulted] = strings.Join(notes, ",")
	}
	return add
}

// For returns the timeouts of a Machine with these annotations.
func (d Drain) For(annotations map[string]string) Timeouts {
	timeout := func(key string) Timeout {
		value, set := annotations[key]
		if !set || unedited(annotations, key) {
			value = d.of(key)
		}
		parsed, _ := parseTimeout(value)
		return parsed
	}
	return Timeouts{
		Live:        timeout(v1alpha1.AnnotationDrainTimeout),
		Unreachable: timeout(v1alpha1.AnnotationUnreachableDrainTimeout),
		Force:       annotations[v1alpha1.AnnotationDrainTimeoutAction] == actionForce,
	}
}

func (d Drain) of(key string) string {
	if key == v1alpha1.AnnotationDrainTimeout {
		return d.Timeout
	}
	return d.UnreachableTimeout
}

func note(key, value string) string { return path.Base(key) + "=" + value }

// unedited reports whether a timeout still has the value that we gave it.
func unedited(annotations map[string]string, key string) bool {
	return slices.Contains(strings.Split(annotations[v1alpha1.AnnotationDefaulted], ","), note(key, annotations[key]))
}

// parseTimeout reads a malformed value as "never", so that a typo cannot shorten a drain.
func parseTimeout(value string) (timeout Timeout, ok bool) {
	d, err := time.ParseDuration(value)
	if err != nil || d < 0 {
		return Timeout{Never: true}, value == "never"
	}
	return Timeout{Duration: d}, true
}
