package decide

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/evidence"
	"github.com/machineguard/machineguard/internal/fleet"
)

func (s *scene) advanceState(at time.Time) *fleet.State {
	state, _ := evidence.NextState(s.fleet, at)
	s.fleet.SetState(state)
	return state
}

func TestEvidenceIsKeptWhileItBearsOnSomething(t *testing.T) {
	for name, tc := range map[string]struct {
		change change
		want   []string
	}{
		"found in an annotation":          {all(lost, noNode, wasMisreported), []string{"m"}},
		"which Machine was failed for it": {lost, []string{"m"}},
		"a silent one":                    {downFor(time.Hour), nil},
		"its Node is left":                {all(machineGone, knows("m", storedEntry{Proof: "gone"})), []string{"m"}},
		"nothing of it is left":           {knows("another", storedEntry{Proof: "gone"}), nil},
		"a recent misreport":              {wrongAboutAnother(15 * time.Minute), []string{"another"}},
		"an old one":                      {wrongAboutAnother(time.Hour), nil},
		"an old one, near a Failed one's": {all(downFor(time.Hour), missingFor(time.Hour), wrongAboutAnother(time.Hour)), []string{"another", "m"}},
		"an old one, near an orphan's": {all(downFor(time.Hour), machineGone, wrongAboutAnother(time.Hour),
			deleted(time.Hour, ofThis, func(r *fleet.Repair) { r.Spec.InstanceMissing = true })), []string{"another"}},
	} {
		if got := slices.Sorted(maps.Keys(written(newScene(tc.change).advanceState(now)).Instances)); !slices.Equal(got, tc.want) {
			t.Errorf("%s: kept %q, want %q", name, got, tc.want)
		}
	}
}

func TestAnUnknownPolicyIsTakenToObserve(t *testing.T) {
	s := newScene(deleted(time.Hour))
	s.fleet.Policies.Replace(fleet.Listing[*fleet.Policy]{}, nil)
	if state, change := RememberPolicy(s.fleet, true, now); change != PolicyDeleted || state.Policy.Spec.Repair.Mode != v1alpha1.RepairObserve {
		t.Errorf("with Repairs, and neither a policy nor a State: %q and %+v", change, state)
	}
}

func TestReadyIsNotStoredAsLife(t *testing.T) {
	if e := written(newScene(missingFor(time.Hour)).advanceState(now)).Instances["m"]; e.Contradiction != "" {
		t.Errorf("stored %+v", e)
	}
}
