package sandbox

import (
	"context"
	"fmt"
	"path/filepath"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

// ApplyFastFailover applies examples/fast-failover.yaml as its comments say to, with a copy of its entry for each pool.
func (c *Cluster) ApplyFastFailover(ctx context.Context, pools ...string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	objects, err := ReadManifests(filepath.Join(root, "examples", "fast-failover.yaml"))
	if err != nil {
		return err
	}
	if len(objects) != 1 {
		return fmt.Errorf("the example has %d objects, not just a policy", len(objects))
	}
	var policy v1alpha1.GuardPolicy
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(objects[0].Object, &policy); err != nil {
		return err
	}
	entries := policy.Spec.Pools
	policy.Spec.Pools = nil
	for _, pool := range pools {
		for _, entry := range entries {
			entry.Name = pool
			entry.Selector.MatchLabels = map[string]v1alpha1.LabelValue{PoolLabel: v1alpha1.LabelValue(pool)}
			policy.Spec.Pools = append(policy.Spec.Pools, entry)
		}
	}
	return c.SetPolicy(ctx, policy.Spec)
}
