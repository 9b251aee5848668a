package simulation

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/internal/config"
	"github.com/machineguard/machineguard/internal/fleet"
)

const namespace = "machines"

// world is the truth: the cloud, the kubelets and the stock controllers, with what the API server holds of them.
type world struct {
	rand    *rand.Rand
	now     time.Time
	version int
	pools   []*pool
	servers []*server
	config  config.Config

	hasCloud, cloudDown, wrongCredentials, upgrading, leasesUnreadable bool

	// api is what a live read sees. watched trails it by the backlog.
	api, watched *fleet.Fleet
	backlog      []func(*fleet.Fleet)
}

type pool struct {
	set        fleet.MachineSet
	noCapacity bool
	paused     bool
	ledger
}

// server is an instance with its Machine and Node, either of which may be nil.
type server struct {
	pool    *pool
	name    string
	created time.Time
	machine *fleet.Machine
	node    *fleet.Node

	errored, destroyed, kubeletStopped, drainBlocked bool
	// woken is true when the provider is about to look at the instance.
	woken   bool
	renewed time.Time
	// joined is when it first had a Node, and settled whether it has ever joined or failed.
	joined    time.Time
	settled   bool
	deletions int
}

func (s *server) providerID() string { return "openstack:///" + s.name }

func (s *server) kubeletRuns() bool { return !s.errored && !s.destroyed && !s.kubeletStopped }

func newWorld(seed uint64) *world {
	w := &world{
		rand: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1_800_000_000, 0),
		api: fleet.New(), watched: fleet.New(), config: config.Default(),
	}
	w.hasCloud = w.chance(2)
	for i := range 1 + w.rand.IntN(3) {
		name := "pool" + strconv.Itoa(i)
		template := map[string]string{"pool": name, "machine.openshift.io/zone": "zone" + strconv.Itoa(w.rand.IntN(2))}
		p := &pool{set: fleet.MachineSet{
			Meta: fleet.Meta{Name: name, UID: types.UID(name)}, Replicas: 1 + w.rand.IntN(4),
			Selector: labels.Set{"pool": name}.AsSelector(), TemplateLabels: template, ControlPlane: w.chance(10),
		}}
		if w.chance(6) {
			p.set.AutoscaleMax = 9
		}
		w.pools = append(w.pools, p)
		w.storeSet(p)
	}
	w.editPolicy()
	w.advance(0)
	w.advance(time.Hour)
	w.catchUp(len(w.backlog))
	return w
}

func (w *world) chance(oneIn int) bool { return w.rand.IntN(oneIn) == 0 }

func pick[T any](w *world, from ...T) T { return from[w.rand.IntN(len(from))] }

func (w *world) nextVersion() string {
	w.version++
	return strconv.Itoa(w.version)
}

func (w *world) store(change func(*fleet.Fleet)) {
	change(w.api)
	w.backlog = append(w.backlog, change)
}

func (w *world) catchUp(events int) {
	for _, change := range w.backlog[:events] {
		change(w.watched)
	}
	w.backlog = w.backlog[events:]
}

func (w *world) storeSet(p *pool) {
	set := p.set
	set.ResourceVersion = w.nextVersion()
	w.store(func(f *fleet.Fleet) { f.Sets.Put(&set) })
}

func (w *world) storePolicy() {
	policy := &fleet.Policy{Meta: fleet.Meta{Name: v1alpha1.PolicyName, ResourceVersion: w.nextVersion()}, Config: w.config}
	w.store(func(f *fleet.Fleet) { f.Policies.Put(policy) })
}

// editMachine stores a changed copy. Any update makes the provider look.
func (w *world) editMachine(s *server, edit func(*fleet.Machine)) {
	m := *s.machine
	edit(&m)
	m.ResourceVersion = w.nextVersion()
	s.machine, s.woken = &m, true
	w.store(func(f *fleet.Fleet) { f.Machines.Put(&m) })
}

func (w *world) annotate(s *server, notes map[string]string) {
	w.editMachine(s, func(m *fleet.Machine) {
		all := map[string]string{}
		maps.Copy(all, m.Annotations)
		maps.Copy(all, notes)
		m.Annotations = all
	})
}

func (w *world) deleteMachine(s *server) {
	s.settled = true
	w.editMachine(s, func(m *fleet.Machine) { m.Deleted, m.Phase = w.now, "Deleting" })
}

func (w *world) removeMachine(s *server) {
	s.machine, s.settled = nil, true
	w.store(func(f *fleet.Fleet) { f.Machines.Delete(s.name, "") })
}

func (w *world) removeNode(s *server) {
	s.node = nil
	w.store(func(f *fleet.Fleet) { f.Nodes.Delete(s.name, "") })
}

