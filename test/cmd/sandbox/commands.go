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
	cause               func(ctx context.Context, c *sandbox.Cluster, target string) error
}

var faults = []fault{
	{"break", "INCIDENT", strings.Join(incidentNames(), ", "), breakIncident},
	{"delete-instance", "MACHINE", "delete its server in the cloud", func(ctx context.Context, c *sandbox.Cluster, m string) error {
		return c.DeleteInstance(ctx, m)
	}},
	{"terminate-instance", "MACHINE", "the same, but the provider last sees it shutting down", onMachine((*sandbox.Cluster).TerminateInstance)},
	{"stop-kubelet", "MACHINE", "silence its kubelet; the instance keeps running", onMachine((*sandbox.Cluster).StopKubelet)},
	{"start-kubelet", "MACHINE", "start it again", onMachine((*sandbox.Cluster).StartKubelet)},
	{"misreport", "MACHINE", `the provider says "not found" about its live instance`, func(ctx context.Context, c *sandbox.Cluster, m string) error {
		c.Misreport(m, true)
		return c.Touch(ctx, m)
	}},
	{"no-capacity", "POOL", "its new instances find no host", onPool(func(s *sandbox.SimCloud, pool string) { s.SetCapacity(pool, false) })},
	{"bad-image", "POOL", "its new Machines fail as misconfigured", onPool(func(s *sandbox.SimCloud, pool string) { s.SetInvalidConfiguration(pool, true) })},
	{"fix-pool", "POOL", "end both", onPool(func(s *sandbox.SimCloud, pool string) {
		s.SetCapacity(pool, true)
		s.SetInvalidConfiguration(pool, false)
	})},
}

func printHelp() {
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

func execute(ctx context.Context, c *sandbox.Cluster, name string, args []string) error {
	var result sandbox.Result
	switch name {
	case "help":
		printHelp()
	case "oc":
		result = c.OC(ctx, "", args...)
	case "status":
		result = c.Machineguard(ctx, "", append([]string{name}, args...)...)
	default:
		return causeFault(ctx, c, name, args)
	}
	fmt.Print(result.Stdout, result.Stderr)
	return nil
}

func causeFault(ctx context.Context, c *sandbox.Cluster, name string, args []string) error {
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

func onMachine(change func(*sandbox.Cluster, string) error) func(context.Context, *sandbox.Cluster, string) error {
	return func(_ context.Context, c *sandbox.Cluster, machine string) error { return change(c, machine) }
}

func onPool(change func(*sandbox.SimCloud, string)) func(context.Context, *sandbox.Cluster, string) error {
	return func(ctx context.Context, c *sandbox.Cluster, pool string) error {
		if err := c.Client.Get(ctx, client.ObjectKey{Namespace: sandbox.Namespace, Name: pool}, &machinev1.MachineSet{}); err != nil {
			return err
		}
		change(c.Sim, pool)
		return nil
	}
}

func breakIncident(ctx context.Context, c *sandbox.Cluster, name string) error {
	for _, i := range incident.All() {
		if i.Name == name {
			run, err := i.Break(ctx, c)
			if err == nil {
				fmt.Printf("%s\nIt hit the Machine %s.\n", i.Story, run.Victim)
			}
			return err
		}
	}
	return fmt.Errorf("there is no incident %q: try %s", name, strings.Join(incidentNames(), ", "))
}

func incidentNames() (names []string) {
	for _, i := range incident.All() {
		names = append(names, i.Name)
	}
	return names
}
