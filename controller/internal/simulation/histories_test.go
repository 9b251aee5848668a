package simulation

import (
	"cmp"
	"flag"
	"maps"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/world"
)

var (
	histories = flag.Uint64("histories", usualHistories, "how many histories to play")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first history")
)

const (
	usualHistories = 10_000
	// failuresShown bounds the output for each kind of failure. The rest are counted.
	failuresShown = 3
)

func TestHistories(t *testing.T) {
	all := playAll(t, func(seed uint64) result { return playBothArms(seed, world.Draw(seed)) })
	if *histories == usualHistories && *firstSeed == 1 {
		all.wantUnder(t, ceilings, unhealedCeiling)
	}
	all.wantActions(t,
		"DeleteMachine MachineFailed", "DeleteMachine InstanceError", "DeleteMachine InstanceDeleted", "DeleteMachine HealthCheck",
		"SkipDrain NodeDown", "SkipDrain NodeMissing", "SkipDrain InstanceDeleted", "SkipDrain StormOutlasted",
		"DeleteNode OrphanNode", "ReleaseWorkload InstanceDeleted", "HealthCheckDelete HealthCheck", "HealthCheckDelete StormOutlasted",
		"delete-node-alive", "delete-in-doubt", "delete-in-backoff", "delete-in-storm", "delete-in-maintenance", "delete-needs-approval",
		"approved")
}

func TestFencedHistories(t *testing.T) {
	all := playAll(t, playFenced)
	if *histories == usualHistories && *firstSeed == 1 {
		all.wantUnder(t, fencedCeilings, fencedUnhealedCeiling)
	}
	all.wantActions(t,
		"Fence NodeSilent", "Fence SilentAgain", "Fence InstanceOff", "ReleaseWorkload InstanceOff", "SkipDrain InstanceOff", "DeleteMachine NotBack",
		"DeleteMachine SilentAgain", "delete-while-fenced")
}

func playAll(t *testing.T, play func(seed uint64) result) *tally {
	// Each history's garbage is small and short-lived, so a larger heap saves a third of the time.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	all := newTally()
	var mu sync.Mutex
	var played atomic.Uint64
	var players sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		players.Go(func() {
			for i := played.Add(1); i <= *histories; i = played.Add(1) {
				result := play(*firstSeed + i - 1)
				mu.Lock()
				all.add(t, result)
				mu.Unlock()
			}
		})
	}
	players.Wait()
	t.Logf("%d histories\n%s", *histories, all)
	return all
}

// wantActions is there because a simulation that never reaches an action proves nothing about it.
func (t *tally) wantActions(test *testing.T, actions ...string) {
	for _, action := range actions {
		if *histories >= usualHistories && t.actions[action] == 0 {
			test.Errorf("no history led to %s", action)
		}
	}
}

// result is what came of one history.
type result struct {
	seed                                  uint64
	guarded                               *arm
	stockHarms, guardedHarms, onlyGuarded []world.Harm
	stockUnhealed                         int
	// unhealed has the reason that machineguard gives for each Machine that it leaves broken.
	unhealed []string
	// awaitingApproval counts those that the stock controllers alone replaced, at a loss that we leave to a person.
	awaitingApproval int
	// likeDeaths counts the instances, of those destroyed unasked, that no observation could tell from dead ones.
	likeDeaths int
	failures   []world.Failure
	// costs has those of each arm, by its name, if they are to be compared.
	costs map[string]cost
}

// comparedOneIn is the share of the fenced histories that are also played without fencing.
const comparedOneIn = 10

func playFenced(seed uint64) result {
	h := world.DrawFenced(seed)
	r := playBothArms(seed, h)
	if seed%comparedOneIn != 0 {
		r.costs = nil
		return r
	}
	unfenced := newArm(h.Unfenced())
	if err := unfenced.playUntil(h.End() + aftermath); err != nil {
		r.failures = append(r.failures, world.Failure{What: "machineguard did not come to rest", Story: err.Error()})
	}
	r.costs[unfencedArm] = costOf(unfenced.World)
	return r
}

