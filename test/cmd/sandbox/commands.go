package main

import (
	"context"
	"fmt"
	"strings"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/incident"
)

// fault is a command with one operand.
type fault struct {
	name, operand, help string
	cause               cause
}

type cause func(ctx context.Context, c *sandbox.Cluster, target string) error

func commonFaults(incidents []incident.Incident) []fault {
	return []fault{
		{"break", "INCIDENT", incidentNames(incidents), breakIncident(incidents)},
		{"delete-instance", "MACHINE", "delete its server in the cloud", onMachineWithContext((*sandbox.Cluster).DeleteInstance)},
		{"terminate-instance", "MACHINE", "the same, but the provider last sees it shutting down",
			onMachine((*sandbox.Cluster).TerminateInstance)},
		{"stop-kubelet", "MACHINE", "silence its kubelet; the instance keeps running", onMachine((*sandbox.Cluster).StopKubelet)},
		{"start-kubelet", "MACHINE", "start it again", onMachine((*sandbox.Cluster).StartKubelet)},
		{"hang", "MACHINE", "freeze its guest, until it boots again", setOnMachine((*sandbox.Cluster).Hang, true)},
		{"resume", "MACHINE", "let it go on", setOnMachine((*sandbox.Cluster).Hang, false)},
		{"partition", "MACHINE", "cut its network, which a boot does not cure", setOnMachine((*sandbox.Cluster).Partition, true)},
		{"reconnect", "MACHINE", "end that", setOnMachine((*sandbox.Cluster).Partition, false)},
		{"switch-off", "MACHINE", "stop its instance at the cloud's console", onMachineWithContext((*sandbox.Cluster).SwitchOff)},
		{"switch-on", "MACHINE", "start it there", onMachineWithContext((*sandbox.Cluster).Boot)},
		{"misreport", "MACHINE", `the provider says "not found" about its live instance`, misreport},
		{"no-capacity", "POOL", "its new instances find no host",
			onPool(func(s *sandbox.SimCloud, pool string) { s.SetCapacity(pool, false) })},
		{"bad-image", "POOL", "its new Machines fail as misconfigured",
			onPool(func(s *sandbox.SimCloud, pool string) { s.SetInvalidConfiguration(pool, true) })},
		{"fix-pool", "POOL", "end both", onPool(func(s *sandbox.SimCloud, pool string) {
			s.SetCapacity(pool, true)
			s.SetInvalidConfiguration(pool, false)
		})},
	}
}

func printHelp(faults []fault) {
	line := func(usage, help string) { fmt.Printf("  %-28s%s\n", usage, help) }
	fmt.Print("Commands at this prompt:\n\n")
	for _, f := range faults {
		line(f.name+" "+f.operand, f.help)
	}
	line("oc ...", "run oc once, with no shell quoting")
	line("status [MACHINE]", "run machineguard status")
	line("help, quit", "")
	fmt.Println()
}

func execute(ctx context.Context, c *sandbox.Cluster, faults []fault, name string, args []string) error {
	var result sandbox.Result
	switch name {
	case "help":
		printHelp(faults)
	case "oc":
		result = c.OC(ctx, "", args...)
	case "status":
		result = c.Machineguard(ctx, "", append([]string{name}, args...)...)
	default:
		return causeFault(ctx, c, faults, name, args)
	}
	fmt.Print(result.Stdout, result.Stderr)
	return nil
}

func causeFault(ctx context.Context, c *sandbox.Cluster, faults []fault, name string, args []string) error {
	for _, f := range faults {
		if f.name != name {
			continue
		}
		if len(args) != 1 {
			return fmt.Errorf("usage: %s %s", f.name, f.operand)
		}
		if err := f.cause(ctx, c, args[0]); err != nil {
			return err
		}
		fmt.Println("done")
		return nil
	}
	return fmt.Errorf("there is no command %q: try help", name)
}

func onMachine(change func(*sandbox.Cluster, string) error) cause {
	return func(_ context.Context, c *sandbox.Cluster, machine string) error { return change(c, machine) }
}

func onMachineWithContext(change func(*sandbox.Cluster, context.Context, string) error) cause {
	return func(ctx context.Context, c *sandbox.Cluster, machine string) error { return change(c, ctx, machine) }
}

func setOnMachine(set func(*sandbox.Cluster, string, bool) error, on bool) cause {
	return func(_ context.Context, c *sandbox.Cluster, machine string) error { return set(c, machine, on) }
}

func misreport(ctx context.Context, c *sandbox.Cluster, machine string) error {
	c.Misreport(machine, true)
	return c.Touch(ctx, machine)
}

func onPool(change func(*sandbox.SimCloud, string)) cause {
	return func(ctx context.Context, c *sandbox.Cluster, pool string) error {
		if err := c.Client.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: pool}, &machinev1.MachineSet{}); err != nil {
			return err
		}
		change(c.Sim, pool)
		return nil
	}
}

func breakIncident(incidents []incident.Incident) cause {
	return func(ctx context.Context, c *sandbox.Cluster, name string) error {
		for _, i := range incidents {
			if i.Name == name {
				run, err := i.Break(ctx, c)
				if err == nil {
					fmt.Printf("%s\nIt hit the Machine %s.\n", i.Story, run.Victim)
				}
				return err
			}
		}
		return fmt.Errorf("there is no incident %q: try %s", name, incidentNames(incidents))
	}
}

func incidentNames(incidents []incident.Incident) string {
	var names []string
	for _, i := range incidents {
		names = append(names, i.Name)
	}
	return strings.Join(names, ", ")
}
