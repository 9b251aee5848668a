package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/machineguard/machineguard/internal/check"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

type checkOptions struct {
	clusterFlags
	live   bool
	output string
}

func newCheckCommand() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Judge MachineHealthChecks in files, as the cluster would",
		Long: `Judge the MachineHealthChecks in files, folders or standard input ("-"), as the cluster would.

MachineSets, Machines and a GuardPolicy among the inputs supply the fleet and the limits.
Without any, three masters and the default policy are assumed.

Exits 0 if all would be admitted, 1 if something would be refused, and 2 if
some input is unreadable or nothing was judged.`,
		Example: `  machineguard check clusters/prod/
  kustomize build overlays/prod | machineguard check -
  machineguard check --cluster -o json workers.yaml`,
		RunE: func(cmd *cobra.Command, paths []string) error {
			code, err := o.run(cmd, paths)
			if err != nil || code == check.ExitClean {
				return err
			}
			return exitError{code: code}
		},
	}
	o.bind(cmd.Flags())
	cmd.Flags().BoolVar(&o.live, "cluster", false, "take the fleet, the stored checks and the GuardPolicy from the live cluster")
	cmd.Flags().StringVarP(&o.output, "output", "o", "text", "text or json")
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command, paths []string) (code int, err error) {
	if len(paths) == 0 {
		return 0, errors.New(`name the files or folders to check, or "-" for standard input`)
	}
	if o.output != "text" && o.output != "json" {
		return 0, fmt.Errorf("--output must be text or json, not %s", text.Quote(o.output))
	}
	in := check.Input{Paths: paths, Stdin: cmd.InOrStdin(), Namespace: o.namespace}
	if o.live {
		if in.Cluster, err = o.loadCluster(cmd.Context()); err != nil {
			return 0, fmt.Errorf("reading the cluster: %w", err)
		}
	}
	// Reading a terminal or a pipe cannot be cancelled, and must not outlast Ctrl-C.
	done := make(chan *check.Report, 1)
	go func() { done <- check.Run(in) }()
	var report *check.Report
	select {
	case report = <-done:
	case <-cmd.Context().Done():
		return 0, errors.New("interrupted")
	}
	if o.output == "json" {
		return report.ExitCode, report.WriteJSON(cmd.OutOrStdout())
	}
	return report.ExitCode, report.WriteText(cmd.OutOrStdout())
}

func (o *checkOptions) loadCluster(ctx context.Context) (*fleet.Fleet, error) {
	c, err := o.client()
	if err != nil {
		return nil, err
	}
	return fleet.Load(ctx, c, o.namespace)
}
