package status

import (
	"context"

	"github.com/machineguard/machineguard/internal/fleet"
)

// Stake is read only before an action. The controller reports the holds that come of it.
func (r verdictReader) Stake(ctx context.Context, node string) (fleet.Stake, error) {
	return r.api.Stake(ctx, node)
}
