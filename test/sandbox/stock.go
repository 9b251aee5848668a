package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/openshift/api/features"
	"github.com/openshift/machine-api-operator/pkg/controller/machine"
	"github.com/openshift/machine-api-operator/pkg/controller/machinehealthcheck"
	"github.com/openshift/machine-api-operator/pkg/controller/machineset"
	"github.com/openshift/machine-api-operator/pkg/controller/nodelink"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/component-base/featuregate"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

// openshiftAPIDir is the source of the module whose types the stock controllers are built with. It holds their CRDs.
var openshiftAPIDir = sync.OnceValues(func() (string, error) { return moduleDir("github.com/openshift/api/machine/v1beta1") })

// moduleDir returns the source of the module that has one of the sandbox's imports.
func moduleDir(pkg string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(context.Background(), "go", "list", "-f", "{{.Module.Dir}}", "-find", pkg)
	cmd.Dir = filepath.Join(root, "test")
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("finding a module's CRDs with %s: %w", cmd, err)
	}
	return strings.TrimSpace(string(out)), nil
}

func (c *Cluster) installMachineAPI(ctx context.Context) error {
	dir, err := openshiftAPIDir()
	if err != nil {
		return err
	}
	featureSet := "Default"
	if c.opts.TechPreview {
		featureSet = "TechPreviewNoUpgrade"
	}
	machines := dir + "/machine/v1beta1/zz_generated.crd-manifests/0000_10_machine-api_01_"
	crds, err := ReadManifests(
		machines+"machines-"+featureSet+".crd.yaml",
		machines+"machinesets-"+featureSet+".crd.yaml",
		machines+"machinehealthchecks.crd.yaml",
		dir+"/config/v1/zz_generated.crd-manifests/0000_00_cluster-version-operator_01_clusterversions-Default.crd.yaml")
	if err != nil {
		return err
	}
	// The API server makes the last two itself, but may not have yet.
	for _, name := range []string{Namespace, corev1.NamespaceNodeLease, corev1.NamespaceDefault} {
		err := c.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
	}
	return c.Apply(ctx, crds...)
}

func (c *Cluster) startControllers(ctx context.Context) error {
	if err := c.captureLogs(); err != nil {
		return err
	}
	c.hosts = newHosts(c)
	c.provider = newProvider(c.opts.Cloud, c.hosts)
	if c.opts.NoControllers {
		return nil
	}
	if err := c.startKubeControllers(); err != nil {
		return err
	}
	gate := featuregate.NewFeatureGate()
	if err := gate.Add(map[featuregate.Feature]featuregate.FeatureSpec{
		featuregate.Feature(features.FeatureGateMachineAPIMigration): {Default: false, PreRelease: featuregate.Alpha},
	}); err != nil {
		return err
	}

	// Separate managers, as in OpenShift they are separate processes: one that goes blind leaves the others working.
	stock := c.configFor(StockUser)
	err := errors.Join(
		c.runManager(ctx, c.configFor(userKubelet), 1, nil, c.hosts.addTo),
		c.runManager(ctx, stock, c.opts.Workers, machinesOnly(), func(m manager.Manager) error {
			c.provider.client = m.GetClient()
			c.machineManager = m
			return errors.Join(machine.AddWithActuator(m, actuators{c}, gate), machineset.Add(m, manager.Options{}, gate))
		}),
		c.runManager(ctx, stock, 1, machinesOnly(), func(m manager.Manager) error { return nodelink.Add(m, manager.Options{}) }))
	if err != nil || c.opts.NoHealthCheckController {
		return err
	}
	// A short-circuited check patches its status in a loop, which only the client's rate limit slows.
	limited := rest.CopyConfig(stock)
	limited.QPS, limited.Burst = 20, 30
	return c.runManager(ctx, limited, 1, machinesOnly(), func(m manager.Manager) error { return machinehealthcheck.Add(m, manager.Options{}) })
}

func machinesOnly() map[string]cache.Config { return map[string]cache.Config{Namespace: {}} }

// runManager runs controllers until the cluster stops. The default resync of 10 hours means that, as with a real
// provider between resyncs, nothing looks at a Running Machine until it changes.
func (c *Cluster) runManager(ctx context.Context, cfg *rest.Config, workers int, namespaces map[string]cache.Config, add func(manager.Manager) error) error {
	m, err := manager.New(cfg, manager.Options{
		Scheme:     NewScheme(),
		Cache:      cache.Options{DefaultNamespaces: namespaces},
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true), MaxConcurrentReconciles: workers},
	})
	if err != nil {
		return err
	}
	if err := add(m); err != nil {
		return err
	}
	c.background.Go(func() {
		if err := m.Start(c.life); err != nil && c.life.Err() == nil {
			c.fail(fmt.Errorf("a stock controller gave up: %w", err))
		}
	})
	if !m.GetCache().WaitForCacheSync(ctx) {
		return errors.New("the stock controllers did not start")
	}
	return nil
}
