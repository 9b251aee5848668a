package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The addresses that real Nodes reach. Node N is 10.2.N.2, and its pods are in 10.3.N.0/24.
const (
	kubernetesServiceIP = "10.0.0.1"
	routerIP            = "10.1.0.1"
	routerAPIPort       = 6443
)

var routerAPIAddress = fmt.Sprint(routerIP, ":", routerAPIPort)

// datacenter is what a cluster's real Nodes share. The control plane stays on the host's loopback: the router passes
// the Nodes' connections on to it, and the gateway passes its own to them.
type datacenter struct {
	scripts, programs string
	// cgroup holds one for each Node.
	cgroup string
	// router is a network namespace, with a link to each Node and no other.
	router *os.File
	nodes  atomic.Int32
}

func (c *Cluster) buildDatacenter(ctx context.Context) error {
	if !c.opts.RealNodes {
		return nil
	}
	if _, err := os.Stat("/sys/fs/cgroup/freezer"); err != nil || os.Geteuid() != 0 {
		return errors.New("real Nodes need root, and Linux with cgroup v1")
	}
	root, err := Root()
	if err != nil {
		return err
	}
	d := &datacenter{scripts: filepath.Join(root, "test", "sandbox", "node"), cgroup: filepath.Base(c.Dir)}
	if d.programs, err = nodePrograms(ctx, d.scripts, c.opts.Progress); err != nil {
		return err
	}
	if d.router, err = newNetworkNamespace(); err != nil {
		return err
	}
	c.datacenter = d
	c.onStop(func() { _ = d.router.Close() })
	c.onStop(func() { c.fail(c.checkWriters()) })
	if _, err := d.onRouter(filepath.Join(d.scripts, "network.sh")); err != nil {
		return err
	}
	return errors.Join(os.Mkdir(c.path("disks"), 0o700), c.startJanitor())
}

// startJanitor starts the one child that outlives this program. It waits for its input to close, as that does even on
// kill -9, and then removes the Nodes: a frozen process does not die with its parent, and a cgroup never goes by itself.
func (c *Cluster) startJanitor() error {
	const script = `cat; "$0/power.sh" off "$1" && rm -rf "$2"`
	janitor := exec.CommandContext(context.Background(), "setsid", "--wait", "sh", "-c", script,
		c.datacenter.scripts, c.datacenter.cgroup, c.path("nodes"))
	input, err := janitor.StdinPipe()
	if err != nil {
		return err
	}
	if err := janitor.Start(); err != nil {
		return err
	}
	c.onStop(func() {
		if err := errors.Join(input.Close(), janitor.Wait()); err != nil {
			c.fail(fmt.Errorf("removing the Nodes in the cgroup %s: %w", c.datacenter.cgroup, err))
		}
	})
	return nil
}

// exposeAPIServer plays the load balancer in front of the API server, and puts it behind the Service "kubernetes".
func (c *Cluster) exposeAPIServer(ctx context.Context) error {
	if c.datacenter == nil {
		return nil
	}
	l, err := c.datacenter.listen(routerAPIPort)
	if err != nil {
		return err
	}
	c.onStop(func() { _ = l.Close() })
	go acceptAll(l, func(caller net.Conn) {
		defer func() { _ = caller.Close() }()
		if server, err := new(net.Dialer).DialContext(c.life, "tcp4", strings.TrimPrefix(c.Config.Host, "https://")); err == nil {
			splice(caller, server)
		}
	})
	return c.Client.Create(ctx, &discoveryv1.EndpointSlice{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: corev1.NamespaceDefault, Name: "load-balancer", Labels: map[string]string{discoveryv1.LabelServiceName: "kubernetes"},
		},
		AddressType: discoveryv1.AddressTypeIPv4,
		Endpoints:   []discoveryv1.Endpoint{{Addresses: []string{routerIP}}},
		Ports:       []discoveryv1.EndpointPort{{Name: new("https"), Port: new(int32(routerAPIPort))}},
	})
}

func (d *datacenter) listen(port int) (l *net.TCPListener, err error) {
	err = inNetworkNamespace(d.router, func() error {
		l, err = net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(routerIP), Port: port})
		return err
	})
	return l, err
}

func (d *datacenter) dial(ctx context.Context, target string) (conn net.Conn, err error) {
	// A name would be looked up on another thread, outside the namespace.
	if host, _, _ := net.SplitHostPort(target); net.ParseIP(host) == nil {
		return nil, fmt.Errorf("the sandbox looks up no name, such as %s", target)
	}
	err = inNetworkNamespace(d.router, func() error {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp4", target)
		return err
	})
	return conn, err
}

func (d *datacenter) onRouter(command ...string) (out string, err error) {
	err = inNetworkNamespace(d.router, func() error {
		out, err = output(command...)
		return err
	})
	return out, err
}

// drop starts or stops dropping the packets of a member of one of the sets in network.sh.
func (d *datacenter) drop(set, member string, on bool) error {
	element := fmt.Sprintf("element ip faults %s { %s };", set, member)
	// Deleting a member that is not there would fail, so it is added either way.
	commands := "add " + element
	if !on {
		commands += "delete " + element
	}
	_, err := d.onRouter("nft", commands)
	return err
}

// output runs a brief command to its end.
func output(command ...string) (string, error) {
	out, err := exec.CommandContext(context.Background(), command[0], command[1:]...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, out)
	}
	return string(out), err
}
