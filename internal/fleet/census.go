package fleet

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Tally counts the workers that joined, and those of them whose Node is unreachable or missing.
type Tally struct{ Joined, Lost int }

// Census tallies the cluster and each zone.
type Census struct {
	Cluster Tally
	Zones   map[string]Tally
}

// Census counts the workers. The result is shared.
func (f *Fleet) Census() Census {
	return f.census.get(func() Census {
		c := Census{Zones: map[string]Tally{}}
		for m := range f.Machines.All() {
			n := f.NodeOf(m)
			if named := f.Nodes.Get(m.NodeRef); n == nil && named != nil && (named.ProviderID == "" || m.ProviderID == "") {
				n = named // Linked by address, on a platform without ids.
			}
			if m.ControlPlane || n != nil && n.ControlPlane || n == nil && m.NodeRef == "" {
				continue
			}
			// The stock controller removes the Node as the last step of an orderly deletion.
			if n == nil && !m.DrainedSince.IsZero() {
				continue
			}
			lost := n == nil || n.Unreachable()
			c.Cluster = c.Cluster.add(lost)
			if zone := m.Zone(); zone != "" {
				c.Zones[zone] = c.Zones[zone].add(lost)
			}
		}
		return c
	})
}

func (t Tally) add(lost bool) Tally {
	t.Joined++
	if lost {
		t.Lost++
	}
	return t
}

// Loss is the deletion, by anyone, of a Machine that never joined.
type Loss struct {
	At time.Time
	// Error is the provider's last word on it.
	Error string
}

const lossesKept = 3

// Losses returns a MachineSet's latest three losses that this Fleet saw happen, oldest first.
func (f *Fleet) Losses(set types.UID) []Loss { return f.losses[set] }

// noteLoss reads the error from the version before the deletion, which erases it.
func (f *Fleet) noteLoss(old, m *Machine) {
	if old == nil || old.Deleting() || m == nil || !m.Deleting() || m.SetUID == "" || m.NodeRef != "" || f.NodeOf(m) != nil {
		return
	}
	loss := Loss{At: m.Deleted, Error: cmp.Or(old.Error, m.Error)}
	if loss.Error == "" && old.Errored() {
		loss.Error = "instance-state " + old.InstanceState
	}
	losses := append(f.losses[m.SetUID], loss) //nolint:gocritic // Stored on the next line.
	f.losses[m.SetUID] = losses[max(len(losses)-lossesKept, 0):]
}
