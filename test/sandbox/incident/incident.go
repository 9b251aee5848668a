// Package incident stages the four incidents that the stock controllers do not heal, and a hung host, for the demo, the
// tests and the benchmarks.
package incident

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/api/v1alpha1"
	"github.com/machineguard/machineguard/test/sandbox"
)

// SteadyPool stays healthy, so that all the incidents at once are not a storm.
const SteadyPool = "steady"

// Incident is one way for a pool to break. Its pool, zone, health check and workload all have its name.
type Incident struct {
	Name string
	// Story says what happens, and Why why the stock controllers do not heal it.
	Story, Why string
	Platform   sandbox.Platform
	// Action is what machineguard does about it.
	Action v1alpha1.RepairAction
	// MaxUnhealthy is that of the pool's health check, if it has one.
	MaxUnhealthy string
	// Volume gives the workload a single-attach volume.
	Volume bool
	// ToleratesLostNode makes its pod tolerate a lost Node for ever. With the default tolerations Kubernetes deletes the
	// pod after 300 s, and the stock drain of an unreachable Node skips it without asking a webhook or a budget.
	ToleratesLostNode bool

	replicas int32
	vm       bool
	// budget gives the workload a PodDisruptionBudget that allows no eviction.
	budget bool
	// checkTimeout, if set, replaces the one that SetUp is given.
	checkTimeout time.Duration
	// cause does the damage, and returns the Machine that it hit.
	cause func(ctx context.Context, c *sandbox.Cluster, i Incident) (string, error)
	// stuck recognises the state that the stock controllers leave the Machine and its Node in.
	stuck func(m *machinev1.Machine, node string) bool
}

// All returns the four incidents.
func All() []Incident {
	return []Incident{{
		Name:     "no-valid-host",
		Story:    `A scale-up on OpenStack gets "No valid host was found". Capacity returns a moment later.`,
		Why:      "The server sits in ERROR, the Machine never reaches Failed, and the MachineSet counts it as a replica.",
		Platform: sandbox.OpenStack, Action: v1alpha1.ActionDeleteMachine,
		cause: scaleUpWithoutCapacity,
		stuck: func(m *machinev1.Machine, _ string) bool {
			return sandbox.Phase(m) == machinev1.PhaseProvisioned && instanceState(m) == sandbox.StateError
		},
	}, {
		Name:     "instance-deleted",
		Story:    "A worker of a pool of 2 is deleted in OpenStack. The pool's health check says maxUnhealthy: 40%.",
		Why:      "The Machine goes Failed, but 40% of 2 rounds down to 0, so the check may not replace it.",
		Platform: sandbox.OpenStack, Action: v1alpha1.ActionDeleteMachine,
		replicas: 2, MaxUnhealthy: "40%",
		cause: underWorkload(func(ctx context.Context, c *sandbox.Cluster, name string) error { return c.DeleteInstance(ctx, name) }),
		stuck: func(m *machinev1.Machine, _ string) bool { return sandbox.Phase(m) == machinev1.PhaseFailed },
	}, {
		Name:     "instance-terminated",
		Story:    "The only worker of a zone is terminated in the AWS console. Its Node disappears. There is no health check.",
		Why:      "The Machine shows Running, and Failed after the provider's next resync. Nothing replaces it.",
		Platform: sandbox.AWS, Action: v1alpha1.ActionDeleteMachine,
		replicas: 1,
		cause:    underWorkload(func(_ context.Context, c *sandbox.Cluster, name string) error { return c.TerminateInstance(name) }),
		stuck: func(m *machinev1.Machine, _ string) bool {
			return sandbox.Phase(m) == machinev1.PhaseRunning && instanceState(m) == sandbox.StateShuttingDown
		},
	}, {
		Name:     "stuck-drain",
		Story:    "The kubelet stops under a KubeVirt VM. The health check deletes the Machine, and a webhook refuses every eviction.",
		Why:      "There is no drain timeout, and this VM tolerates a lost Node for ever, so it never restarts.",
		Platform: sandbox.OpenStack, Action: v1alpha1.ActionSkipDrain,
		replicas: 2, MaxUnhealthy: "1", vm: true, ToleratesLostNode: true,
		cause: underWorkload(func(_ context.Context, c *sandbox.Cluster, name string) error { return c.StopKubelet(name) }),
		stuck: func(m *machinev1.Machine, _ string) bool { return sandbox.Phase(m) == machinev1.PhaseDeleting },
	}}
}

