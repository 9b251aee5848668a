package history

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
)

// repairAt is a Repair of Machine web-00. In its status, MM stands for the minute after noon at which it was made.
func repairAt(t *testing.T, minute int, spec, status string) *fleet.Repair {
	const layout = `{metadata: {creationTimestamp: "2026-05-04T12:MM:00Z"}, spec: {%s, machine: {name: web-00}}, status: {%s}}`
	document := strings.ReplaceAll(fmt.Sprintf(layout, spec, status), "MM", fmt.Sprintf("%02d", minute))
	return fleet.NewRepair(new(decode[v1alpha1.Repair](t, document)))
}

const (
	fenceSpec   = "action: Fence, reason: NodeSilent"
	releaseSpec = "action: ReleaseWorkload, reason: InstanceOff"
	executed    = `outcome: Executed, executedAt: "2026-05-04T12:MM:00.500000Z"`
	since       = `since: "2026-05-04T12:MM:40Z"`
)

func TestTwoFencesAreEachToldInOrder(t *testing.T) {
	records := Records{Repairs: []*fleet.Repair{
		repairAt(t, 0, releaseSpec, executed),
		repairAt(t, 2, releaseSpec, executed),
		repairAt(t, 2, fenceSpec, executed+", message: it did not boot, fence: {step: Ended, "+since+"}"),
		repairAt(t, 0, fenceSpec, executed+", fence: {step: Back, "+since+"}"),
	}}
	expectText(t, records.Timeline(time.Time{}, ""), `
12:00:00Z action Fence (NodeSilent) on Machine web-00: Executed
12:00:00Z fence Machine web-00: the cloud says that its instance is off
12:00:00Z action ReleaseWorkload (InstanceOff) on Machine web-00: Executed
12:00:40Z fence Machine web-00: its instance was switched on, and its Node is back
12:02:00Z action Fence (NodeSilent) on Machine web-00: Executed
12:02:00Z fence Machine web-00: the cloud says that its instance is off
12:02:00Z action ReleaseWorkload (InstanceOff) on Machine web-00: Executed
12:02:40Z fence Machine web-00: the fence is over, and its Node is not back
it did not boot`)
}

func TestAFenceThatIsNotConfirmedIsNotCalledOff(t *testing.T) {
	for status, want := range map[string]string{
		`outcome: Pending, fence: {step: SwitchingOff}`: "Pending",
		`outcome: Observed`:                             "Observed",
		`outcome: Abandoned, message: refused, fence: {step: Ended, since: "2026-05-04T12:00:01Z"}`: "Abandoned\nrefused",
	} {
		records := Records{Repairs: []*fleet.Repair{repairAt(t, 0, fenceSpec, status)}}
		expectText(t, records.Timeline(time.Time{}, ""), "\n12:00:00Z action Fence (NodeSilent) on Machine web-00: "+want)
	}
}
