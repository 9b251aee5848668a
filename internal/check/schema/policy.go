package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/policies"
)

// The messages of the GuardPolicy's CEL rules, which validatePolicy repeats in Go to keep CEL out of the binary.
const (
	ruleName         = "the GuardPolicy must be named cluster"
	ruleIDs          = "unknown rule id"
	ruleBackoffZero  = "initial must be above 0"
	ruleBackoffOrder = "initial (default 1m) must not exceed max (default 2h)"
	ruleJoinZero     = "must be above 0"
	ruleFenceAfter   = "must be never, or at least 30s"
	rulePoolNames    = "each entry needs a name of its own"
	rulePoolValues   = "In and NotIn need values, and the other operators take none"
)

const shortestFenceAfter = 30 * time.Second

func (r *Result) validatePolicy(encoded []byte) {
	var policy v1alpha1.GuardPolicy
	if err := json.Unmarshal(encoded, &policy); err != nil {
		r.refuse("spec", err.Error())
		return
	}
	if policy.Name != v1alpha1.PolicyName {
		r.refuse("metadata.name", ruleName)
	}
	for _, id := range slices.Sorted(maps.Keys(policy.Spec.Admission.Rules)) {
		if !slices.Contains(policies.RuleIDs(), id) {
			r.refuse("spec.admission.rules."+id, ruleIDs+"; use one of "+strings.Join(policies.RuleIDs(), ", "))
		}
	}
	r.validateTimers("spec.repair", policy.Spec.Repair.Backoff, policy.Spec.Repair.JoinTimeout)
	r.validateFenceAfter("spec.repair", policy.Spec.Repair.FenceAfter)
	for i, pool := range policy.Spec.Pools {
		path := fmt.Sprintf("spec.pools[%d]", i)
		if slices.ContainsFunc(policy.Spec.Pools[:i], func(earlier v1alpha1.PoolPolicy) bool { return earlier.Name == pool.Name }) {
			r.refuse(path+".name", rulePoolNames)
		}
		for j, e := range pool.Selector.MatchExpressions {
			if needsValues := e.Operator == "In" || e.Operator == "NotIn"; needsValues != (len(e.Values) > 0) {
				r.refuse(fmt.Sprintf("%s.selector.matchExpressions[%d]", path, j), rulePoolValues)
			}
		}
		r.validateTimers(path+".repair", pool.Repair.Backoff, pool.Repair.JoinTimeout)
		r.validateFenceAfter(path+".repair", pool.Repair.FenceAfter)
	}
}

// validateTimers fills in the defaults and not the cluster's values, as the CEL rules see only one entry.
func (r *Result) validateTimers(path string, backoff v1alpha1.BackoffPolicy, join v1alpha1.Duration) {
	repair := config.Resolve(v1alpha1.GuardPolicySpec{Repair: v1alpha1.RepairPolicy{Backoff: backoff, JoinTimeout: join}}).Repair
	switch {
	case repair.BackoffInitial == 0:
		r.refuse(path+".backoff", ruleBackoffZero)
	case repair.BackoffInitial > repair.BackoffMax:
		r.refuse(path+".backoff", ruleBackoffOrder)
	}
	if repair.JoinTimeout == 0 {
		r.refuse(path+".joinTimeout", ruleJoinZero)
	}
}

// validateFenceAfter reads the value itself, because the resolved settings do not tell 0s from never.
func (r *Result) validateFenceAfter(path string, after v1alpha1.Timeout) {
	if v1alpha1.Duration(after).Or(shortestFenceAfter) < shortestFenceAfter {
		r.refuse(path+".fenceAfter", ruleFenceAfter)
	}
}
