package simulation

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/machineguard/machineguard/controller/internal/simulation/world"
)

var (
	histories = flag.Uint64("histories", usualHistories, "how many histories to play")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
	update    = flag.Bool("update", false, "write the counts of the usual histories to "+pinnedCounts)
)

const (
	usualHistories = 10_000
	// pinnedCounts makes any change of behaviour show, and so be meant.
	pinnedCounts = "testdata/counts.md"
)

// failuresShown bounds the output. The rest are counted.
const failuresShown = 10

// tally sums up many histories.
type tally struct {
	mu                             sync.Mutex
	destroyed, ranTwice            map[world.Excuse]int
	actions                        map[string]int
	stockUnhealed, guardedUnhealed int
	failed                         int
}

func TestHistories(t *testing.T) {
	// Each history's garbage is small and short-lived, so a larger heap saves a third of the time.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	all := &tally{destroyed: map[world.Excuse]int{}, ranTwice: map[world.Excuse]int{}, actions: map[string]int{}}
	var played atomic.Uint64
	var players sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for i := played.Add(1); i <= *histories; i = played.Add(1) {
				all.play(t, *firstSeed+i-1)
			}
		})
	}
	players.Wait()
	t.Logf("%d histories, of which %d failed\n%s", *histories, all.failed, all)
	if *histories < usualHistories {
		return
	}
	if *histories == usualHistories && *firstSeed == 1 {
		all.compareWithPinned(t)
	}
	// A simulation that never reaches an action proves nothing about it.
	for _, action := range []string{
		"DeleteMachine MachineFailed", "DeleteMachine InstanceError", "DeleteMachine InstanceDeleted",
		"SkipDrain NodeDown", "SkipDrain NodeMissing", "SkipDrain InstanceDeleted", "DeleteNode OrphanNode",
		"ReleaseWorkload InstanceDeleted", "SkipDrain StormOutlasted", "HealthCheckDelete HealthCheck", "delete-node-alive", "delete-in-doubt", "delete-in-backoff",
	} {
		if all.actions[action] == 0 {
			t.Errorf("no history led to %s", action)
		}
	}
	if all.guardedUnhealed >= all.stockUnhealed {
		t.Error("machineguard left no fewer Machines broken than the stock controllers alone")
	}
}

func (all *tally) compareWithPinned(t *testing.T) {
	if *update {
		if err := os.WriteFile(pinnedCounts, []byte(all.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	pinned, err := os.ReadFile(pinnedCounts)
	if diff := cmp.Diff(strings.Split(string(pinned), "\n"), strings.Split(all.String(), "\n")); err != nil || diff != "" {
		t.Errorf("the counts are not those of %s (%v); if that is meant, run with -update:\n%s", pinnedCounts, err, diff)
	}
}

func (all *tally) play(t *testing.T, seed uint64) {
	h := world.Draw(seed)
	stock, guarded := playStock(h), newArm(h)
	var failures []string
	if err := guarded.playUntil(h.End() + aftermath); err != nil {
		failures = append(failures, err.Error())
	}
	failures = append(failures, guarded.Broken...)
	unhealed := guarded.Unhealed()
	for _, s := range unhealed {
		if guarded.MustHaveHealed(s) {
			failures = append(failures, s.Name+" was never healed")
		}
	}

	for _, s := range guarded.Servers {
		if guarded.ReleasedLate(s) {
			failures = append(failures, "the volume of "+s.Name+" was not released in time")
		}
	}

	all.mu.Lock()
	defer all.mu.Unlock()
	all.stockUnhealed, all.guardedUnhealed = all.stockUnhealed+len(stock.Unhealed()), all.guardedUnhealed+len(unhealed)
	for _, r := range guarded.repairs {
		all.actions[string(r.Spec.Action)+" "+r.Spec.Reason]++
	}
	for _, rule := range guarded.refusals {
		all.actions[rule]++
	}
	for _, harm := range world.Compare(stock, guarded.World) {
		if harm.RanTwice {
			all.ranTwice[harm.Excuse]++
		} else {
			all.destroyed[harm.Excuse]++
		}
		if harm.Excuse == world.NoExcuse {
			failures = append(failures, harm.Story)
		}
	}
	if len(failures) == 0 {
		return
	}
	if all.failed++; all.failed <= failuresShown {
		t.Errorf("%s\nin %+v\nreplay: make simulate ARGS='-seed %d -histories 1'", strings.Join(failures, "\n"), *h, seed)
	}
	if *histories == 1 {
		repairs, _ := guarded.Repairs(quiet)
		for _, r := range repairs.Rows {
			t.Logf("%s: %s of %s, %s: %q", r.At().Sub(epoch)-world.Start, r.Spec.Action, r.Spec.Machine.Name, r.Status.Outcome, r.Spec.Evidence)
		}
	}
}

func (all *tally) String() string {
	var b strings.Builder
	b.WriteString("| Harm | Instances destroyed | Workloads that ran twice |\n|---|---|---|\n")
	for _, excuse := range world.Excuses {
		fmt.Fprintf(&b, "| %s | %d | %d |\n", excuse, all.destroyed[excuse], all.ranTwice[excuse])
	}
	fmt.Fprintf(&b, "| Any other | %d | %d |\n\n", all.destroyed[world.NoExcuse], all.ranTwice[world.NoExcuse])
	fmt.Fprintf(&b, "Machines left broken: %d by the stock controllers alone, and %d with machineguard.\n\n", all.stockUnhealed, all.guardedUnhealed)
	b.WriteString("| Repair or refusal | Count |\n|---|---|\n")
	for _, action := range slices.Sorted(maps.Keys(all.actions)) {
		fmt.Fprintf(&b, "| %s | %d |\n", action, all.actions[action])
	}
	return b.String()
}

func TestEveryExcuseIsInTheManual(t *testing.T) {
	page, err := os.ReadFile("../../../docs/repair.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, excuse := range world.Excuses {
		if !strings.Contains(string(page), "\n| "+string(excuse)+" |") {
			t.Errorf("docs/repair.md has no row for %q", excuse)
		}
	}
}
