package sandbox

import (
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var errSimulatedNodes = errors.New("this needs Options.RealNodes")

// SilenceAPIConnections drops the packets of the connections that a pod has to the API server, as when the server at
// their other end loses power. New connections work.
func (c *Cluster) SilenceAPIConnections(pod *corev1.Pod) error {
	if c.datacenter == nil {
		return errSimulatedNodes
	}
	sockets, err := c.datacenter.onRouter("ss", "-Htn", "state", "established", "src", routerAPIAddress, "dst", pod.Status.PodIP)
	if err != nil {
		return err
	}
	var peers []string
	for line := range strings.Lines(sockets) {
		fields := strings.Fields(line)
		peers = append(peers, strings.Replace(fields[len(fields)-1], ":", " . ", 1))
	}
	if len(peers) == 0 {
		return fmt.Errorf("%s has no connection to the API server", pod.Name)
	}
	return c.datacenter.drop("silenced", strings.Join(peers, ", "), true)
}

// LoadImages gives a Machine's real Node the images in an archive, as there is no registry to pull from.
func (c *Cluster) LoadImages(machine, archive string) error {
	_, err := c.OnNode(machine, "ctr --namespace k8s.io images import '"+archive+"'")
	return err
}

// OnNode runs a bash script in the namespaces of a Machine's real Node, and returns its output.
func (c *Cluster) OnNode(machine, script string) (out string, err error) {
	err = c.withRealNode(machine, func(n *realNode) error {
		out, err = n.run(script)
		return err
	})
	return out, err
}

func (c *Cluster) withRealNode(machine string, use func(*realNode) error) error {
	h, err := c.hosts.find(machine)
	if err != nil {
		return err
	}
	if h.real == nil {
		return errSimulatedNodes
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return use(h.real)
}
