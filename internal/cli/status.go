package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/clock"

	"github.com/machineguard/machineguard/internal/dump"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/install"
	"github.com/machineguard/machineguard/internal/status"
	"github.com/machineguard/machineguard/internal/text"
)

// statusTimeout keeps the command from hanging on an API server that does not answer.
const statusTimeout = 2 * time.Minute

type statusFlags struct {
	clusterFlags
	output string
	from   []string
	noWait bool
	all    bool
	strict bool
}

func newStatusCommand() *cobra.Command {
	var f statusFlags
	cmd := &cobra.Command{
		Use:   "status [MACHINE] | [POOL] | [NODE]",
		Short: "Show what keeps Machines from serving: each cause, what it affects, what happens next, and a command to run",
		Long: "Show what keeps Machines from serving: each cause, what it affects, what happens next, and a command to run.\n" +
			"It changes nothing, and works on a cluster where machineguard is not installed.",
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkTextOrJSON(f.output); err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), statusTimeout)
			defer cancel()
			report, err := f.report(ctx, cmd, append(args, "")[0])
			if err != nil {
				return err
			}
			if err := f.print(cmd, report); err != nil || !f.strict {
				return err
			}
			return strictExit(report)
		},
	}
	f.bind(cmd.Flags())
	cmd.Flags().StringVarP(&f.output, "output", "o", "text", "text or json")
	cmd.Flags().BoolVar(&f.noWait, "no-wait", false, "do not wait 15s to see whether unreachable Nodes still renew their Leases")
	cmd.Flags().BoolVar(&f.all, "all", false, "cut nothing short")
	cmd.Flags().BoolVar(&f.strict, "strict", false, "exit 1 on an incident above a notice, or a problem of machineguard's own")
	cmd.Flags().StringArrayVar(&f.from, "from", nil, "read this must-gather, folder or output of oc get -o yaml instead of a cluster (repeatable; - is standard input)")
	cmd.MarkFlagsMutuallyExclusive("from", "kubeconfig")
	cmd.MarkFlagsMutuallyExclusive("from", "context")
	return cmd
}

func (f *statusFlags) print(cmd *cobra.Command, report status.Report) error {
	if f.output == "json" {
		return jsonEncoder(cmd).Encode(report)
	}
	_, err := io.WriteString(cmd.OutOrStdout(), report.Text(f.all))
	return err
}

func strictExit(report status.Report) error {
	needed, err := report.NeedsAttention()
	if needed {
		return exitError{code: 1}
	}
	return err
}

func (f *statusFlags) report(ctx context.Context, cmd *cobra.Command, name string) (status.Report, error) {
	all := f.all || f.output == "json"
	if len(f.from) > 0 {
		return f.reportFiles(cmd, name, all)
	}
	api, err := f.client()
	if err != nil {
		return status.Report{}, err
	}
	snapshot, err := status.Read(ctx, status.Source{Reader: api, Scheme: api.Scheme(), Namespace: f.namespace, Clock: clock.RealClock{}}, name)
	if meta.IsNoMatchError(err) {
		return status.Report{}, fmt.Errorf("this cluster has no Machine API: %w", err)
	}
	if err != nil {
		return status.Report{}, err
	}
	if snapshot.Observe(ctx) && !f.noWait {
		cmd.PrintErrf("Waiting %s to see whether the unreachable Nodes renew their Leases (--no-wait skips this)...\n", evidence.LeaseWindow)
		select {
		case <-time.After(evidence.LeaseWindow):
		case <-ctx.Done():
			return status.Report{}, ctx.Err()
		}
		snapshot.Observe(ctx)
	}
	return snapshot.Report(install.Inspect(ctx, api), all), nil
}

// reportFiles has no timeout: a must-gather can take minutes to read.
func (f *statusFlags) reportFiles(cmd *cobra.Command, name string, all bool) (status.Report, error) {
	files, err := dump.Read(f.from, cmd.InOrStdin(), sharedScheme())
	if err != nil {
		return status.Report{}, err
	}
	defer printSkipped(cmd, files, all)
	ctx, source := cmd.Context(), status.Source{Reader: files, Scheme: sharedScheme(), Namespace: f.namespace, Clock: files, Files: files}
	snapshot, err := status.Read(ctx, source, name)
	switch {
	case errors.Is(err, dump.ErrAbsent) || err == nil && snapshot.Machines() == 0:
		return status.Report{}, status.WhyNoMachines(ctx, files, f.namespace)
	case err != nil:
		return status.Report{}, err
	case files.Taken.IsZero():
		return status.Report{}, errors.New("the files hold no RFC 3339 timestamp, as a dump from a cluster does; for manifests, use `machineguard check`")
	}
	snapshot.Observe(ctx)
	return snapshot.Report(install.InspectFiles(ctx, files, files.Taken), all), nil
}

func printSkipped(cmd *cobra.Command, files *dump.Dump, all bool) {
	const enough = 5
	skipped := files.Skipped()
	for i, file := range skipped {
		if i == enough && !all {
			cmd.PrintErrf("Skipped %s more; --all names them\n", text.Count(len(skipped)-i, "file"))
			return
		}
		cmd.PrintErrln("Skipped", text.Plain(file.Path)+":", text.Error(file.Err))
	}
}
