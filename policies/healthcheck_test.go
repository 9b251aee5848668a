package policies

import (
	"encoding/json"
	"reflect"
	"testing"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

func TestBudget(t *testing.T) {
	for _, c := range []struct {
		value         any
		shown         string
		total, budget int
		off           bool
	}{
		{nil, "100%", 7, 7, false},
		{"40%", "40%", 2, 0, false},
		{"40%", "40%", 3, 1, false},
		{"29%", "29%", 100, 29, false},
		{"2", "2", 50, 2, false},
		{9, "9", 2, 9, false},
		{0, "0", 5, 0, true},
		{"0", "0", 5, 0, true},
		{"0%", "0%", 5, 0, true},
		{-1, "-1", 5, 0, true},
		{3000000000, "3000000000", 5, 0, false},
		{"99999999999999999999", "99999999999999999999", 5, 0, false},
	} {
		h := check(fields{"maxUnhealthy": c.value})
		if h.MaxUnhealthy() != c.shown || h.Budget(c.total) != c.budget || h.RemediationOff() != c.off {
			t.Errorf("%v of %d: shown as %q, budget %d, off %v", c.value, c.total, h.MaxUnhealthy(), h.Budget(c.total), h.RemediationOff())
		}
	}
}

func TestWhatTheControllersAsk(t *testing.T) {
	plain := check(nil)
	for name, holds := range map[string]bool{
		"not paused":                !plain.Paused(),
		"paused by any value":       check(nil, "cluster.x-k8s.io/paused", "").Paused(),
		"deletes":                   !plain.RemediatesExternally(),
		"template":                  check(fields{"remediationTemplate": fields{"kind": "X"}}).RemediatesExternally(),
		"bare metal":                check(nil, "machine.openshift.io/remediation-strategy", "external-baremetal").RemediatesExternally(),
		"watches":                   plain.Watches("Ready", "Unknown") && !plain.Watches("Ready", "True"),
		"selects":                   plain.Selects(workerLabels("big")) && !plain.Selects(workerLabels("two")),
		"empty selects all":         check(fields{"selector": nil}).Selects(nil),
		"invalid selects none":      !check(fields{"selector": term("a", "Near")}).Selects(nil),
		"undecodable still selects": check(fields{"nodeStartupTimeout": "1h 30m"}).Selects(workerLabels("big")),
	} {
		if !holds {
			t.Error(name)
		}
	}
}

func TestStatusAndVersionAreNotKept(t *testing.T) {
	a := object(fields{"selector": fields{"matchLabels": fields{"a": "1", "b": "2", "c": "3"}}})
	before := parse(a)
	a["status"], a["metadata"].(fields)["resourceVersion"] = fields{"currentHealthy": 3}, "42"
	if !reflect.DeepEqual(before, parse(a)) {
		t.Error("a status update would count as a change")
	}
}

func TestUndecodableIsWhatTheStockTypeFailsOn(t *testing.T) {
	values := []any{"1h 30m", "1d12h", "0", "05", "-5m", "1µs", "9999999h", "", "40%", "99999999999999999999", 0, -1, 2147483647, 2147483648, 1.5, true}
	for _, value := range values {
		for _, change := range []fields{
			{"maxUnhealthy": value}, {"nodeStartupTimeout": value}, {"unhealthyConditions": []fields{{"timeout": value}}},
		} {
			raw, _ := json.Marshal(object(change))
			stock := kjson.Unmarshal(raw, &machinev1.MachineHealthCheck{})
			if got := Parse(raw).Undecodable(); got != (stock != nil) {
				t.Errorf("%v: undecodable is %v, but the stock type says %v", change, got, stock)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, o := range []fields{object(nil), object(limited("two", "40%"), waive("overlap")...), object(when("Ready=True 1h 30m")), {"spec": 1}} {
		raw, _ := json.Marshal(o)
		f.Add(raw)
	}
	fleet, policy := usualFleet(check(nil)), defaults()
	policy.Mode = "Fix"
	f.Fuzz(func(t *testing.T, raw []byte) {
		h := Parse(raw)
		v := Review(Request{Check: h}, fleet, policy)
		if h.Undecodable() && !v.Denied() {
			t.Error("admitted an undecodable check")
		}
		for _, finding := range v.Findings {
			for _, r := range finding.String() {
				if r < ' ' || r == 0x7f {
					t.Fatalf("control character in %q", finding)
				}
			}
		}
	})
}
