// Demo shows machineguard refusing an unsafe health check, healing four incidents and fencing a hung host, in the sandbox.
package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/machineguard/machineguard/test/sandbox"
)

const (
	checkTimeout       = 20 * time.Second
	unreachableTimeout = "30s"
	fenceAfter         = "30s"
)

type demo struct {
	*screen
	// site is the cluster on OpenStack, which has all but one of the incidents.
	site
	aws site
}

func main() {
	var guarded bool
	sandbox.Main(func() { sandbox.GuardFlag(&guarded) }, func(ctx context.Context) error { return run(ctx, guarded) })
}

func run(ctx context.Context, guarded bool) (err error) {
	d := &demo{screen: newScreen(), site: site{platform: sandbox.OpenStack}, aws: site{platform: sandbox.AWS}}
	d.heading("1. Two clusters on this machine, one for OpenStack and one for AWS")
	d.item(12, "Real", "etcd, kube-apiserver, kube-controller-manager, kube-scheduler, oc, and OpenShift's Machine, MachineSet and MachineHealthCheck controllers.")
	d.item(12, "Simulated", "The clouds, their disks and the kubelets. Instances boot in a second.")
	timers := fmt.Sprintf("A silent Node is Ready=Unknown after %s (normally 50s). Health checks wait %s (often 5m, as that of hung-host "+
		"still does). Attachments are checked every %s (normally 1m).",
		sandbox.ShortNodeGrace, checkTimeout, sandbox.ShortAttachmentCheck)
	if guarded {
		timers += " machineguard lets a dead Node drain for " + unreachableTimeout + " (normally 5m)."
	}
	d.item(12, "Shortened", timers)
	d.print("")

	defer func() {
		for _, s := range d.sites() {
			if s.cluster != nil {
				err = s.cluster.Finish(ctx, err)
			}
		}
	}()
	if err := d.onBoth(ctx, "Starting the control planes", (*site).start); err != nil {
		return err
	}
	if err := d.onBoth(ctx, "Creating a pool and a workload with a volume for each incident, and pools that stay healthy", (*site).setUp); err != nil {
		return err
	}
	const installing = "Starting machineguard under its own service account, with credentials for the cloud"
	if !guarded {
		d.say("machineguard is not installed.")
	} else if err := d.onBoth(ctx, installing, (*site).install); err != nil {
		return err
	}
	if err := errors.Join(d.showBoth(ctx, "get", "machinesets"), d.show(ctx, "get", "machinehealthchecks")); err != nil {
		return err
	}
	if guarded {
		d.print("")
		d.say("These checks were stored before machineguard started. It would have refused those of instance-deleted and stuck-drain. " +
			"The policy has fenceAfter: " + fenceAfter + " for the pool hung-host alone.")
	}
	if err := d.admission(ctx); err != nil {
		return err
	}
	return d.incidents(ctx)
}

// show runs oc in the cluster on OpenStack, and prints the command and its output.
func (d *demo) show(ctx context.Context, args ...string) error { return d.showAt(ctx, &d.site, args) }

func (d *demo) showBoth(ctx context.Context, args ...string) error {
	return errors.Join(d.showAt(ctx, &d.site, args), d.showAt(ctx, &d.aws, args))
}

func (d *demo) showAt(ctx context.Context, s *site, args []string) error {
	result := s.cluster.OC(ctx, "", args...)
	d.command(fmt.Sprintf("oc %s   # on %s", strings.Join(args, " "), s.platform), result.Stdout+result.Stderr)
	return result.Err()
}
