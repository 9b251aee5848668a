package policies

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

// A failure prints its seed, and -rapid.seed replays it.

// casesPerRun multiplies rapid's 100 runs: a case takes microseconds, and the corners are narrow.
const casesPerRun = 20

func pick[T any](t *rapid.T, name string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, name)
}

func drawFleet(t *rapid.T) *Fleet {
	pools := []Pool{masters(pick(t, "masters", 1, 3, 5))}[:rapid.IntRange(0, 1).Draw(t, "control plane")]
	for _, name := range []string{"a", "b"} {
		pools = append(pools, set(name, pick(t, "replicas", 0, 1, 2, 3, 7, 40, 500), pick(t, "autoscale", 0, 0, 2, 12)))
	}
	return NewFleet(pools, nil)
}

func drawPolicy(t *rapid.T) Policy {
	p := defaults()
	p.MaxUnhealthyPercent = pick(t, "percent", 50, 1, 10, 34, 99, 100)
	p.MinConditionTimeout = pick(t, "condition", time.Minute, 0, 450500*time.Millisecond, time.Hour)
	p.MinNodeStartupTimeout = pick(t, "startup", 5*time.Minute, 0, 25*time.Minute)
	p.Rules = rapid.MapOfN(rapid.SampledFrom(RuleIDs()), rapid.SampledFrom([]v1alpha1.RuleAction{deny, warn, "Ignore"}), 0, 3).Draw(t, "rules")
	return p
}

func drawObject(t *rapid.T) fields {
	duration := func() string {
		return pick(t, "duration", "", "0s", "1ns", "59s", "2m", "5m", "9m", "2h", "-1m", "1h 30m", "1 s", "1d")
	}
	var conditions []string
	for range rapid.IntRange(0, 3).Draw(t, "conditions") {
		conditions = append(conditions, pick(t, "type", "Ready", "Ready", "ready", "DiskPressure", "Terminating", "")+"="+
			pick(t, "status", "False", "Unknown", "True", "true", "")+" "+duration())
	}
	change := when(conditions...)
	change["selector"] = pick(t, "selector", inPool("a"), inPool("none"), labelled(labelRole, "worker"), labelled(labelRole, "master"),
		term(labelRole, "Exists"), labelled(labelSpot, ""), fields{})
	n := rapid.IntRange(0, 100).Draw(t, "n")
	change["maxUnhealthy"] = pick[any](t, "maxUnhealthy", fmt.Sprint(n, "%"), n, fmt.Sprint(n), nil, -1, 3000000000, "9223372036854775807")
	if d := duration(); d != "" {
		change["nodeStartupTimeout"] = d
	}
	return object(change, waive(pick(t, "waive", RuleIDs()...))...)
}

// put writes a value as a user or a JSON patch would: into the object, not into what was parsed from it.
func put(o fields, field string, value *intstr.IntOrString) {
	spec := o["spec"].(fields)
	var index int
	var name string
	if _, err := fmt.Sscanf(field, fieldConditions+"[%d].%s", &index, &name); err == nil {
		spec["unhealthyConditions"].([]fields)[index][name] = value
	} else {
		spec[strings.TrimPrefix(field, "spec.")] = value
	}
}

func forAll(t *testing.T, property func(t *rapid.T, o fields, f *Fleet, p Policy)) {
	t.Helper()
	for range casesPerRun {
		rapid.Check(t, func(t *rapid.T) { property(t, drawObject(t), drawFleet(t), drawPolicy(t)) })
	}
}

func TestEverySuggestedValuePasses(t *testing.T) {
	forAll(t, func(t *rapid.T, o fields, f *Fleet, p Policy) {
		p.Rules = nil
		judge := func() []judged {
			h := parse(o)
			return newSubject(h, f.selectedBy(h), f, p).apply(checkRules...)
		}
		found := slices.DeleteFunc(judge(), func(j judged) bool { return j.use == nil })
		if len(found) == 0 {
			return
		}
		j := pick(t, "finding", found...)
		if value, _ := j.use.MarshalJSON(); !strings.HasSuffix(j.message, "; use "+string(value)) {
			t.Fatalf("%q does not offer %s", j.message, value)
		}
		put(o, j.field, j.use)
		for _, after := range judge() {
			if after.field == j.field {
				t.Fatalf("after %q comes %q", j.message, after.message)
			}
		}
	})
}

func TestFixIsIdempotentAndItsVerdictHolds(t *testing.T) {
	forAll(t, func(t *rapid.T, o fields, f *Fleet, p Policy) {
		var old *HealthCheck
		if rapid.Bool().Draw(t, "update") {
			old = parse(drawObject(t))
		}
		p.Mode = v1alpha1.AdmissionFix
		first := Review(Request{Check: parse(o), Old: old}, f, p)
		for _, x := range first.Findings {
			if x.Outcome == Fixed {
				put(o, x.Field, x.Fix)
			}
		}
		first.Findings = slices.DeleteFunc(first.Findings, func(x Finding) bool { return x.Outcome == Fixed })
		for _, p.Mode = range []v1alpha1.AdmissionMode{v1alpha1.AdmissionFix, v1alpha1.AdmissionEnforce} {
			if second := Review(Request{Check: parse(o), Old: old}, f, p); summary(second) != summary(first) {
				t.Fatalf("Fix promised %q, and then %s mode gave %q", summary(first), p.Mode, summary(second))
			}
		}
	})
}

func TestAnUnchangedCheckIsNeverDenied(t *testing.T) {
	forAll(t, func(t *rapid.T, o fields, f *Fleet, p Policy) {
		if v := Review(Request{Check: parse(o), Old: parse(o)}, f, p); v.Denied() {
			t.Fatal(summary(v))
		}
	})
}
