package sandbox

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	machinev1 "github.com/openshift/api/machine/v1beta1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Without machineguard, the sandbox must break as a real cluster does. Otherwise healing it would prove nothing.
func TestStockBehaviour(t *testing.T) {
	c := StartForTest(t, Options{NodeGrace: ShortNodeGrace, Workers: 4})
	scenarios := map[string]func(*testing.T, *Cluster, string){
		"no-capacity":  testNoCapacity,
		"invalid":      testInvalidConfiguration,
		"deleted":      testDeletedInstance,
		"terminated":   testTerminatedInstance,
		"misreported":  testMisreport,
		"dead-kubelet": testDeadKubelet,
		"vm":           testVMEviction,
		"drained":      testOrdinaryDeletion,
		"disk-moved":   testDiskFollowsItsPod,
		"disk-held":    testDiskStaysWithASilentGuest,
		"late-stop":    testALateStopEndsAHang,
		"cut-off-boot": testAPartitionOutlastsABoot,
	}
	// Not t.Parallel, which would let only as many wait at once as there are cores.
	var wg sync.WaitGroup
	for name, scenario := range scenarios {
		wg.Go(func() { t.Run(name, func(t *testing.T) { scenario(t, c, name) }) })
	}
	wg.Wait()

	Must(t, c.RestartAPIServer(t.Context()))
	if r := c.OC(t.Context(), "", "get", "machinesets"); r.Err() != nil || !strings.Contains(r.Stdout, "no-capacity") {
		t.Errorf("oc after a restart of the API server: %+v", r)
	}
}

func oneMachine(t *testing.T, c *Cluster, p Pool) string {
	t.Helper()
	p.Replicas = 1
	machines, err := c.AddPool(t.Context(), p)
	Must(t, err)
	return machines[0].Name
}

func poolShows(t *testing.T, c *Cluster, pool, phase, state string) func() error {
	return func() error {
		machines, err := c.Machines(t.Context(), pool)
		if err != nil || len(machines) != 1 {
			return fmt.Errorf("%d Machines: %w", len(machines), err)
		}
		if m := &machines[0]; Phase(m) != phase || m.Annotations[InstanceStateAnnotation] != state {
			return fmt.Errorf("phase %q, state %q", Phase(m), m.Annotations[InstanceStateAnnotation])
		}
		return nil
	}
}