// WithVolumes returns the four incidents, each with a volume under its workload.
func WithVolumes() []Incident {
	incidents := All()
	for i := range incidents {
		incidents[i].Volume = true
	}
	return incidents
}

// On returns those that vSphere or bare metal can play, with volumes: a hung host and, on vSphere, a destroyed VM.
func On(platform sandbox.Platform) []Incident {
	incidents := []Incident{HungHost()}
	for _, i := range WithVolumes() {
		if i.Name == "instance-deleted" && platform == sandbox.VSphere {
			i.Story = "A worker of a pool of 2 is destroyed in vCenter. The pool's health check says maxUnhealthy: 40%."
			incidents = append(incidents, i)
		}
	}
	for i := range incidents {
		incidents[i].Platform = platform
	}
	return incidents
}

// SetUp builds the healthy cluster that incidents start from, with health checks of a timeout. Call it before
// installing machineguard, which would refuse the check of instance-deleted.
func SetUp(ctx context.Context, c *sandbox.Cluster, checkTimeout time.Duration, incidents ...Incident) error {
	g, ctx := errgroup.WithContext(ctx)
	g.Go(func() error {
		_, err := c.AddPool(ctx, sandbox.Pool{Name: SteadyPool, Platform: incidents[0].Platform, Replicas: int32(max(4, len(incidents)))})
		return err
	})
	for _, i := range incidents {
		g.Go(func() error {
			if err := i.setUp(ctx, c, checkTimeout); err != nil {
				return fmt.Errorf("setting up %s: %w", i.Name, err)
			}
			return nil
		})
	}
	return g.Wait()
}

func (i Incident) setUp(ctx context.Context, c *sandbox.Cluster, checkTimeout time.Duration) error {
	if i.Volume {
		// Now, so that it is bound before a workload that starts with the fault needs it.
		if err := c.AddVolume(ctx, i.Name); err != nil {
			return err
		}
	}
	if _, err := c.AddPool(ctx, sandbox.Pool{Name: i.Name, Replicas: i.replicas, Platform: i.Platform}); err != nil || i.replicas == 0 {
		return err
	}
	if _, err := c.AddStatefulSet(ctx, i.workload()); err != nil {
		return err
	}
	if i.budget {
		if err := c.AddPDB(ctx, i.Name); err != nil {
			return err
		}
	}
	if i.MaxUnhealthy == "" {
		return nil
	}
	return c.Client.Create(ctx, sandbox.HealthCheck(i.Name, i.MaxUnhealthy, cmp.Or(i.checkTimeout, checkTimeout)))
}

func (i Incident) workload() sandbox.Workload {
	return sandbox.Workload{Name: i.Name, Pool: i.Name, VM: i.vm, ToleratesLostNode: i.ToleratesLostNode, Volume: i.Volume}
}

func underWorkload(fault func(context.Context, *sandbox.Cluster, string) error) func(context.Context, *sandbox.Cluster, Incident) (string, error) {
	return func(ctx context.Context, c *sandbox.Cluster, i Incident) (string, error) {
		pod, err := c.RunningPod(ctx, i.Name)
		if err != nil {
			return "", err
		}
		return pod.Spec.NodeName, fault(ctx, c, pod.Spec.NodeName)
	}
}

func scaleUpWithoutCapacity(ctx context.Context, c *sandbox.Cluster, i Incident) (machine string, err error) {
	machines, err := c.Machines(ctx, i.Name)
	if err != nil {
		return "", err
	}
	if err := c.Client.Create(ctx, i.workload().StatefulSet()); client.IgnoreAlreadyExists(err) != nil {
		return "", err
	}
	before := len(c.Sim.Records(i.Name))
	c.Sim.SetCapacity(i.Name, false)
	defer c.Sim.SetCapacity(i.Name, true)
	if err := c.Scale(ctx, i.Name, int32(len(machines)+1)); err != nil {
		return "", err
	}
	err = sandbox.Until(ctx, "the scale-up", func() error {
		records := c.Sim.Records(i.Name)
		if len(records) == before {
			return errors.New("no server was asked for")
		}
		machine = records[before].Spec.Name
		return nil
	})
	return machine, err
}

func instanceState(m *machinev1.Machine) string {
	return m.Annotations[sandbox.InstanceStateAnnotation]
}
