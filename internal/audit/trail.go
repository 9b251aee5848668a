// Package audit keeps the trail of admission: a JSON line for each denial, fix, waiver, would-be denial and intervention, a
// Rejection for each denial, and a HistoryEntry for each of the others.
// All writing happens in the background, so that it can never delay or change a reply.
package audit

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/metrics"
	"github.com/machineguard/machineguard/policies"
)

// flushTimeout bounds a shutdown whose disk or API server hangs.
const flushTimeout = 5 * time.Second

var (
	logFailures       = metrics.AuditFailures.WithLabelValues("log")
	rejectionFailures = metrics.AuditFailures.WithLabelValues("rejection")
)

// Options say where the trail goes.
type Options struct {
	// Path is the file for the JSON lines. "" and "-" mean standard output.
	Path string
	// Client must be live: two replicas write to the same Rejections.
	Client    client.Client
	Namespace string
	Log       logr.Logger
}

// Trail takes records from the webhooks. Whoever starts it must stop it after the webhook server, or the last records are lost.
type Trail struct {
	lines      *journal
	rejections *counter[*v1alpha1.Rejection]
	admissions *counter[*v1alpha1.HistoryEntry]
}

// New opens the log, so that a wrong path stops the program before it has judged anything.
func New(o Options) (*Trail, error) {
	out, err := openOutput(o.Path)
	if err != nil {
		return nil, err
	}
	return &Trail{
		lines:      newJournal(out, o.Log),
		rejections: newRejections(o.Client, o.Namespace, o.Log),
		admissions: newAdmissions(o.Client, o.Namespace, o.Log),
	}, nil
}

// Add queues a record and returns at once.
func (t *Trail) Add(r *Record) {
	t.lines.add(r)
	switch {
	case r.DryRun:
	case r.Verdict == policies.Denied:
		t.rejections.add(r)
	case r.Intervention || slices.Contains(letThrough, r.Verdict):
		t.admissions.add(r)
	}
}

// Start writes until ctx ends, and then flushes.
func (t *Trail) Start(ctx context.Context) error {
	var wg sync.WaitGroup
	wg.Go(func() { t.lines.run(ctx) })
	wg.Go(func() { t.rejections.run(ctx) })
	wg.Go(func() { t.admissions.run(ctx) })
	wg.Wait()
	return nil
}
