package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// realNode is an instance that runs containerd, a kubelet, kube-proxy and a CSI plugin: see node/boot.sh. Its host's
// lock guards it.
type realNode struct {
	*datacenter
	cluster *Cluster
	// self is the Node that the simulated kubelet would register.
	self   *corev1.Node
	role   string
	number int
	// process is nil while the instance is off.
	process *process
}

func (c *Cluster) newRealNode(h *host) *realNode {
	d := c.datacenter
	return &realNode{datacenter: d, cluster: c, self: h.node(), role: cmp.Or(h.role, Worker), number: int(d.nodes.Add(1))}
}

// link is the router's end of the Node's cable.
func (n *realNode) link() string { return fmt.Sprint("node", n.number) }

// root is its own disk.
func (n *realNode) root() string { return filepath.Join(n.cluster.path("nodes"), n.link()) }

func (n *realNode) pathVariable() string {
	return "PATH=" + n.programs + "/bin:/usr/sbin:/usr/bin:/sbin:/bin"
}

func (n *realNode) powerCommand(action string) []string {
	return []string{filepath.Join(n.scripts, "power.sh"), action, filepath.Join(n.cgroup, n.link())}
}

// setPower boots the instance or cuts its power, unless that is so already.
func (n *realNode) setPower(on bool) error {
	switch {
	case on && n.process == nil:
		return n.boot()
	case !on && n.process != nil:
		return n.switchOff()
	case on && n.process.exited():
		n.cluster.fail(n.process.exitError())
		return n.switchOff()
	}
	return nil
}

func (n *realNode) boot() error {
	if err := errors.Join(n.writeKubeconfigs(), n.drop("dead", n.link(), false)); err != nil {
		return err
	}
	// A kubelet may not give itself a role: see addRoles.
	own := labels.Set{}
	for key, value := range n.self.Labels {
		if !strings.HasPrefix(key, rolePrefix) {
			own[key] = value
		}
	}
	var taints []string
	for _, taint := range n.self.Spec.Taints {
		taints = append(taints, taint.ToString())
	}
	command := n.powerCommand("on")
	cmd := exec.CommandContext(context.Background(), command[0], command[1:]...)
	cmd.ExtraFiles = []*os.File{n.router}
	cmd.Env = []string{
		n.pathVariable(), "PROGRAMS=" + n.programs,
		"NAME=" + n.self.Name, "NUMBER=" + strconv.Itoa(n.number), "LINK=" + n.link(), "PROVIDER_ID=" + n.self.Spec.ProviderID,
		"LABELS=" + own.String(), "TAINTS=" + strings.Join(taints, ","),
		"ROOT=" + n.root(), "DISKS=" + n.cluster.path("disks"), "CSI_DRIVER=" + csiDriver,
	}
	var err error
	if n.process, err = startProcess(cmd, n.cluster.path("node-"+n.self.Name+".log")); err != nil {
		return err
	}
	// Until it is in its cgroup, a fault would miss it.
	return n.process.waitFor(n.cluster.life, "the boot to begin", func() error {
		_, err := n.firstPID()
		return err
	})
}

func (n *realNode) writeKubeconfigs() error {
	proxy := n.cluster.restConfig("https://"+routerAPIAddress, n.cluster.pki.tokens[userKubelet])
	kubelet := rest.CopyConfig(proxy)
	kubelet.Impersonate = rest.ImpersonationConfig{UserName: "system:node:" + n.self.Name, Groups: []string{"system:nodes"}}
	return errors.Join(os.MkdirAll(n.root(), 0o700),
		writeKubeconfig(filepath.Join(n.root(), "proxy.kubeconfig"), proxy, ""),
		writeKubeconfig(filepath.Join(n.root(), "kubelet.kubeconfig"), kubelet, ""))
}

// switchOff cuts the network first, so that no peer hears of its connections' end.
func (n *realNode) switchOff() error {
	if err := n.drop("dead", n.link(), true); err != nil {
		return err
	}
	if _, err := output(n.powerCommand("off")...); err != nil {
		return err
	}
	n.process.kill()
	n.process = nil
	_, _ = n.onRouter("ip", "link", "delete", n.link()) // The kernel may have been quicker.
	return nil
}

// hang also silences the network, which the host's kernel would keep answering for it.
func (n *realNode) hang(on bool) error {
	if n.process == nil {
		return fmt.Errorf("%s is off", n.self.Name)
	}
	action := "resume"
	if on {
		action = "hang"
	}
	_, err := output(n.powerCommand(action)...)
	return errors.Join(err, n.drop("dead", n.link(), on))
}

// addRoles labels a Node that has just registered.
func (n *realNode) addRoles(ctx context.Context, c client.Client) error {
	var node corev1.Node
	if err := c.Get(ctx, client.ObjectKeyFromObject(n.self), &node); err != nil {
		return client.IgnoreNotFound(err)
	}
	if _, has := node.Labels[rolePrefix+n.role]; has {
		return nil
	}
	before := client.MergeFrom(node.DeepCopy())
	node.Labels = labels.Merge(node.Labels, n.self.Labels)
	return c.Patch(ctx, &node, before)
}

// firstPID is the host's id of the Node's process 1.
func (n *realNode) firstPID() (string, error) {
	if n.process == nil {
		return "", fmt.Errorf("%s is off", n.self.Name)
	}
	pid := n.process.cmd.Process.Pid
	child := strings.TrimSpace(readFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", pid)))
	if !strings.Contains(readFile("/proc/"+child+"/cmdline"), "boot.sh") {
		return "", fmt.Errorf("%s has not begun to boot", n.self.Name)
	}
	return child, nil
}

func (n *realNode) run(script string) (string, error) {
	pid, err := n.firstPID()
	if err != nil {
		return "", err
	}
	return output("nsenter", "--target", pid, "--all", "env", n.pathVariable(), "bash", "-euc", script)
}

func (n *realNode) hasMounted(volume string) bool {
	pid, err := n.firstPID()
	return err == nil && strings.Contains(readFile("/proc/"+pid+"/mountinfo"), "/disks/"+volume+" ")
}
