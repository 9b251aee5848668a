package suggest

import (
	"fmt"
	"strings"

	"github.com/machineguard/machineguard/internal/check"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
)

// maxEntryName is the longest name that an entry of the GuardPolicy's pools may have.
const maxEntryName = 63

// fenceAdvice is printed as a comment, since applying a GuardPolicy would replace the settings that the cluster has.
const fenceAdvice = `
A fence power-cycles a silent host, and releases its pods and volumes once it is off. The host is replaced only if it is
not back in rebootGrace, or falls silent again within an hour. Install the components baremetal and fencing (with Helm,
cloud=baremetal,fencing=true), and add this to the GuardPolicy's spec. The first entry that selects a Machine applies.

  pools:
`

const fenceLayout = `  - name: %q
    selector:
%s    repair:
      fenceAfter: 45s
      # A bare-metal host can take 20 minutes to reboot, and an hour to provision.
      rebootGrace: 45m
      joinTimeout: 90m
`

func isBareMetal(p check.Pool) bool {
	return strings.HasPrefix(strings.ToLower(p.Provider), "baremetal")
}

func fenceFor(set *fleet.MachineSet, cluster config.Config) Suggestion {
	const why = "on bare metal a check would wipe the host, "
	s := Suggestion{Pool: set.Name}
	switch governed := cluster.For(set.TemplateLabels); {
	case governed.Repair.Fences():
		s.Refusal = why + "and the GuardPolicy fences this pool"
	case governed.Pool != "":
		s.Refusal = why + "so fence it instead: set repair.fenceAfter in the GuardPolicy's entry " + text.Quote(governed.Pool)
	default:
		s.Refusal = why + "so fence it instead, as below"
		s.Fence = fmt.Sprintf(fenceLayout, entryName(set.Name), prefixLines("  ", selectorOf(set)))
	}
	return s
}

// entryName keeps the end of a long name, which is where the sets of one cluster differ.
func entryName(set string) string {
	return strings.TrimLeft(strings.ReplaceAll(set[max(len(set)-maxEntryName, 0):], ".", "-"), "-")
}

func asComment(lines string) string {
	return strings.ReplaceAll(prefixLines("# ", lines), "# \n", "#\n")
}

func prefixLines(prefix, lines string) string {
	var out strings.Builder
	for line := range strings.Lines(lines) {
		out.WriteString(prefix + line)
	}
	return out.String()
}
