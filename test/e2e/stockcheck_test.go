package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	"github.com/openshift/machine-api-operator/pkg/controller/machinehealthcheck"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/machineguard/machineguard/internal/world"
	"github.com/machineguard/machineguard/test/sandbox"
)

const checkedPools = 40

// Each age is far enough from a timeout not to cross it while the test runs.
var serverStates = []func(*world.Server){
	func(*world.Server) {},
	func(*world.Server) {},
	func(*world.Server) {},
	func(s *world.Server) { s.Machine.Failed = world.Start },
	func(s *world.Server) { s.Machine.Deleted = world.Start },
	func(s *world.Server) { s.Machine.Deleted, s.Node = world.Start, nil },
	func(s *world.Server) { s.Node = nil },
	func(s *world.Server) { s.Node.Reporting, s.Node.ReadySince = false, world.Start },
	func(s *world.Server) { s.Node.Reporting, s.Node.ReadySince = false, world.Start-6*time.Minute },
	func(s *world.Server) { s.Node.NotReady, s.Node.ReadySince = true, world.Start },
	func(s *world.Server) { s.Node.NotReady, s.Node.ReadySince = true, world.Start-6*time.Minute },
	func(s *world.Server) {
		s.Node, s.Machine.Linked, s.Machine.Updated = nil, false, world.Start-6*time.Minute
	},
	func(s *world.Server) {
		s.Node, s.Machine.Linked, s.Machine.Updated = nil, false, world.Start-11*time.Minute
	},
}

func TestTheSimulatedHealthCheckDeletesWhatTheRealOneDoes(t *testing.T) {
	t.Parallel()
	c, ctx := privateCluster(t, sandbox.Options{NoControllers: true}), t.Context()
	dice, w := rand.New(rand.NewPCG(1, 1)), &world.World{Now: world.Start}
	budgets := []world.Pool{{CheckPercent: 40}, {CheckPercent: 50}, {CheckPercent: 100}, {CheckCount: 1}}
	var want []string
	spared := 0
	for i := range checkedPools {
		pool := budgets[i%len(budgets)]
		pool.Name = fmt.Sprint("pool-", i)
		var servers []*world.Server
		for j := range 1 + dice.IntN(6) {
			s := &world.Server{Name: fmt.Sprint(pool.Name, "-", j), Pool: &pool, Machine: &world.Machine{Linked: true}, Node: &world.Node{Reporting: true}}
			serverStates[dice.IntN(len(serverStates))](s)
			storeServer(t, c, s)
			servers = append(servers, s)
		}
		due := w.DueUnderCheck(&pool, servers)
		for _, s := range servers {
			if s.Machine.Deleted != 0 || slices.Contains(due, s) {
				want = append(want, s.Name)
			} else if s.Machine.Failed != 0 {
				spared++
			}
		}
		check := sandbox.HealthCheck(pool.Name, pool.MaxUnhealthy(), world.CheckTimeout)
		check.Spec.NodeStartupTimeout = &metav1.Duration{Duration: world.StartupTimeout}
		sandbox.Must(t, c.Client.Create(ctx, check))
	}
	if spared == 0 {
		t.Fatal("no check is short-circuited over a Failed Machine")
	}
	slices.Sort(want)

	runStockCheck(t, c)
	sandbox.Eventually(t, "every check to have run", func() error {
		var checks machinev1.MachineHealthCheckList
		sandbox.Must(t, c.Client.List(ctx, &checks))
		if i := slices.IndexFunc(checks.Items, func(h machinev1.MachineHealthCheck) bool { return h.Status.ExpectedMachines == nil }); i >= 0 {
			return fmt.Errorf("%s has not", checks.Items[i].Name)
		}
		return nil
	})
	sameDeleted := func() error {
		var machines machinev1.MachineList
		sandbox.Must(t, c.Client.List(ctx, &machines))
		var got []string
		for _, m := range machines.Items {
			if m.DeletionTimestamp != nil {
				got = append(got, m.Name)
			}
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the real check leaves %q deleted, and the simulated one %q", got, want)
		}
		return nil
	}
	sandbox.Eventually(t, "the same deletions", sameDeleted)
	sandbox.Consistently(t, 3*time.Second, "no others", sameDeleted)
}

func storeServer(t *testing.T, c *sandbox.Cluster, s *world.Server) {
	t.Helper()
	ctx := t.Context()
	stamp := func(at world.Time) metav1.Time { return metav1.NewTime(time.Now().Add(at - world.Start)) }
	m := sandbox.Pool{Name: s.Name, Labels: map[string]string{sandbox.PoolLabel: s.Pool.Name}}.Machine()
	m.Finalizers = []string{machinev1.MachineFinalizer}
	m.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "MachineSet", Name: s.Pool.Name, UID: "set", Controller: new(true)}}
	sandbox.Must(t, c.Client.Create(ctx, m))
	m.Status.LastUpdated = new(stamp(s.Machine.Updated))
	if s.Machine.Linked {
		m.Status.NodeRef = &corev1.ObjectReference{Kind: "Node", Name: s.Name}
	}
	if s.Machine.Failed != 0 {
		m.Status.Phase = new(machinev1.PhaseFailed)
	}
	sandbox.Must(t, c.Client.Status().Update(ctx, m))
	if s.Machine.Deleted != 0 {
		sandbox.Must(t, c.Client.Delete(ctx, m))
	}
	if s.Node == nil {
		return
	}
	ready := corev1.NodeCondition{Type: corev1.NodeReady, Status: corev1.ConditionUnknown, LastTransitionTime: stamp(s.Node.ReadySince)}
	if s.Node.Ready() {
		ready.Status = corev1.ConditionTrue
	} else if s.Node.Reporting {
		ready.Status = corev1.ConditionFalse
	}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: s.Name}, Status: corev1.NodeStatus{Conditions: []corev1.NodeCondition{ready}}}
	sandbox.Must(t, c.Client.Create(ctx, node))
}

// runStockCheck runs that controller alone, so that nothing else changes what it judges.
func runStockCheck(t *testing.T, c *sandbox.Cluster) {
	t.Helper()
	// A short-circuited check patches its status in a loop, and with one worker would keep the others from their turn.
	limited := rest.CopyConfig(c.Config)
	limited.QPS, limited.Burst = 50, 50
	m, err := manager.New(limited, manager.Options{
		Scheme: sandbox.NewScheme(), Metrics: metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true), MaxConcurrentReconciles: checkedPools},
	})
	sandbox.Must(t, err)
	sandbox.Must(t, machinehealthcheck.Add(m, manager.Options{}))
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- m.Start(ctx) }()
	t.Cleanup(func() {
		stop()
		sandbox.Must(t, <-ended)
	})
}
