package sandbox

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

var errSimulatedNodes = errors.New("this needs Options.RealNodes")

// Hang freezes every process of a Machine's real Node and silences its network, or lets it go on. The cloud still
// calls it running. Switching it off also ends the hang.
func (c *Cluster) Hang(machine string, on bool) error {
	return c.withRealNode(machine, func(n *realNode) error { return n.hang(on) })
}

// Partition drops every packet to and from a Machine's real Node, or ends that. Its pods keep running, and keep their
// volumes. It outlasts a boot.
func (c *Cluster) Partition(machine string, on bool) error {
	return c.withRealNode(machine, func(n *realNode) error { return n.drop("partitioned", n.link(), on) })
}

// SwitchOff cuts the power of a Machine's instance, of either kind of Node, and returns once it is off. The simulated
// cloud calls it stopped.
func (c *Cluster) SwitchOff(ctx context.Context, machine string) error {
	return c.switchPower(ctx, machine, StateShutoff, StateStopped)
}

// Boot switches it on again, with the files that it had. It does not wait for the Node to be Ready.
func (c *Cluster) Boot(ctx context.Context, machine string) error {
	return c.switchPower(ctx, machine, StateActive, StateRunning)
}

func (c *Cluster) switchPower(ctx context.Context, machine, state, stateOnAWS string) error {
	h, err := c.hosts.find(machine)
	if err != nil {
		return err
	}
	if c.Sim == nil {
		return errors.New("only the simulated cloud has a power switch")
	}
	if h.spec.Platform == AWS {
		state = stateOnAWS
	}
	if err := c.Sim.SetState(h.instance.ProviderID, state); err != nil {
		return err
	}
	_, err = c.hosts.step(ctx, h)
	return err
}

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
