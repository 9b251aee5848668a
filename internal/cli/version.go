package cli

import (
	"fmt"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set with -ldflags -X by builds that have no Git history at hand.
var version string

// nextVersion stands in when the build recorded nothing.
const nextVersion = "v0.1.0-dev"

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version and commit",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), "machineguard", buildVersion())
			return err
		},
	}
}

func buildVersion() string {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = &debug.BuildInfo{}
	}
	return describeBuild(version, info)
}

func describeBuild(stamped string, info *debug.BuildInfo) string {
	name := stamped
	if name == "" {
		name = info.Main.Version
	}
	if name == "" || name == "(devel)" {
		name = nextVersion
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			return fmt.Sprintf("%s (commit %s, %s)", name, setting.Value, info.GoVersion)
		}
	}
	return fmt.Sprintf("%s (%s)", name, info.GoVersion)
}
