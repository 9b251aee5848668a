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
}

func newTally() *tally {
	return &tally{harms: map[harmKey]int{}, actions: map[string]int{}, failures: map[string]int{}, unhealed: map[string]int{}}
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
