package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/incident"
)

const unsafeCheck = `apiVersion: machine.openshift.io/v1beta1
kind: MachineHealthCheck
metadata: {name: hair-trigger}
spec:
  selector:
    matchLabels: {` + sandbox.PoolLabel + `: ` + incident.SteadyPool + `}
  maxUnhealthy: 100%
  unhealthyConditions:
  - {type: Ready, status: Unknown, timeout: 5s}
`

func (d *demo) admission(ctx context.Context) error {
	d.heading("2. An unsafe health check")
	d.say("With this check, a short network fault deletes every Machine of the pool at once.")
	d.command("cat hair-trigger.yaml", unsafeCheck)
	result := d.cluster.OC(ctx, unsafeCheck, "apply", "-f", "-")
	d.command("oc apply -f - < hair-trigger.yaml", result.Stdout+result.Stderr)

	if d.guard == nil {
		d.print("")
		d.say("Nothing stopped it. The demo deletes it again.")
		return errors.Join(result.Err(), d.cluster.OC(ctx, unsafeCheck, "delete", "-f", "-").Err())
	}
	if !strings.Contains(result.Stderr, "denied the request") {
		return errors.New("machineguard did not refuse the unsafe check")
	}
	if err := sandbox.Until(ctx, "the denial's audit line and Rejection", func() error {
		rejections := d.cluster.OC(ctx, "", "get", "rejections", "-o", "name").Stdout
		if lines := d.guard.AuditLines(); len(lines) == 0 || rejections == "" {
			return fmt.Errorf("%d lines, Rejections %q", len(lines), rejections)
		}
		return nil
	}); err != nil {
		return err
	}
	d.print("")
	d.say("The denial is one line in machineguard's audit log, and a Rejection in the cluster:")
	d.print("\n" + indent + d.paint(faint, d.guard.AuditLines()[0]))
	return d.show(ctx, "get", "rejections")
}
