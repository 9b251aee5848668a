package config

import (
	"maps"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

const (
	live        = v1alpha1.AnnotationDrainTimeout
	unreachable = v1alpha1.AnnotationUnreachableDrainTimeout
)

func TestUneditedTimeoutsFollowThePolicy(t *testing.T) {
	later := Drain{Timeout: "3h", UnreachableTimeout: "never"}
	fromPolicy := Timeouts{Live: Timeout{Duration: 3 * time.Hour}, Unreachable: Timeout{Never: true}}
	for _, tc := range []struct {
		name          string
		typed, edited map[string]string
		want          Timeouts
	}{
		{"defaulted", nil, nil, fromPolicy},
		{"edited later", nil, map[string]string{unreachable: "7m"}, Timeouts{Live: fromPolicy.Live, Unreachable: Timeout{Duration: 7 * time.Minute}}},
		{"typed, and equal to the default", map[string]string{live: "1h"}, nil, Timeouts{Live: Timeout{Duration: time.Hour}, Unreachable: fromPolicy.Unreachable}},
		{"malformed", map[string]string{live: "1d"}, nil, Timeouts{Live: Timeout{Never: true}, Unreachable: fromPolicy.Unreachable}},
	} {
		annotations := Default().Drain.Defaults(tc.typed)
		maps.Copy(annotations, tc.typed)
		maps.Copy(annotations, tc.edited)
		if got := later.For(annotations); got != tc.want {
			t.Errorf("%s: got %+v, want %+v", tc.name, got, tc.want)
		}
		if again := later.Defaults(annotations); len(again) > 0 {
			t.Errorf("%s: defaulted a second time: %v", tc.name, again)
		}
	}
	if got := later.For(nil); got != fromPolicy {
		t.Errorf("a Machine without annotations got %+v", got)
	}
}

func TestMalformedAnnotations(t *testing.T) {
	for value, want := range map[string]int{"5m": 0, "0s": 0, "never": 0, "": 1, "Never": 1, "-1s": 1, "1h 30m": 1, "9999999h": 1} {
		if got := MalformedAnnotations(map[string]string{live: value}); len(got) != want {
			t.Errorf("timeout %q: got %v", value, got)
		}
	}
	for value, want := range map[string]int{"Force": 0, "Report": 0, "force": 1, "": 1} {
		if got := MalformedAnnotations(map[string]string{v1alpha1.AnnotationDrainTimeoutAction: value}); len(got) != want {
			t.Errorf("action %q: got %v", value, got)
		}
	}
}
