package history

import (
	"slices"
	"time"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/fleet"
	"github.com/machineguard/machineguard/internal/when"
)

const (
	departuresKept = 1000
	// claimedWithin is how long a new Machine gets to claim a Node whose name or id another has had.
	claimedWithin = time.Minute
)

// departure is a Machine that is gone.
type departure struct {
	machine, pool, node, instance string
	// deleted is no later than the start of its deletion.
	deleted time.Time
}

// departures remembers the Machines that went, since one that a person deleted leaves no Repair.
type departures struct {
	// present has the Machines of the last look, which was at lookedAt.
	present  map[string]*fleet.Machine
	lookedAt time.Time
	gone     []departure
}

func (d *departures) see(f *fleet.Fleet, now time.Time) {
	if d.present == nil {
		d.present = map[string]*fleet.Machine{}
	}
	for name, m := range d.present {
		if f.Machines.Get(name) != nil || f.Machines.Unreadable(name) != "" {
			continue
		}
		delete(d.present, name)
		went := departure{m.Name, m.Set, m.NodeRef, m.Instance(), when.Earliest(m.Deleted, d.lookedAt)}
		d.gone = append(d.gone[max(len(d.gone)+1-departuresKept, 0):], went)
	}
	for m := range f.Machines.All() {
		d.present[m.Name] = m
	}
	d.lookedAt = now
}

// before finds the Machine whose deletion a Node's registration followed.
func (d *departures) before(f *fleet.Fleet, n *fleet.Node) (departure, bool) {
	instance := fleet.InstanceID(n.ProviderID)
	for _, went := range slices.Backward(d.gone) {
		// Without its instance in the cloud's records, nothing may give the Node an id.
		if (went.instance == instance || instance == "" && went.node == n.Name) && n.Created.After(went.deleted) {
			return went, true
		}
	}
	for _, r := range f.RepairsOf(instance) {
		if r.StandsFor(n) && r.UnderWay() && n.Created.After(r.At()) {
			return departure{machine: r.Spec.Machine.Name, pool: r.Spec.Pool.Name}, true
		}
	}
	return departure{}, false
}

// Registration is a Node that registered after its Machine was deleted.
type Registration struct {
	Node    fleet.Meta
	Machine string
}

// SeeRegistrations records them, and returns those that no entry had. It is to follow See.
func (r *Recorder) SeeRegistrations(f *fleet.Fleet, now time.Time) (news []Registration) {
	r.departures.see(f, now)
	for n := range f.Nodes.All() {
		if f.MachineOf(n) != nil || len(f.MachinesAt(n.Name)) > 0 || now.Sub(n.Created) >= keepFor {
			continue
		}
		went, found := r.departures.before(f, n)
		if !found || r.toldOf(n) {
			continue
		}
		if settled := n.Created.Add(claimedWithin); now.Before(settled) {
			r.again = when.Earliest(r.again, settled)
			continue
		}
		if e := r.begin(key{entryType: v1alpha1.EntryRegistration, kind: fleet.KindMachine, where: n.Name}, n.Created, ""); e != nil {
			e.add([]item{{object: v1alpha1.EntryObject{Name: went.machine, Node: n.Name}, pool: went.pool}})
			news = append(news, Registration{n.Meta, went.machine})
		}
	}
	return news
}

func (r *Recorder) toldOf(n *fleet.Node) bool {
	return slices.ContainsFunc(r.entries[v1alpha1.EntryRegistration], func(e *entry) bool {
		return len(e.spec.Objects) > 0 && e.spec.Objects[0].Node == n.Name && e.spec.Began.Equal(new(stamp(n.Created)))
	})
}
