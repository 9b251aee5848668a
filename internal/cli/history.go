package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/machineguard/machineguard/internal/cluster"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/history"
	"github.com/machineguard/machineguard/internal/text"
)

func newHistoryCommand() *cobra.Command {
	var f clusterFlags
	var output, since string
	var summary bool
	cmd := &cobra.Command{
		Use:   "history [MACHINE] | [NODE] | [POOL] | [HEALTH-CHECK] | [WORKLOAD] | [USER]",
		Short: "Show one timeline of faults, stranded workloads, holds, actions, refusals and what people did",
		Example: `  machineguard history --since 12h
  machineguard history --summary --since 7d
  machineguard history prod/postgres -o json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			from, err := parseSince(since, time.Now())
			if err = errors.Join(err, checkTextOrJSON(output)); err != nil {
				return err
			}
			api, err := f.client()
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), statusTimeout)
			defer cancel()
			records, notes, err := readRecords(ctx, cluster.New(api, f.namespace))
			if err != nil {
				return err
			}
			timeline := records.Timeline(from, append(args, "")[0])
			timeline.Notes = notes
			var report interface{ Text() string } = timeline
			if summary {
				report = timeline.Summary(time.Now())
			}
			if output == "json" {
				return jsonEncoder(cmd).Encode(report)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), report.Text())
			return err
		},
	}
	f.bind(cmd.Flags())
	cmd.Flags().StringVarP(&output, "output", "o", "text", "text or json")
	cmd.Flags().StringVar(&since, "since", "",
		"leave out what was over before this: a duration such as 90m or 7d, or an RFC 3339 time (default: all that is kept)")
	cmd.Flags().BoolVar(&summary, "summary", false,
		"sum it up: each workload's downtime, the actions, who stepped in, and what followed each action that was only observed")
	return cmd
}

func parseSince(value string, now time.Time) (time.Time, error) {
	if at, err := time.Parse(time.RFC3339, value); err == nil || value == "" {
		return at, nil
	}
	if days, err := strconv.ParseUint(strings.TrimSuffix(value, "d"), 10, 16); err == nil && strings.HasSuffix(value, "d") {
		return now.UTC().AddDate(0, 0, -int(days)).Truncate(time.Second), nil
	}
	if ago, err := time.ParseDuration(value); err == nil && ago >= 0 {
		return now.Add(-ago).Truncate(time.Second), nil
	}
	return time.Time{}, fmt.Errorf("--since is %q; use a duration such as 90m or 7d, or a time such as 2026-05-04T12:00:00Z", value)
}

// readRecords fails only if it can read nothing at all.
func readRecords(ctx context.Context, api *cluster.Client) (records history.Records, notes []string, err error) {
	var repairs fleet.Listing[*fleet.Repair]
	var entriesErr, repairsErr, rejectionsErr error
	// Side by side, the API server encodes one list while we decode another.
	var reads sync.WaitGroup
	reads.Go(func() { records.Entries, entriesErr = api.HistoryEntries(ctx) })
	reads.Go(func() { repairs, repairsErr = api.Repairs(ctx) })
	reads.Go(func() { records.Rejections, rejectionsErr = api.Rejections(ctx) })
	reads.Wait()
	if entriesErr != nil && repairsErr != nil && rejectionsErr != nil {
		if meta.IsNoMatchError(repairsErr) {
			return records, nil, fmt.Errorf("machineguard is not installed in this cluster, so it has no history: %w", repairsErr)
		}
		return records, nil, repairsErr
	}
	note := func(lacking string, err error) {
		if err != nil {
			notes = append(notes, lacking+" are missing: "+text.Error(err))
		}
	}
	note("faults, holds, storms, workloads, waivers and what people did", entriesErr)
	note("actions", repairsErr)
	note("refusals", rejectionsErr)
	for _, u := range repairs.Unreadable {
		notes = append(notes, fmt.Sprintf("Repair %s cannot be read: %s", u.Name, u.Why))
	}
	records.Repairs = repairs.Rows
	return records, notes, nil
}
