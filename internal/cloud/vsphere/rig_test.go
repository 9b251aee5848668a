package vsphere

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"github.com/machineguard/machineguard/internal/cloud"
	"github.com/machineguard/machineguard/internal/fleet"
)

const server, user, password = "127.0.0.1", "guard", "s3cret"

// rig is govmomi's simulator on loopback, with two running VMs of which the first is a Machine's.
type rig struct {
	*Cloud
	t         *testing.T
	dir       string
	registry  *simulator.Registry
	admin     *govmomi.Client
	vm, other *object.VirtualMachine
	ref       cloud.Ref

	mu    sync.Mutex
	calls map[string]int
	// intercept may change a request of the product's, or fail it.
	intercept func(*simulator.Method) types.BaseMethodFault
}

func newRig(t *testing.T) *rig {
	t.Helper()
	log.SetOutput(io.Discard) // The simulator's.
	r := &rig{t: t, dir: t.TempDir(), calls: map[string]int{}}
	model := simulator.VPX()
	model.Host, model.ClusterHost, model.Portgroup = 0, 1, 0
	t.Cleanup(model.Remove)
	r.must(model.Create())
	r.registry = model.Map()
	r.registry.Handler = r.handle
	r.registry.SessionManager().ValidLogin = func(login *types.Login) bool { return login.Password == password }
	model.Service.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	model.Service.Listen = &url.URL{Host: server + ":0", User: url.UserPassword("admin", password)}
	endpoint := model.Service.NewServer()
	t.Cleanup(endpoint.Close)

	var err error
	r.admin, err = govmomi.NewClient(t.Context(), endpoint.URL, true)
	r.must(err)
	all := r.registry.All(typeVM)
	r.vm, r.other = object.NewVirtualMachine(r.admin.Client, all[0].Reference()), object.NewVirtualMachine(r.admin.Client, all[1].Reference())
	first := all[0].(*simulator.VirtualMachine)
	r.ref = cloud.Ref{ProviderID: "vsphere://" + strings.ToUpper(first.Config.Uuid), VCenter: server, MachineName: first.Name, MachineUID: "uid"}

	r.write(server+fileUser, user)
	r.write(server+filePassword, password)
	r.write(server+filePort, endpoint.URL.Port())
	r.write(fileCABundle, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: endpoint.Certificate().Raw})))
	r.Cloud = New(r.dir, fleet.NewView(fleet.New()))
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) write(name, content string) {
	r.t.Helper()
	r.must(os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600))
}

func (r *rig) handle(ctx *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
	login, isLogin := method.Body.(*types.Login)
	if ours := isLogin && login.UserName == user || ctx.Session != nil && ctx.Session.UserName == user; !ours {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.calls[method.Name]++
	if r.intercept == nil {
		return nil, nil
	}
	return nil, r.intercept(method)
}

func (r *rig) count(method string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls[method]
}

func (r *rig) onCalls(intercept func(*simulator.Method) types.BaseMethodFault) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.intercept = intercept
}

func (r *rig) fail(name string, f types.BaseMethodFault) {
	r.onCalls(func(method *simulator.Method) types.BaseMethodFault {
		if method.Name == name {
			return f
		}
		return nil
	})
}

// hideFromSearch is how an inaccessible VM behaves, and one that the account may not see.
func hideFromSearch(method *simulator.Method) types.BaseMethodFault {
	if request, is := method.Body.(*types.FindAllByUuid); is {
		request.Uuid = "hidden"
	}
	return nil
}

func (r *rig) wait(task *object.Task, err error) {
	r.t.Helper()
	r.must(err)
	r.must(task.Wait(r.t.Context()))
}

func (r *rig) powerOff()                            { r.wait(r.vm.PowerOff(r.t.Context())) }
func (r *rig) destroy()                             { r.wait(r.vm.Destroy(r.t.Context())) }
func (r *rig) uuid() string                         { return r.vm.UUID(r.t.Context()) }
func (r *rig) set(path string, value types.AnyType) { r.setOn(r.vm, path, value) }

// setOn changes a property, and records no event.
func (r *rig) setOn(target mo.Reference, path string, value types.AnyType) {
	r.registry.AtomicUpdate(&simulator.Context{Map: r.registry}, r.registry.Get(target.Reference()), []types.PropertyChange{{Name: path, Val: value}})
}

func (r *rig) post(event types.BaseEvent) {
	r.t.Helper()
	event.GetEvent().Vm = &types.VmEventArgument{Vm: r.vm.Reference()}
	event.GetEvent().Host, event.GetEvent().Datacenter = &types.HostEventArgument{}, &types.DatacenterEventArgument{}
	_, err := methods.PostEvent(r.t.Context(), r.admin, &types.PostEvent{This: *r.admin.ServiceContent.EventManager, EventToPost: event})
	r.must(err)
}

func (r *rig) lookUp() cloud.Instance {
	r.t.Helper()
	instance, err := r.Lookup(r.t.Context(), r.ref)
	r.must(err)
	return instance
}

func (r *rig) powerState() types.VirtualMachinePowerState {
	r.t.Helper()
	state, err := r.vm.PowerState(r.t.Context())
	r.must(err)
	return state
}

func (r *rig) wantError(err error, says string) {
	r.t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), password) {
		r.t.Errorf("got the error %v, want one with %q and no password", err, says)
	}
}
