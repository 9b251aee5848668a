// Demo shows machineguard refusing an unsafe health check and healing four incidents, in the sandbox.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/incident"
)

const (
	checkTimeout       = 20 * time.Second
	unreachableTimeout = "30s"
)

type demo struct {
	*screen
	cluster *sandbox.Cluster
	// guard is nil when the stock controllers are on their own.
	guard *sandbox.Replica
}

func main() {
	var guarded bool
	sandbox.Main(func() { sandbox.GuardFlag(&guarded) }, func(ctx context.Context) error { return run(ctx, guarded) })
}

func run(ctx context.Context, guarded bool) (err error) {
	d := &demo{screen: newScreen()}
	d.heading("1. A cluster on this machine")
	d.item(12, "Real", "etcd, kube-apiserver, kube-controller-manager, kube-scheduler, oc, and OpenShift's Machine, MachineSet and MachineHealthCheck controllers.")
	d.item(12, "Simulated", "The cloud and the kubelets. Instances boot in a second.")
	timers := fmt.Sprintf("A silent Node is Ready=Unknown after %s (normally 50s). Health checks wait %s (often 5m).", sandbox.ShortNodeGrace, checkTimeout)
	if guarded {
		timers += " machineguard lets a dead Node drain for " + unreachableTimeout + " (normally 5m)."
	}
	d.item(12, "Shortened", timers)
	d.print("")

	if err := d.step("Starting the control plane", func() (err error) {
		d.cluster, err = sandbox.Start(ctx, sandbox.Options{NodeGrace: sandbox.ShortNodeGrace, Workers: 4, Progress: os.Stdout})
		return err
	}); err != nil {
		return err
	}
	defer func() { err = d.cluster.Finish(ctx, err) }()

	if err := d.step("Creating a pool for each incident, and one that stays healthy", func() error {
		return incident.SetUp(ctx, d.cluster, checkTimeout, incident.All()...)
	}); err != nil {
		return err
	}
	if guarded {
		if err := d.step("Starting machineguard under its own service account, with no cloud credentials", func() (err error) {
			policy := v1alpha1.GuardPolicySpec{Drain: v1alpha1.DrainPolicy{UnreachableTimeout: unreachableTimeout}}
			d.guard, err = d.cluster.Guard(ctx, policy, sandbox.ReplicaOptions{})
			return err
		}); err != nil {
			return err
		}
	} else {
		d.say("machineguard is not installed.")
	}
	if err := errors.Join(d.show(ctx, "get", "machinesets"), d.show(ctx, "get", "machinehealthchecks")); err != nil {
		return err
	}
	if guarded {
		d.print("")
		d.say("These two checks were stored before machineguard started. It would have refused both.")
	}
	if err := d.admission(ctx); err != nil {
		return err
	}
	return d.incidents(ctx)
}

// show runs oc, and prints the command and its output.
func (d *demo) show(ctx context.Context, args ...string) error {
	result := d.cluster.OC(ctx, "", args...)
	d.command("oc "+strings.Join(args, " "), result.Stdout+result.Stderr)
	return result.Err()
}
