package config

import (
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

func TestTheExamplesEntriesChangeOnlyWhatTheyName(t *testing.T) {
	const set, spot = "machine.openshift.io/cluster-api-machineset", "machine.openshift.io/interruptible-instance"
	file, err := os.ReadFile("../../examples/pools.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var policy v1alpha1.GuardPolicy
	if err := yaml.UnmarshalStrict(file, &policy); err != nil {
		t.Fatal(err)
	}
	policy.Spec.Repair.Delay, policy.Spec.Drain.Timeout = "1m", "2h"
	cluster := Resolve(policy.Spec)
	for _, tc := range []struct {
		labels map[string]string
		entry  string
		change func(*Drain, *Repair)
	}{
		{map[string]string{set: "web"}, "", func(*Drain, *Repair) {}},
		{map[string]string{set: "gpu-a", spot: ""}, "gpu", func(d *Drain, r *Repair) {
			d.UnreachableTimeout, r.Mode, r.HealthCheckDeletes = "never", v1alpha1.RepairObserve, v1alpha1.DeletesRefuse
		}},
		{map[string]string{spot: ""}, "spot", func(d *Drain, r *Repair) {
			d.UnreachableTimeout, r.MaxInFlight, r.BackoffInitial, r.BackoffMax = "1m", 10, 30*time.Second, 10*time.Minute
		}},
		{map[string]string{set: "metal"}, "bare-metal", func(d *Drain, r *Repair) {
			d.Timeout, d.UnreachableTimeout, r.FenceAfter = "4h", "45m", 45*time.Second
			r.RebootGrace, r.JoinTimeout, r.OrphanNodeAfter, r.MaxInFlight = 45*time.Minute, 90*time.Minute, time.Hour, 1
		}},
	} {
		drain, repair, got := cluster.Drain, cluster.Repair, cluster.For(tc.labels)
		tc.change(&drain, &repair)
		if diff := cmp.Diff(drain, got.Drain) + cmp.Diff(repair, got.Repair); diff != "" || got.Pool != tc.entry {
			t.Errorf("%v is under %q, want %q:\n%s", tc.labels, got.Pool, tc.entry, diff)
		}
	}
}

func TestAnEntryWithAnInvalidSelectorGovernsNothing(t *testing.T) {
	cluster := Resolve(v1alpha1.GuardPolicySpec{Pools: []v1alpha1.PoolPolicy{
		{Name: "typo", Selector: v1alpha1.PoolSelector{MatchLabels: map[string]v1alpha1.LabelValue{"not a key": "gpu"}}},
		{Name: "rest"},
	}})
	if got := cluster.For(map[string]string{"pool": "gpu"}).Pool; got != "rest" || cluster.Pools[0].Invalid == "" {
		t.Errorf("the Machine is under %q, and the first entry's fault is %q", got, cluster.Pools[0].Invalid)
	}
}
