// Machineguard keeps unsafe MachineHealthChecks out of an OpenShift cluster, replaces lost Machines and ends stuck deletions.
package main

import (
	"os"

	"github.com/machineguard/machineguard/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args, os.Stdin, os.Stdout, os.Stderr)) }
