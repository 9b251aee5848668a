package sandbox

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"

	"github.com/openshift/machine-api-operator/pkg/controller/machine"
	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/simulator"
	_ "github.com/vmware/govmomi/vapi/simulator" // The provider also logs in to the REST API, for tags.
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

// What the simulator's model calls its parts.
const (
	vCenterDatacenter = "DC0"
	vCenterTemplate   = "DC0_C0_RP0_VM0"
)

// VCenter is govmomi's simulator, with OpenShift's real provider in front of it. A VM's guest follows its power.
type VCenter struct {
	cluster  *Cluster
	registry *simulator.Registry
	port     string
	// admin is a person at the console.
	admin *govmomi.Client

	// providing has the provider handle one Machine at a time. It keeps its tasks in a map that has no lock.
	providing sync.Mutex
	provider  machine.Actuator

	mu     sync.Mutex
	byName map[string]*vm
}

// vm is a Machine's, from the time that the provider is asked to make it.
type vm struct {
	spec InstanceSpec
	role string
	// id and uuid are set when it is first powered on.
	id   types.ManagedObjectReference
	uuid string
	// hidden and readOnly limit machineguard's account.
	hidden, readOnly bool
	// reads counts those by machineguard's account.
	reads int
}

func (m vm) providerID() string { return "vsphere://" + m.uuid }

// VCenter starts it, if no Machine has needed it yet.
func (c *Cluster) VCenter() (*VCenter, error) { return c.vCenter() }

func (c *Cluster) inVCenter(do func(*VCenter) error) error {
	v, err := c.vCenter()
	if err != nil {
		return err
	}
	return do(v)
}

func (c *Cluster) startVCenter() (*VCenter, error) {
	if c.Sim == nil || c.machineManager == nil || c.opts.RealNodes {
		return nil, errors.New("vSphere needs the stock controllers, and neither Options.Cloud nor RealNodes")
	}
	model := simulator.VPX()
	model.Host, model.ClusterHost, model.Machine, model.Autostart = 0, 1, 1, false
	c.onStop(model.Remove)
	if err := model.Create(); err != nil {
		return nil, fmt.Errorf("making vCenter's inventory: %w", err)
	}
	v := &VCenter{cluster: c, registry: model.Map(), byName: map[string]*vm{}}
	// The provider clones nothing older.
	v.registry.Any("VirtualMachine").(*simulator.VirtualMachine).Config.Version = "vmx-15"
	v.registry.AddHandler(guestMirror{v})
	v.registry.Handler = v.authorize

	model.Service.RegisterEndpoints = true
	model.Service.Listen = &url.URL{Host: address(0)}
	model.Service.TLS = &tls.Config{Certificates: []tls.Certificate{c.pki.pair}, MinVersion: tls.VersionTLS12}
	server := model.Service.NewServer()
	c.onStop(server.Close)
	v.port = server.URL.Port()
	var err error
	if v.admin, err = govmomi.NewClient(c.life, server.URL, true); err != nil {
		return nil, fmt.Errorf("logging in to vCenter: %w", err)
	}
	if err := v.snapshotTemplate(c.life); err != nil {
		return nil, fmt.Errorf("preparing vCenter's template: %w", err)
	}
	return v, v.installProvider(c.life)
}

func (v *VCenter) snapshotTemplate(ctx context.Context) error {
	template, err := v.finder().VirtualMachine(ctx, vmPath(vCenterTemplate))
	if err != nil {
		return err
	}
	task, err := template.CreateSnapshot(ctx, "base", "", false, false)
	if err != nil {
		return err
	}
	return task.Wait(ctx)
}

// find returns a copy of the first VM that matches.
func (v *VCenter) find(matches func(*vm) bool) (vm, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, m := range v.byName {
		if matches(m) {
			return *m, true
		}
	}
	return vm{}, false
}

func (v *VCenter) change(machine string, change func(*vm)) (vm, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	m := v.byName[machine]
	if m == nil {
		return vm{}, fmt.Errorf("no VM was made for a Machine named %q", machine)
	}
	change(m)
	return *m, nil
}

func (v *VCenter) switchVM(ctx context.Context, machine string, s Switch) error {
	target, err := v.finder().VirtualMachine(ctx, vmPath(machine))
	if err != nil {
		return err
	}
	request := target.PowerOn
	if s == SwitchStop {
		request = target.PowerOff
	}
	task, err := request(ctx)
	if err != nil {
		return err
	}
	return task.Wait(ctx)
}

// destroy does what "Delete from Disk" needs, which is refused for a VM that runs.
func (v *VCenter) destroy(ctx context.Context, machine string) error {
	target, err := v.finder().VirtualMachine(ctx, vmPath(machine))
	if err != nil {
		return err
	}
	state, err := target.PowerState(ctx)
	if err == nil && state == types.VirtualMachinePowerStatePoweredOn {
		err = v.switchVM(ctx, machine, SwitchStop)
	}
	if err != nil {
		return err
	}
	task, err := target.Destroy(ctx)
	if err != nil {
		return err
	}
	return task.Wait(ctx)
}

func (v *VCenter) finder() *find.Finder { return find.NewFinder(v.admin.Client) }

func vmPath(name string) string { return "/" + vCenterDatacenter + "/vm/" + name }

// guestMirror is told of each change while the simulator holds the VM's lock. So nobody reads that a VM is off before
// its guest has ended.
type guestMirror struct{ *VCenter }

func (guestMirror) Reference() types.ManagedObjectReference {
	return types.ManagedObjectReference{Type: "Sandbox", Value: "guests"}
}

func (guestMirror) PutObject(*simulator.Context, mo.Reference) {}

func (g guestMirror) UpdateObject(_ *simulator.Context, object mo.Reference, changes []types.PropertyChange) {
	changed, isVM := object.(*mo.VirtualMachine)
	if !isVM || !slices.ContainsFunc(changes, func(c types.PropertyChange) bool { return c.Name == "runtime.powerState" }) {
		return
	}
	m, err := g.change(changed.Name, func(m *vm) { m.id, m.uuid = changed.Self, changed.Config.Uuid })
	if err != nil {
		return
	}
	c, to := g.cluster, SwitchStop
	if changed.Runtime.PowerState == types.VirtualMachinePowerStatePoweredOn {
		to = SwitchStart
	}
	switch guest, booted := c.Sim.Guest(m.providerID()); {
	case !booted:
		c.hosts.boot(m.spec, c.Sim.addGuest(m.spec, m.providerID()), m.role)
	case !guest.HypervisorUnreachable && guest.State != guest.StateAfter(to):
		c.fail(c.switchGuest(c.life, c.hosts.ofInstance(m.providerID()), to))
	}
}

func (g guestMirror) RemoveObject(_ *simulator.Context, id types.ManagedObjectReference) {
	if m, known := g.find(func(m *vm) bool { return m.id == id }); known && !g.cluster.Sim.unreachable(m.providerID()) {
		g.cluster.fail(g.cluster.Sim.Delete(g.cluster.life, m.providerID()))
	}
}
