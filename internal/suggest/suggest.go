// Package suggest writes a safe MachineHealthCheck for each pool that lacks one, or on bare metal a fence.
package suggest

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/machineguard/machineguard/internal/admit"
	"github.com/machineguard/machineguard/internal/check"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/text"
	"github.com/machineguard/machineguard/policies"
)

// Suggestion is a health check for a MachineSet, or the reason why it gets none.
type Suggestion struct {
	Pool    string
	YAML    string
	Refusal string
	// Fence is an entry for the GuardPolicy's pools, which is proposed in place of a check.
	Fence string

	check *policies.HealthCheck
}

// For returns a Suggestion for each pool that no check covers, by name. It adds the checks to the cluster's fleet.
func For(c *check.Cluster, namespace string) ([]Suggestion, error) {
	rules, policy := admit.Rules(c.Fleet)
	// A rule that the policy ignores today may be enforced tomorrow.
	policy.Rules = nil
	var all []Suggestion
	for _, name := range uncovered(rules, policy) {
		set, pool := c.Fleet.Sets.Get(name), c.Pools[name]
		s := Suggestion{Pool: name, Refusal: refusal(set, pool)}
		if s.Refusal == "" && isBareMetal(pool) {
			s = fenceFor(set, c.Fleet.Config())
		}
		if s.Refusal == "" {
			d := draft{name: freeName(name, c.Fleet), namespace: namespace, set: set, pool: pool, policy: policy}
			s.YAML = d.String()
			encoded, err := yaml.YAMLToJSON([]byte(s.YAML))
			if err != nil {
				return nil, fmt.Errorf("writing a check for %s: %w", name, err)
			}
			s.check = policies.Parse(encoded)
			c.Fleet.Checks.Put(&fleet.HealthCheck{Meta: fleet.Meta{Name: d.name}, Check: s.check})
		}
		all = append(all, s)
	}
	// The rules have the last word, since a pool's labels may be on other Machines too.
	rules, _ = admit.Rules(c.Fleet)
	missed := uncovered(rules, policy)
	for i, s := range all {
		if s.check == nil {
			continue
		}
		_, stillUncovered := slices.BinarySearch(missed, s.Pool)
		switch found := policies.Review(policies.Request{Check: s.check}, rules, policy).Findings; {
		case rules.ReachesControlPlane(s.check):
			all[i] = Suggestion{Pool: s.Pool, Refusal: "its labels are on control-plane Machines too"}
		case stillUncovered:
			all[i] = Suggestion{Pool: s.Pool, Refusal: "its Machines lack the labels of its selector and template"}
		case len(found) > 0:
			all[i] = Suggestion{Pool: s.Pool, Refusal: "a check by its labels would have a finding: " + found[0].String()}
		}
	}
	return all, nil
}

// uncovered returns the names in order.
func uncovered(rules *policies.Fleet, policy policies.Policy) (names []string) {
	for _, found := range policies.Scan(rules, policy) {
		if found.Rule == "uncovered-pool" {
			names = append(names, found.Name)
		}
	}
	return names
}

func refusal(set *fleet.MachineSet, pool check.Pool) string {
	switch {
	case set.ControlPlane:
		return "it makes control-plane Machines"
	case set.Foreign:
		return "the Cluster API manages its Machines"
	case pool.Templated:
		return "its name, labels or size come from a template; give what that renders"
	case len(poolTerms(set)) == 0:
		return "it has no labels by which to select its Machines"
	}
	return ""
}

// freeName is the pool's own unless a check has that, which applying ours would replace.
func freeName(pool string, f *fleet.Fleet) string {
	name := pool
	for i := 2; f.Checks.Get(name) != nil; i++ {
		name = fmt.Sprintf("%s-%d", strings.TrimRight(pool[:min(len(pool), 240)], ".-"), i)
	}
	return name
}

// Write prints YAML that oc can apply. What is not a check is a comment.
func Write(w io.Writer, all []Suggestion, doubts []string) error {
	var out strings.Builder
	for _, doubt := range doubts {
		out.WriteString("# Not taken into account (machineguard check says why): " + text.Plain(doubt) + "\n")
	}
	var checks []string
	var fences string
	for _, s := range all {
		fences += s.Fence
		if s.Refusal != "" {
			out.WriteString(text.Plain("# No check for MachineSet "+s.Pool+": "+s.Refusal) + "\n")
		} else {
			checks = append(checks, s.YAML)
		}
	}
	if fences != "" {
		out.WriteString(asComment(fenceAdvice + fences))
	}
	if len(all) == 0 {
		out.WriteString("# Every MachineSet has a health check.\n")
	}
	if len(checks) > 0 {
		out.WriteString("# If you use medik8s NodeHealthChecks, apply none of these: any MachineHealthCheck of yours turns them off.\n---\n")
	}
	_, err := io.WriteString(w, out.String()+strings.Join(checks, "---\n"))
	return err
}
