package admit

import (
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/machineguard/machineguard/internal/fleet"
)

func TestTheAdopterIsTheFirstSetThatSelects(t *testing.T) {
	selectors := rapid.SampledFrom([]string{"", "a=1", "a=2", "a=1,b=1", "a in (1,2)", "b", "!b", "a!=1,b=2"})
	rapid.Check(t, func(t *rapid.T) {
		var sets []*fleet.MachineSet
		for _, typed := range rapid.SliceOf(selectors).Draw(t, "selectors") {
			selector, err := labels.Parse(typed)
			if err != nil {
				t.Fatal(err)
			}
			sets = append(sets, &fleet.MachineSet{Selector: selector})
		}
		machine := labels.Set(rapid.MapOf(rapid.SampledFrom([]string{"a", "b"}), rapid.SampledFrom([]string{"1", "2", "3"})).Draw(t, "labels"))
		want := slices.IndexFunc(sets, func(s *fleet.MachineSet) bool { return !s.Selector.Empty() && s.Selector.Matches(machine) })
		if got := slices.Index(sets, newAdopters(sets).of(machine)); got != want {
			t.Fatalf("got set %d, want %d", got, want)
		}
	})
}
