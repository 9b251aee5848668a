package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// StopKubelet silences a Machine's kubelet. The instance keeps running.
func (c *Cluster) StopKubelet(machine string) error {
	if c.opts.RealNodes {
		_, err := c.OnNode(machine, `touch /run/kubelet.stopped; kill -KILL "$(</run/kubelet.pid)"`)
		return err
	}
	return c.changeHost(machine, func(h *host) { h.kubelet.stopped, h.kubelet.registered = true, false })
}

// StartKubelet starts it again. It registers its Node if that is gone.
func (c *Cluster) StartKubelet(machine string) error {
	if c.opts.RealNodes {
		_, err := c.OnNode(machine, "rm -f /run/kubelet.stopped")
		return err
	}
	return c.changeHost(machine, func(h *host) { h.kubelet.stopped = false })
}

// Hang freezes a Machine's guest, or lets it go on. It keeps its volumes, its network is silent, and the cloud still
// calls it running. Switching it off also ends the hang.
func (c *Cluster) Hang(machine string, on bool) error {
	if c.opts.RealNodes {
		return c.withRealNode(machine, func(n *realNode) error { return n.hang(on) })
	}
	return c.changeHost(machine, func(h *host) { h.kubelet.hung = on })
}

// Partition drops every packet to and from a Machine's Node, or ends that. Its pods keep running, and keep their
// volumes. It outlasts a boot.
func (c *Cluster) Partition(machine string, on bool) error {
	if c.opts.RealNodes {
		return c.withRealNode(machine, func(n *realNode) error { return n.drop("partitioned", n.link(), on) })
	}
	return c.changeHost(machine, func(h *host) { h.partitioned = on })
}

// SetKubeletReady makes a simulated kubelet report Ready=True or Ready=False. It renews its Lease either way.
func (c *Cluster) SetKubeletReady(machine string, ready bool) error {
	if c.opts.RealNodes {
		return errors.New("a real kubelet decides for itself whether it is ready")
	}
	return c.changeHost(machine, func(h *host) { h.kubelet.notReady = !ready })
}

func (c *Cluster) changeHost(machine string, change func(*host)) error {
	h, err := c.hosts.find(machine)
	if err != nil {
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	change(h)
	return nil
}

// DeleteInstance deletes a Machine's instance behind the provider's back.
func (c *Cluster) DeleteInstance(ctx context.Context, machine string) error {
	h, err := c.hosts.find(machine)
	if err != nil {
		return err
	}
	if h.spec.Platform == VSphere {
		return c.inVCenter(func(v *VCenter) error { return v.destroy(ctx, machine) })
	}
	return c.opts.Cloud.Delete(ctx, h.instance.ProviderID)
}

// TerminateInstance terminates a Machine's instance as the AWS console does, with the timing that the stock controllers
// miss: it is still shutting-down when its Node goes down and the provider looks, and is gone soon after. From then on
// only a change to the Machine makes the provider look again. It returns at once, and needs the simulated cloud.
func (c *Cluster) TerminateInstance(machine string) error {
	if c.Sim == nil {
		return errors.New("only the simulated cloud can time a termination: use DeleteInstance")
	}
	h, err := c.hosts.find(machine)
	if err != nil {
		return err
	}
	if err := c.Sim.SetState(h.instance.ProviderID, StateShuttingDown); err != nil {
		return err
	}
	c.background.Go(func() {
		// However the waits end, the instance goes. The provider may look early, and looks again when the Node goes down.
		_ = c.WaitForNode(c.life, machine, corev1.ConditionUnknown)
		_ = Until(c.life, "the provider to see the shutdown", func() error {
			m, err := c.Machine(c.life, machine)
			if err == nil && m.Annotations[InstanceStateAnnotation] != StateShuttingDown {
				return fmt.Errorf("it is %s", m.Annotations[InstanceStateAnnotation])
			}
			return err
		})
		// The provider's own write makes it look once more.
		Sleep(c.life, 5*time.Second)
		_ = c.Sim.Delete(c.life, h.instance.ProviderID)
	})
	return nil
}

// Misreport makes the provider answer "not found" for a Machine's instance, which keeps running, or ends that. The
// provider notices when the Machine next changes: see Touch.
func (c *Cluster) Misreport(machine string, on bool) {
	c.provider.mu.Lock()
	defer c.provider.mu.Unlock()
	c.provider.hidden[machine] = on
}

// MisreportAll is Misreport for every Machine, as with credentials for the wrong project.
func (c *Cluster) MisreportAll(on bool) {
	c.provider.mu.Lock()
	defer c.provider.mu.Unlock()
	c.provider.hiddenAll = on
}

// SetProviderCloud gives the provider other credentials. Kubelets and Node cleanup keep following Options.Cloud.
func (c *Cluster) SetProviderCloud(cloud Cloud) {
	c.provider.mu.Lock()
	defer c.provider.mu.Unlock()
	c.provider.cloud = cloud
}
