package status

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/fleet"
)

// The starts of the reasons under which providers report a step that did not finish. OpenStack says FailedCreateServer.
var (
	createFailures = []string{"FailedCreate", "FailedUpdate", "FailedValidate", "CreateError"}
	deleteFailures = []string{"FailedDelete", "DeleteError"}
)

// progressPhrases mark the errors that a provider returns only in order to be called again.
var progressPhrases = []string{
	"requeue in", "requeuing", "returning an error to requeue", "has not finished", "is in progress", "still in provisioning state",
	"asynchronous operation has not completed", "IP address claims to be bound", "the object has been modified",
}

func isProgress(message string) bool {
	return slices.ContainsFunc(progressPhrases, func(phrase string) bool { return strings.Contains(message, phrase) })
}

func (s *Snapshot) readEvents(ctx context.Context) {
	s.events = map[string][]corev1.Event{}
	eachPage(ctx, s, kindEvent, func(page *corev1.EventList) {
		for _, e := range page.Items {
			key := e.InvolvedObject.Kind + "/" + e.InvolvedObject.Name
			s.events[key] = append(s.events[key], e)
		}
	}, client.InNamespace(s.source.Namespace))
	for _, events := range s.events {
		slices.SortStableFunc(events, func(a, b corev1.Event) int { return lastSeen(&b).Compare(lastSeen(&a)) })
	}
}

func lastSeen(e *corev1.Event) time.Time {
	if e.Series != nil {
		return e.Series.LastObservedTime.Time
	}
	return cmp.Or(e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time)
}

// event returns an object's newest Event whose reason starts with one of these, or nil. It passes over mere progress.
func (s *Snapshot) event(kind string, of fleet.Meta, reasons ...string) *corev1.Event {
	return s.newestEvent(kind, of, reasons, false)
}

// progress returns the newest Event in which the provider calls a step that is under way a failure, or nil.
func (s *Snapshot) progress(m *fleet.Machine, reasons []string) *corev1.Event {
	return s.newestEvent(fleet.KindMachine, m.Meta, reasons, true)
}

// newestEvent goes by the UID too, because names are reused.
func (s *Snapshot) newestEvent(kind string, of fleet.Meta, reasons []string, wantProgress bool) *corev1.Event {
	for _, e := range s.events[kind+"/"+of.Name] {
		matches := slices.ContainsFunc(reasons, func(reason string) bool { return strings.HasPrefix(e.Reason, reason) })
		progress := strings.HasPrefix(e.Reason, "Failed") && isProgress(e.Message)
		if uid := e.InvolvedObject.UID; (uid == "" || uid == of.UID) && matches && progress == wantProgress {
			return &e
		}
	}
	return nil
}

// sayProgress leaves out the Event's reason, which calls it a failure.
func (b *builder) sayProgress(m *fleet.Machine, reasons []string) []remark {
	e := b.progress(m, reasons)
	if e == nil {
		return nil
	}
	said := "the provider was at work " + span(b.time.Sub(lastSeen(e))) + " ago: " + quote(e.Message)
	return []remark{{key: withoutIDs(e.Message, m.Name), text: said}}
}
