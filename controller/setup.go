// Package controller replaces lost Machines, finishes stuck deletions, and reports what it does and what holds it.
// It runs the jobs of its internal packages; the decisions are pure functions in internal/decide.
package controller

import (
	"context"
	"fmt"

	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/machineguard/machineguard/controller/internal/job"
	"github.com/machineguard/machineguard/controller/internal/leader"
	"github.com/machineguard/machineguard/internal/audit"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/cluster"
	"github.com/machineguard/machineguard/internal/fleet"
)

// Options are what the controllers work with.
type Options struct {
	// Client must read live.
	Client client.Client
	View   *fleet.View
	// Cloud is nil without one. It can fence only if it is a cloud.Switch too.
	Cloud  cloud.Reader
	Events record.EventRecorder
	// Trail takes the lines about the GuardPolicy. It may be nil.
	Trail *audit.Trail
	// Namespace is the Machines' namespace.
	Namespace string
}

// Setup adds every job to the manager. They run on the leader only.
//
// It is wiring for the machineguard binary, and of no use to other programs: Options holds internal types.
// To judge health checks from another program, use the package policies.
func Setup(mgr manager.Manager, o Options) error {
	wall, addLine := clock.RealClock{}, func(*audit.Record) {}
	if o.Trail != nil {
		addLine = o.Trail.Add
	}
	api := cluster.New(o.Client, o.Namespace)
	l := leader.New(leader.Parts{
		API: api, View: o.View, Cloud: cloud.From(o.Cloud), Events: o.Events, Audit: addLine, Clock: wall, Namespace: o.Namespace,
	})
	ready := make(chan struct{})
	runner := job.Runner{Manager: mgr, View: o.View, Clock: wall, Ready: ready}
	for _, j := range l.Jobs {
		if err := runner.Add(j); err != nil {
			return fmt.Errorf("adding the %s controller: %w", j.Name, err)
		}
	}
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		for more := job.Await(ctx, o.View.Synced()); more; more = job.Await(ctx, wall.After(job.RetryPause)) {
			err := l.TakeOver(ctx)
			if err == nil {
				close(ready)
				break
			}
			log.FromContext(ctx).Error(err, "no repair can start until the records are read")
		}
		return nil
	}))
}
