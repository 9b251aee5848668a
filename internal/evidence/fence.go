package evidence

import (
	"fmt"
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/assess"
	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

// OtherLeases is what the Leases of other Nodes show about a silence. One that others share points at the network.
type OtherLeases struct {
	// Storm describes one by the late Leases, which come well before Ready=Unknown. It is empty if there is none.
	Storm string
	// LastLate is when one last became late.
	LastLate time.Time
	// LastBack is when one was last renewed again that had become late at about the same time as this Node's.
	LastBack time.Time
}

func otherLeases(f *fleet.Fleet, node, zone string) (o OtherLeases) {
	own := f.Lateness()[node]
	for name, other := range f.Lateness() {
		if name == node {
			continue
		}
		o.LastLate = when.Latest(o.LastLate, other.Since)
		if other.Until.After(o.LastBack) && other.Since.Sub(own.Since).Abs() < fleet.LatenessLasts && returnedUnaided(f, name, other.Since) {
			o.LastBack = other.Until
		}
	}
	o.Storm = stormOfLeases(f, zone)
	return o
}

// returnedUnaided is false for a Node that was deleted, or came back through a power cycle: neither tells of the network.
func returnedUnaided(f *fleet.Fleet, node string, since time.Time) bool {
	n := f.Nodes.Get(node)
	return n != nil && !slices.ContainsFunc(f.RepairsOf(fleet.InstanceID(n.ProviderID)), func(r *fleet.Repair) bool {
		return r.ConfirmedFence() && r.At().After(since)
	})
}

// stormOfLeases also counts the control plane's, or a cluster with two workers could never be in one.
func stormOfLeases(f *fleet.Fleet, zone string) string {
	limits := f.Config().Repair
	var silent, workers int
	for _, where := range []string{zone, ""} {
		w := unprovedWorkers.Of(f)[where]
		silent, workers = len(w.Lost)+len(assess.LateWorkers.Of(f)[where]), w.Count
		if isStorm(limits, silent, workers) {
			return describeStorm(silent, workers, where)
		}
	}
	if others := assess.ControlPlane.Of(f); isStorm(limits, silent+others.Late, workers+others.Count) {
		return fmt.Sprintf("%d of the %d Nodes of the cluster, the control plane's included, are silent", silent+others.Late, workers+others.Count)
	}
	return ""
}

// shuttingDown has the instances whose kubelets say so. Only a fence has a use for that.
var shuttingDown = fleet.Derive(func(f *fleet.Fleet) (instances []string) {
	if !f.Config().Anywhere(config.Repair.Fences) {
		return nil
	}
	for n := range f.Nodes.All() {
		if n.ShuttingDown && n.ProviderID != "" {
			instances = append(instances, fleet.InstanceID(n.ProviderID))
		}
	}
	return instances
}, fleet.KindNode, fleet.KindPolicy, fleet.KindState)

// MayBeFenced reports whether the instance's Node is late or unreachable, in a pool that fences.
func (k Known) MayBeFenced() bool { return k.mayBeFenced }

// fenceStep is where a fence stands.
type fenceStep struct {
	record   string
	created  int64
	step     v1alpha1.FenceStep
	requests int32
}

// AtThisStep ties a question to where the instance's fence stands.
func (k Known) AtThisStep(q Question) Question {
	if r := k.Fence; r != nil {
		q.Fence = fenceStep{r.Name, r.Created.Unix(), r.Status.Fence.Step, r.Status.Fence.Requests}
	}
	return q
}

// Power is what the cloud, which still answers, vouches for.
func (c *Case) Power() cloud.Power {
	if !c.cloudAnswers() {
		return ""
	}
	return c.cloud.instance.Power
}

// StopWouldHarm says why the instance cannot be switched off and on again, and what data that would erase. Either may be empty.
func (c *Case) StopWouldHarm() (unstoppable, erases string) {
	return c.cloud.instance.Unstoppable, c.cloud.instance.StopErases
}

// SaidShuttingDown reports whether that was the last word of the Node's kubelet.
func (c *Case) SaidShuttingDown() bool {
	return c.node != nil && (c.node.ShuttingDown || c.entry.ShuttingDown && c.node.Unreachable())
}

// Silence identifies that of a Node that is down.
func (c *Case) Silence() v1alpha1.Silence {
	return v1alpha1.Silence{LastRenewal: c.lease.version, BootID: c.node.BootID}
}

// RenewedSince reports whether a live read has shown the Node's Lease at another version than a silence had.
func (c *Case) RenewedSince(s v1alpha1.Silence) bool {
	version := c.liveRead().Version
	return version != "" && version != s.LastRenewal
}

// SilentSince is since when, by our own clock, a Node that is down could have renewed its Lease and has not. The time
// in which the Leases could not be listed does not count, nor that in which others were kept from it too.
func (c *Case) SilentSince() time.Time {
	return when.Latest(c.lease.stillSince, c.known.late.Since, c.known.Others.LastBack)
}
