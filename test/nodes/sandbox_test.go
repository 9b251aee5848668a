//go:build nodes

// Package nodes tests machineguard's image on real Nodes. `make test-nodes` runs it.
package nodes

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/machineguard/machineguard/test/sandbox"
)

var (
	must       = sandbox.Must
	eventually = sandbox.Eventually
)

// name is that of the database's pool, workload and volume.
const name = "database"

// addDatabase starts a pool of two, and in it a pod that writes to its volume.
func addDatabase(t *testing.T, c *sandbox.Cluster) *corev1.Pod {
	t.Helper()
	return addDatabaseOn(t, c, sandbox.OpenStack)
}

func addDatabaseOn(t *testing.T, c *sandbox.Cluster, platform sandbox.Platform) *corev1.Pod {
	t.Helper()
	_, err := c.AddPool(t.Context(), sandbox.Pool{Name: name, Replicas: 2, Platform: platform})
	must(t, err)
	pod, err := c.AddStatefulSet(t.Context(), sandbox.Workload{Name: name, Pool: name, Volume: true})
	must(t, err)
	waitForWriters(t, c, name, pod.Spec.NodeName)
	return pod
}

// waitForWriters waits until a volume has had just one writer after another, on these Nodes.
func waitForWriters(t *testing.T, c *sandbox.Cluster, volume string, want ...string) {
	t.Helper()
	eventually(t, fmt.Sprint("writers on ", want), func() error {
		got, err := c.Writers(volume)
		if !slices.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("they were on %v", got))
		}
		return err
	})
}

func logSize(t *testing.T, c *sandbox.Cluster, volume string) int64 {
	t.Helper()
	log, err := os.Stat(filepath.Join(c.Dir, "disks", volume, "log"))
	must(t, err)
	return log.Size()
}

// keepsWriting waits for the database's next write.
func keepsWriting(t *testing.T, c *sandbox.Cluster) {
	t.Helper()
	before := logSize(t, c, name)
	eventually(t, "another write", func() error {
		if logSize(t, c, name) == before {
			return errors.New("there is none")
		}
		return nil
	})
}

// staysSilent waits until Kubernetes misses a Node, and fails if its volume was written to meanwhile.
func staysSilent(t *testing.T, c *sandbox.Cluster, node, volume string) {
	t.Helper()
	before := logSize(t, c, volume)
	must(t, c.WaitForNode(t.Context(), node, corev1.ConditionUnknown))
	if after := logSize(t, c, volume); after != before {
		t.Errorf("%s wrote %d bytes more", node, after-before)
	}
}

func TestNodesHangSwitchOffAndBoot(t *testing.T) {
	t.Parallel()
	c, ctx := sandbox.StartForTest(t, sandbox.Options{RealNodes: true, NodeGrace: sandbox.ShortNodeGrace}), t.Context()
	node := addDatabase(t, c).Spec.NodeName
	routes, err := c.OnNode(node, "ip route")
	must(t, err)
	for route := range strings.Lines(routes) {
		if !strings.HasPrefix(route, "10.") {
			t.Errorf("a route leads out: %s", route)
		}
	}

	must(t, c.Hang(node, true))
	staysSilent(t, c, node, name)
	must(t, c.Hang(node, false))
	must(t, c.WaitForNode(ctx, node, corev1.ConditionTrue))
	keepsWriting(t, c)
	waitForWriters(t, c, name, node)

	must(t, c.Hang(node, true))
	must(t, c.SwitchOff(ctx, node))
	staysSilent(t, c, node, name)
	must(t, c.Boot(ctx, node))
	must(t, c.WaitForNode(ctx, node, corev1.ConditionTrue))
	waitForWriters(t, c, name, node, node)
}

// Releasing a partitioned Node is the mistake that machineguard must never make, so the check for it has to work.
func TestNodesShowTwoWriters(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c, err := sandbox.Start(ctx, sandbox.Options{RealNodes: true, NodeGrace: sandbox.ShortNodeGrace})
	must(t, err)
	t.Cleanup(func() {
		if err := c.Stop(); !errors.Is(err, sandbox.ErrTwoWriters) {
			t.Errorf("Stop missed the second writer: %v (logs are in %s)", err, c.Dir)
			return
		}
		must(t, os.RemoveAll(c.Dir))
	})
	pod := addDatabase(t, c)

	must(t, c.Partition(pod.Spec.NodeName, true))
	must(t, c.WaitForNode(ctx, pod.Spec.NodeName, corev1.ConditionUnknown))
	must(t, c.OC(ctx, "", "patch", "node", pod.Spec.NodeName, "--type=json", "-p", fmt.Sprintf(
		`[{"op": "add", "path": "/spec/taints", "value": [{"key": %q, "effect": "NoSchedule"}]}]`, corev1.TaintNodeOutOfService)).Err())
	must(t, c.Client.Delete(ctx, pod, client.GracePeriodSeconds(0)))
	eventually(t, "two writers", func() error {
		if nodes, err := c.Writers(name); !errors.Is(err, sandbox.ErrTwoWriters) {
			return errors.Join(err, fmt.Errorf("the writers were on %v", nodes))
		}
		return nil
	})
	if len(c.Disk(name).PulledFrom) != 1 {
		t.Errorf("the cloud's disk did not notice: %+v", c.Disk(name))
	}
}

// A hung Node is the hard case, as frozen processes do not die.
func TestNodesDoNotOutliveAKilledTest(t *testing.T) {
	const inside = "SANDBOX_TEST_VICTIM"
	if os.Getenv(inside) != "" {
		c := sandbox.StartForTest(t, sandbox.Options{RealNodes: true})
		must(t, c.Hang(addDatabase(t, c).Spec.NodeName, true))
		fmt.Println(c.Dir)
		time.Sleep(time.Hour)
	}
	t.Parallel()
	victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	victim.Env = append(os.Environ(), inside+"=1")
	out, err := victim.StdoutPipe()
	must(t, errors.Join(err, victim.Start()))
	line, err := bufio.NewReader(out).ReadString('\n')
	dir := strings.TrimSpace(line)
	if err != nil || !strings.HasPrefix(filepath.Base(dir), "machineguard-sandbox-") {
		t.Fatalf("the cluster did not start: %q, %v", line, err)
	}
	// A cgroup can only be removed once it has no process, and a namespace's mounts and links go with its processes.
	remains := func() string {
		found, _ := exec.CommandContext(t.Context(), "find", "/sys/fs/cgroup", dir, "-name", filepath.Base(dir), "-path", "/sys/*",
			"-print", "-prune", "-o", "-path", dir+"/nodes", "-print", "-prune").Output() // Other tests' cgroups vanish under it.
		return string(found)
	}
	if found := remains(); !strings.Contains(found, "/freezer/") || !strings.Contains(found, dir+"/nodes") {
		t.Fatalf("a running cluster has only %s", found)
	}

	must(t, victim.Process.Kill())
	_ = victim.Wait() // It was killed.
	eventually(t, "the Nodes to be removed", func() error {
		if found := remains(); found != "" {
			return errors.New(found)
		}
		return nil
	})
	must(t, os.RemoveAll(dir))
}