func nodeNamed(name string) *corev1.Node {
	return &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func testNoCapacity(t *testing.T, c *Cluster, pool string) {
	c.Sim.SetCapacity(pool, false)
	Must(t, c.Client.Create(t.Context(), Pool{Name: pool, Replicas: 1}.MachineSet()))
	stuck := poolShows(t, c, pool, machinev1.PhaseProvisioned, StateError)
	Eventually(t, "a server in ERROR", stuck)
	c.Sim.SetCapacity(pool, true)
	Consistently(t, 10*time.Second, "it to stay", stuck)
}

func testInvalidConfiguration(t *testing.T, c *Cluster, pool string) {
	c.Sim.SetInvalidConfiguration(pool, true)
	Must(t, c.Client.Create(t.Context(), Pool{Name: pool, Replicas: 1}.MachineSet()))
	Eventually(t, "a Failed Machine", poolShows(t, c, pool, machinev1.PhaseFailed, "Unknown"))
}

func testDeletedInstance(t *testing.T, c *Cluster, pool string) {
	name := oneMachine(t, c, Pool{Name: pool})
	Must(t, c.DeleteInstance(t.Context(), name))
	Eventually(t, "a Failed Machine", poolShows(t, c, pool, machinev1.PhaseFailed, "Unknown"))
	Must(t, c.WaitUntilGone(t.Context(), nodeNamed(name)))
}

func testTerminatedInstance(t *testing.T, c *Cluster, pool string) {
	name := oneMachine(t, c, Pool{Name: pool, Platform: AWS})
	Must(t, c.TerminateInstance(name))
	Must(t, c.WaitUntilGone(t.Context(), nodeNamed(name)))
	Consistently(t, 10*time.Second, "the provider not to notice", poolShows(t, c, pool, machinev1.PhaseRunning, StateShuttingDown))
	Must(t, c.Touch(t.Context(), name))
	Eventually(t, "a Failed Machine", poolShows(t, c, pool, machinev1.PhaseFailed, "Unknown"))
}

func testMisreport(t *testing.T, c *Cluster, pool string) {
	name := oneMachine(t, c, Pool{Name: pool})
	c.Misreport(name, true)
	Must(t, c.Touch(t.Context(), name))
	m, err := c.WaitForPhase(t.Context(), name, machinev1.PhaseFailed)
	Must(t, err)
	Must(t, c.WaitForNode(t.Context(), name, corev1.ConditionTrue))
	Must(t, c.Client.Delete(t.Context(), m))
	Must(t, c.WaitUntilGone(t.Context(), m))
	if !c.Sim.Records(pool)[0].Deleted.IsZero() {
		t.Error("the provider deleted an instance that it cannot see")
	}
}

func testDeadKubelet(t *testing.T, c *Cluster, pool string) {
	name := oneMachine(t, c, Pool{Name: pool})
	pod, err := c.AddPod(t.Context(), Workload{Name: pool, Node: name})
	Must(t, err)
	Must(t, c.StopKubelet(name))
	Must(t, c.Client.Delete(t.Context(), pod))
	Must(t, c.WaitForNode(t.Context(), name, corev1.ConditionUnknown))
	if pods, err := c.Pods(t.Context(), pool); len(pods) != 1 {
		t.Fatalf("a pod ended with no kubelet to end it (%v)", err)
	}
	Must(t, c.StartKubelet(name))
	Must(t, c.WaitForNode(t.Context(), name, corev1.ConditionTrue))
	Must(t, c.WaitUntilGone(t.Context(), pod))
}

func deleteMachineUnder(t *testing.T, c *Cluster, w Workload) *machinev1.Machine {
	t.Helper()
	m, err := c.Machine(t.Context(), oneMachine(t, c, Pool{Name: w.Pool}))
	Must(t, err)
	_, err = c.AddStatefulSet(t.Context(), w)
	Must(t, err)
	Must(t, c.Client.Delete(t.Context(), m))
	return m
}

func testVMEviction(t *testing.T, c *Cluster, pool string) {
	m := deleteMachineUnder(t, c, Workload{Name: pool, Pool: pool, VM: true})
	Eventually(t, "a failed drain", func() error {
		events, err := c.Events(t.Context(), m.Name)
		if slices.ContainsFunc(events, func(e corev1.Event) bool { return e.Reason == "DrainRequeued" }) {
			return nil
		}
		return fmt.Errorf("%d other Events: %w", len(events), err)
	})
}

func testOrdinaryDeletion(t *testing.T, c *Cluster, pool string) {
	m := deleteMachineUnder(t, c, Workload{Name: pool, Pool: pool})
	Must(t, c.WaitUntilGone(t.Context(), m))
	Must(t, c.WaitUntilGone(t.Context(), nodeNamed(m.Name)))
	Eventually(t, "the pod to run again", func() error {
		_, err := c.RunningPod(t.Context(), pool)
		return err
	})
}

func TestNoProcessOutlivesAKilledParent(t *testing.T) {
	const role = "SANDBOX_TEST_PARENT"
	if os.Getenv(role) != "" {
		fmt.Println(StartForTest(t, Options{NoControllers: true}).Dir)
		time.Sleep(patience)
		return
	}
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a parent-death signal")
	}
	parent := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	parent.Env = append(os.Environ(), role+"=1", "TMPDIR="+t.TempDir())
	parent.SysProcAttr = childAttributes()
	out, err := parent.StdoutPipe()
	Must(t, err)
	Must(t, parent.Start())
	dir, err := bufio.NewReader(out).ReadString('\n')
	Must(t, err)
	children := func() (n int) {
		commands, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, command := range commands {
			if strings.Contains(readFile(command), strings.TrimSpace(dir)) {
				n++
			}
		}
		return n
	}
	if n := children(); n != 2 {
		t.Fatalf("%d processes use %s, want etcd and the API server", n, dir)
	}
	Must(t, parent.Process.Kill())
	_ = parent.Wait()
	Eventually(t, "the children to die", func() error {
		if n := children(); n > 0 {
			return fmt.Errorf("%d remain", n)
		}
		return nil
	})
}

func TestCrashReport(t *testing.T) {
	for log, want := range map[string]bool{
		`{"level":"info","msg":"started"}`:                       false,
		`{"msg":"denied","name":"panic: WARNING: DATA RACE"}`:    false,
		"==================\nWARNING: DATA RACE\nWrite at 0x00c": true,
		"panic: runtime error: index out of range":               true,
		`{"level":"error","msg":"Observed a panic"}`:             true,
	} {
		r := &Replica{LogPath: filepath.Join(t.TempDir(), "log")}
		Must(t, os.WriteFile(r.LogPath, []byte(log), 0o600))
		if err := r.crashReport(); (err != nil) != want {
			t.Errorf("crashReport of %q = %v", log, err)
		}
	}
}
