package status

import (
	"context"

	"github.com/machineguard/machineguard/internal/fleet"
)

// Stake costs several lists, so it is read only for a Machine that was asked about. The controller reports the others' holds.
func (r verdictReader) Stake(ctx context.Context, node string) (fleet.Stake, error) {
	stake, err := r.api.Stake(ctx, node)
	r.gaps.note("PersistentVolume, or the pods of a budget", err)
	return stake, nil
}
