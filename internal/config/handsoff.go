package config

import (
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/text"
)

// HandsOff is what an object's two hands-off annotations say. The zero value holds nothing.
type HandsOff struct {
	Always bool `json:"always,omitempty"`
	// Timed is true if it has hands-off-until, and Until is that annotation as it was written.
	Timed bool   `json:"timed,omitempty"`
	Until string `json:"until,omitempty"`
}

// ReadHandsOff reads them.
func ReadHandsOff(annotations map[string]string) (h HandsOff) {
	_, h.Always = annotations[v1alpha1.AnnotationHandsOff]
	h.Until, h.Timed = annotations[v1alpha1.AnnotationHandsOffUntil]
	return h
}

// Annotations writes them again.
func (h HandsOff) Annotations() map[string]string {
	annotations := map[string]string{}
	if h.Always {
		annotations[v1alpha1.AnnotationHandsOff] = ""
	}
	if h.Timed {
		annotations[v1alpha1.AnnotationHandsOffUntil] = h.Until
	}
	return annotations
}

// At names the annotation that holds at a moment, or returns "". end is zero if it holds for ever.
func (h HandsOff) At(now time.Time) (annotation string, end time.Time) {
	if h.Always {
		return v1alpha1.AnnotationHandsOff, time.Time{}
	}
	return h.WindowAt(now)
}

// WindowAt is the same for hands-off-until alone.
func (h HandsOff) WindowAt(now time.Time) (annotation string, end time.Time) {
	if !h.Timed {
		return "", time.Time{}
	}
	end, err := time.Parse(time.RFC3339, h.Until)
	switch {
	case err != nil:
		return v1alpha1.AnnotationHandsOffUntil + ", which " + h.problem(), time.Time{}
	case now.Before(end):
		return v1alpha1.AnnotationHandsOffUntil + "=" + text.Time(end), end
	}
	return "", time.Time{}
}

// problem says what is wrong with the time, if anything. A slip must not end a pause early.
func (h HandsOff) problem() string {
	if _, err := time.Parse(time.RFC3339, h.Until); err == nil || !h.Timed {
		return ""
	}
	return "is " + text.Quote(h.Until) + `, not a time such as "2030-01-02T15:04:05Z", and so holds for ever`
}
