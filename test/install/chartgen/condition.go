package main

import (
	"fmt"
	"slices"
	"strings"
)

// condition returns the template's test that is true of the wanted choices, and of no other among those possible.
// It tests as few options as it can, which is what makes it hold for the combinations that were not built.
func condition(wanted, possible []choice) (string, error) {
	for _, tested := range optionSets() {
		tests := make([]test, len(tested))
		for i, o := range tested {
			tests[i] = testFor(o, wanted)
		}
		passing := slices.DeleteFunc(slices.Clone(possible), func(c choice) bool {
			return slices.ContainsFunc(tests, func(t test) bool { return !slices.Contains(t.accepted, c[t.name]) })
		})
		if len(passing) == len(wanted) {
			return allOf(tests), nil
		}
	}
	return "", fmt.Errorf("no test of the options of one group picks out %v", wanted)
}

// optionSets lists what a condition may test: one option, or else one group.
func optionSets() [][]option {
	return slices.Concat(slices.Collect(slices.Chunk(options, 1)), groups)
}

// A test accepts some values of an option.
type test struct {
	option
	accepted []string
}

func testFor(o option, wanted []choice) test {
	accepted := slices.DeleteFunc(slices.Clone(o.values), func(value string) bool {
		return !slices.ContainsFunc(wanted, func(c choice) bool { return c[o.name] == value })
	})
	return test{o, accepted}
}

// String does not compare a boolean, which is missing from the values that `helm upgrade --reuse-values` takes from an older chart.
func (t test) String() string {
	switch {
	case !t.isBoolean():
		return fmt.Sprintf(`eq .Values.%s "%s"`, t.name, strings.Join(t.accepted, `" "`))
	case t.accepted[0] == on:
		return ".Values." + t.name
	default:
		return "not .Values." + t.name
	}
}

func allOf(tests []test) string {
	tests = slices.DeleteFunc(tests, func(t test) bool { return len(t.accepted) == len(t.values) })
	if len(tests) == 1 {
		return tests[0].String()
	}
	text := "and"
	for _, t := range tests {
		text += " (" + t.String() + ")"
	}
	return text
}
