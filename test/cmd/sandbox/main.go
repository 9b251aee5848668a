// Sandbox leaves a cluster running, with a prompt for causing faults by hand.
package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
	"github.com/machineguard/machineguard/test/sandbox/incident"
)

func main() {
	var guarded bool
	var platform sandbox.Platform
	define := func() {
		sandbox.GuardFlag(&guarded)
		cloudFlag(&platform)
	}
	sandbox.Main(define, func(ctx context.Context) error { return run(ctx, guarded, platform) })
}

// run gives machineguard no credentials if the platform is empty.
func run(ctx context.Context, guarded bool, platform sandbox.Platform) (err error) {
	fmt.Println("Starting the control plane...")
	c, err := sandbox.Start(ctx, sandbox.Options{NodeGrace: sandbox.ShortNodeGrace, Workers: 4})
	if err != nil {
		return err
	}
	defer func() { err = c.Finish(ctx, err) }()

	fmt.Println("Creating a pool for each incident, and one that stays healthy...")
	// Credentials are for one cloud, so the other's incidents are left out.
	incidents := slices.DeleteFunc(incident.All(), func(i incident.Incident) bool { return platform != "" && i.Platform != platform })
	if len(incidents) == 0 {
		incidents = incident.On(platform)
	}
	if err := incident.SetUp(ctx, c, time.Minute, incidents...); err != nil {
		return err
	}
	faults := commonFaults(incidents)
	policy := v1alpha1.GuardPolicySpec{Drain: v1alpha1.DrainPolicy{UnreachableTimeout: "30s"}}
	var replica sandbox.ReplicaOptions
	if platform != "" {
		api, err := cloudapi.Serve(c, platform, 1)
		if err != nil {
			return err
		}
		entry, err := addFencedPool(ctx, c, platform)
		if err != nil {
			return err
		}
		faults = append(faults, cloudFaults(api, platform)...)
		policy.Pools = append(policy.Pools, entry)
		replica.Args = api.Args
	}
	binary, err := sandbox.Binary()
	if err != nil {
		return err
	}
	if guarded {
		fmt.Println("Starting machineguard...")
		if _, err := c.Guard(ctx, policy, replica); err != nil {
			return err
		}
	}
	fmt.Printf("\nThe cluster is up, with shortened timers. Its logs are beside its kubeconfig. In another terminal:\n\n"+
		"  export KUBECONFIG=%s\n  export PATH=\"%s:%s:$PATH\"\n  oc get machines --watch\n\n",
		c.Kubeconfig, filepath.Dir(binary), c.ProgramDir())
	printHelp(faults)
	prompt(ctx, c, faults)
	return nil
}

// prompt runs commands until quit or a signal. Without input, the cluster just stays up.
func prompt(ctx context.Context, c *sandbox.Cluster, faults []fault) {
	lines := make(chan string)
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
	}()
	for {
		fmt.Print("sandbox> ")
		select {
		case <-ctx.Done():
			fmt.Println()
			return
		case line := <-lines:
			words := strings.Fields(line)
			if len(words) == 0 {
				continue
			}
			if words[0] == "quit" || words[0] == "exit" {
				return
			}
			if err := execute(ctx, c, faults, words[0], words[1:]); err != nil {
				fmt.Println("error:", err)
			}
		}
	}
}
