package policies

import (
	"testing"
	"time"
)

func TestHastyStartup(t *testing.T) {
	startup := func(value string) fields { return fields{"nodeStartupTimeout": value} }
	testRule(t, hastyStartup, usualFleet(), defaults(), []ruleCase{
		{"omitted", nil, nil},
		{"off", startup("0"), nil},
		{"ten minutes", startup("600s"), nil},
		{"at the minimum", startup("5m"), want(`Warn spec.nodeStartupTimeout: "5m" is under 10m…; use "10m"`)},
		{"under it", startup("1ns"), want(`Deny spec.nodeStartupTimeout: "1ns" is under the minimum of 5m, ` +
			`so new Machines are deleted before their Nodes can join, again and again; use "10m"`)},
		{"negative is another rule's", startup("-5m"), nil},
	})
	p := defaults()
	p.MinNodeStartupTimeout = 20 * time.Minute
	testRule(t, hastyStartup, usualFleet(), p, []ruleCase{
		{"a minimum above the default", nil, want(`Deny spec.nodeStartupTimeout: "10m" (the default when omitted)…; use "20m"`)},
	})
}
