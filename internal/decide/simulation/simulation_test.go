package simulation

import (
	"flag"
	"fmt"
	"maps"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/machineguard/machineguard/internal/decide"
)

var (
	histories = flag.Uint64("histories", 10_000, "how many histories to play")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
)

const (
	faultySteps = 30
	// calmSteps is enough for every Machine of the largest fleet to wait out the longest backoff in turn.
	calmSteps = 1500
)

func TestHistories(t *testing.T) {
	var mu sync.Mutex
	seen := map[decide.Reason]int{}
	var players sync.WaitGroup
	stride := uint64(runtime.GOMAXPROCS(0))
	for offset := range stride {
		players.Go(func() {
			own := map[decide.Reason]int{}
			for i := offset; i < *histories && !t.Failed(); i += stride {
				if err := play(*firstSeed+i, own); err != nil {
					t.Errorf("%v\nreplay: go test ./internal/decide/simulation -seed %d -histories 1", err, *firstSeed+i)
				}
			}
			mu.Lock()
			defer mu.Unlock()
			for reason, n := range maps.All(own) {
				seen[reason] += n
			}
		})
	}
	players.Wait()
	t.Logf("verdicts: %v", seen)
	if *histories < 1000 || t.Failed() {
		return
	}
	// A simulation that never reaches a decision proves nothing about it.
	for _, reason := range []decide.Reason{
		decide.MachineFailed, decide.InstanceError, decide.InstanceDeleted, decide.NodeMissing, decide.NodeDown, decide.DrainForced,
		decide.OrphanNode, decide.ControlPlane, decide.PreDrainHook, decide.HandsOff, decide.NodeAlive, decide.Misreported,
		decide.InstanceExists, decide.InstanceUnknown, decide.HealthCheckPaused, decide.Autoscaler, decide.InFlight, decide.Backoff,
		decide.HourlyLimit, decide.Storm, decide.TimeoutNever, decide.DrainOverdue, decide.OrphanUnproven, decide.ObserveMode, decide.ReadFailed,
	} {
		if seen[reason] == 0 {
			t.Errorf("no history led to the verdict %s", reason)
		}
	}
}

// play runs one history: faults, stale reads and crashes first, and then calm until all that may heal has.
func play(seed uint64, seen map[decide.Reason]int) error {
	g := &guard{world: newWorld(seed), crashes: true, memories: map[subject]decide.Memory{}, verdicts: map[subject]decide.Verdict{}, seen: seen}
	for step := range faultySteps {
		if g.chance(3) {
			g.fault()
		}
		g.advance(pick(g.world, time.Second, 5*time.Second, 16*time.Second, 16*time.Second, time.Minute, time.Minute, 3*time.Minute, 11*time.Minute))
		switch g.rand.IntN(12) {
		case 0:
			g.restart()
		case 1, 2, 3:
			g.catchUp(g.rand.IntN(len(g.backlog) + 1))
		default:
			g.catchUp(len(g.backlog))
		}
		if err := g.turn(); err != nil {
			return fmt.Errorf("step %d: %w", step, err)
		}
	}
	g.calm()
	g.crashes = false
	for step := range calmSteps {
		g.advance(min(time.Duration(step+1)*20*time.Second, 5*time.Minute))
		g.catchUp(len(g.backlog))
		if err := g.turn(); err != nil {
			return fmt.Errorf("calm step %d: %w", step, err)
		}
		if g.advance(0); g.unhealed() == nil {
			return nil
		}
	}
	s := g.unhealed()
	return fmt.Errorf("%s never healed: %+v; as an orphan: %+v", s.name, g.verdicts[subject{s.name, false}], g.verdicts[subject{s.name, true}])
}
