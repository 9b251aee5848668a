package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/check"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/internal/watch"
)

const checkFormats = "text, json, sarif, junit or github"

var checkWriters = map[string]func(*check.Report, io.Writer) error{
	"text":   (*check.Report).WriteText,
	"json":   (*check.Report).WriteJSON,
	"sarif":  (*check.Report).WriteSARIF,
	"junit":  (*check.Report).WriteJUnit,
	"github": (*check.Report).WriteGitHub,
}

type checkOptions struct {
	inputFlags
	strict bool
	output string
}

func newCheckCommand() *cobra.Command {
	var o checkOptions
	cmd := &cobra.Command{
		Use:   "check PATH...",
		Short: "Judge MachineHealthChecks in files, as the cluster would",
		Long: `Judge the MachineHealthChecks in files, folders or standard input ("-"), as the cluster would.

It looks inside ACM policies, ManifestWorks, Hive sync sets and Templates, and builds each
top kustomization as a cluster of its own. MachineSets, Machines and a GuardPolicy among the
inputs supply the fleet and the limits. Without any, three masters and the default policy
are assumed.

Exits 0 if all would be admitted, 1 if something would be refused, and 2 if
some input is unreadable or nothing was judged.`,
		Example: `  machineguard check .
  machineguard check --strict --exclude 'vendor' -o sarif . > machineguard.sarif
  helm template charts/pools | machineguard check -
  machineguard check --cluster -o json workers.yaml`,
		RunE: o.run,
	}
	o.bind(cmd.Flags())
	cmd.Flags().BoolVar(&o.strict, "strict", false, "exit 1 on a warning too")
	cmd.Flags().StringVarP(&o.output, "output", "o", "text", checkFormats)
	return cmd
}

func (o *checkOptions) run(cmd *cobra.Command, paths []string) error {
	if len(paths) == 0 {
		return errors.New(`name the files or folders to check, or "-" for standard input`)
	}
	write := checkWriters[o.output]
	if write == nil {
		return fmt.Errorf("--output must be %s, not %s", checkFormats, text.Quote(o.output))
	}
	in, err := o.input(cmd, paths)
	if err != nil {
		return err
	}
	in.Strict = o.strict
	return interruptibly(cmd.Context(), func() error {
		report := check.Run(in)
		if err := write(report, cmd.OutOrStdout()); err != nil || report.ExitCode == check.ExitClean {
			return err
		}
		return exitError{code: report.ExitCode}
	})
}

// inputFlags say what check and suggest read, besides their paths.
type inputFlags struct {
	clusterFlags
	live    bool
	exclude []string
}

func (o *inputFlags) bind(flags *pflag.FlagSet) {
	o.clusterFlags.bind(flags)
	flags.BoolVar(&o.live, "cluster", false, "take the fleet, the stored checks and the GuardPolicy from the live cluster")
	flags.StringArrayVar(&o.exclude, "exclude", nil, "leave out the files and folders whose path ends like this `glob`; may be repeated")
}

func (o *inputFlags) input(cmd *cobra.Command, paths []string) (check.Input, error) {
	in := check.Input{Paths: paths, Stdin: cmd.InOrStdin(), Exclude: o.exclude, Namespace: o.namespace}
	for _, pattern := range o.exclude {
		if _, err := path.Match(filepath.ToSlash(pattern), ""); err != nil {
			return in, fmt.Errorf(`--exclude: %s is not a glob: close each "[", and end with no "\"`, text.Quote(pattern))
		}
	}
	if !o.live {
		return in, nil
	}
	c, err := o.client()
	if err == nil {
		in.Cluster, err = watch.Load(cmd.Context(), c, o.namespace)
	}
	if err != nil {
		return in, fmt.Errorf("reading the cluster: %w", err)
	}
	in.Stored = func(apiVersion, kind, name string) ([]byte, error) {
		var stored unstructured.Unstructured
		stored.SetGroupVersionKind(schema.FromAPIVersionAndKind(apiVersion, kind))
		if err := c.Get(cmd.Context(), client.ObjectKey{Namespace: o.namespace, Name: name}, &stored); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return stored.MarshalJSON()
	}
	return in, nil
}

// interruptibly returns on Ctrl-C, though work that reads a terminal or a pipe cannot be cancelled.
func interruptibly(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return errors.New("interrupted")
	}
}
