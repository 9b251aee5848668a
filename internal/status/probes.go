package status

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/internal/decide"
	"github.com/machineguard/machineguard/internal/probe"
)

const readsAtOnce = 16

// Probe makes the live reads that the cases need. It reports whether a second round, a lease window later, would tell more.
func Probe(ctx context.Context, api client.Reader, cases []*decide.Case) (again bool) {
	upgrading := sync.OnceValues(func() (bool, error) { return probe.Upgrading(ctx, api) })
	var reads errgroup.Group
	reads.SetLimit(readsAtOnce)
	for _, c := range cases {
		reads.Go(func() error {
			err := probe.Lease(ctx, api, c)
			if err == nil && c.NeedsUpgradeState() {
				c.Upgrading, err = upgrading()
			}
			if c.NeedsBlockers(time.Now()) {
				c.Blockers = probe.Blockers(ctx, api, c.Node.Name)
			}
			c.ReadError = probe.Describe(err)
			return nil
		})
	}
	_ = reads.Wait() // Each error is in its case.
	return slices.ContainsFunc(cases, func(c *decide.Case) bool { return c.ReadError == "" && !c.LeaseDue(time.Now()).IsZero() })
}
