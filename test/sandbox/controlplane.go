package sandbox

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// kubeControllers are those that act on Nodes, pods, volumes and ownership. The rest would only cost CPU.
var kubeControllers = []string{
	"node-lifecycle-controller", "taint-eviction-controller", "pod-garbage-collector-controller",
	"garbage-collector-controller", "disruption-controller", "namespace-controller",
	"deployment-controller", "replicaset-controller", "statefulset-controller", "daemonset-controller",
	"clusterrole-aggregation-controller",
	"persistentvolume-binder-controller", "persistentvolume-attach-detach-controller",
	"persistentvolume-protection-controller", "persistentvolumeclaim-protection-controller",
}

// podControllers give pods that really run their tokens and their Services.
var podControllers = []string{
	"serviceaccount-controller", "serviceaccount-token-controller", "root-ca-certificate-publisher-controller", "endpointslice-controller",
}

func (c *Cluster) startControlPlane(ctx context.Context) error {
	var etcdPort, peerPort, apiPort int
	if err := c.reservePorts(&etcdPort, &peerPort, &apiPort); err != nil {
		return err
	}
	if err := c.writePKI(); err != nil {
		return err
	}
	c.Config = c.restConfig("https://"+address(apiPort), c.pki.tokens[userAdmin])
	c.Kubeconfig = c.path("kubeconfig")
	if err := writeKubeconfig(c.Kubeconfig, c.Config, Namespace); err != nil {
		return err
	}

	etcd, peer := "http://"+address(etcdPort), "http://"+address(peerPort)
	if err := c.startEtcd("--data-dir="+c.path("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls="+etcd, "--advertise-client-urls="+etcd,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer); err != nil {
		return err
	}

	gateway, err := c.startGateway(ctx)
	if err != nil {
		return err
	}
	args := []string{
		"--etcd-servers=" + etcd, gateway,
		"--bind-address=" + loopback, "--advertise-address=" + loopback, "--secure-port=" + strconv.Itoa(apiPort),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file=" + c.path("certs/tls.crt"), "--tls-private-key-file=" + c.path("certs/tls.key"),
		"--token-auth-file=" + c.path("tokens.csv"),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + c.path("service-accounts.key"),
		"--service-account-signing-key-file=" + c.path("service-accounts.key"),
		// OpenShift checks who may set an owner reference.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
	}
	if c.opts.RealNodes {
		// Like OpenShift's, it calls a Service at one of its ready endpoints.
		args = append(args, "--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
			"--enable-aggregator-routing", "--kubelet-preferred-address-types=InternalIP")
	} else {
		// Simulated pods need no token.
		args = append(args, "--authorization-mode=RBAC", "--disable-admission-plugins=ServiceAccount")
	}
	auditArgs, err := c.apiAuditArgs()
	if err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, append(append(args, auditArgs...), c.opts.APIServerArgs...)); err != nil {
		return err
	}
	c.Client, err = client.NewWithWatch(c.Config, client.Options{Scheme: NewScheme()})
	return err
}

func (c *Cluster) startAPIServer(ctx context.Context, args []string) error {
	p, err := c.startProgram("kube-apiserver", args...)
	if err != nil {
		return err
	}
	c.mu.Lock()
	c.apiServer = p
	c.mu.Unlock()
	api, err := discovery.NewDiscoveryClientForConfig(c.Config)
	if err != nil {
		return err
	}
	return p.waitFor(ctx, "the API server to be ready", func() error {
		return api.RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

// RestartAPIServer kills the API server, starts it again on the same port and waits until it is ready.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.mu.Lock()
	old := c.apiServer
	c.mu.Unlock()
	old.kill()
	return c.startAPIServer(ctx, old.cmd.Args[1:])
}

func (c *Cluster) startKubeControllers() error {
	kubeconfig := c.path("kubernetes.kubeconfig")
	if err := writeKubeconfig(kubeconfig, c.configFor(userKubernetes), ""); err != nil {
		return err
	}
	common := []string{"--kubeconfig=" + kubeconfig, "--leader-elect=false", "--secure-port=0"}
	if _, err := c.startProgram("kube-scheduler", common...); err != nil {
		return err
	}
	// The attach-detach controller creates its plugin folder, by default under /usr.
	args := append([]string{"--controllers=" + strings.Join(kubeControllers, ","), "--flex-volume-plugin-dir=" + c.path("volume-plugins")}, common...)
	if c.opts.RealNodes {
		args = append(args, "--controllers="+strings.Join(podControllers, ","), "--root-ca-file="+c.path("certs/tls.crt"),
			"--service-account-private-key-file="+c.path("service-accounts.key"))
	}
	if period := c.opts.AttachmentCheck; period > 0 {
		args = append(args, fmt.Sprint("--attach-detach-reconcile-sync-period=", period))
	}
	if grace := c.opts.NodeGrace; grace > 0 {
		args = append(args, fmt.Sprint("--node-monitor-grace-period=", grace), "--node-monitor-period=2s")
	}
	_, err := c.startProgram("kube-controller-manager", args...)
	return err
}

func (c *Cluster) startProgram(name string, args ...string) (*process, error) {
	cmd := exec.CommandContext(context.Background(), filepath.Join(c.programs, name), args...)
	// A proxy on loopback would pass the gateway, and dial anything.
	cmd.Env = append(cmd.Environ(), "NO_PROXY=*")
	return c.startChild(name, cmd)
}

// StartProcess runs a command beside the cluster until that stops, with its output in Dir under the name.
func (c *Cluster) StartProcess(name string, cmd *exec.Cmd) error {
	_, err := c.startChild(name, cmd)
	return err
}

func (c *Cluster) startChild(name string, cmd *exec.Cmd) (*process, error) {
	p, err := startProcess(cmd, c.path(name+".log"))
	if err != nil {
		return nil, err
	}
	c.onStop(func() {
		if p.exited() && p.cmd.ProcessState.Exited() {
			c.fail(p.exitError())
		}
		p.kill()
	})
	return p, nil
}
