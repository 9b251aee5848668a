// Package sandbox runs a cluster on loopback in which everything that decides is real: etcd, the Kubernetes control
// plane, the stock Machine API controllers and the machineguard binary. The cloud and its disks are simulated,
// and so are the Nodes unless Options.RealNodes is set.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	machinev1 "github.com/openshift/api/machine/v1beta1"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	ipamv1beta1 "sigs.k8s.io/cluster-api/api/ipam/v1beta1" //nolint:staticcheck // The vSphere provider reads this version.
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/machineguard/machineguard/api/v1alpha1"
)

const (
	// Namespace holds the Machines.
	Namespace = "openshift-machine-api"
	// GuardNamespace is machineguard's own.
	GuardNamespace = "machineguard"
	// ShortNodeGrace is the shortest NodeGrace that a busy machine keeps up with, as Leases are renewed every 10 s.
	ShortNodeGrace = 20 * time.Second
	// ShortAttachmentCheck is an AttachmentCheck that keeps a test from waiting.
	ShortAttachmentCheck = 5 * time.Second
)

// Options shape a cluster. The zero value has every part running, at its default timers.
type Options struct {
	// NoControllers runs etcd and the API server alone. Objects are stored, and nothing acts on them.
	NoControllers bool
	// NoHealthCheckController leaves out the stock MachineHealthCheck controller.
	NoHealthCheckController bool
	// NoNodeCleanup leaves out the cloud controller manager's deletion of Nodes whose instance is gone.
	NoNodeCleanup bool
	// NodeGrace is how long a kubelet is silent before its Node is Ready=Unknown. Zero is Kubernetes' 50 s.
	NodeGrace time.Duration
	// AttachmentCheck is how often Kubernetes looks for VolumeAttachments that someone else deleted. Zero is its 60 s.
	AttachmentCheck time.Duration
	// CachedReads makes Client read Machines, MachineSets, Nodes, pods and Repairs from watches, a moment late, so that
	// following many incidents puts no load on the API server.
	CachedReads bool
	// Workers is how many Machines the stock controllers handle at once. Zero is the stock 1, with which one stuck
	// drain delays every other.
	Workers int
	// APIAudit makes the API server log each request's metadata: see Cluster.APIAuditEvents.
	APIAudit bool
	// APIAuditUser limits that log to one user's requests.
	APIAuditUser string
	// APIServerArgs are added to the API server's flags.
	APIServerArgs []string
	// TechPreview installs the Machine API's TechPreview CRDs, which have authoritativeAPI.
	TechPreview bool
	// RealNodes makes each instance a real Node, in namespaces of its own, whose pods run. It needs root.
	RealNodes bool
	// Cloud replaces the simulated cloud.
	Cloud Cloud
	// Progress is told of slow steps, such as fetching the programs. Nil is standard error.
	Progress io.Writer
}

// Cluster is a running sandbox. Its methods are safe for concurrent use.
type Cluster struct {
	// Client is an administrator's, by default with no cache. It knows the Kubernetes, OpenShift and machineguard kinds.
	Client client.WithWatch
	// Config is the administrator's, whose user name is "admin". Copy it before changing it.
	Config *rest.Config
	// Kubeconfig is the path of the administrator's kubeconfig. Its namespace is the Machines'.
	Kubeconfig string
	// Dir holds the cluster's data and logs.
	Dir string
	// Sim is the simulated cloud, or nil if Options.Cloud replaces it.
	Sim *SimCloud

	opts     Options
	programs string
	pki      *pki
	provider *provider
	hosts    *hosts
	service  *balancer
	// datacenter is nil unless the Nodes are real.
	datacenter *datacenter
	// life ends when the cluster stops.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup

	evictionWebhook func() (string, error)
	// These start when they are first needed.
	vCenter func() (*VCenter, error)
	rack    func() (*Rack, error)
	// machineManager runs the stock Machine controller.
	machineManager manager.Manager

	mu        sync.Mutex
	apiServer *process
	etcd      *process
	replicas  []*Replica
	cleanups  []func()
	failures  []error
	keep      bool
}

// Start brings up a cluster that has the Machine API and nothing of machineguard's. The context bounds only the start.
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	redirectLogs()
	if opts.Progress == nil {
		opts.Progress = os.Stderr
	}
	programs, err := Programs(ctx, opts.Progress)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "machineguard-sandbox-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Dir: dir, opts: opts, programs: programs, keep: os.Getenv("SANDBOX_KEEP") != ""}
	c.life, c.end = context.WithCancel(context.WithoutCancel(ctx))
	c.evictionWebhook = sync.OnceValues(c.serveEvictionWebhook)
	c.vCenter = sync.OnceValues(c.startVCenter)
	c.rack = sync.OnceValues(c.startRack)
	if c.opts.Cloud == nil {
		c.Sim = newSimCloud()
		c.opts.Cloud = c.Sim
	}
	for _, step := range []func(context.Context) error{
		c.buildDatacenter, c.startControlPlane, c.installMachineAPI, c.exposeAPIServer, c.cacheReads, c.startService, c.startControllers,
	} {
		if err := step(ctx); err != nil {
			if ctx.Err() != nil {
				return nil, errors.Join(ctx.Err(), c.Stop())
			}
			c.KeepFiles()
			return nil, errors.Join(fmt.Errorf("starting the sandbox (logs are in %s): %w", dir, err), c.Stop())
		}
	}
	return c, nil
}

// Stop ends every process and removes the files. It fails if machineguard reported a data race or crashed, if a
// stock controller gave up, or if a volume had two writers.
func (c *Cluster) Stop() error {
	for _, r := range c.Replicas() {
		r.Kill()
		c.fail(r.crashReport())
	}
	c.end()
	c.background.Wait()

	c.mu.Lock()
	cleanups := c.cleanups
	c.cleanups = nil
	c.mu.Unlock()
	for _, cleanup := range slices.Backward(cleanups) {
		cleanup()
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.keep || len(c.failures) > 0 {
		return errors.Join(append(c.failures, os.RemoveAll(c.path("etcd")))...)
	}
	return os.RemoveAll(c.Dir)
}

// RealNodes says whether pods really run, so that machineguard may be there with no Replica.
func (c *Cluster) RealNodes() bool { return c.opts.RealNodes }

// KeepFiles makes Stop leave the logs in Dir. Setting SANDBOX_KEEP in the environment does the same.
func (c *Cluster) KeepFiles() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keep = true
}

func (c *Cluster) onStop(cleanup func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cleanups = append(c.cleanups, cleanup)
}

// fail keeps an error for Stop to return.
func (c *Cluster) fail(err error) {
	if err == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.failures = append(c.failures, err)
}

func (c *Cluster) path(name string) string { return filepath.Join(c.Dir, name) }

// NewScheme returns a scheme with the Kubernetes, OpenShift and machineguard kinds.
func NewScheme() *runtime.Scheme {
	s := runtime.NewScheme()
	utilruntime.Must(errors.Join(
		clientgoscheme.AddToScheme(s), machinev1.Install(s), configv1.Install(s), ipamv1beta1.AddToScheme(s), v1alpha1.AddToScheme(s)))
	return s
}