func (w *world) setReady(s *server, status corev1.ConditionStatus) {
	n := fleet.Node{
		Meta: fleet.Meta{Name: s.name, UID: types.UID(w.nextVersion())}, Created: w.now,
		ProviderID: s.providerID(), Machine: namespace + "/" + s.name,
		Zone: s.pool.set.TemplateLabels["machine.openshift.io/zone"], ControlPlane: s.pool.set.ControlPlane,
	}
	if s.node != nil {
		n = *s.node
	}
	n.ResourceVersion, n.Conditions = w.nextVersion(), []fleet.Condition{{Type: corev1.NodeReady, Status: status, Since: w.now}}
	s.node, s.woken = &n, true
	w.store(func(f *fleet.Fleet) { f.Nodes.Put(&n) })
}

// advance moves the clock, and lets everything but machineguard take one turn.
func (w *world) advance(d time.Duration) {
	w.now = w.now.Add(d)
	for _, s := range w.servers {
		w.runKubelet(s)
		switch {
		case s.machine == nil:
		case s.machine.Deleting():
			w.runDeletion(s)
		default:
			w.runProvider(s)
		}
	}
	w.servers = slices.DeleteFunc(w.servers, func(s *server) bool { return s.machine == nil && s.node == nil })
	for _, p := range w.pools {
		w.runMachineSet(p)
	}
}

func (w *world) runKubelet(s *server) {
	switch silence := w.now.Sub(s.renewed); {
	case s.kubeletRuns() && silence >= 10*time.Second:
		s.renewed = w.now
		// Now and then the Lease is back before the status is, which only the Lease can tell.
		if s.node == nil || s.node.Unreachable() && !w.chance(3) {
			w.setReady(s, corev1.ConditionTrue)
		}
		if s.joined.IsZero() {
			s.joined, s.settled = w.now, true
		}
	case s.node == nil || s.kubeletRuns():
	case !s.node.Unreachable() && silence >= 50*time.Second:
		w.setReady(s, corev1.ConditionUnknown)
		// The provider may look too early and see the instance still shutting down.
		s.woken = w.chance(2)
	case s.node.Unreachable() && s.destroyed && w.chance(6):
		w.removeNode(s)
	}
}

func (w *world) runProvider(s *server) {
	m := s.machine
	switch {
	case s.node != nil && m.NodeRef == "":
		w.editMachine(s, func(m *fleet.Machine) { m.NodeRef = s.name })
	case m.Failed() || !s.woken && m.NodeRef != "":
	case s.destroyed || w.wrongCredentials:
		s.settled = true
		w.editMachine(s, func(m *fleet.Machine) { m.Phase, m.MissingSince, m.InstanceState = "Failed", w.now, "Unknown" })
	case s.errored && !m.Errored():
		w.editMachine(s, func(m *fleet.Machine) { m.InstanceState = "ERROR" })
	}
	s.woken = false
}

func (w *world) runDeletion(s *server) {
	switch m := s.machine; {
	case !m.DrainedSince.IsZero():
		s.destroyed = s.destroyed || !w.wrongCredentials
		s.kubeletStopped = true
		w.removeMachine(s)
		if s.node != nil && !w.chance(8) {
			w.removeNode(s)
		}
	case m.DrainExcluded || m.NodeRef == "" || len(m.PreDrainHooks) == 0 && (!s.drainBlocked || s.node == nil && s.woken):
		w.editMachine(s, func(m *fleet.Machine) { m.DrainedSince = w.now })
	}
	s.woken = false
}

func (w *world) runMachineSet(p *pool) {
	missing := p.set.Replicas
	for _, s := range w.servers {
		if s.pool == p && s.machine != nil && !s.machine.Deleting() {
			missing--
		}
	}
	for range missing {
		name := p.set.Name + "-" + w.nextVersion()
		s := &server{pool: p, name: name, created: w.now, errored: p.noCapacity, settled: p.noCapacity, drainBlocked: w.chance(2)}
		s.machine = &fleet.Machine{
			Meta: fleet.Meta{Name: name, UID: types.UID(name)}, Labels: p.set.TemplateLabels, Created: w.now, Phase: "Running",
			Set: p.set.Name, SetUID: p.set.UID, ProviderID: s.providerID(), ControlPlane: p.set.ControlPlane,
		}
		w.editMachine(s, func(*fleet.Machine) {})
		w.servers, p.made = append(w.servers, s), append(p.made, s)
	}
}

func (w *world) server(name string) *server {
	for _, s := range w.servers {
		if s.name == name {
			return s
		}
	}
	return nil
}
