package config

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

// Pool is an entry of spec.pools, with the cluster's values for what it leaves out.
type Pool struct {
	Name string
	// Selector selects nothing if it is invalid, and Invalid then says why.
	Selector labels.Selector
	Invalid  string
	Drain    Drain
	Repair   Repair
}

func newPool(in v1alpha1.PoolPolicy, cluster Config) Pool {
	p := Pool{Name: in.Name, Drain: cluster.Drain.with(in.Drain), Repair: cluster.Repair.with(in.Repair)}
	var err error
	if p.Selector, err = metav1.LabelSelectorAsSelector(labelSelector(in.Selector)); err != nil {
		p.Selector, p.Invalid = labels.Nothing(), err.Error()
	}
	return p
}

func labelSelector(in v1alpha1.PoolSelector) *metav1.LabelSelector {
	out := &metav1.LabelSelector{MatchLabels: map[string]string{}}
	for key, value := range in.MatchLabels {
		out.MatchLabels[key] = string(value)
	}
	for _, e := range in.MatchExpressions {
		requirement := metav1.LabelSelectorRequirement{Key: e.Key, Operator: metav1.LabelSelectorOperator(e.Operator)}
		for _, value := range e.Values {
			requirement.Values = append(requirement.Values, string(value))
		}
		out.MatchExpressions = append(out.MatchExpressions, requirement)
	}
	return out
}

// For takes the cluster's settings, and returns those of a Machine with these labels.
func (c Config) For(machineLabels map[string]string) Config {
	i := slices.IndexFunc(c.Pools, func(p Pool) bool { return p.Selector.Matches(labels.Set(machineLabels)) })
	if i < 0 {
		return c
	}
	stopped := c.Repair.Mode == v1alpha1.RepairObserve
	c.Pool, c.Drain, c.Repair = c.Pools[i].Name, c.Pools[i].Drain, c.Pools[i].Repair
	c.PoolObserves = !stopped && c.Repair.Mode == v1alpha1.RepairObserve
	if stopped {
		c.Repair.Mode = v1alpha1.RepairObserve
	}
	return c
}

// Anywhere reports whether something is true of the cluster's repair settings, or of any entry's.
func (c Config) Anywhere(is func(Repair) bool) bool {
	return is(c.Repair) || slices.ContainsFunc(c.Pools, func(p Pool) bool { return is(p.Repair) })
}

// Setting names a field for a message, with the entry that governs it.
func (c Config) Setting(field string) string {
	if c.Pool == "" {
		return field
	}
	return field + " for pools[" + c.Pool + "]"
}

func (d Drain) with(in v1alpha1.DrainPolicy) Drain {
	return Drain{cmp.Or(string(in.Timeout), d.Timeout), cmp.Or(string(in.UnreachableTimeout), d.UnreachableTimeout)}
}

func (r Repair) with(in v1alpha1.PoolRepairPolicy) Repair {
	r.Mode, r.Release = cmp.Or(in.Mode, r.Mode), cmp.Or(in.Release, r.Release)
	r.HealthCheckDeletes = cmp.Or(in.HealthCheckDeletes, r.HealthCheckDeletes)
	r.Delay, r.RebootGrace = in.Delay.Or(r.Delay), in.RebootGrace.Or(r.RebootGrace)
	r.OrphanNodeAfter, r.JoinTimeout = in.OrphanNodeAfter.Or(r.OrphanNodeAfter), in.JoinTimeout.Or(r.JoinTimeout)
	r.BackoffInitial, r.BackoffMax = in.Backoff.Initial.Or(r.BackoffInitial), in.Backoff.Max.Or(r.BackoffMax)
	if in.FenceAfter != "" {
		r.FenceAfter = v1alpha1.Duration(in.FenceAfter).Or(0)
	}
	if in.MaxInFlight != nil {
		r.MaxInFlight = int(*in.MaxInFlight)
	}
	return r
}
