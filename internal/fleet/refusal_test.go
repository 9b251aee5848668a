package fleet

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

func TestEachMachineHasOnlyItsOwnRefusals(t *testing.T) {
	f, stored := New(), []Refusal{{Machine: "c"}, {Machine: "b", Check: "2"}, {Machine: "a"}, {Machine: "b", Check: "1"}}
	f.SetKept(stored, time.Now())
	for machine, want := range map[types.UID][]Refusal{"a": {stored[2]}, "b": {stored[3], stored[1]}, "bb": nil, "c": {stored[0]}, "d": nil} {
		if got := f.RefusalsOf(machine); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", machine, got, want)
		}
	}
}

func TestTheLeaderForgetsItsOwnRefusalOnceItsWatchesHaveCaughtUp(t *testing.T) {
	f, now := New(), time.Now()
	f.NoteRefusal(Refusal{Machine: "m", At: now})
	again := f.SetKept(nil, now)
	if !again.Equal(now.Add(time.Minute)) || !f.KeepsAny() {
		t.Fatalf("it looks again at %v, and has %v", again, f.RefusalsOf("m"))
	}
	f.SetStalled(KindMachine, true)
	if f.SetKept(nil, again); !f.KeepsAny() {
		t.Error("it forgot while its watches were stalled")
	}
	f.SetStalled(KindMachine, false)
	if next := f.SetKept(nil, again); !next.IsZero() || f.KeepsAny() {
		t.Errorf("it looks again at %v, and has %v", next, f.RefusalsOf("m"))
	}
}
