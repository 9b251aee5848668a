package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/machineguard/machineguard/internal/world"
)

// Whose harm it is, apart from an excuse.
const (
	stockArm   = "The stock controllers alone"
	guardedArm = "With machineguard"
	// unfencedArm is played only beside a fenced history.
	unfencedArm = "With machineguard, and no fence"
)

// harmKey is one cell of the tables of harm.
type harmKey struct {
	// row is an arm, for all its harm, or the excuse of harm that only machineguard's arm had.
	row     string
	kind    world.HarmKind
	ordered bool
}

// tally sums up many histories.
type tally struct {
	harms map[harmKey]int
	// actions counts the Repairs and the refusals, and failures the histories with each kind of failure.
	actions, failures                           map[string]int
	stockUnhealed, awaitingApproval, likeDeaths int
	// unhealed is keyed by the reason that machineguard gives.
	unhealed map[string]int
	// costs is keyed by arm.
	costs                    map[string]cost
	stops, stopsWhileServing int
}

// cost is what some histories came to in one arm.
type cost struct {
	histories, destroyed, ranTwice, dataLost, broken int
	downMinutes                                      float64
}

// costOf counts only the harm that nobody asked for.
func costOf(w *world.World) cost {
	harms := map[world.HarmKind]int{}
	for _, h := range w.Harms() {
		if !h.Ordered {
			harms[h.Kind]++
		}
	}
	return cost{1, harms[world.Destroyed], harms[world.RanTwice], harms[world.DataLost], len(w.Unhealed()), w.Downtime.Minutes()}
}

func (c cost) plus(o cost) cost {
	return cost{
		c.histories + o.histories, c.destroyed + o.destroyed, c.ranTwice + o.ranTwice, c.dataLost + o.dataLost, c.broken + o.broken,
		c.downMinutes + o.downMinutes,
	}
}

func newTally() *tally {
	return &tally{
		harms: map[harmKey]int{}, actions: map[string]int{}, failures: map[string]int{}, unhealed: map[string]int{}, costs: map[string]cost{},
	}
}

func (t *tally) addHarms(row string, harms ...world.Harm) {
	for _, h := range harms {
		t.harms[harmKey{row, h.Kind, h.Ordered}]++
	}
}

func (t *tally) guardedUnhealed() (sum int) {
	for _, count := range t.unhealed {
		sum += count
	}
	return sum
}

func (t *tally) String() string {
	var b strings.Builder
	t.writeHarms(&b, "All harm", []string{stockArm, guardedArm})
	var excuses []string
	for _, excuse := range append(slices.Clone(world.Excuses), world.NoExcuse) {
		excuses = append(excuses, string(excuse))
	}
	t.writeHarms(&b, "Harm that only machineguard's arm had", excuses)
	fmt.Fprintf(&b, "Of those destroyed unasked, %d looked like deaths that the stock controllers leave broken.\n\n", t.likeDeaths)
	fmt.Fprintf(&b, "Machines left broken: %d by the stock controllers alone, and %d with machineguard.\n\n", t.stockUnhealed, t.guardedUnhealed())
	fmt.Fprintf(&b, "Replaced only by the stock controllers, at a loss that needs an approval: %d.\n\n", t.awaitingApproval)
	fmt.Fprintf(&b, "Guests switched off: %d, of which %d were not hung.\n\n", t.stops, t.stopsWhileServing)
	b.WriteString("| Arm | Histories | Minutes down in each | Destroyed unasked | Ran twice | Local data lost | Left broken |\n")
	b.WriteString("|" + strings.Repeat("---|", 7) + "\n")
	for _, name := range slices.Sorted(maps.Keys(t.costs)) {
		c := t.costs[name]
		fmt.Fprintf(&b, "| %s | %d | %.1f | %d | %d | %d | %d |\n",
			name, c.histories, c.downMinutes/float64(c.histories), c.destroyed, c.ranTwice, c.dataLost, c.broken)
	}
	b.WriteString("\n")
	writeCounts(&b, "Left broken", t.unhealed)
	writeCounts(&b, "Repair or refusal", t.actions)
	writeCounts(&b, "Failure", t.failures)
	return b.String()
}

func (t *tally) writeHarms(b *strings.Builder, title string, rows []string) {
	fmt.Fprintf(b, "| %s: that nobody asked for + that a person ordered |", title)
	for _, kind := range world.HarmKinds {
		fmt.Fprintf(b, " %s |", kind)
	}
	b.WriteString("\n|" + strings.Repeat("---|", 1+len(world.HarmKinds)) + "\n")
	for _, row := range rows {
		fmt.Fprintf(b, "| %s |", cmp.Or(row, "Any other"))
		for _, kind := range world.HarmKinds {
			fmt.Fprintf(b, " %d + %d |", t.harms[harmKey{row, kind, false}], t.harms[harmKey{row, kind, true}])
		}
		b.WriteString("\n")
	}
	b.WriteString("\n")
}

func writeCounts(b *strings.Builder, title string, counts map[string]int) {
	fmt.Fprintf(b, "| %s | Count |\n|---|---|\n", title)
	for _, key := range slices.Sorted(maps.Keys(counts)) {
		fmt.Fprintf(b, "| %s | %d |\n", key, counts[key])
	}
	b.WriteString("\n")
}
