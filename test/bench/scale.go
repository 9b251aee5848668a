package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
)

var sectionsAtScale = []string{"start", "admission", "idle", "fence-idle", "leases", "deadline", "status"}

// scaleBench holds the sections that share one API server, whose fleet grows from size to size.
type scaleBench struct {
	settings
	fleet
	cloud     *cloudapi.API
	doNothing string

	latency, footprint, quiet, deadlines *table
}

func benchAtScale(ctx context.Context, s settings) (err error) {
	progress("starting the API server")
	c, err := sandbox.Start(ctx, sandbox.Options{NoControllers: true, APIAudit: true, APIAuditUser: sandbox.GuardUser})
	if err != nil {
		return err
	}
	defer func() { err = c.Finish(ctx, err) }()
	b := &scaleBench{
		settings: s, fleet: fleet{Cluster: c},
		latency: newTable("Admission through the API server (median / p99)",
			"Machines", "No admission", "CEL policy", "Do-nothing webhooks", "machineguard", "Against do-nothing", "API calls while admitting"),
		footprint: newTable("Start and memory", "Machines", "Health checks", "Start to ready", "Peak resident when ready", "Peak resident after idle"),
		quiet:     newTable("A healthy fleet", "Machines", "Watched for", "Lease renewals", "Node status updates", "API writes", "API reads", "Cloud calls", "CPU, of one core: median (range)"),
		deadlines: newTable("From a deadline to the action", "Machines", "In trouble", "Deadlines", "Median", "p99", "Slowest", "Peak resident"),
	}
	defer func() {
		for _, t := range []*table{b.latency, b.footprint, b.quiet, b.deadlines} {
			t.print()
		}
	}()
	if b.cloud, err = cloudapi.Serve(c, sandbox.OpenStack, 1); err != nil {
		return err
	}
	if err := c.InstallWithoutWebhooks(ctx); err != nil {
		return err
	}
	// Without a policy machineguard would hold every action, and then create one in the middle of a measurement.
	if err := c.SetPolicy(ctx, v1alpha1.GuardPolicySpec{}); err != nil {
		return err
	}
	if err := b.startDoNothing(); err != nil {
		return err
	}
	for _, size := range s.sizes {
		progress("growing the fleet to %d Machines", size)
		if err := b.grow(ctx, size); err != nil {
			return err
		}
		if err := b.measureSize(ctx); err != nil {
			return fmt.Errorf("at %d Machines: %w", size, err)
		}
	}
	if s.has("leases") {
		if err := b.measureLeaseLists(ctx); err != nil {
			return err
		}
	}
	if s.has("deadline") {
		if err := b.measureDeadlines(ctx); err != nil {
			return err
		}
	}
	if !s.has("status") {
		return nil
	}
	return b.measureStatus(ctx)
}

func (b *scaleBench) measureSize(ctx context.Context) error {
	if b.has("start") || b.has("idle") {
		if err := b.withLeases(ctx, b.measureWithCredentials); err != nil {
			return err
		}
	}
	// A larger fleet's Leases are renewed less often than fenceAfter.
	if b.has("fence-idle") && b.size <= mostLeases {
		if err := b.withLeases(ctx, b.measureFenced); err != nil {
			return err
		}
	}
	if !b.has("admission") {
		return nil
	}
	guard, _, err := b.startGuard(ctx)
	if err != nil {
		return err
	}
	if err := b.settle(ctx); err != nil {
		return err
	}
	return errors.Join(b.measureAdmission(ctx, guard), guard.Terminate())
}

func (b *scaleBench) measureWithCredentials(ctx context.Context) error {
	return b.measureHealthy(ctx, strconv.Itoa(b.size), b.has("idle"), b.has("start"))
}

func (b *scaleBench) measureFenced(ctx context.Context) error {
	if err := b.SetPolicy(ctx, fencingEverywhere); err != nil {
		return err
	}
	err := b.measureHealthy(ctx, fmt.Sprint(b.size, ", all in fenced pools"), true, true)
	return errors.Join(err, b.SetPolicy(ctx, v1alpha1.GuardPolicySpec{}))
}

// measureHealthy starts a replica with credentials, and adds a row with the label to the tables that are asked for.
func (b *scaleBench) measureHealthy(ctx context.Context, label string, idle, footprint bool) error {
	guard, startup, err := b.startGuard(ctx, b.cloud.Args...)
	if err != nil {
		return err
	}
	atStart, err := peakMemory(guard.PID())
	if err := errors.Join(err, b.settle(ctx)); err != nil {
		return err
	}
	if idle {
		if err := b.measureIdle(ctx, label, guard); err != nil {
			return err
		}
	}
	atEnd, err := peakMemory(guard.PID())
	if footprint {
		b.footprint.add(label, strconv.Itoa(len(b.sets)), seconds(startup), atStart, atEnd)
	}
	return errors.Join(err, guard.Terminate())
}

// settle waits out the first scan and status write, which belong to the start.
func (b *scaleBench) settle(ctx context.Context) error {
	if _, err := b.WaitForLeader(ctx); err != nil {
		return err
	}
	return pause(ctx, 5*time.Second)
}

func (b *scaleBench) startGuard(ctx context.Context, args ...string) (*sandbox.Replica, time.Duration, error) {
	guard, err := b.StartReplica(ctx, sandbox.ReplicaOptions{Args: args, NoWait: true})
	if err != nil {
		return nil, 0, err
	}
	start := time.Now()
	// WaitUntilReady polls too coarsely to time, but knows why a start failed.
	for !guard.Ready() && !guard.Exited() && ctx.Err() == nil && time.Since(start) < 5*time.Minute {
		time.Sleep(5 * time.Millisecond)
	}
	startup := time.Since(start)
	return guard, startup, guard.WaitUntilReady(ctx)
}

// patchReady sets fields, given as JSON members, of a Node's Ready condition.
func (f *fleet) patchReady(ctx context.Context, name, members string) error {
	patch := fmt.Appendf(nil, `{"status": {"conditions": [{"type": "Ready", %s}]}}`, members)
	return f.Client.Status().Patch(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}, client.RawPatch(types.StrategicMergePatchType, patch))
}

// apiCalls counts machineguard's requests since a time in the API server's audit log, but for watches and leader election.
func (b *scaleBench) apiCalls(since time.Time) (reads, writes int, err error) {
	events, err := b.APIAuditEvents()
	if err == nil && len(events) == 0 {
		err = errors.New("the API server's audit log has nothing from machineguard, so no count could be trusted")
	}
	for _, e := range events {
		election := e.ObjectRef != nil && e.ObjectRef.Resource == "leases" && e.ObjectRef.Namespace == sandbox.GuardNamespace
		switch {
		case e.RequestReceivedTimestamp.Time.Before(since) || election || e.Verb == "watch":
		case e.Verb == "get" || e.Verb == "list":
			reads++
		default:
			writes++
		}
	}
	return reads, writes, err
}

func pause(ctx context.Context, d time.Duration) error {
	if !sandbox.Sleep(ctx, d) {
		return ctx.Err()
	}
	return nil
}
