package simulation

import (
	"testing"

	"github.com/machineguard/machineguard/internal/world"
)

// ceiling is the most of one kind of harm: that nobody asked for, and that a person ordered.
type ceiling struct{ unasked, ordered int }

// ceilings are those of the usual histories, for all the harm of machineguard's arm and for each excuse. What is not
// listed must not happen. Lower one when you can. To raise one is to decide that machineguard may do more harm.
var ceilings = map[string]map[world.HarmKind]ceiling{
	guardedArm: {world.Destroyed: {1975, 2195}, world.RanTwice: {1225, 41}, world.DataLost: {359, 454}, world.MajorityLost: {9, 3}},

	string(world.LongOutage):       {world.Destroyed: {9, 0}, world.RanTwice: {20, 0}},
	string(world.SilentDrain):      {world.Destroyed: {85, 7}, world.RanTwice: {26, 1}},
	string(world.FalseNodeRemoval): {world.Destroyed: {1, 0}, world.RanTwice: {13, 0}},
	string(world.TimedOut):         {world.Destroyed: {44, 0}, world.RanTwice: {10, 0}, world.DataLost: {9, 0}, world.MajorityLost: {1, 0}},
	string(world.CheckAtOnce):      {world.Destroyed: {2, 0}},
	string(world.GuardOff):         {world.Destroyed: {9, 0}, world.DataLost: {1, 0}},
	string(world.Approved):         {world.Destroyed: {0, 2}},
}

// fencedCeilings are those of the usual fenced histories.
var fencedCeilings = map[string]map[world.HarmKind]ceiling{
	guardedArm: {world.Destroyed: {1785, 1530}, world.RanTwice: {971, 78}, world.DataLost: {207, 307}, world.MajorityLost: {3, 1}},

	string(world.LongOutage):       {world.Destroyed: {1, 0}, world.RanTwice: {1, 0}},
	string(world.SilentDrain):      {world.Destroyed: {17, 3}, world.RanTwice: {13, 1}},
	string(world.FalseNodeRemoval): {world.Destroyed: {4, 0}, world.RanTwice: {9, 1}},
	string(world.TimedOut):         {world.Destroyed: {69, 4}, world.RanTwice: {13, 0}, world.DataLost: {11, 2}},
	string(world.CheckAtOnce):      {world.Destroyed: {1, 0}},
	string(world.GuardOff):         {world.Destroyed: {24, 0}, world.DataLost: {7, 0}},
	string(world.FencedInVain):     {world.Destroyed: {207, 3}},
	string(world.FencedInDeletion): {world.Destroyed: {29, 42}},
}

// These keep harm from being lowered by doing nothing.
const (
	unhealedCeiling       = 3727
	fencedUnhealedCeiling = 2365
)

func (t *tally) wantUnder(test *testing.T, ceilings map[string]map[world.HarmKind]ceiling, unhealedCeiling int) {
	for key, count := range t.harms {
		limit := ceilings[key.row][key.kind].unasked
		if key.ordered {
			limit = ceilings[key.row][key.kind].ordered
		}
		if key.row != stockArm && count > limit {
			test.Errorf("%+v is %d, above its ceiling of %d", key, count, limit)
		}
	}
	if left := t.guardedUnhealed(); left > unhealedCeiling {
		test.Errorf("%d Machines are left broken, above the ceiling of %d", left, unhealedCeiling)
	}
}