func playBothArms(seed uint64, h *world.History) (r result) {
	stock, guarded := playStock(h), newArm(h)
	fail := func(what, story string) { r.failures = append(r.failures, world.Failure{What: what, Story: story}) }
	playUntil := func(end world.Time) {
		if err := guarded.playUntil(end); err != nil {
			fail("machineguard did not come to rest", err.Error())
		}
	}
	playUntil(h.End() + aftermath)
	r.seed, r.guarded, r.stockUnhealed = seed, guarded, len(stock.Unhealed())
	r.costs = map[string]cost{stockArm: costOf(stock), guardedArm: costOf(guarded.World)}
	for _, s := range guarded.LeftByAFence() {
		fail("a fence left a host off or tainted", s.Name)
	}
	r.stockHarms, r.guardedHarms, r.onlyGuarded = stock.Harms(), guarded.Harms(), world.Compare(stock, guarded.World)
	for _, harm := range r.onlyGuarded {
		if harm.Excuse == world.NoExcuse {
			fail("harm with no excuse", harm.Story)
		}
		if harm.Kind == world.Destroyed && !harm.Ordered && looksLikeADeath(guarded, harm.Server) {
			r.likeDeaths++
		}
	}
	for _, s := range guarded.Servers {
		if guarded.ReleasedLate(s) {
			fail("a volume was not released in time", s.Name)
		}
	}
	var provedLosses []*world.Server
	for _, s := range guarded.Unhealed() {
		r.unhealed = append(r.unhealed, guarded.reasonFor(s))
		if guarded.MustHaveHealed(s) {
			provedLosses = append(provedLosses, s)
		}
	}
	for _, s := range provedLosses {
		// The history may have ended while the cloud was deleting it.
		if playUntil(max(guarded.Now, s.Destroyed()+time.Minute)); slices.Contains(guarded.Unhealed(), s) {
			fail("a proved loss was never healed", s.Name)
		}
	}
	if len(world.HealedOnlyByStock(stock, guarded.World)) > 0 {
		playUntil(h.End() + world.HealingDelay)
	}
	for _, s := range world.HealedOnlyByStock(stock, guarded.World) {
		if guarded.AwaitsApproval(s) {
			r.awaitingApproval++
		} else {
			fail("only the stock controllers healed it: "+guarded.reasonFor(s), s.Name)
		}
	}
	r.failures = append(r.failures, guarded.Broken...)
	return r
}

// looksLikeADeath plays the history in which the server never returns. It must be destroyed there at the same moment, and
// the stock controllers alone must leave its pool broken: so to spare the one is to give up healing the other.
func looksLikeADeath(a *arm, s *world.Server) bool {
	h := a.NeverReturning(s)
	if h == nil {
		return false
	}
	twin := newArm(h)
	if twin.playUntil(s.Destroyed()) != nil {
		return false
	}
	sameEnd := func(other *world.Server) bool { return other.Name == s.Name && other.Destroyed() == s.Destroyed() }
	inItsPool := func(other *world.Server) bool { return other.Pool.Name == s.Pool.Name }
	return slices.ContainsFunc(twin.Servers, sameEnd) && slices.ContainsFunc(playStock(h).Unhealed(), inItsPool)
}

func (a *arm) reasonFor(s *world.Server) string {
	if a.leader == nil {
		return "no leader"
	}
	return cmp.Or(string(a.leader.Verdicts.Get(fleet.KindMachine, s.Name).Reason), "Ready=False, which is up to a health check")
}

func (t *tally) add(test *testing.T, r result) {
	t.addHarms(stockArm, r.stockHarms...)
	t.addHarms(guardedArm, r.guardedHarms...)
	for _, harm := range r.onlyGuarded {
		t.addHarms(string(harm.Excuse), harm)
	}
	for name, c := range r.costs {
		t.costs[name] = t.costs[name].plus(c)
	}
	t.stops += r.guarded.Stops
	t.stopsWhileServing += r.guarded.StopsWhileServing
	t.stockUnhealed += r.stockUnhealed
	t.awaitingApproval += r.awaitingApproval
	t.likeDeaths += r.likeDeaths
	for _, reason := range r.unhealed {
		t.unhealed[reason]++
	}
	for _, record := range r.guarded.repairs {
		t.actions[string(record.Spec.Action)+" "+record.Spec.Reason]++
		if record.Spec.Approval != "" {
			t.actions["approved"]++
		}
	}
	for _, rule := range r.guarded.refusals {
		t.actions[rule]++
	}
	seen := map[string]bool{}
	for _, f := range r.failures {
		if seen[f.What] {
			continue
		}
		seen[f.What] = true
		t.failures[f.What]++
		if t.failures[f.What] <= failuresShown {
			test.Errorf("%s: %s\nin %+v\nreplay: make %s ARGS='-seed %d -histories 1'", f.What, f.Story, *r.guarded.History, target(test), r.seed)
		}
	}
	if *histories == 1 {
		logRepairs(test, r.guarded)
	}
}

// target is the Makefile's for a test.
func target(t *testing.T) string {
	if strings.Contains(t.Name(), "Fenced") {
		return "simulate-fenced"
	}
	return "simulate-unfenced"
}

func logRepairs(t *testing.T, a *arm) {
	for _, r := range slices.SortedFunc(maps.Values(a.repairs), fleet.Older) {
		t.Logf("%s: %s of %s, %s: %q", r.At().Sub(epoch)-world.Start, r.Spec.Action, r.Spec.Machine.Name, r.Status.Outcome, r.Spec.Evidence)
		if r.Spec.Action == v1alpha1.ActionFence {
			t.Logf("%s: that fence is at %q: %s", r.StepSince().Sub(epoch)-world.Start, r.Status.Fence.Step, r.Status.Message)
		}
	}
	holds, _ := a.leader.Verdicts.Summary()
	for _, h := range holds {
		t.Logf("at the end %s is held by %s: %s", h.Name, h.Reason, h.Message)
	}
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
