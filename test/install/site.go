package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/machineguard/machineguard/test/certmanager"
	"github.com/machineguard/machineguard/test/sandbox"
	"github.com/machineguard/machineguard/test/sandbox/cloudapi"
)

// image.sh gives the checkout's image two names. The first is the one in the manifests.
const (
	image     = "registry.invalid/machineguard"
	nextImage = "registry.invalid:5000/team/machineguard:v2"
)

var controlPlane = []string{"control-plane-0", "control-plane-1", "control-plane-2"}

// Site is a cluster of real Nodes, with three for the control plane that have machineguard's image. A pod of
// machineguard's that fails, or that logs a crash or a missing permission, fails the test.
type Site struct {
	*sandbox.Cluster
	background sync.WaitGroup
	// revoked says that the pods may lose their permissions before they stop.
	revoked atomic.Bool
}

func startSite(t *testing.T, opts sandbox.Options) *Site {
	t.Helper()
	archive := os.Getenv("MACHINEGUARD_IMAGE")
	if archive == "" {
		t.Fatal("run `make test-nodes` or `make test-image`, which build the image")
	}
	opts.RealNodes = true
	s := &Site{Cluster: sandbox.StartForTest(t, opts)}
	t.Cleanup(s.background.Wait)
	s.watchPods(t)
	for _, machine := range controlPlane {
		must(t, s.Client.Create(t.Context(), sandbox.Pool{Name: machine, Role: sandbox.Master}.Machine()))
	}
	for _, machine := range controlPlane {
		must(t, s.WaitForNode(t.Context(), machine, corev1.ConditionTrue))
	}
	s.loadImages(t, archive)
	return s
}

func (s *Site) loadImages(t *testing.T, archive string) {
	t.Helper()
	var loads errgroup.Group
	for _, machine := range controlPlane {
		loads.Go(func() error { return s.LoadImages(machine, archive) })
	}
	must(t, loads.Wait())
}

// NewSite returns a Site with cert-manager running, that is ready for Deploy.
func NewSite(t *testing.T, opts sandbox.Options) *Site {
	t.Helper()
	s := startSite(t, opts)
	addPlatform(t, s.Cluster)
	s.startCertManager(t)
	return s
}

// Deploy runs `make deploy` with credentials for the simulated cloud, and a policy's spec as YAML.
func (s *Site) Deploy(t *testing.T, platform sandbox.Platform, policy string) *cloudapi.API {
	t.Helper()
	cloud, err := cloudapi.Serve(s.Cluster, platform, 1)
	must(t, err)
	applyFiles(t, s.Cluster, repo(t, "manifests/base/namespace.yaml"))
	s.oc(t, "create", "secret", "generic", "-n", name, cloudSecret, "--from-file="+cloud.Credentials)
	mustShell(t, s.Cluster, "make deploy IMG="+image+" COMPONENTS="+strings.ToLower(string(platform)))
	s.applyPolicy(t, policy)
	must(t, s.WaitForWebhooks(t.Context()))
	return cloud
}

// startCertManager needs addPlatform's CRDs.
func (s *Site) startCertManager(t *testing.T) {
	s.background.Go(func() {
		if err := certmanager.Run(t.Context(), s.Kubeconfig, log.Log); err != nil && t.Context().Err() == nil {
			t.Error(err)
		}
	})
}

func (s *Site) oc(t *testing.T, args ...string) string {
	t.Helper()
	return oc(t, s.Cluster, "", args...)
}

// applyPolicy takes the spec as YAML, which every version's CRD reads alike.
func (s *Site) applyPolicy(t *testing.T, spec string) {
	t.Helper()
	policy := "{apiVersion: machineguard.io/v1alpha1, kind: GuardPolicy, metadata: {name: cluster}, spec: " + spec + "}"
	eventually(t, "the policy to be stored", func() error { return s.OC(t.Context(), "---\n"+policy, "apply", "-f", "-").Err() })
}

// waitForPods returns the two ready pods, which must be on different Nodes.
func (s *Site) waitForPods(t *testing.T) []corev1.Pod {
	t.Helper()
	var pods corev1.PodList
	eventually(t, "two ready pods", func() error {
		err := s.Client.List(t.Context(), &pods, client.InNamespace(name))
		if err == nil && (len(pods.Items) != 2 || !sandbox.PodReady(&pods.Items[0]) || !sandbox.PodReady(&pods.Items[1])) {
			err = fmt.Errorf("there are:\n%s", s.oc(t, "get", "pods", "-n", name))
		}
		return err
	})
	if a, b := pods.Items[0].Spec.NodeName, pods.Items[1].Spec.NodeName; a == b {
		t.Errorf("both pods are on %s", a)
	}
	return pods.Items
}

// Leader waits for two ready pods, one of which holds the Lease.
func (s *Site) Leader(t *testing.T) (leader, standby corev1.Pod) {
	t.Helper()
	pods := s.waitForPods(t)
	eventually(t, "a leader", func() error {
		leader, standby = pods[0], pods[1]
		if s.Leads(t.Context(), leader) != nil {
			leader, standby = standby, leader
		}
		return s.Leads(t.Context(), leader)
	})
	return leader, standby
}

// Leads is an error unless a pod holds the Lease.
func (s *Site) Leads(ctx context.Context, pod corev1.Pod) error {
	lease, err := s.leadersLease(ctx)
	if err != nil {
		return err
	}
	if holder := *lease.Spec.HolderIdentity; !strings.HasPrefix(holder, pod.Name+"_") {
		return fmt.Errorf("the holder is %q", holder)
	}
	return nil
}

// WaitForRenewal returns once the leader has renewed its Lease again.
func (s *Site) WaitForRenewal(t *testing.T) {
	t.Helper()
	before, err := s.leadersLease(t.Context())
	must(t, err)
	eventually(t, "the leader to renew its Lease", func() error {
		now, err := s.leadersLease(t.Context())
		if err == nil && now.ResourceVersion == before.ResourceVersion {
			return errors.New("it has not")
		}
		return err
	})
}

func (s *Site) leadersLease(ctx context.Context) (*coordinationv1.Lease, error) {
	var lease coordinationv1.Lease
	return &lease, s.Client.Get(ctx, client.ObjectKey{Namespace: name, Name: name}, &lease)
}
