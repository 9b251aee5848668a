// Package controller replaces lost Machines, finishes stuck deletions, and reports what it does and what holds it.
// It gathers facts and acts; the decisions are pure functions in internal/decide.
package controller

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/fleet"
)

// Options are what the controllers work with.
type Options struct {
	// Client must read live.
	Client client.Client
	View   *fleet.View
	// Cloud is nil without one.
	Cloud  cloud.Reader
	Events record.EventRecorder
	// Namespace is the Machines' namespace.
	Namespace string
}

// shared is what the jobs have in common.
type shared struct {
	Options
	ledger *ledger
	board  *board
	asker  *asker
	// ready is closed once this leader knows the fleet and every record.
	ready chan struct{}
}

// Setup adds every job to the manager. They run on the leader only.
func Setup(mgr manager.Manager, options Options) error {
	s := newShared(options)
	for _, job := range []manager.RunnableFunc{
		s.takeOver,
		s.loop(bookPause, nil, (&bookkeeper{shared: s}).step),
		s.loop(reportPause, s.board.changed, (&reporter{shared: s}).step),
		s.loop(scanPause, nil, (&scanner{Options: options}).step),
	} {
		if err := mgr.Add(job); err != nil {
			return fmt.Errorf("adding a job: %w", err)
		}
	}
	for _, r := range []*reconciler{s.machines(), s.orphans()} {
		if err := r.addTo(mgr); err != nil {
			return fmt.Errorf("adding the %s controller: %w", r.kind, err)
		}
	}
	return nil
}

func newShared(options Options) *shared {
	return &shared{
		Options: options,
		ledger:  newLedger(options),
		board:   newBoard(options),
		asker:   newAsker(options.Cloud),
		ready:   make(chan struct{}),
	}
}

// machines replaces lost Machines and ends their stuck drains.
func (s *shared) machines() *reconciler {
	return &reconciler{shared: s, kind: kindMachine, gather: decide.MachineCase, candidates: decide.TroubledMachines}
}

// orphans deletes the Nodes that Machines have left behind.
func (s *shared) orphans() *reconciler {
	gather := func(f *fleet.Fleet, name string) *decide.Case { return decide.OrphanCase(f, s.Namespace, name) }
	return &reconciler{shared: s, kind: kindNode, gather: gather, candidates: decide.PossibleOrphans}
}

// takeOver reads the records live: a watch may not have delivered the last leader's yet, and the limits rest on them.
func (s *shared) takeOver(ctx context.Context) error {
	if !await(ctx, s.View.Synced()) {
		return nil
	}
	for {
		err := s.View.ReloadRepairs(ctx, s.Client, s.Namespace)
		if err == nil {
			close(s.ready)
			return nil
		}
		log.FromContext(ctx).Error(err, "no repair can start until the records are read")
		if !await(ctx, time.After(retryPause)) {
			return nil
		}
	}
}
