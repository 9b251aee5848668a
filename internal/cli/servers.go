package cli

import (
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/machineguard/machineguard/certs"
	"github.com/machineguard/machineguard/internal/metrics"
)

// shutdownTime fits inside a pod's grace period, with room for the audit trail's flush.
const shutdownTime = 15 * time.Second

// serverFlags say what the process serves, and whether it shares the work with others.
type serverFlags struct {
	webhookAddress string
	certDir        string
	metricsAddress string
	metricsSecure  bool
	probeAddress   string
	leaderElect    bool
}

func (f *serverFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.webhookAddress, "webhook-bind-address", ":9443", "address of the webhooks")
	flags.StringVar(&f.certDir, "cert-dir", "/etc/machineguard/tls", "folder that holds tls.crt and tls.key")
	flags.StringVar(&f.metricsAddress, "metrics-bind-address", ":8080", `address of /metrics; "0" turns it off`)
	flags.BoolVar(&f.metricsSecure, "metrics-secure", false, "serve /metrics over TLS, to callers whom the cluster allows to get it")
	flags.StringVar(&f.probeAddress, "health-probe-bind-address", ":8081", `address of /healthz and /readyz; "0" turns it off`)
	flags.BoolVar(&f.leaderElect, "leader-elect", true,
		"repair only while holding the Lease machineguard, in the pod's or the kubeconfig context's namespace")
}

func (f *serverFlags) newManager(cluster *clusterFlags, reloader *certs.Reloader) (manager.Manager, error) {
	host, port, err := splitAddress(f.webhookAddress)
	if err != nil {
		return nil, err
	}
	config, err := cluster.restConfig()
	if err != nil {
		return nil, err
	}
	ownNamespace, _, err := cluster.loader().Namespace()
	if err != nil {
		return nil, fmt.Errorf("finding the namespace for leader election: %w", err)
	}
	serving := []func(*tls.Config){func(c *tls.Config) { c.GetCertificate = reloader.GetCertificate }}
	metricsOptions := metricsserver.Options{BindAddress: f.metricsAddress}
	if f.metricsSecure {
		metricsOptions.SecureServing, metricsOptions.TLSOpts, metricsOptions.FilterProvider = true, serving, metrics.Authorized
	}
	webhooks := ctrlwebhook.NewServer(ctrlwebhook.Options{Host: host, Port: port, TLSOpts: serving})
	mgr, err := manager.New(config, manager.Options{
		Scheme:                        sharedScheme(),
		WebhookServer:                 &drainingServer{Server: webhooks},
		Metrics:                       metricsOptions,
		HealthProbeBindAddress:        f.probeAddress,
		LeaderElection:                f.leaderElect,
		LeaderElectionID:              "machineguard",
		LeaderElectionNamespace:       ownNamespace,
		LeaderElectionReleaseOnCancel: true,
		GracefulShutdownTimeout:       new(shutdownTime),
	})
	if err != nil {
		return nil, fmt.Errorf("setting up: %w", err)
	}
	return mgr, nil
}

func splitAddress(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	if err == nil {
		port, err = strconv.Atoi(digits)
	}
	if err != nil || port < 1 || port > 65535 {
		return "", 0, fmt.Errorf(`--webhook-bind-address is %q; use a host and port such as ":9443"`, address)
	}
	return host, port, nil
}
